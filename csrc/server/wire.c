/* csrc/server/wire.c: the values of the remote protocol, on a little-endian machine.
 *
 * Each starts with a tag and a word of 8 bytes. */
#include "server/wire.h"

#include <string.h>

enum { WORD = 8, SMALLEST_ITEM = 1 + WORD };

static size_t padding_at(size_t position) {
    return -position % TVM_SERVER_ALIGN;
}

/* ---- Reading ---- */

static char *skip(TvmWireReader *reader, uint64_t size) {
    if (size > reader->size - reader->position) return NULL;
    reader->position += (size_t)size;
    return reader->bytes + reader->position - size;
}

static bool take(TvmWireReader *reader, void *into, size_t size) {
    const char *bytes = skip(reader, size);
    if (bytes) memcpy(into, bytes, size);
    return bytes != NULL;
}

static bool take_bytes(TvmWireReader *reader, uint64_t size, TvmWireItem *item) {
    item->bytes = skip(reader, size);
    item->size = (size_t)size;
    return item->bytes != NULL;
}

static bool take_tensor(TvmWireReader *reader, TvmWireItem *item) {
    uint64_t size = 0;
    return item->integer >= 0 && item->integer <= TVM_WIRE_MOST_RANK &&
           take(reader, item->dtype, sizeof item->dtype) && !item->dtype[sizeof item->dtype - 1] &&
           take(reader, item->shape, (size_t)item->integer * WORD) && take(reader, &size, WORD) &&
           skip(reader, padding_at(reader->position)) && take_bytes(reader, size, item);
}

bool tvm_wire_read(TvmWireReader *reader, TvmWireItem *item) {
    uint8_t tag = 0;
    if (!take(reader, &tag, 1) || !take(reader, &item->integer, WORD)) return false;
    item->tag = (TvmWireTag)tag;
    switch (item->tag) {
    case TVM_WIRE_NONE:
    case TVM_WIRE_BOOL:
    case TVM_WIRE_INT:
    case TVM_WIRE_FLOAT:
    case TVM_WIRE_HANDLE:
    case TVM_WIRE_SAME: return true;
    case TVM_WIRE_STRING: return take_bytes(reader, (uint64_t)item->integer, item);
    case TVM_WIRE_LIST:
    case TVM_WIRE_MAP:
        return (uint64_t)item->integer <= (reader->size - reader->position) / SMALLEST_ITEM;
    case TVM_WIRE_TENSOR: return take_tensor(reader, item);
    }
    return false;
}

bool tvm_wire_expect(TvmWireReader *reader, TvmWireTag tag, TvmWireItem *item) {
    return tvm_wire_read(reader, item) && item->tag == tag;
}

/* ---- Writing ---- */

static void *reserve(TvmWireWriter *writer, size_t size) {
    if (!writer->is_full && writer->grow && size > writer->capacity - writer->size)
        writer->grow(writer, writer->size + size);
    writer->is_full |= size > writer->capacity - writer->size;
    if (writer->is_full) return NULL;
    writer->size += size;
    return writer->bytes + writer->size - size;
}

static void append(TvmWireWriter *writer, const void *bytes, size_t size) {
    void *place = reserve(writer, size);
    if (place && size > 0) memcpy(place, bytes, size);
}

void tvm_wire_put(TvmWireWriter *writer, TvmWireTag tag, int64_t number) {
    append(writer, &(char){(char)tag}, 1);
    append(writer, &number, WORD);
}

void tvm_wire_put_float(TvmWireWriter *writer, double number) {
    append(writer, &(char){TVM_WIRE_FLOAT}, 1);
    append(writer, &number, WORD);
}

void *tvm_wire_put_string(TvmWireWriter *writer, size_t size) {
    tvm_wire_put(writer, TVM_WIRE_STRING, (int64_t)size);
    return reserve(writer, size);
}

void tvm_wire_put_text(TvmWireWriter *writer, const char *text) {
    tvm_wire_put(writer, TVM_WIRE_STRING, (int64_t)strlen(text));
    append(writer, text, strlen(text));
}

void *tvm_wire_put_tensor(TvmWireWriter *writer, const char *dtype, int32_t rank,
                          const int64_t *shape, size_t size) {
    static const char zeros[TVM_WIRE_DTYPE_SIZE + TVM_SERVER_ALIGN];
    tvm_wire_put(writer, TVM_WIRE_TENSOR, rank);
    append(writer, dtype, strlen(dtype));
    append(writer, zeros, TVM_WIRE_DTYPE_SIZE - strlen(dtype));
    append(writer, shape, (size_t)rank * WORD);
    append(writer, &(uint64_t){size}, WORD);
    append(writer, zeros, padding_at(writer->size));
    return reserve(writer, size);
}

void tvm_wire_put_field(TvmWireWriter *writer, const char *key, TvmWireTag tag, int64_t number) {
    tvm_wire_put_text(writer, key);
    tvm_wire_put(writer, tag, number);
}

void tvm_wire_put_text_field(TvmWireWriter *writer, const char *key, const char *text) {
    tvm_wire_put_text(writer, key);
    tvm_wire_put_text(writer, text);
}
