/* csrc/runtime/platform_files.c: reading files, and loading a library from memory, on Linux and
 * Android. */
#ifndef _WIN32

#include "runtime/memory.h"
#include "runtime/platform.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __ANDROID__
#include <android/dlext.h>
#include <linux/memfd.h>
#include <sys/syscall.h>
#endif

struct TvmFile {
    int descriptor;
};

static TvmStatus fail_system(void) {
    return tvm_fail("%s", strerror(errno));
}

static TvmStatus open_regular(TvmFile *file, const char *path, int64_t *size) {
    struct stat facts;
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would wait */
    if (file->descriptor < 0 || fstat(file->descriptor, &facts) != 0) return fail_system();
    *size = facts.st_size;
    return S_ISREG(facts.st_mode) ? TVM_OK : tvm_fail("it is not a regular file");
}

TvmFile *tvm_platform_open_file(const char *path, int64_t *size) {
    TvmFile *file = tvm_memory_allocate(1, sizeof *file);
    if (!file || open_regular(file, path, size) == TVM_OK) return file;
    tvm_platform_close_file(file);
    return NULL;
}

TvmStatus tvm_platform_read_file(TvmFile *file, int64_t offset, void *into, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(file->descriptor, (char *)into + done, size - done, offset + (int64_t)done);
        if (count == 0) return tvm_fail("it was cut short while it was read");
        if (count < 0 && errno != EINTR) return fail_system();
        if (count > 0) done += (size_t)count;
    }
    return TVM_OK;
}

void tvm_platform_close_file(TvmFile *file) {
    if (file->descriptor >= 0) close(file->descriptor);
    tvm_free(file);
}

TvmStatus tvm_platform_replace_file(const char *from, const char *to) {
    return rename(from, to) == 0 ? TVM_OK : fail_system();
}

/* ---- Images ---- */

static bool write_all(int descriptor, const char *bytes, size_t size) {
    while (size > 0) {
        ssize_t count = write(descriptor, bytes, size);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) return false;
        bytes += count;
        size -= (size_t)count;
    }
    return true;
}

#ifdef __ANDROID__

/* SELinux lets an app write and execute a file in memory, but not open it by a path, so the linker
 * gets the descriptor. It looks for no earlier library by a name that has a slash. */
TvmImage *tvm_platform_open_image(const void *bytes, size_t size) {
    void *library = NULL;
    /* Bionic has had the function memfd_create only since API level 30. */
    int descriptor = (int)syscall(SYS_memfd_create, "tvm-kernels", MFD_CLOEXEC);
    android_dlextinfo from = {.flags = ANDROID_DLEXT_USE_LIBRARY_FD | ANDROID_DLEXT_FORCE_LOAD,
                              .library_fd = descriptor};
    if (descriptor < 0 || !write_all(descriptor, bytes, size)) {
        tvm_fail("its code cannot be put in a file in memory: %s", strerror(errno));
    } else if (!(library = android_dlopen_ext("/tvm-kernels", RTLD_NOW | RTLD_LOCAL, &from))) {
        tvm_fail("its code cannot be loaded: %s", dlerror());
    }
    if (descriptor >= 0) close(descriptor);
    return library;
}

#else

enum { PATH_SIZE = 256 };

/* dlopen answers a path that it has seen with the library that it loaded then, and descriptors are
 * used again. So the path spells the file's inode in steps that lead nowhere. A debugger opens
 * that path too, and would take /proc/self for its own. */
static bool name_uniquely(int descriptor, char path[PATH_SIZE]) {
    char process[24] = "";
    struct stat facts;
    if (readlink("/proc/self", process, sizeof process - 1) < 0 || fstat(descriptor, &facts) != 0)
        return false;
    char *end = path + sprintf(path, "/proc/%s/fd/", process);
    for (uint64_t rest = facts.st_ino; rest; rest >>= 1)
        end = stpcpy(end, rest & 1 ? "./" : "/");
    return sprintf(end, "%d", descriptor) > 0;
}

TvmImage *tvm_platform_open_image(const void *bytes, size_t size) {
    char path[PATH_SIZE];
    void *library = NULL;
    int descriptor = memfd_create("tvm-kernels", MFD_CLOEXEC);
    if (descriptor < 0 || !write_all(descriptor, bytes, size) || !name_uniquely(descriptor, path)) {
        tvm_fail("its code cannot be put in /proc/self/fd: %s", strerror(errno));
    } else if (!(library = dlopen(path, RTLD_NOW | RTLD_LOCAL))) {
        const char *reason = dlerror();
        size_t length = strlen(path);
        tvm_fail("its code cannot be loaded: %s",
                 strncmp(reason, path, length) == 0 ? reason + length + strlen(": ") : reason);
    }
    if (descriptor >= 0) close(descriptor);
    return library;
}

#endif

void *tvm_platform_find_in_image(TvmImage *image, const char *name) {
    return tvm_platform_find_symbol(image, name);
}

void tvm_platform_close_image(TvmImage *image) {
    dlclose(image);
}

#endif
