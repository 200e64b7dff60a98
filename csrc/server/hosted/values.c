/* csrc/server/hosted/values.c: the runtime's values, to and from the wire. */
#include "runtime/memory.h"
#include "runtime/result.h"
#include "runtime/tensor.h"
#include "server/hosted/session.h"

#include <string.h>

enum { MOST_DEPTH = 32 };

static size_t bytes_of(const DLTensor *tensor) {
    return (size_t)(tvm_tensor_element_count(tensor) * tvm_element_size(tensor->dtype));
}

/* ---- Reading ---- */

typedef struct Reading {
    const TvmSession *session;
    TvmWireReader *reader;
    int depth;
} Reading;

static TvmStatus read_value(Reading reading, const TvmValue *earlier, int64_t earlier_count,
                            TvmValue *value);

static TvmStatus fail_malformed(void) {
    return tvm_fail("the request is malformed");
}

/* It is copied, to be as aligned as a local one, and to outlive the request. */
static TvmStatus read_tensor(TvmWireItem *item, TvmValue *value) {
    DLTensor described = {.ndim = (int32_t)item->integer, .shape = item->shape};
    if (tvm_dtype_parse(item->dtype, &described.dtype) || tvm_tensor_check_shape(&described))
        return TVM_FAILED;
    if (bytes_of(&described) != item->size) return fail_malformed();
    TvmTensor *tensor = tvm_tensor_new(described.ndim, described.shape, described.dtype);
    if (tensor && item->size > 0) memcpy(tensor->dl.data, item->bytes, item->size);
    return tvm_result_give(tensor, value);
}

static TvmStatus read_list(Reading reading, int64_t count, TvmValue *value) {
    TvmArray *list = tvm_array_new(NULL, count);
    TvmStatus status = tvm_result_give(list, value);
    for (int64_t i = 0; status == TVM_OK && i < count; i++)
        status = read_value(reading, list->items, i, &list->items[i]);
    return status;
}

static TvmStatus map_from_pairs(const TvmArray *pairs, TvmValue *value) {
    int64_t count = pairs->count / 2;
    TvmValue *values = tvm_memory_allocate((size_t)count, sizeof(TvmValue) + sizeof(TvmString *));
    if (!values) return TVM_FAILED;
    TvmString **keys = (TvmString **)(values + count);
    TvmStatus status = TVM_OK;
    for (int64_t i = 0; i < count; i++) {
        if (pairs->items[2 * i].type != TVM_TYPE_STRING) status = fail_malformed();
        keys[i] = pairs->items[2 * i].as_pointer;
        values[i] = pairs->items[2 * i + 1];
    }
    if (status == TVM_OK) status = tvm_result_give(tvm_map_new(keys, values, count), value);
    tvm_free(values);
    return status;
}

static TvmStatus read_map(Reading reading, int64_t count, TvmValue *value) {
    TvmValue pairs = tvm_value_none();
    TvmStatus status = read_list(reading, 2 * count, &pairs);
    if (status == TVM_OK) status = map_from_pairs(pairs.as_pointer, value);
    tvm_value_release(pairs);
    return status;
}

static TvmStatus read_value(Reading reading, const TvmValue *earlier, int64_t earlier_count,
                            TvmValue *value) {
    TvmWireItem item;
    if (++reading.depth > MOST_DEPTH || !tvm_wire_read(reading.reader, &item))
        return fail_malformed();
    switch (item.tag) {
    case TVM_WIRE_NONE: *value = tvm_value_none(); break;
    case TVM_WIRE_BOOL: *value = tvm_value_bool(item.integer != 0); break;
    case TVM_WIRE_INT: *value = tvm_value_int(item.integer); break;
    case TVM_WIRE_FLOAT: *value = tvm_value_float(item.real); break;
    case TVM_WIRE_STRING: return tvm_result_give(tvm_string_new(item.bytes, item.size), value);
    case TVM_WIRE_LIST: return read_list(reading, item.integer, value);
    case TVM_WIRE_MAP: return read_map(reading, item.integer, value);
    case TVM_WIRE_TENSOR: return read_tensor(&item, value);
    case TVM_WIRE_HANDLE:
        *value = tvm_value_retain(tvm_session_find(reading.session, item.integer));
        return value->type == TVM_TYPE_NONE ? TVM_FAILED : TVM_OK;
    case TVM_WIRE_SAME:
        if (item.integer < 0 || item.integer >= earlier_count ||
            earlier[item.integer].type != TVM_TYPE_TENSOR)
            return fail_malformed();
        *value = tvm_value_retain(earlier[item.integer]);
    }
    return TVM_OK;
}

TvmStatus tvm_session_read(const TvmSession *session, TvmWireReader *reader, TvmValue *value) {
    *value = tvm_value_none();
    if (read_value((Reading){session, reader, 0}, NULL, 0, value)) return TVM_FAILED;
    return reader->position == reader->size ? TVM_OK : fail_malformed();
}

/* ---- Writing ---- */

static void write_string(TvmWireWriter *writer, const TvmString *string) {
    void *place = tvm_wire_put_string(writer, string->size);
    if (place) memcpy(place, string->data, string->size);
}

static TvmStatus write_tensor(TvmWireWriter *writer, const DLTensor *tensor) {
    char name[TVM_DTYPE_NAME_SIZE];
    DLTensor sent = *tensor;
    sent.strides = NULL;
    sent.data = tvm_wire_put_tensor(writer, tvm_dtype_name(sent.dtype, name), sent.ndim, sent.shape,
                                    bytes_of(tensor));
    sent.device = (DLDevice){kDLCPU, 0};
    return sent.data ? tvm_tensor_copy(&sent, tensor) : TVM_OK;
}

static TvmStatus write_value(TvmWireWriter *writer, TvmValue value, int depth) {
    char name[TVM_DTYPE_NAME_SIZE];
    const TvmArray *list = value.as_pointer;
    const TvmMap *map = value.as_pointer;
    if (depth > MOST_DEPTH) return tvm_fail("the result is nested more than %d deep", MOST_DEPTH);
    switch (value.type) {
    case TVM_TYPE_NONE: tvm_wire_put(writer, TVM_WIRE_NONE, 0); break;
    case TVM_TYPE_BOOL: tvm_wire_put(writer, TVM_WIRE_BOOL, value.as_int != 0); break;
    case TVM_TYPE_INT: tvm_wire_put(writer, TVM_WIRE_INT, value.as_int); break;
    case TVM_TYPE_FLOAT: tvm_wire_put_float(writer, value.as_float); break;
    case TVM_TYPE_DTYPE: tvm_wire_put_text(writer, tvm_dtype_name(value.as_dtype, name)); break;
    case TVM_TYPE_STRING: write_string(writer, value.as_pointer); break;
    case TVM_TYPE_TENSOR: return write_tensor(writer, &((const TvmTensor *)value.as_object)->dl);
    case TVM_TYPE_ARRAY:
        tvm_wire_put(writer, TVM_WIRE_LIST, list->count);
        for (int64_t i = 0; i < list->count; i++)
            if (write_value(writer, list->items[i], depth + 1)) return TVM_FAILED;
        break;
    case TVM_TYPE_MAP:
        tvm_wire_put(writer, TVM_WIRE_MAP, map->count);
        for (int64_t i = 0; i < map->count; i++) {
            write_string(writer, map->keys[i]);
            if (write_value(writer, map->values[i], depth + 1)) return TVM_FAILED;
        }
        break;
    default: return tvm_fail("a value of type %s cannot be sent", tvm_type_name(value.type));
    }
    return TVM_OK;
}

TvmStatus tvm_session_write(TvmSession *session, TvmValue value) {
    return write_value(&session->reply, value, 1);
}
