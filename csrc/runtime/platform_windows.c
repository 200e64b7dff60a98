/* csrc/runtime/platform_windows.c: threads, waits, the clock, files and libraries, on Windows 8 or
 * later. */
#include "runtime/memory.h"
#include "runtime/platform.h"

#ifdef _WIN32

#include <process.h>
#include <stdlib.h>
#include <windows.h>

static TvmStatus fail_system(const char *action) {
    char reason[256] = "";
    DWORD length = FormatMessageA(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS, NULL,
                                  GetLastError(), 0, reason, sizeof reason, NULL);
    while (length > 0 && strchr("\r\n. ", reason[length - 1])) {
        reason[--length] = '\0';
    }
    return tvm_fail("%s%s", action, reason);
}

/* ---- Threads ---- */

struct TvmThread {
    HANDLE handle;
    void (*body)(void *data);
    void *data;
};

int tvm_platform_cpu_count(void) {
    DWORD_PTR allowed, all;
    bool is_known = GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all) && allowed;
    return is_known ? __builtin_popcountll(allowed) : 1;
}

static unsigned __stdcall run_thread(void *self) {
    const TvmThread *thread = self;
    thread->body(thread->data);
    return 0;
}

/* lua_close unloads C modules while the pool's workers may still be in them. */
static void keep_this_library_loaded(void) {
    static const wchar_t within = 0;
    HMODULE library;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &within, &library);
}

TvmThread *tvm_platform_start_thread(void (*body)(void *data), void *data) {
    TvmThread *thread = malloc(sizeof *thread); /* a pool's worker outlives any allocator */
    if (!thread) {
        tvm_fail("cannot start a thread: out of memory");
        return NULL;
    }
    keep_this_library_loaded();
    *thread = (TvmThread){.body = body, .data = data};
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, run_thread, thread, 0, NULL);
    if (thread->handle) return thread;
    fail_system("cannot start a thread: ");
    free(thread);
    return NULL;
}

void tvm_platform_join_thread(TvmThread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
    free(thread);
}

void tvm_platform_detach_thread(TvmThread *thread) {
    CloseHandle(thread->handle);
}

void tvm_platform_after_fork(void (*handler)(void)) {
    (void)handler;
}

uint32_t tvm_platform_fork_count(void) {
    return 0;
}

void tvm_platform_hold_forks(void) {
}

void tvm_platform_allow_forks(void) {
}

void tvm_platform_wait(_Atomic uint32_t *word, uint32_t value) {
    WaitOnAddress((void *)word, &value, sizeof value, INFINITE);
}

void tvm_platform_wake_all(_Atomic uint32_t *word) {
    WakeByAddressAll((void *)word);
}

void tvm_platform_yield(void) {
    SwitchToThread();
}

/* Large pages need a privilege that games do not have. */
void tvm_platform_prefer_huge_pages(void *memory, size_t size) {
    (void)memory, (void)size;
}

void tvm_platform_prefault(void *memory, size_t size) {
    (void)memory, (void)size;
}

double tvm_platform_seconds(void) {
    LARGE_INTEGER ticks, ticks_per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&ticks_per_second);
    return (double)ticks.QuadPart / (double)ticks_per_second.QuadPart;
}

/* ---- Files ---- */

/* For tvm_free. NULL, with an error, unless the path is UTF-8. */
static wchar_t *widen(const char *path) {
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (count == 0) tvm_fail("the path is not UTF-8");
    wchar_t *wide = count ? tvm_memory_allocate((size_t)count, sizeof(wchar_t)) : NULL;
    if (wide) MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, count);
    return wide;
}

enum { MOST_BYTES_AT_ONCE = 1 << 30 };

TvmFile *tvm_platform_open_file(const char *path, int64_t *size) {
    wchar_t *wide = widen(path);
    if (!wide) return NULL;
    HANDLE file = CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    LARGE_INTEGER length = {0};
    bool is_open = file != INVALID_HANDLE_VALUE && GetFileSizeEx(file, &length);
    if (!is_open) fail_system("");
    if (!is_open && file != INVALID_HANDLE_VALUE) CloseHandle(file);
    tvm_free(wide);
    *size = length.QuadPart;
    return is_open ? file : NULL;
}

TvmStatus tvm_platform_read_file(TvmFile *file, int64_t offset, void *into, size_t size) {
    if (!SetFilePointerEx(file, (LARGE_INTEGER){.QuadPart = offset}, NULL, FILE_BEGIN)) {
        return fail_system("");
    }
    for (size_t done = 0; done < size;) {
        DWORD count = size - done < MOST_BYTES_AT_ONCE ? (DWORD)(size - done) : MOST_BYTES_AT_ONCE;
        if (!ReadFile(file, (char *)into + done, count, &count, NULL)) return fail_system("");
        if (count == 0) return tvm_fail("it was cut short while it was read");
        done += count;
    }
    return TVM_OK;
}

void tvm_platform_close_file(TvmFile *file) {
    CloseHandle(file);
}

TvmStatus tvm_platform_replace_file(const char *from, const char *to) {
    return MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) ? TVM_OK : fail_system("");
}

/* ---- Libraries ---- */

void *tvm_platform_open_library(const char *path) {
    wchar_t *wide = widen(path);
    HMODULE library = wide ? LoadLibraryW(wide) : NULL;
    if (wide && !library) fail_system("the library cannot be loaded: ");
    tvm_free(wide);
    return library;
}

void *tvm_platform_find_symbol(void *library, const char *name) {
    void *symbol = (void *)GetProcAddress(library, name);
    if (!symbol) tvm_fail("the library has no symbol '%s'", name);
    return symbol;
}

/* Windows loads a library only from a file, which must stay for as long as it is loaded. */
struct TvmImage {
    HMODULE library;
    wchar_t path[MAX_PATH];
};

static TvmStatus write_temporary(wchar_t path[MAX_PATH], const void *bytes, size_t size) {
    static const char action[] = "its code cannot be put in the temporary folder: ";
    wchar_t folder[MAX_PATH + 1];
    if (!GetTempPathW(MAX_PATH + 1, folder) || !GetTempFileNameW(folder, L"tvm", 0, path)) {
        *path = 0;
        return fail_system(action);
    }
    HANDLE file =
        CreateFileW(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, FILE_ATTRIBUTE_TEMPORARY, NULL);
    if (file == INVALID_HANDLE_VALUE) return fail_system(action);
    DWORD count = 0;
    bool is_whole = WriteFile(file, bytes, (DWORD)size, &count, NULL) && count == size;
    TvmStatus status = is_whole ? TVM_OK : fail_system(action);
    CloseHandle(file);
    return status;
}

TvmImage *tvm_platform_open_image(const void *bytes, size_t size) {
    TvmImage *image = tvm_memory_allocate(1, sizeof *image);
    if (!image) return NULL;
    if (write_temporary(image->path, bytes, size) == TVM_OK) {
        /* What it imports is the system's, and never another file of the temporary folder. */
        image->library = LoadLibraryExW(image->path, NULL, LOAD_LIBRARY_SEARCH_SYSTEM32);
        if (image->library) return image;
        fail_system("its code cannot be loaded: ");
    }
    tvm_platform_close_image(image);
    return NULL;
}

void *tvm_platform_find_in_image(TvmImage *image, const char *name) {
    return tvm_platform_find_symbol(image->library, name);
}

void tvm_platform_close_image(TvmImage *image) {
    if (image->library) FreeLibrary(image->library);
    if (*image->path) DeleteFileW(image->path);
    tvm_free(image);
}

#endif
