/* csrc/frontend/onnx/tensor.c: ONNX's tensors as ours, and back.
 *
 * Elements come from raw bytes, a typed list or an external file. Like ONNX, the code takes
 * memory to be little-endian. Sizes are checked before anything is allocated for them. */
#include "frontend/onnx/tensor.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "frontend/file.h"
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

enum { LOCATION_EXTERNAL = 1 };

/* By ONNX's number. A name that is one of our dtypes is supported. */
static const char *const element_types[] = {
    "undefined",      "float32",    "uint8",          "int8",       "uint16",   "int16",
    "int32",          "int64",      "string",         "bool",       "float16",  "float64",
    "uint32",         "uint64",     "complex64",      "complex128", "bfloat16", "float8e4m3fn",
    "float8e4m3fnuz", "float8e5m2", "float8e5m2fnuz", "uint4",      "int4",     "float4e2m1",
    "float8e8m0",     "uint2",      "int2",
};
enum { ELEMENT_TYPE_COUNT = sizeof element_types / sizeof *element_types };

static const char *element_type_name(int64_t number) {
    if (number >= 0 && number < ELEMENT_TYPE_COUNT) return element_types[number];
    return tvm_format("type %" PRId64, number);
}

static DLDataType element_dtype(int64_t number) {
    DLDataType dtype;
    const char *name = element_type_name(number);
    if (tvm_dtype_parse(name, &dtype) != TVM_OK) tvm_raise("%s elements are not supported", name);
    return dtype;
}

static int64_t byte_count(const TvmOnnx__Tensor *message, int64_t element_size) {
    if (message->n_dims > TVM_MAX_RANK) {
        tvm_raise("its rank is %zu, and at most %d is supported", message->n_dims, TVM_MAX_RANK);
    }
    int64_t bytes = element_size;
    for (size_t axis = 0; axis < message->n_dims; axis++) {
        int64_t dim = message->dims[axis];
        if (dim < 0) tvm_raise("it has a dimension of %" PRId64, dim);
        if (__builtin_mul_overflow(bytes, dim, &bytes)) tvm_raise("its size is too large");
    }
    return bytes;
}

static void expect_size(int64_t needed, int64_t found, const char *unit) {
    if (needed != found) {
        tvm_raise("its size is wrong: the shape needs %" PRId64 " %s, and the file has %" PRId64,
                  needed, unit, found);
    }
}

static TvmTensor *allocate(const TvmOnnx__Tensor *message, DLDataType dtype) {
    return tvm_pool_adopt(tvm_tensor_new((int32_t)message->n_dims, message->dims, dtype));
}

static TvmTensor *from_raw_data(TvmOnnx__Tensor *message, DLDataType dtype, int64_t bytes) {
    expect_size(bytes, (int64_t)message->raw_data.len, "bytes");
    TvmTensor *tensor = allocate(message, dtype);
    if (bytes > 0) memcpy(tensor->dl.data, message->raw_data.data, (size_t)bytes);
    free(message->raw_data.data);
    message->raw_data = (ProtobufCBinaryData){0, NULL};
    return tensor;
}

typedef struct TypedList {
    const void *items;
    size_t count, item_size;
} TypedList;

#define TYPED_LIST(message, field)                                                                 \
    ((TypedList){(message)->field, (message)->n_##field, sizeof *(message)->field})

static TypedList typed_list(const TvmOnnx__Tensor *message, DLDataType dtype) {
    if (dtype.code == kDLFloat && dtype.bits == 32) return TYPED_LIST(message, float_data);
    if (dtype.code == kDLFloat && dtype.bits == 64) return TYPED_LIST(message, double_data);
    if (dtype.code == kDLInt && dtype.bits == 64) return TYPED_LIST(message, int64_data);
    if (dtype.code == kDLUInt && dtype.bits >= 32) return TYPED_LIST(message, uint64_data);
    return TYPED_LIST(message, int32_data);
}

/* A narrow element, a 16-bit float included, is the low bits of its item. */
static TvmTensor *from_typed_list(const TvmOnnx__Tensor *message, DLDataType dtype, int64_t bytes) {
    TypedList list = typed_list(message, dtype);
    size_t size = dtype.bits / 8;
    expect_size(bytes / (int64_t)size, (int64_t)list.count, "elements");
    TvmTensor *tensor = allocate(message, dtype);
    for (size_t index = 0; index < list.count; index++) {
        const char *item = (const char *)list.items + index * list.item_size;
        memcpy((char *)tensor->dl.data + index * size, item, size);
    }
    return tensor;
}

static const char *text_of(ProtobufCBinaryData bytes) {
    return bytes.len > 0 ? tvm_format("%.*s", (int)bytes.len, (const char *)bytes.data) : "";
}

static const char *external_entry(const TvmOnnx__Tensor *message, const char *key) {
    for (size_t index = 0; index < message->n_external_data; index++) {
        const TvmOnnx__Entry *entry = message->external_data[index];
        if (strcmp(text_of(entry->key), key) == 0) return text_of(entry->value);
    }
    return NULL;
}

static int64_t external_number(const TvmOnnx__Tensor *message, const char *key, int64_t absent) {
    const char *text = external_entry(message, key);
    if (!text) return absent;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno != 0 || end == text || *end != '\0' || number < 0) {
        tvm_raise("its external %s is '%s', which is not a number of bytes", key, text);
    }
    return number;
}

static TvmTensor *from_external_file(const TvmOnnx__Tensor *message, DLDataType dtype,
                                     int64_t bytes, const char *model_path) {
    const char *location = external_entry(message, "location");
    if (!location) tvm_raise("its data is external, but no file is named");
    int64_t offset = external_number(message, "offset", 0);
    expect_size(bytes, external_number(message, "length", bytes), "bytes");
    const TvmModelFile *file = tvm_model_file_open_beside(model_path, location);
    tvm_model_file_expect(file, offset, bytes);
    TvmTensor *tensor = allocate(message, dtype);
    tvm_model_file_read(file, offset, tensor->dl.data, (size_t)bytes);
    return tensor;
}

const char *tvm_onnx_tensor_location(const TvmOnnx__Tensor *message) {
    return message->data_location == LOCATION_EXTERNAL ? external_entry(message, "location") : NULL;
}

TvmTensor *tvm_onnx_tensor_decode(TvmOnnx__Tensor *message, const char *model_path) {
    DLDataType dtype = element_dtype(message->data_type);
    int64_t bytes = byte_count(message, dtype.bits / 8);
    TvmTensor *tensor;
    if (message->data_location == LOCATION_EXTERNAL) {
        tensor = from_external_file(message, dtype, bytes, model_path);
    } else if (message->raw_data.len > 0) {
        tensor = from_raw_data(message, dtype, bytes);
    } else {
        tensor = from_typed_list(message, dtype, bytes);
    }
    if (dtype.code == TVM_DTYPE_BOOL) {
        /* Generated code takes a bool to be 0 or 1. */
        uint8_t *flags = tensor->dl.data;
        for (int64_t index = 0; index < bytes; index++)
            flags[index] = flags[index] != 0;
    }
    return tensor;
}

/* (number): the name of an ONNX element type, and whether it is one of our dtypes. */
TVM_REGISTER(onnx_element_type, "onnx.element_type") {
    DLDataType dtype;
    const char *name = element_type_name(tvm_arg_int(args, 0));
    TvmValue answer[] = {tvm_value_object(tvm_string(name)),
                         tvm_value_bool(tvm_dtype_parse(name, &dtype) == TVM_OK)};
    return tvm_value_object(tvm_array_of(answer, 2));
}

static int32_t element_type_number(DLDataType dtype) {
    const char *name = tvm_dtype_text(dtype);
    for (int32_t number = 0; number < ELEMENT_TYPE_COUNT; number++) {
        if (strcmp(element_types[number], name) == 0) return number;
    }
    tvm_raise("ONNX has no %s elements", name);
}

/* (tensor): the bytes of a .pb file. */
TVM_REGISTER(onnx_encode_tensor, "onnx.encode_tensor") {
    const DLTensor *source = &((TvmTensor *)tvm_arg_object(args, 0, TVM_TYPE_TENSOR))->dl;
    int64_t bytes = tvm_tensor_element_count(source) * (source->dtype.bits / 8);
    if (bytes > INT32_MAX) tvm_raise("a .pb file holds at most 2 GiB; use .npy");
    TvmTensor *compact = tvm_pool_adopt(tvm_tensor_new(source->ndim, source->shape, source->dtype));
    tvm_check(tvm_tensor_copy(&compact->dl, source));

    TvmOnnx__Tensor message = TVM_ONNX__TENSOR__INIT;
    message.n_dims = (size_t)source->ndim;
    message.dims = source->shape;
    message.has_data_type = true;
    message.data_type = element_type_number(source->dtype);
    message.has_raw_data = true;
    message.raw_data = (ProtobufCBinaryData){(size_t)bytes, compact->dl.data};
    uint8_t *packed = TVM_ALLOCATE(uint8_t, tvm_onnx__tensor__get_packed_size(&message));
    size_t size = tvm_onnx__tensor__pack(&message, packed);
    return tvm_value_object(tvm_string_of((const char *)packed, size));
}
