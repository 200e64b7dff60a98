/* csrc/runtime/module/codec.c: writing and reading numbers, texts, arrays and records. */
#include "runtime/module/codec.h"

#include "runtime/memory.h"

#include <string.h>

enum { BLOCK_BYTES = 4096, ITEM_ALIGNMENT = 8, DEEPEST_VALUE = 32 };

bool tvm_codec_expect(TvmCodec *codec, bool condition) {
    if (!condition && codec->status == TVM_OK)
        codec->status = tvm_fail("it is damaged: its tables are wrong at byte %zu", codec->at);
    return codec->status == TVM_OK;
}

void tvm_codec_fail_newer(TvmCodec *codec, const char *what) {
    if (codec->status == TVM_OK)
        codec->status = tvm_fail("it needs a newer runtime: this one does not know %s", what);
}

static void *made(TvmCodec *codec, void *result) {
    if (!result) codec->status = TVM_FAILED;
    return result;
}

/* ---- Bytes and numbers ---- */

static void put(TvmCodec *codec, const void *bytes, size_t size) {
    if (codec->status == TVM_OK && size > codec->end - codec->at) {
        codec->end = 2 * (codec->at + size);
        uint8_t *larger = made(codec, tvm_memory_allocate(1, codec->end));
        if (larger && codec->bytes) memcpy(larger, codec->bytes, codec->at);
        tvm_free(codec->bytes);
        codec->bytes = larger;
    }
    if (codec->status != TVM_OK || !codec->bytes || !bytes) return;
    memcpy(codec->bytes + codec->at, bytes, size);
    codec->at += size;
}

/* NULL if the record has fewer. */
static const void *take(TvmCodec *codec, size_t size) {
    if (!tvm_codec_expect(codec, size <= codec->end - codec->at)) return NULL;
    codec->at += size;
    return codec->bytes + codec->at - size;
}

static void put_number(TvmCodec *codec, int64_t number) {
    uint64_t rest = (uint64_t)number << 1 ^ -(uint64_t)(number < 0);
    do {
        uint8_t byte = (rest & 0x7f) | (rest > 0x7f ? 0x80 : 0);
        put(codec, &byte, 1);
        rest >>= 7;
    } while (rest);
}

static int64_t take_number(TvmCodec *codec) {
    uint64_t bits = 0;
    for (int shift = 0; codec->at < codec->end && shift < 64; shift += 7) {
        uint8_t byte = codec->bytes[codec->at++];
        bits |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) break;
    }
    return (int64_t)(bits >> 1 ^ -(bits & 1));
}

/* The number that was written or read; 0 after a failure. */
static int64_t code_number(TvmCodec *codec, int64_t number, int64_t lowest, int64_t highest) {
    if (tvm_codec_is_reading(codec))
        number = take_number(codec);
    else
        put_number(codec, number);
    return tvm_codec_expect(codec, number >= lowest && number <= highest) ? number : 0;
}

/* Structures are shared as constant, and only a reader, whose they are, changes them. */
static void set(const TvmCodec *codec, const void *field, const void *value, size_t size) {
    if (tvm_codec_is_reading(codec)) memcpy((void *)field, value, size);
}

void tvm_code_int(TvmCodec *codec, const int32_t *field, int32_t lowest, int32_t limit) {
    int32_t number = (int32_t)code_number(codec, *field, lowest, (int64_t)limit - 1);
    set(codec, field, &number, sizeof number);
}

void tvm_code_count(TvmCodec *codec, const int32_t *field) {
    tvm_code_int(codec, field, 0, INT32_MAX / 4); /* so that sums of counts cannot overflow */
}

void tvm_code_size(TvmCodec *codec, const int64_t *field) {
    int64_t number = code_number(codec, *field, 0, INT64_MAX / 4);
    set(codec, field, &number, sizeof number);
}

void tvm_code_bits(TvmCodec *codec, const void *field) {
    int64_t number = 0;
    memcpy(&number, field, sizeof number);
    number = code_number(codec, number, INT64_MIN, INT64_MAX);
    set(codec, field, &number, sizeof number);
}

void tvm_code_bool(TvmCodec *codec, const bool *field) {
    bool truth = code_number(codec, *field, 0, 1);
    set(codec, field, &truth, sizeof truth);
}

void tvm_code_dtype(TvmCodec *codec, const DLDataType *field) {
    DLDataType dtype = *field;
    dtype.code = (uint8_t)code_number(codec, dtype.code, 0, UINT8_MAX);
    dtype.bits = (uint8_t)code_number(codec, dtype.bits, 0, 64);
    dtype.lanes = (uint16_t)code_number(codec, dtype.lanes, 0, UINT16_MAX);
    set(codec, field, &dtype, sizeof dtype);
}

/* ---- Arrays and texts ---- */

/* Small tables share blocks, so that a call touches few cache lines. */
static void *keep(TvmCodec *codec, size_t size) {
    size = (size + ITEM_ALIGNMENT - 1) / ITEM_ALIGNMENT * ITEM_ALIGNMENT;
    if (!codec->spare || size > codec->spare_bytes) {
        codec->spare_bytes = size > BLOCK_BYTES ? size : BLOCK_BYTES;
        codec->spare = made(codec, tvm_executable_allocate(codec->owner, codec->spare_bytes));
        if (!codec->spare) return NULL;
    }
    codec->spare += size;
    codec->spare_bytes -= size;
    return codec->spare - size;
}

/* Each item takes at least a byte, which bounds what a wrong count can allocate. */
static bool may_hold(TvmCodec *codec, int64_t count) {
    return tvm_codec_expect(codec, !tvm_codec_is_reading(codec) ||
                                       (uint64_t)count <= codec->end - codec->at);
}

void *tvm_code_array(TvmCodec *codec, const void *field, int32_t count, size_t size) {
    void *items = NULL;
    if (!may_hold(codec, count)) return NULL;
    memcpy(&items, field, sizeof items);
    if (tvm_codec_is_reading(codec)) items = keep(codec, (size_t)count * size);
    set(codec, field, &items, sizeof items);
    return items;
}

void tvm_code_ints(TvmCodec *codec, const int32_t *const *field, int32_t count, int32_t lowest,
                   int32_t limit) {
    const int32_t *items = tvm_code_array(codec, field, count, sizeof *items);
    for (int32_t i = 0; items && i < count; i++)
        tvm_code_int(codec, &items[i], lowest, limit);
}

/* Gives the bytes, which a reader has not copied, and sets `size`. NULL stays NULL. */
static const char *code_bytes(TvmCodec *codec, const char *bytes, size_t *size) {
    int64_t length = code_number(codec, bytes ? (int64_t)*size + 1 : 0, 0, INT32_MAX) - 1;
    if (length < 0) return NULL;
    *size = (size_t)length;
    if (tvm_codec_is_reading(codec)) return take(codec, *size);
    put(codec, bytes, *size);
    return bytes;
}

void tvm_code_text_or_null(TvmCodec *codec, const char *const *field) {
    size_t size = *field ? strlen(*field) : 0;
    const char *bytes = code_bytes(codec, *field, &size);
    char *text = bytes && tvm_codec_is_reading(codec) ? keep(codec, size + 1) : NULL;
    if (text) memcpy(text, bytes, size);
    set(codec, field, &text, sizeof text);
}

void tvm_code_text(TvmCodec *codec, const char *const *field) {
    tvm_code_text_or_null(codec, field);
    tvm_codec_expect(codec, *field != NULL);
}

void tvm_code_blob(TvmCodec *codec, const char *const *bytes, const int64_t *size) {
    size_t length = (size_t)*size;
    const char *coded = code_bytes(codec, *bytes, &length);
    if (!tvm_codec_expect(codec, coded != NULL) || !tvm_codec_is_reading(codec)) return;
    char *kept = keep(codec, length);
    if (kept && coded) memcpy(kept, coded, length);
    set(codec, bytes, &kept, sizeof kept);
    set(codec, size, &(int64_t){(int64_t)length}, sizeof *size);
}

void tvm_code_texts(TvmCodec *codec, const char *const *const *field, int32_t count) {
    const char *const *items = tvm_code_array(codec, field, count, sizeof *items);
    for (int32_t i = 0; items && i < count; i++)
        tvm_code_text(codec, &items[i]);
}

/* ---- Records ---- */

size_t tvm_code_begin_record(TvmCodec *codec) {
    uint32_t size = 0;
    if (!tvm_codec_is_reading(codec)) {
        put(codec, &size, sizeof size);
        return codec->at;
    }
    size_t outer_end = codec->end;
    const void *bytes = take(codec, sizeof size);
    if (bytes) memcpy(&size, bytes, sizeof size);
    if (may_hold(codec, size)) codec->end = codec->at + size;
    return outer_end;
}

void tvm_code_end_record(TvmCodec *codec, size_t begun) {
    if (codec->status != TVM_OK) return;
    if (!tvm_codec_is_reading(codec)) {
        uint32_t size = (uint32_t)(codec->at - begun);
        memcpy(codec->bytes + begun - sizeof size, &size, sizeof size);
        return;
    }
    for (; codec->at < codec->end; codec->at++)
        if (codec->bytes[codec->at]) tvm_codec_fail_newer(codec, "a field of its tables");
    codec->end = begun;
}

/* ---- Values ---- */

static void code_value(TvmCodec *codec, TvmValue *value, int depth);

static void *code_string(TvmCodec *codec, TvmString *string) {
    size_t size = string ? string->size : 0;
    const char *bytes = code_bytes(codec, string ? string->data : NULL, &size);
    if (!tvm_codec_is_reading(codec) || !tvm_codec_expect(codec, bytes != NULL)) return string;
    return made(codec, tvm_string_new(bytes, size));
}

static void *code_items(TvmCodec *codec, TvmArray *array, int depth) {
    int64_t count = code_number(codec, array ? array->count : 0, 0, INT32_MAX);
    if (!array && may_hold(codec, count)) array = made(codec, tvm_array_new(NULL, count));
    for (int64_t i = 0; array && i < count; i++)
        code_value(codec, &array->items[i], depth + 1);
    return array;
}

static void write_map(TvmCodec *codec, const TvmMap *map, int depth) {
    TvmArray values = {.items = map->values, .count = map->count};
    code_items(codec, &values, depth);
    for (int64_t i = 0; i < map->count; i++)
        code_string(codec, map->keys[i]);
}

static void *read_map(TvmCodec *codec, int depth) {
    TvmArray *values = code_items(codec, NULL, depth);
    TvmString **keys = values ? made(codec, tvm_memory_allocate(values->count, sizeof(void *))) : 0;
    for (int64_t i = 0; keys && i < values->count; i++)
        keys[i] = code_string(codec, NULL);
    TvmMap *map = NULL;
    if (keys && codec->status == TVM_OK)
        map = made(codec, tvm_map_new(keys, values->items, values->count));
    for (int64_t i = 0; keys && i < values->count; i++)
        tvm_object_release(keys[i]);
    tvm_free(keys);
    tvm_object_release(values);
    return map;
}

static void code_value(TvmCodec *codec, TvmValue *value, int depth) {
    TvmValue coded = *value;
    tvm_code_int(codec, &coded.type, 0, TVM_TYPE_LIMIT);
    if (!tvm_codec_expect(codec, depth < DEEPEST_VALUE)) return;
    if (coded.type == TVM_TYPE_STRING) {
        coded = tvm_value_object(code_string(codec, coded.as_pointer));
    } else if (coded.type == TVM_TYPE_ARRAY) {
        coded = tvm_value_object(code_items(codec, coded.as_pointer, depth));
    } else if (coded.type == TVM_TYPE_MAP && tvm_codec_is_reading(codec)) {
        coded = tvm_value_object(read_map(codec, depth));
    } else if (coded.type == TVM_TYPE_MAP) {
        write_map(codec, coded.as_pointer, depth);
    } else if (!tvm_codec_expect(codec, coded.type <= TVM_TYPE_FLOAT)) {
        return;
    } else if (coded.type != TVM_TYPE_NONE) {
        tvm_code_bits(codec, &coded.as_int);
    }
    set(codec, value, &coded, sizeof coded);
}

void tvm_code_value(TvmCodec *codec, const TvmValue *field) {
    code_value(codec, (TvmValue *)field, 0);
}
