/* csrc/contrib/dnnl.c: oneDNN's convolutions, dense layers and pools as packed functions.
 *
 * Tensors are float32, with channels last. The last arguments are five integers for each spatial
 * axis: taps, stride, dilation, and the padding before and after. A dense layer has no such axis.
 * Nothing is kept between calls here: oneDNN has its own cache of the code that it generates. */
#include "contrib/dnnl_library.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/pool.h"
#include "ir/register.h"
#include "runtime/tensor.h"

#include <string.h>

enum { MOST_SPATIAL_AXES = 3, AXIS_ARGUMENTS = 5 };
/* A reordered weight starts with its layout, so any processor can read it. */
enum { HEADER_BYTES = 768 };
_Static_assert(sizeof(DnnlLayout) == 696, "the size of dnnl_memory_desc_t");

typedef struct Window {
    int count;
    int64_t taps[DNNL_MAX_RANK], strides[DNNL_MAX_RANK], gaps[DNNL_MAX_RANK];
    int64_t before[DNNL_MAX_RANK], after[DNNL_MAX_RANK];
} Window;

static const DLTensor *float_argument(TvmArgs args, int index) {
    const DLTensor *tensor = tvm_arg_tensor(args, index);
    if (!tvm_dtype_equal(tensor->dtype, TVM_FLOAT32)) {
        tvm_raise("%s: argument %d must be float32", args.function_name, index + 1);
    }
    return tensor;
}

static Window window_arguments(TvmArgs args, int first, const DLTensor *data,
                               const DLTensor *output) {
    Window window = {.count = data->ndim - 2};
    if (window.count < 0 || window.count > MOST_SPATIAL_AXES || output->ndim != data->ndim) {
        tvm_raise("%s: the data and the output must have one rank, of 2 to 5", args.function_name);
    }
    for (int axis = 0; axis < window.count; axis++) {
        int at = first + axis * AXIS_ARGUMENTS;
        window.taps[axis] = tvm_arg_int(args, at);
        window.strides[axis] = tvm_arg_int(args, at + 1);
        window.gaps[axis] = tvm_arg_int(args, at + 2) - 1;
        window.before[axis] = tvm_arg_int(args, at + 3);
        window.after[axis] = tvm_arg_int(args, at + 4);
        if (window.strides[axis] < 1) tvm_raise("%s: a stride is below 1", args.function_name);
    }
    return window;
}

/* The tensor itself, or a compact copy. */
static const DLTensor *compact(const DLTensor *tensor) {
    if (tvm_tensor_is_compact(tensor)) return tensor;
    TvmTensor *copy = tvm_pool_adopt(tvm_tensor_new(tensor->ndim, tensor->shape, TVM_FLOAT32));
    tvm_check(tvm_tensor_copy(&copy->dl, tensor));
    return &copy->dl;
}

/* oneDNN lists the channels second, wherever they are stored. */
static DnnlLayout channels_last(const DLTensor *tensor) {
    int64_t dims[DNNL_MAX_RANK] = {0}, strides[DNNL_MAX_RANK] = {0}, stride = 1;
    for (int stored = tensor->ndim - 1; stored >= 0; stored--) {
        int listed = stored == 0 ? 0 : stored == tensor->ndim - 1 ? 1 : stored + 1;
        dims[listed] = tensor->shape[stored];
        strides[listed] = stride;
        stride *= tensor->shape[stored];
    }
    DnnlLayout layout;
    tvm_dnnl_check(
        tvm_dnnl()->memory_desc_init_by_strides(&layout, tensor->ndim, dims, DNNL_FLOAT32, strides),
        "describe a tensor");
    return layout;
}

static DnnlArgument argument(int role, const DnnlLayout *layout, void *data) {
    const Dnnl *dnnl = tvm_dnnl();
    void *memory = NULL;
    tvm_dnnl_check(dnnl->memory_create(&memory, layout, dnnl->engine, data), "take a tensor");
    return (DnnlArgument){role, tvm_dnnl_adopt(memory, dnnl->memory_destroy)};
}

static void *plan_for(const DnnlOperation *operation, bool has_relu) {
    const Dnnl *dnnl = tvm_dnnl();
    void *plan = NULL, *attributes = has_relu ? dnnl->with_relu : NULL;
    tvm_dnnl_check(dnnl->primitive_desc_create(&plan, operation, attributes, dnnl->engine, NULL),
                   "plan the operation");
    return tvm_dnnl_adopt(plan, dnnl->primitive_desc_destroy);
}

static void execute(const void *plan, int count, const DnnlArgument *arguments) {
    const Dnnl *dnnl = tvm_dnnl();
    void *primitive = NULL, *stream = NULL;
    tvm_dnnl_check(dnnl->primitive_create(&primitive, plan), "generate code");
    tvm_dnnl_adopt(primitive, dnnl->primitive_destroy);
    tvm_dnnl_check(dnnl->stream_create(&stream, dnnl->engine, DNNL_IN_ORDER), "make a stream");
    tvm_dnnl_adopt(stream, dnnl->stream_destroy);
    tvm_dnnl_check(dnnl->primitive_execute(primitive, stream, count, arguments), "run");
    tvm_dnnl_check(dnnl->stream_wait(stream), "run");
}

/* Runs a plan from the data to the output. The first two of the arguments are left for those. */
static void compute(const void *plan, const DLTensor *data, const DLTensor *output, int count,
                    DnnlArgument *arguments) {
    const DLTensor *result = compact(output);
    DnnlLayout from = channels_last(data), to = channels_last(output);
    arguments[0] = argument(DNNL_SOURCE, &from, tvm_tensor_get_first(compact(data)));
    arguments[1] = argument(DNNL_DESTINATION, &to, tvm_tensor_get_first(result));
    execute(plan, count, arguments);
    if (result != output) tvm_check(tvm_tensor_copy(output, result));
}

static bool has_work(TvmArgs args, const DLTensor *data, const DLTensor *output) {
    if (tvm_tensor_element_count(output) == 0) return false;
    if (tvm_tensor_element_count(data) == 0) tvm_raise("%s: the data is empty", args.function_name);
    return true;
}

/* ---- Layers: (data, weight, bias, output, has_relu, groups, window...) ---- */

typedef struct Layer {
    const DLTensor *data, *weight, *bias, *output;
    DnnlLayout plain_weight, bias_layout;
    void *plan;
} Layer;

static DnnlLayout row_major(int rank, const int64_t *dims) {
    DnnlLayout layout;
    tvm_dnnl_check(tvm_dnnl()->memory_desc_init_by_strides(&layout, rank, dims, DNNL_FLOAT32, NULL),
                   "describe a weight");
    return layout;
}

static DnnlLayout plain_weight(const Layer *layer, const Window *window, int64_t groups) {
    int last = layer->data->ndim - 1, rank = 0;
    int64_t dims[DNNL_MAX_RANK] = {0};
    if (groups < 1) tvm_raise("dnnl: there must be at least one group");
    if (groups > 1) dims[rank++] = groups;
    dims[rank++] = layer->output->shape[last] / groups;
    dims[rank++] = layer->data->shape[last] / groups;
    for (int axis = 0; axis < window->count; axis++) {
        dims[rank++] = window->taps[axis];
    }
    return row_major(rank, dims);
}

static Layer plan_layer(TvmArgs args) {
    const Dnnl *dnnl = tvm_dnnl();
    Layer layer = {.data = float_argument(args, 0),
                   .weight = compact(float_argument(args, 1)),
                   .bias = compact(float_argument(args, 2)),
                   .output = float_argument(args, 3)};
    Window window = window_arguments(args, 6, layer.data, layer.output);
    int64_t bias_dims[DNNL_MAX_RANK] = {layer.output->shape[window.count + 1]};
    if (tvm_tensor_element_count(layer.bias) != bias_dims[0]) {
        tvm_raise("%s: there must be a bias for each channel", args.function_name);
    }
    layer.plain_weight = plain_weight(&layer, &window, tvm_arg_int(args, 5));
    layer.bias_layout = row_major(1, bias_dims);

    DnnlLayout from = channels_last(layer.data), to = channels_last(layer.output), any;
    DnnlOperation operation;
    int status = dnnl->memory_desc_init_by_tag(
        &any, layer.plain_weight.rank, layer.plain_weight.dims, DNNL_FLOAT32, DNNL_ANY_FORMAT);
    if (!status && window.count == 0) {
        status = dnnl->inner_product_forward_desc_init(&operation, DNNL_INFERENCE, &from, &any,
                                                       &layer.bias_layout, &to);
    } else if (!status) {
        status = dnnl->dilated_convolution_forward_desc_init(
            &operation, DNNL_INFERENCE, DNNL_DIRECT, &from, &any, &layer.bias_layout, &to,
            window.strides, window.gaps, window.before, window.after);
    }
    tvm_dnnl_check(status, "describe the layer");
    layer.plan = plan_for(&operation, tvm_arg_int(args, 4) != 0);
    return layer;
}

static const DnnlLayout *wanted_weight(const Layer *layer) {
    return tvm_dnnl()->primitive_desc_query_md(layer->plan, DNNL_QUERY_WEIGHTS, 0);
}

/* A header, and the weight in the layout `to`. The pool owns it. */
static TvmTensor *reordered(const DnnlLayout *from, void *weight, const DnnlLayout *to) {
    const Dnnl *dnnl = tvm_dnnl();
    int64_t count = (int64_t)((HEADER_BYTES + dnnl->memory_desc_get_size(to)) / sizeof(float));
    TvmTensor *result = tvm_pool_adopt(tvm_tensor_new(1, &count, TVM_FLOAT32));
    char *bytes = result->dl.data;
    memset(bytes, 0, (size_t)count * sizeof(float));
    memcpy(bytes, to, sizeof *to);
    void *plan = NULL;
    tvm_dnnl_check(
        dnnl->reorder_primitive_desc_create(&plan, from, dnnl->engine, to, dnnl->engine, NULL),
        "reorder the weight");
    tvm_dnnl_adopt(plan, dnnl->primitive_desc_destroy);
    DnnlArgument arguments[] = {argument(DNNL_SOURCE, from, weight),
                                argument(DNNL_DESTINATION, to, bytes + HEADER_BYTES)};
    execute(plan, 2, arguments);
    return result;
}

/* Gives the weight as `layer` takes it. Of the data and the output, only the shapes are read. */
TVM_REGISTER(reorder, "tvm.contrib.dnnl.reorder") {
    Layer layer = plan_layer(args);
    size_t bytes = (size_t)tvm_tensor_element_count(layer.weight) * sizeof(float);
    if (bytes != tvm_dnnl()->memory_desc_get_size(&layer.plain_weight)) {
        tvm_raise("%s: the weight does not fit the layer", args.function_name);
    }
    return tvm_value_object(
        reordered(&layer.plain_weight, tvm_tensor_get_first(layer.weight), wanted_weight(&layer)));
}

static DnnlLayout stored_layout(const Layer *layer) {
    DnnlLayout stored = {0};
    size_t bytes = (size_t)tvm_tensor_element_count(layer->weight) * sizeof(float);
    if (bytes >= HEADER_BYTES) memcpy(&stored, tvm_tensor_get_first(layer->weight), sizeof stored);
    const DnnlLayout *plain = &layer->plain_weight;
    if (stored.rank != plain->rank ||
        memcmp(stored.dims, plain->dims, (size_t)plain->rank * sizeof(int64_t)) != 0 ||
        HEADER_BYTES + tvm_dnnl()->memory_desc_get_size(&stored) != bytes) {
        tvm_raise("dnnl: the weight was not reordered for this layer");
    }
    return stored;
}

TVM_REGISTER(layer, "tvm.contrib.dnnl.layer") {
    if (!has_work(args, float_argument(args, 0), float_argument(args, 3))) return tvm_value_none();
    Layer layer = plan_layer(args);
    DnnlLayout stored = stored_layout(&layer);
    const DnnlLayout *wanted = wanted_weight(&layer);
    char *weight = (char *)tvm_tensor_get_first(layer.weight) + HEADER_BYTES;
    /* Another processor, or a size that was open, can want another order. */
    if (!tvm_dnnl()->memory_desc_equal(&stored, wanted)) {
        weight = (char *)reordered(&stored, weight, wanted)->dl.data + HEADER_BYTES;
    }
    DnnlArgument arguments[] = {
        [2] = argument(DNNL_WEIGHTS, wanted, weight),
        [3] = argument(DNNL_BIAS, &layer.bias_layout, tvm_tensor_get_first(layer.bias)),
    };
    compute(layer.plan, layer.data, layer.output, 4, arguments);
    return tvm_value_none();
}

/* (data, output, kind, window...): the maximum, or an average that counts the padding or not. */
TVM_REGISTER(pool, "tvm.contrib.dnnl.pool") {
    static const int kinds[] = {DNNL_MAX_POOL, DNNL_PADDED_AVERAGE, DNNL_UNPADDED_AVERAGE};
    const DLTensor *data = float_argument(args, 0), *output = float_argument(args, 1);
    int64_t kind = tvm_arg_int(args, 2);
    if (kind < 0 || kind > 2) tvm_raise("%s: the kind must be 0, 1 or 2", args.function_name);
    Window window = window_arguments(args, 3, data, output);
    if (!has_work(args, data, output)) return tvm_value_none();
    DnnlLayout from = channels_last(data), to = channels_last(output);
    DnnlOperation operation;
    tvm_dnnl_check(tvm_dnnl()->pooling_forward_desc_init(&operation, DNNL_INFERENCE, kinds[kind],
                                                         &from, &to, window.strides, window.taps,
                                                         window.before, window.after),
                   "describe the pool");
    DnnlArgument arguments[2];
    compute(plan_for(&operation, false), data, output, 2, arguments);
    return tvm_value_none();
}
