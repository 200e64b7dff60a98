/* csrc/cache/keys.c: what the disk cache must ask the system, without the cost of loading LLVM.
 *
 * It is a plug-in of its own, so that a shipped runtime does not carry it. */
#include "runtime/module/checksum.h"
#include "runtime/module/processor.h"
#include "runtime/result.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

enum { TEXT_SIZE = 64 };

static const TvmString *string_of(const TvmValue *args, int32_t count) {
    if (count == 1 && args[0].type == TVM_TYPE_STRING) return args[0].as_pointer;
    tvm_fail("expected one string");
    return NULL;
}

static TvmStatus give_digest(uint64_t sum, int64_t size, TvmValue *result) {
    char text[TEXT_SIZE];
    int length = snprintf(text, sizeof text, "%016" PRIx64 "-%" PRIx64, sum, size);
    return tvm_result_give(tvm_string_new(text, (size_t)length), result);
}

/* (text) */
static TvmStatus digest(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle;
    const TvmString *text = string_of(args, count);
    if (!text) return TVM_FAILED;
    return give_digest(tvm_checksum(0, text->data, text->size), (int64_t)text->size, result);
}

/* (path): of its content; none unless it is a regular file that can be read. */
static TvmStatus digest_file(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle;
    const TvmString *path = string_of(args, count);
    struct stat facts;
    if (!path) return TVM_FAILED;
    if (stat(path->data, &facts) != 0 || !S_ISREG(facts.st_mode)) return TVM_OK;
    int file = open(path->data, O_RDONLY | O_CLOEXEC);
    if (file < 0) return TVM_OK;
    char block[2 * TVM_CHECKSUM_BLOCK];
    uint64_t sum = 0;
    ssize_t length = 0;
    while ((length = read(file, block, sizeof block)) > 0)
        sum = tvm_checksum(sum, block, (size_t)length);
    close(file);
    return length < 0 ? TVM_OK : give_digest(sum, facts.st_size, result);
}

/* ---- Stamps ---- */

typedef struct Stamp {
    uint64_t sum; /* of a term for each file, so that their order does not matter */
    double latest;
} Stamp;

static double seconds_of(struct timespec time) {
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* No program can set the time of a change of status, as it can that of the content. A file that
 * cannot be found may change at any time. */
static void add_to_stamp(Stamp *stamp, int folder, const char *name) {
    struct stat facts;
    if (fstatat(folder, name, &facts, 0) != 0) {
        stamp->latest = INFINITY;
        return;
    }
    int64_t words[] = {facts.st_size, (int64_t)facts.st_ino, facts.st_ctim.tv_sec,
                       facts.st_ctim.tv_nsec};
    double changed = seconds_of(facts.st_ctim);
    stamp->sum += tvm_checksum(0, words, sizeof words);
    if (changed > stamp->latest) stamp->latest = changed;
}

/* (folder, paths from it with zeros between them): a number that changes with any of the files,
 * and the time of the latest change. */
static TvmStatus stamp(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle;
    const TvmString *path = string_of(args, count - 1);
    const TvmString *names = path ? string_of(args + 1, 1) : NULL;
    if (!names) return TVM_FAILED;
    Stamp all = {0};
    int folder = open(path->data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (size_t at = 0; at <= names->size; at += strlen(names->data + at) + 1)
        add_to_stamp(&all, folder, names->data + at);
    if (folder >= 0) close(folder);
    TvmValue both[] = {tvm_value_int((int64_t)all.sum), tvm_value_float(all.latest)};
    return tvm_result_give(tvm_array_new(both, 2), result);
}

/* (): the time that a file would get if it changed now. */
static TvmStatus now(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle, (void)args, (void)count;
    struct timespec time;
    clock_gettime(CLOCK_REALTIME_COARSE, &time);
    *result = tvm_value_float(seconds_of(time));
    return TVM_OK;
}

/* (): all that the target "llvm" depends on. */
static TvmStatus processor(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle, (void)args, (void)count;
    int64_t words[] = {sysconf(_SC_LEVEL1_DCACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), 0, 0};
#define X86(name, ...) words[2] = words[2] << 1 | tvm_processor_has(name);
#define HWCAP(architecture, name, ...) X86(name, 0)
#include "runtime/module/features.def"
#if defined(__x86_64__)
    unsigned model = 0, other = 0;
    __cpuid(1, model, other, other, other);
    words[3] = model;
#endif
    return give_digest(tvm_checksum(0, words, sizeof words), 0, result);
}

/* ---- The folder ---- */

/* (parent): makes this user's folder in it. Gives a descriptor of that, so that it cannot be
 * swapped afterwards; or none if anyone else could use it. */
static TvmStatus open_folder(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle;
    const TvmString *path = string_of(args, count);
    if (!path) return TVM_FAILED;
    int parent = open(path->data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0) return TVM_OK;
    char name[TEXT_SIZE];
    (void)snprintf(name, sizeof name, "compiled-%u", (unsigned)geteuid());
    mkdirat(parent, name, S_IRWXU);
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    close(parent);
    struct stat facts;
    if (folder < 0) return TVM_OK;
    if (fstat(folder, &facts) == 0 && facts.st_uid == geteuid() &&
        (facts.st_mode & (S_IRWXG | S_IRWXO)) == 0)
        *result = tvm_value_int(folder);
    else
        close(folder);
    return TVM_OK;
}

/* (descriptor) */
static TvmStatus close_folder(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle, (void)result;
    if (count != 1 || args[0].type != TVM_TYPE_INT) return tvm_fail("expected a descriptor");
    close((int)args[0].as_int);
    return TVM_OK;
}

/* ---- Holding a file ---- */

/* A mapping outlives the file's name, and takes neither a descriptor nor memory. */
typedef struct Held {
    char *bytes;
    int64_t size;
} Held;

static void let_go(void *handle) {
    Held *held = handle;
    munmap(held->bytes, (size_t)held->size);
    free(held);
}

/* (distance from the end, size, path). Only the system reads the mapping, so a file that was cut
 * short is an error and not a signal. */
static TvmStatus write_piece(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)result;
    const Held *held = handle;
    const TvmString *path = count == 3 ? string_of(args + 2, 1) : NULL;
    if (!path || args[1].as_int < 0 || args[1].as_int > args[0].as_int ||
        args[0].as_int > held->size)
        return tvm_fail("the cache's entry is cut short");
    const char *at = held->bytes + held->size - args[0].as_int, *end = at + args[1].as_int;
    int file = open(path->data, O_WRONLY | O_CLOEXEC);
    ssize_t written = file < 0 ? -1 : 0;
    while (written >= 0 && (at += written) < end)
        written = write(file, at, (size_t)(end - at));
    TvmStatus status = written < 0 ? tvm_fail("%s: %s", path->data, strerror(errno)) : TVM_OK;
    if (file >= 0) close(file);
    return status;
}

/* (path): a function that writes pieces of what the file holds now. */
static TvmStatus hold_file(void *handle, const TvmValue *args, int32_t count, TvmValue *result) {
    (void)handle;
    const TvmString *path = string_of(args, count);
    if (!path) return TVM_FAILED;
    int file = open(path->data, O_RDONLY | O_CLOEXEC);
    if (file < 0) return tvm_fail("%s: %s", path->data, strerror(errno));
    int64_t size = lseek(file, 0, SEEK_END);
    void *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    Held *held = bytes == MAP_FAILED ? NULL : malloc(sizeof *held);
    if (!held) {
        if (bytes != MAP_FAILED) munmap(bytes, (size_t)size);
        return tvm_fail("cannot map %s", path->data);
    }
    *held = (Held){bytes, size};
    return tvm_result_give(tvm_function_new(write_piece, held, let_go), result);
}

static void offer(const char *name, TvmPackedCall call) {
    TvmFunction *function = tvm_function_new(call, NULL, NULL);
    if (function) tvm_function_register(name, function);
    tvm_object_release(function);
}

__attribute__((constructor)) static void register_functions(void) {
    offer("cache.digest", digest);
    offer("cache.digest_file", digest_file);
    offer("cache.stamp", stamp);
    offer("cache.now", now);
    offer("cache.processor", processor);
    offer("cache.hold_file", hold_file);
    offer("cache.open_folder", open_folder);
    offer("cache.close_folder", close_folder);
}
