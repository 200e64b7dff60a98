/* csrc/ir/json/load.c: reads nodes from JSON, and verifies each as it is made. */
#include <string.h>

#include "ir/custom.h"
#include "ir/error.h"
#include "ir/json/format.h"
#include "ir/register.h"
#include "ir/verify.h"

typedef struct Reader {
    const json_t *file;
    TvmArray *nodes, *tensors; /* an item that is not made yet is none */
    TvmValue root;
    const char *list; /* with `position`, the item in hand, for messages */
    size_t position;
} Reader;

static const json_t *expect(const json_t *json, json_type type, const char *wanted) {
    if (!json || json_typeof(json) != type) tvm_raise("expected %s", wanted);
    return json;
}

static const char *text_of(const json_t *json, const char *wanted) {
    return json_string_value(expect(json, JSON_STRING, wanted));
}

/* The value of an object that has only one key. */
static const json_t *untag(const json_t *json, const char **tag) {
    if (json_object_size(json) != 1) tvm_raise("expected an object with one key");
    void *entry = json_object_iter((json_t *)json);
    *tag = json_object_iter_key(entry);
    return json_object_iter_value(entry);
}

static unsigned hex_digit(char digit) {
    if (digit >= '0' && digit <= '9') return (unsigned)(digit - '0');
    if (digit < 'a' || digit > 'f') tvm_raise("expected only the digits 0-9 and a-f");
    return (unsigned)(digit - 'a') + 10;
}

static TvmString *decode_hex(const json_t *json) {
    const char *digits = text_of(json, "a string of hexadecimal digits");
    size_t size = json_string_length(json) / 2;
    if (json_string_length(json) % 2) tvm_raise("expected two digits for each byte");
    unsigned char *bytes = TVM_ALLOCATE(unsigned char, size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)(hex_digit(digits[2 * i]) << 4 | hex_digit(digits[2 * i + 1]));
    return tvm_string_of((const char *)bytes, size);
}

static TvmValue decode_float_bits(const json_t *json) {
    const TvmString *bytes = decode_hex(json);
    if (bytes->size != sizeof(double)) tvm_raise("expected the 16 digits of a float");
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes->size; i++)
        bits = bits << 8 | (unsigned char)bytes->data[i];
    return (TvmValue){.type = TVM_TYPE_FLOAT, .as_int = (int64_t)bits};
}

static DLDataType decode_dtype(const json_t *json) {
    return tvm_dtype_of_text(text_of(json, "a dtype"));
}

static TvmValue look_up(const TvmArray *made, const char *what, const json_t *json) {
    json_int_t position = json_integer_value(expect(json, JSON_INTEGER, "a position"));
    if (position < 0 || position >= made->count || made->items[position].type == TVM_TYPE_NONE)
        tvm_raise("there is no %s %lld before this place", what, (long long)position);
    return made->items[position];
}

static TvmValue decode(const Reader *reader, const json_t *json);

static TvmValue decode_map(const Reader *reader, const json_t *json) {
    size_t count = json_array_size(expect(json, JSON_ARRAY, "a list of entries"));
    TvmString **keys = TVM_ALLOCATE(TvmString *, count);
    TvmValue *values = TVM_ALLOCATE(TvmValue, count);
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(json, i);
        if (json_array_size(entry) != 2) tvm_raise("expected a key and a value");
        TvmValue key = decode(reader, json_array_get(entry, 0));
        if (key.type != TVM_TYPE_STRING) tvm_raise("expected a string as a key");
        keys[i] = key.as_pointer;
        values[i] = decode(reader, json_array_get(entry, 1));
    }
    return tvm_value_object(tvm_map_of(keys, values, (int64_t)count));
}

static TvmValue decode_tagged(const Reader *reader, const json_t *json) {
    const char *tag = NULL;
    const json_t *content = untag(json, &tag);
    if (strcmp(tag, "node") == 0) return look_up(reader->nodes, tag, content);
    if (strcmp(tag, "tensor") == 0) return look_up(reader->tensors, tag, content);
    if (strcmp(tag, "bytes") == 0) return tvm_value_object(decode_hex(content));
    if (strcmp(tag, "float_bits") == 0) return decode_float_bits(content);
    if (strcmp(tag, "dtype") == 0) return tvm_value_dtype(decode_dtype(content));
    if (strcmp(tag, "map") == 0) return decode_map(reader, content);
    tvm_raise("'%.100s' is no kind of value", tag);
}

static TvmValue decode(const Reader *reader, const json_t *json) {
    tvm_check_depth();
    switch (json_typeof(json)) {
    case JSON_NULL: return tvm_value_none();
    case JSON_TRUE:
    case JSON_FALSE: return tvm_value_bool(json_is_true(json));
    case JSON_INTEGER: return tvm_value_int(json_integer_value(json));
    case JSON_REAL: return tvm_value_float(json_real_value(json));
    case JSON_STRING:
        return tvm_value_object(tvm_string_of(json_string_value(json), json_string_length(json)));
    case JSON_ARRAY: {
        TvmArray *array = tvm_array_of(NULL, (int64_t)json_array_size(json));
        for (int64_t i = 0; i < array->count; i++)
            array->items[i] = tvm_value_retain(decode(reader, json_array_get(json, (size_t)i)));
        return tvm_value_object(array);
    }
    default: return decode_tagged(reader, json);
    }
}

static void *decode_node(const Reader *reader, const json_t *json) {
    const char *kind_name = NULL;
    json_t *fields = (json_t *)expect(untag(json, &kind_name), JSON_OBJECT, "a node's fields");
    TvmNodeKind kind = tvm_kind_named(kind_name);
    if (kind == TVM_NODE_KIND_COUNT) tvm_raise("'%.100s' is no kind of node", kind_name);

    TvmString **keys = TVM_ALLOCATE(TvmString *, json_object_size(fields));
    TvmValue *values = TVM_ALLOCATE(TvmValue, json_object_size(fields));
    int64_t count = 0;
    for (void *at = json_object_iter(fields); at; at = json_object_iter_next(fields, at)) {
        keys[count] = tvm_string(json_object_iter_key(at));
        values[count++] = decode(reader, json_object_iter_value(at));
    }
    return tvm_node_from_fields(kind, tvm_value_object(tvm_map_of(keys, values, count)));
}

static void *decode_tensor(const Reader *reader, const json_t *json) {
    (void)reader;
    DLDataType dtype = decode_dtype(json_object_get(json, "dtype"));
    const json_t *extents = expect(json_object_get(json, "shape"), JSON_ARRAY, "a shape");
    const TvmString *bytes = decode_hex(json_object_get(json, "data"));
    size_t rank = json_array_size(extents);
    if (rank > TVM_MAX_RANK) tvm_raise("a shape has at most %d axes", TVM_MAX_RANK);
    int64_t shape[TVM_MAX_RANK] = {0};
    double size = dtype.bits / 8.0; /* it cannot wrap around */
    for (size_t axis = 0; axis < rank; axis++) {
        const json_t *extent = expect(json_array_get(extents, axis), JSON_INTEGER, "an extent");
        shape[axis] = json_integer_value(extent);
        size *= (double)shape[axis];
    }
    if (size != (double)bytes->size) tvm_raise("its data does not have the size of its shape");
    for (size_t i = 0; dtype.code == TVM_DTYPE_BOOL && i < bytes->size; i++) {
        if ((unsigned char)bytes->data[i] > 1) tvm_raise("a bool must be 0 or 1");
    }
    TvmTensor *tensor = tvm_pool_adopt(tvm_tensor_new((int32_t)rank, shape, dtype));
    if (bytes->size > 0) memcpy(tensor->dl.data, bytes->data, bytes->size);
    return tensor;
}

static void decode_list(Reader *reader, const char *name, TvmArray *made,
                        void *(*decode_item)(const Reader *reader, const json_t *json)) {
    const json_t *items = json_object_get(reader->file, name);
    reader->list = name;
    for (reader->position = 0; reader->position < (size_t)made->count; reader->position++) {
        size_t mark = tvm_pool_mark();
        void *item = decode_item(reader, json_array_get(items, reader->position));
        made->items[reader->position] = tvm_value_retain(tvm_value_object(item));
        tvm_pool_drain(mark);
    }
    reader->list = NULL;
}

static void decode_all(void *data) {
    Reader *reader = data;
    decode_list(reader, "tensors", reader->tensors, decode_tensor);
    decode_list(reader, "nodes", reader->nodes, decode_node);
    reader->root = tvm_value_retain(decode(reader, json_object_get(reader->file, "root")));
}

static const json_t *parse(const TvmString *text) {
    json_error_t error;
    json_t *file =
        json_loadb(text->data, text->size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (!file) {
        tvm_raise("ir.load_json: the text is damaged or cut short at byte %d: %s", error.position,
                  error.text);
    }
    tvm_pool_defer(tvm_json_release, file);
    const char *format = json_string_value(json_object_get(file, "format"));
    json_int_t version = json_integer_value(json_object_get(file, "version"));
    if (!format || strcmp(format, TVM_JSON_FORMAT) != 0 || version < 1)
        tvm_raise("ir.load_json: this JSON was not written by ir.save_json");
    if (version > TVM_JSON_VERSION) {
        tvm_raise("ir.load_json: the format's version is %lld, and this tvm reads up to %d; "
                  "update tvm",
                  (long long)version, TVM_JSON_VERSION);
    }
    if (!json_object_get(file, "root")) tvm_raise("ir.load_json: the 'root' is missing");
    return file;
}

TVM_REGISTER(load_json, "ir.load_json") {
    tvm_arg_string(args, 0);
    Reader reader = {.file = parse(args.values[0].as_pointer)};
    reader.nodes =
        tvm_array_of(NULL, (int64_t)json_array_size(json_object_get(reader.file, "nodes")));
    reader.tensors =
        tvm_array_of(NULL, (int64_t)json_array_size(json_object_get(reader.file, "tensors")));
    if (tvm_protect(decode_all, &reader) != TVM_OK) {
        const char *place =
            reader.list ? tvm_format("item %zu of '%s'", reader.position, reader.list) : "'root'";
        tvm_raise("ir.load_json: %s: %s", place, tvm_error_message());
    }
    if (reader.root.type >= TVM_TYPE_FIRST_OBJECT) tvm_pool_adopt(reader.root.as_object);
    return reader.root;
}
