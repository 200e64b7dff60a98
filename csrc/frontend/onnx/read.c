/* csrc/frontend/onnx/read.c: an ONNX file as maps and arrays, named as in schema.proto.
 *
 * A repeated field is an array, and an absent field has no key. A tensor is a map with its `name`
 * and either its `data` or the `problem` with it, so that a damaged model can still be described.
 */
#include "frontend/onnx/file.h"
#include "frontend/onnx/tensor.h"
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

static TvmValue convert_message(ProtobufCMessage *message, const char *path);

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

static TvmValue convert_tensor(TvmOnnx__Tensor *message, const char *path) {
    Decoding decoding = {message, path, NULL};
    bool decoded = tvm_protect(decode, &decoding) == TVM_OK;
    const void *outcome =
        decoded ? tvm_pool_adopt(decoding.tensor) : tvm_string(tvm_error_message());
    TvmString *keys[] = {tvm_string("name"), tvm_string(decoded ? "data" : "problem")};
    TvmValue values[] = {convert_bytes(message->name), tvm_value_object(outcome)};
    return tvm_value_object(tvm_pool_adopt(tvm_map_new(keys, values, 2)));
}

/* Item `index` of the C array at `items`. */
static TvmValue convert_item(ProtobufCType type, const void *items, size_t index,
                             const char *path) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT32: return tvm_value_int(((const int32_t *)items)[index]);
    case PROTOBUF_C_TYPE_INT64: return tvm_value_int(((const int64_t *)items)[index]);
    case PROTOBUF_C_TYPE_FLOAT: return tvm_value_float(((const float *)items)[index]);
    case PROTOBUF_C_TYPE_BYTES: return convert_bytes(((const ProtobufCBinaryData *)items)[index]);
    case PROTOBUF_C_TYPE_MESSAGE:
        return convert_message(((ProtobufCMessage *const *)items)[index], path);
    default: tvm_raise("the ONNX schema has a field of type %d, which is not converted", type);
    }
}

/* None if the field is absent. */
static TvmValue convert_field(const ProtobufCMessage *message,
                              const ProtobufCFieldDescriptor *field, const char *path) {
    const void *member = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED) {
        bool present = field->type == PROTOBUF_C_TYPE_MESSAGE
                           ? *(const void *const *)member != NULL
                           : *(const protobuf_c_boolean *)quantifier;
        return present ? convert_item(field->type, member, 0, path) : tvm_value_none();
    }
    size_t count = *(const size_t *)quantifier;
    TvmArray *array = tvm_pool_adopt(tvm_array_new(NULL, (int64_t)count));
    for (size_t index = 0; index < count; index++) {
        size_t mark = tvm_pool_mark();
        TvmValue item = convert_item(field->type, *(const void *const *)member, index, path);
        array->items[index] = tvm_value_retain(item);
        tvm_pool_drain(mark);
    }
    return tvm_value_object(array);
}

static TvmValue convert_message(ProtobufCMessage *message, const char *path) {
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    if (descriptor == &tvm_onnx__tensor__descriptor) {
        return convert_tensor((TvmOnnx__Tensor *)message, path);
    }
    TvmString **keys = TVM_ALLOCATE(TvmString *, descriptor->n_fields);
    TvmValue *values = TVM_ALLOCATE(TvmValue, descriptor->n_fields);
    int64_t count = 0;
    for (unsigned index = 0; index < descriptor->n_fields; index++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[index];
        values[count] = convert_field(message, field, path);
        if (values[count].type != TVM_TYPE_NONE) keys[count++] = tvm_string(field->name);
    }
    return tvm_value_object(tvm_pool_adopt(tvm_map_new(keys, values, count)));
}

TVM_REGISTER(onnx_read_model, "onnx.read_model") {
    const char *path = tvm_arg_string(args, 0);
    void *message = tvm_onnx_file_unpack(path, &tvm_onnx__model__descriptor, "an ONNX model");
    return convert_message(message, path);
}

TVM_REGISTER(onnx_read_tensor, "onnx.read_tensor") {
    const char *path = tvm_arg_string(args, 0);
    void *message = tvm_onnx_file_unpack(path, &tvm_onnx__tensor__descriptor, "an ONNX tensor");
    return convert_message(message, path);
}
