/* csrc/frontend/unpack.c: the message that a file holds, or what the file is instead. */
#include "frontend/file.h"
#include "frontend/protobuf.h"
#include "ir/error.h"
#include "ir/pool.h"

#include <inttypes.h>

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
    if (tvm_starts_with(text, "version https://git-lfs")) {
        return "it is a Git LFS pointer; fetch the real file with `git lfs pull`";
    }
    if (text[strspn(text, " \t\r\n\xef\xbb\xbf")] == '<') {
        return "it is an HTML page; download the raw file instead";
    }
    if (tvm_starts_with(text, "PK\3\4")) return "it is a zip archive, as PyTorch's own files are";
    if (tvm_starts_with(text, "\x1f\x8b")) return "it is a gzip archive; unpack it first";
    if (tvm_starts_with(text, "{\"")) return "it is JSON text, such as a server's error message";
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
