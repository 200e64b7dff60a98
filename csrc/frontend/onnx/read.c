/* csrc/frontend/onnx/read.c: an ONNX file as maps and arrays, named as in schema.proto.
 *
 * A tensor is a map with its `name` and either its `data` or the `problem` with it, so that a
 * damaged model can still be described. A model also lists its `external_files`.
 */
#include "frontend/onnx/tensor.h"
#include "frontend/protobuf.h"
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
    TvmValue values[] = {tvm_protobuf_convert_bytes(message->name), tvm_value_object(outcome)};
    return tvm_value_object(tvm_map_of(keys, values, 2));
}

static TvmValue convert_subgraph(ProtobufCBinaryData bytes, Place place) {
    if (++place.depth > MOST_NESTED_GRAPHS) {
        tvm_raise("%s has subgraphs nested more than %d deep", place.path, MOST_NESTED_GRAPHS);
    }
    void *graph =
        protobuf_c_message_unpack(&tvm_onnx__graph__descriptor, NULL, bytes.len, bytes.data);
    if (!graph) tvm_raise("%s is not an ONNX model: a subgraph is damaged", place.path);
    tvm_pool_defer(tvm_model_file_free_message, graph);
    return convert_message(graph, place);
}

static TvmValue convert_own(const ProtobufCFieldDescriptor *field, const void *item, void *data) {
    const Place *place = data;
    if (field->descriptor == &tvm_onnx__tensor__descriptor) {
        return convert_tensor(*(TvmOnnx__Tensor *const *)item, *place);
    }
    bool is_subgraph = field->type == PROTOBUF_C_TYPE_BYTES && strcmp(field->name, "g") == 0;
    return is_subgraph ? convert_subgraph(*(const ProtobufCBinaryData *)item, *place)
                       : tvm_value_none();
}

static TvmValue with_externals(const TvmMap *model, TvmVector *externals) {
    TvmString **keys = TVM_ALLOCATE(TvmString *, model->count + 1);
    TvmValue *values = TVM_ALLOCATE(TvmValue, model->count + 1);
    for (int64_t index = 0; index < model->count; index++) {
        keys[index] = model->keys[index];
        values[index] = model->values[index];
    }
    keys[model->count] = tvm_string("external_files");
    values[model->count] = tvm_value_object(tvm_vector_to_list(externals));
    return tvm_value_object(tvm_map_of(keys, values, model->count + 1));
}

static TvmValue convert_message(ProtobufCMessage *message, Place place) {
    if (message->descriptor == &tvm_onnx__tensor__descriptor) {
        return convert_tensor((TvmOnnx__Tensor *)message, place);
    }
    TvmValue converted = tvm_protobuf_convert(message, convert_own, &place);
    if (message->descriptor != &tvm_onnx__model__descriptor) return converted;
    return with_externals((const TvmMap *)converted.as_object, place.externals);
}

static TvmValue read_file(TvmArgs args, const ProtobufCMessageDescriptor *descriptor,
                          const char *what) {
    const char *path = tvm_arg_string(args, 0);
    Place place = {path, 0, tvm_vector()};
    tvm_pool_defer(release_externals, place.externals);
    return convert_message(tvm_model_file_unpack(path, descriptor, what), place);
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
