/* csrc/ir/json/save.c: writes nodes as JSON, from the node table.
 *
 * The nodes form one flat list, oldest first, and refer to each other by position. So a node
 * follows its children, and loading keeps the order of age, which orders the terms of an index. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/error.h"
#include "ir/json/format.h"
#include "ir/reflect.h"
#include "ir/register.h"

typedef struct Writer {
    TvmVector *nodes, *tensors;
    TvmTable *positions; /* of each node and tensor in its list: an int64_t * */
} Writer;

static void collect(Writer *writer, TvmValue value) {
    tvm_check_depth();
    if (value.type == TVM_TYPE_ARRAY) {
        const TvmArray *array = value.as_pointer;
        for (int64_t i = 0; i < array->count; i++)
            collect(writer, array->items[i]);
    } else if (value.type == TVM_TYPE_MAP) {
        const TvmMap *map = value.as_pointer;
        for (int64_t i = 0; i < map->count; i++)
            collect(writer, map->values[i]);
    } else if (value.type == TVM_TYPE_TENSOR || tvm_value_node(value)) {
        if (tvm_table_get(writer->positions, value.as_object)) return;
        tvm_table_set(writer->positions, value.as_object, TVM_ALLOCATE(int64_t, 1));
        tvm_vector_push(tvm_value_node(value) ? writer->nodes : writer->tensors, value.as_object);
    }
}

static void collect_all(Writer *writer, TvmValue root) {
    collect(writer, root);
    for (int64_t i = 0; i < writer->nodes->count; i++) {
        const TvmNode *node = writer->nodes->items[i];
        for (const TvmField *field = tvm_info(node)->fields; field->name; field++)
            collect(writer, tvm_field_value(node, field));
    }
    tvm_sort_by_age(writer->nodes);
}

/* The pool owns each piece, and a container takes a reference of its own. */
static json_t *pooled(json_t *json) {
    if (!json) tvm_raise_out_of_memory();
    tvm_pool_defer(tvm_json_release, json);
    return json;
}

static json_t *put(json_t *object, const char *key, json_t *value) {
    if (json_object_set(object, key, value) != 0) tvm_raise_out_of_memory();
    return object;
}

static json_t *append(json_t *array, json_t *value) {
    if (json_array_append(array, value) != 0) tvm_raise_out_of_memory();
    return array;
}

static json_t *tagged(const char *tag, json_t *value) {
    return put(pooled(json_object()), tag, value);
}

static json_t *text(const char *ascii) {
    return pooled(json_string(ascii));
}

static void write_hex(char *digits, const char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        digits[2 * i] = "0123456789abcdef"[(unsigned char)bytes[i] >> 4];
        digits[2 * i + 1] = "0123456789abcdef"[(unsigned char)bytes[i] & 15];
    }
}

static json_t *encode_string(const TvmString *string) {
    json_t *utf8 = json_stringn(string->data, string->size);
    if (utf8) return pooled(utf8);
    char *digits = TVM_ALLOCATE(char, 2 * string->size + 1);
    write_hex(digits, string->data, string->size);
    return tagged("bytes", text(digits));
}

static json_t *encode(const Writer *writer, TvmValue value);

static json_t *encode_array(const Writer *writer, const TvmArray *array) {
    json_t *items = pooled(json_array());
    for (int64_t i = 0; i < array->count; i++)
        append(items, encode(writer, array->items[i]));
    return items;
}

static json_t *encode_map(const Writer *writer, const TvmMap *map) {
    json_t *entries = pooled(json_array());
    for (int64_t i = 0; i < map->count; i++) {
        json_t *entry = append(pooled(json_array()), encode_string(map->keys[i]));
        append(entries, append(entry, encode(writer, map->values[i])));
    }
    return tagged("map", entries);
}

static json_t *encode(const Writer *writer, TvmValue value) {
    tvm_check_depth();
    switch (value.type) {
    case TVM_TYPE_NONE: return json_null();
    case TVM_TYPE_BOOL: return json_boolean(value.as_int);
    case TVM_TYPE_INT: return pooled(json_integer(value.as_int));
    case TVM_TYPE_FLOAT:
        if (isfinite(value.as_float)) return pooled(json_real(value.as_float));
        return tagged("float_bits", text(tvm_format("%016llx", (unsigned long long)value.as_int)));
    case TVM_TYPE_DTYPE: return tagged("dtype", text(tvm_dtype_text(value.as_dtype)));
    case TVM_TYPE_STRING: return encode_string(value.as_pointer);
    case TVM_TYPE_ARRAY: return encode_array(writer, value.as_pointer);
    case TVM_TYPE_MAP: return encode_map(writer, value.as_pointer);
    default: break;
    }
    const int64_t *position = tvm_table_get(writer->positions, value.as_object);
    if (!position) tvm_raise("ir.save_json cannot save a %s", tvm_type_name(value.type));
    return tagged(tvm_value_node(value) ? "node" : "tensor", pooled(json_integer(*position)));
}

static json_t *encode_node(const Writer *writer, const void *item) {
    const TvmNode *node = item;
    json_t *fields = pooled(json_object());
    if (node->dtype.lanes) put(fields, "dtype", text(tvm_dtype_text(node->dtype)));
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        TvmValue value = tvm_field_value(node, field);
        if (value.type != TVM_TYPE_NONE) put(fields, field->name, encode(writer, value));
    }
    return tagged(tvm_kind_name(tvm_kind(node)), fields);
}

static json_t *encode_tensor(const Writer *writer, const void *item) {
    (void)writer;
    const DLTensor *tensor = &((const TvmTensor *)item)->dl;
    json_t *shape = pooled(json_array());
    for (int axis = 0; axis < tensor->ndim; axis++)
        append(shape, pooled(json_integer(tensor->shape[axis])));
    size_t count = (size_t)tvm_tensor_element_count(tensor), size = tensor->dtype.bits / 8;
    char *digits = tvm_pool_allocate(count + 1, 2 * size);
    for (size_t i = 0; i < count; i++)
        write_hex(digits + 2 * size * i, tvm_tensor_element_at(tensor, (int64_t)i), size);
    json_t *fields = put(tagged("dtype", text(tvm_dtype_text(tensor->dtype))), "shape", shape);
    return put(fields, "data", text(digits));
}

static json_t *encode_list(const Writer *writer, const TvmVector *items,
                           json_t *(*encode_item)(const Writer *writer, const void *item)) {
    json_t *list = pooled(json_array());
    for (int64_t i = 0; i < items->count; i++) {
        *(int64_t *)tvm_table_get(writer->positions, items->items[i]) = i;
        size_t mark = tvm_pool_mark();
        append(list, encode_item(writer, items->items[i]));
        tvm_pool_drain(mark);
    }
    return list;
}

TVM_REGISTER(save_json, "ir.save_json") {
    Writer writer = {tvm_vector(), tvm_vector(), tvm_table()};
    collect_all(&writer, tvm_arg(args, 0));
    json_t *file = tagged("format", text(TVM_JSON_FORMAT));
    put(file, "version", pooled(json_integer(TVM_JSON_VERSION)));
    put(file, "tensors", encode_list(&writer, writer.tensors, encode_tensor));
    put(file, "nodes", encode_list(&writer, writer.nodes, encode_node));
    put(file, "root", encode(&writer, tvm_arg(args, 0)));
    char *dumped = json_dumps(file, JSON_COMPACT | JSON_REAL_PRECISION(17));
    if (!dumped) tvm_raise_out_of_memory();
    tvm_pool_defer(free, dumped);
    return tvm_value_object(tvm_string(dumped));
}
