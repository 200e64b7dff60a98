/* csrc/frontend/onnx/read.c: an ONNX file as maps and arrays, named as in schema.proto.
 *
 * A repeated field is an array, and an absent field has no key. A tensor is a map with its `name`
 * and either its `data` or the `problem` with it, so that a damaged model can still be described.
 * A model also lists its `external_files`.
 */
#include "frontend/onnx/file.h"
#include "frontend/onnx/tensor.h"
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

#include <string.h>

/* Each level of subgraphs is five of maps and arrays, of which a host takes only so many. */
enum { MOST_NESTED_GRAPHS = 16 };

typedef struct Place {
    const char *path;
    int depth;            /* how many subgraphs it is in */
    TvmVector *externals; /* of the names of the files that tensors lie in, which it owns */
} Place;

static TvmValue convert_message(ProtobufCMessage *message, Place place);

static TvmValue convert_bytes(ProtobufCBinaryData bytes) {
    const char *data = bytes.len > 0 ? (const char *)bytes.data : "";
    return tvm_value_object(tvm_pool_adopt(tvm_string_new(data, bytes.len)));
}

typedef struct Decoding {
    TvmOnnx__Tensor *message;
    const char *path;
    TvmTensor *tensor; /* retained, to outlive the protected call */
} Decoding;

static void decode(void *data) {
    Decoding *decoding = data;
    decoding->tensor = tvm_object_retain(tvm_onnx_tensor_decode(decoding->message, decoding->path));
}

static void note_external(TvmVector *externals, const char *location) {
    for (int64_t i = externals->count - 1; i >= 0; i--)
        if (strcmp(((const TvmString *)externals->items[i])->data, location) == 0) return;
    tvm_vector_push(externals, tvm_object_retain(tvm_string(location)));
}

static void release_externals(void *data) {
    const TvmVector *externals = data;
    for (int64_t i = 0; i < externals->count; i++)
        tvm_object_release(externals->items[i]);
}

static TvmValue convert_tensor(TvmOnnx__Tensor *message, Place place) {
    const char *location = tvm_onnx_tensor_location(message);
    if (location) note_external(place.externals, location);
    Decoding decoding = {message, place.path, NULL};
    bool decoded = tvm_protect(decode, &decoding) == TVM_OK;
    const void *outcome =
        decoded ? tvm_pool_adopt(decoding.tensor) : tvm_string(tvm_error_message());
    TvmString *keys[] = {tvm_string("name"), tvm_string(decoded ? "data" : "problem")};
    TvmValue values[] = {convert_bytes(message->name), tvm_value_object(outcome)};
    return tvm_value_object(tvm_pool_adopt(tvm_map_new(keys, values, 2)));
}

/* Item `index` of the C array at `items`. */
static TvmValue convert_item(ProtobufCType type, const void *items, size_t index, Place place) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT32: return tvm_value_int(((const int32_t *)items)[index]);
    case PROTOBUF_C_TYPE_INT64: return tvm_value_int(((const int64_t *)items)[index]);
    case PROTOBUF_C_TYPE_FLOAT: return tvm_value_float(((const float *)items)[index]);
    case PROTOBUF_C_TYPE_BYTES: return convert_bytes(((const ProtobufCBinaryData *)items)[index]);
    case PROTOBUF_C_TYPE_MESSAGE:
        return convert_message(((ProtobufCMessage *const *)items)[index], place);
    default: tvm_raise("the ONNX schema has a field of type %d, which is not converted", type);
    }
}

static TvmValue convert_subgraph(ProtobufCBinaryData bytes, Place place) {
    if (++place.depth > MOST_NESTED_GRAPHS) {
        tvm_raise("%s has subgraphs nested more than %d deep", place.path, MOST_NESTED_GRAPHS);
    }
    void *graph =
        protobuf_c_message_unpack(&tvm_onnx__graph__descriptor, NULL, bytes.len, bytes.data);
    if (!graph) tvm_raise("%s is not an ONNX model: a subgraph is damaged", place.path);
    tvm_pool_defer(tvm_onnx_free_message, graph);
    return convert_message(graph, place);
}

/* None if the field is absent. */
static TvmValue convert_field(const ProtobufCMessage *message,
                              const ProtobufCFieldDescriptor *field, Place place) {
    const void *member = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        bool present = field->type == PROTOBUF_C_TYPE_MESSAGE
                           ? *(const void *const *)member != NULL
                           : *(const protobuf_c_boolean *)quantifier;
        if (!present) return tvm_value_none();
        bool is_subgraph = message->descriptor == &tvm_onnx__attribute__descriptor &&
                           field->offset == offsetof(TvmOnnx__Attribute, g);
        return is_subgraph ? convert_subgraph(*(const ProtobufCBinaryData *)member, place)
                           : convert_item(field->type, member, 0, place);
    }
    size_t count = *(const size_t *)quantifier;
    TvmArray *array = tvm_pool_adopt(tvm_array_new(NULL, (int64_t)count));
    for (size_t index = 0; index < count; index++) {
        size_t mark = tvm_pool_mark();
        TvmValue item = convert_item(field->type, *(const void *const *)member, index, place);
        array->items[index] = tvm_value_retain(item);
        tvm_pool_drain(mark);
    }
    return tvm_value_object(array);
}

static TvmValue convert_message(ProtobufCMessage *message, Place place) {
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    if (descriptor == &tvm_onnx__tensor__descriptor) {
        return convert_tensor((TvmOnnx__Tensor *)message, place);
    }
    TvmString **keys = TVM_ALLOCATE(TvmString *, descriptor->n_fields + 1);
    TvmValue *values = TVM_ALLOCATE(TvmValue, descriptor->n_fields + 1);
    int64_t count = 0;
    for (unsigned index = 0; index < descriptor->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[index];
        values[count] = convert_field(message, field, place);
        if (values[count].type != TVM_TYPE_NONE) keys[count++] = tvm_string(field->name);
    }
    if (descriptor == &tvm_onnx__model__descriptor) {
        values[count] = tvm_value_object(tvm_vector_to_list(place.externals));
        keys[count++] = tvm_string("external_files");
    }
    return tvm_value_object(tvm_pool_adopt(tvm_map_new(keys, values, count)));
}

static TvmValue read_file(TvmArgs args, const ProtobufCMessageDescriptor *descriptor,
                          const char *what) {
    const char *path = tvm_arg_string(args, 0);
    Place place = {path, 0, tvm_vector()};
    tvm_pool_defer(release_externals, place.externals);
    return convert_message(tvm_onnx_file_unpack(path, descriptor, what), place);
}

TVM_REGISTER(onnx_read_model, "onnx.read_model") {
    return read_file(args, &tvm_onnx__model__descriptor, "an ONNX model");
}

TVM_REGISTER(onnx_read_tensor, "onnx.read_tensor") {
    return read_file(args, &tvm_onnx__tensor__descriptor, "an ONNX tensor");
}

TVM_REGISTER(onnx_read_sequence, "onnx.read_sequence") {
    return read_file(args, &tvm_onnx__sequence__descriptor, "an ONNX sequence");
}

TVM_REGISTER(onnx_read_optional, "onnx.read_optional") {
    return read_file(args, &tvm_onnx__optional__descriptor, "an ONNX optional");
}
