/* csrc/frontend/file.c: reading a model's files, or saying what one is instead. */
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

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

TvmModelFile *tvm_model_file_open_beside(const char *model_path, const char *location) {
    const char *slash = strrchr(model_path, '/');
    const char *folder = slash ? tvm_format("%.*s/", (int)(slash - model_path), model_path) : "./";
    const char *path = tvm_format("%s%s", folder, location);
    bool climbs = location[0] == '/' || strstr(tvm_format("/%s/", location), "/../");
    if (climbs || !starts_with(resolved(path), resolved(folder))) {
        tvm_raise("the file '%s' is outside the model's folder", location);
    }
    return tvm_model_file_open(path);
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

typedef struct Cursor {
    const uint8_t *at, *end;
} Cursor;

static uint64_t next_varint(Cursor *cursor) {
    uint64_t value = 0;
    for (int shift = 0; cursor->at < cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) break;
    }
    return value;
}

/* Whether the bytes are well-formed fields up to a known one that runs past their end. */
static bool is_truncated(Cursor cursor, const ProtobufCMessageDescriptor *descriptor) {
    while (cursor.at < cursor.end) {
        uint64_t tag = next_varint(&cursor);
        bool has_length = (tag & 7) == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED;
        if (!has_length && (tag & 7) != PROTOBUF_C_WIRE_TYPE_VARINT) return false;
        uint64_t value = next_varint(&cursor);
        uint64_t length = has_length ? value : 0;
        if (length >= (uint64_t)(cursor.end - cursor.at)) {
            bool ends_within = length > (uint64_t)(cursor.end - cursor.at) || length == 0;
            return ends_within && protobuf_c_message_descriptor_get_field(descriptor, tag >> 3);
        }
        cursor.at += length;
    }
    return false;
}

/* `text` has a NUL after it. */
static const char *diagnose(const char *text, size_t size,
                            const ProtobufCMessageDescriptor *descriptor) {
    if (starts_with(text, "version https://git-lfs")) {
        return "it is a Git LFS pointer; fetch the real file with `git lfs pull`";
    }
    if (text[strspn(text, " \t\r\n\xef\xbb\xbf")] == '<') {
        return "it is an HTML page; download the raw file instead";
    }
    if (starts_with(text, "PK\3\4")) return "it is a zip archive, as PyTorch's own files are";
    if (starts_with(text, "\x1f\x8b")) return "it is a gzip archive; unpack it first";
    if (starts_with(text, "{\"")) return "it is JSON text, such as a server's error message";
    Cursor bytes = {(const uint8_t *)text, (const uint8_t *)text + size};
    if (is_truncated(bytes, descriptor)) {
        return tvm_format("it is truncated after %zu bytes, as by an incomplete download", size);
    }
    return "it is damaged, or in another format";
}

void tvm_model_file_free_message(void *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}

void *tvm_model_file_unpack(const char *path, const ProtobufCMessageDescriptor *descriptor,
                            const char *what) {
    size_t mark = tvm_pool_mark();
    const TvmModelFile *file = tvm_model_file_open(path);
    if (file->size == 0) tvm_raise("%s is not %s: the file is empty", path, what);
    if (file->size > INT32_MAX) {
        tvm_raise("%s is not %s: its %" PRId64 " bytes pass protobuf's limit of 2 GiB", path, what,
                  file->size);
    }
    size_t size = (size_t)file->size;
    char *bytes = TVM_ALLOCATE(char, size + 1);
    tvm_model_file_read(file, 0, bytes, size);
    void *message = protobuf_c_message_unpack(descriptor, NULL, size, (const uint8_t *)bytes);
    if (!message) tvm_raise("%s is not %s: %s", path, what, diagnose(bytes, size, descriptor));
    /* The message holds copies, so the file's bytes can go before its tensors are made. */
    tvm_pool_drain(mark);
    tvm_pool_defer(tvm_model_file_free_message, message);
    return message;
}

/* (model_path, location, offset, size): bytes of a file in the model's folder or below it. Without
 * the last two, all of them. */
TVM_REGISTER(model_file_read_beside, "model_file.read_beside") {
    const TvmModelFile *file =
        tvm_model_file_open_beside(tvm_arg_string(args, 0), tvm_arg_string(args, 1));
    int64_t offset = args.count > 2 ? tvm_arg_int(args, 2) : 0;
    int64_t size = args.count > 2 ? tvm_arg_int(args, 3) : file->size;
    if (offset < 0 || size < 0 || size > file->size - offset) {
        tvm_raise("%s is truncated: it has %" PRId64 " bytes, and %" PRId64
                  " are needed at offset %" PRId64,
                  file->path, file->size, size, offset);
    }
    char *bytes = TVM_ALLOCATE(char, size + 1);
    tvm_model_file_read(file, offset, bytes, (size_t)size);
    return tvm_value_object(tvm_string_of(bytes, (size_t)size));
}
