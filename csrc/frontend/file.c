/* csrc/frontend/file.c: reading a model's files, and none outside its folder. */
#include "frontend/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

static void close_file(void *file) {
    close(((TvmModelFile *)file)->descriptor);
}

TvmModelFile *tvm_model_file_open(const char *path) {
    TvmModelFile *file = TVM_ALLOCATE(TvmModelFile, 1);
    file->path = path;
    /* Opening a named pipe would otherwise wait for a writer. */
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0) tvm_raise("cannot open %s: %s", path, strerror(errno));
    tvm_pool_defer(close_file, file);
    struct stat status;
    if (fstat(file->descriptor, &status) != 0) {
        tvm_raise("cannot read %s: %s", path, strerror(errno));
    }
    if (S_ISDIR(status.st_mode)) tvm_raise("%s is a folder, not a file", path);
    if (!S_ISREG(status.st_mode)) tvm_raise("%s is not a regular file", path);
    file->size = status.st_size;
    return file;
}

/* With links and dots resolved, and a slash at its end. */
static const char *resolved(const char *path) {
    char buffer[PATH_MAX];
    if (!realpath(path, buffer)) tvm_raise("cannot open %s: %s", path, strerror(errno));
    return tvm_format("%s/", strcmp(buffer, "/") == 0 ? "" : buffer);
}

TvmModelFile *tvm_model_file_open_beside(const char *model_path, const char *location) {
    const char *slash = strrchr(model_path, '/');
    const char *folder = slash ? tvm_format("%.*s/", (int)(slash - model_path), model_path) : "./";
    const char *path = tvm_format("%s%s", folder, location);
    bool climbs = location[0] == '/' || strstr(tvm_format("/%s/", location), "/../");
    if (climbs || !tvm_starts_with(resolved(path), resolved(folder))) {
        tvm_raise("the file '%s' is outside the model's folder", location);
    }
    return tvm_model_file_open(path);
}

void tvm_model_file_expect(const TvmModelFile *file, int64_t offset, int64_t size) {
    if (offset < 0 || size < 0 || size > file->size - offset) {
        tvm_raise("%s is truncated: it has %" PRId64 " bytes, and %" PRId64
                  " are needed at offset %" PRId64,
                  file->path, file->size, size, offset);
    }
}

void tvm_model_file_read(const TvmModelFile *file, int64_t offset, void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pread(file->descriptor, (char *)data + done, size - done, offset + (int64_t)done);
        if (count < 0 && errno == EINTR) continue;
        if (count < 0) tvm_raise("cannot read %s: %s", file->path, strerror(errno));
        if (count == 0) tvm_raise("%s was truncated while it was being read", file->path);
        done += (size_t)count;
    }
}

/* (model_path, location, offset, size): bytes of a file in the model's folder or below it. Without
 * the last two, all of them. */
TVM_REGISTER(model_file_read_beside, "model_file.read_beside") {
    const TvmModelFile *file =
        tvm_model_file_open_beside(tvm_arg_string(args, 0), tvm_arg_string(args, 1));
    int64_t offset = args.count > 2 ? tvm_arg_int(args, 2) : 0;
    int64_t size = args.count > 2 ? tvm_arg_int(args, 3) : file->size;
    tvm_model_file_expect(file, offset, size);
    char *bytes = TVM_ALLOCATE(char, size + 1);
    tvm_model_file_read(file, offset, bytes, (size_t)size);
    return tvm_value_object(tvm_string_of(bytes, (size_t)size));
}
