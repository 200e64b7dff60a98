/* csrc/device/contrib/cudnn.c: cuDNN's convolution of two axes.
 *
 * (data, weight, result, and the padding, stride and dilation of the rows, then of the columns).
 * Channels are last in all three, and the weight is { out, rows, columns, in / groups }. */
#include "device/contrib/externs.h"

#include "device/contrib/cudnn_api.h"

#include <string.h>

/* clang-format off */
#define FUNCTIONS(F) \
    F(cudnnCreate) \
    F(cudnnSetStream) \
    F(cudnnCreateTensorDescriptor) \
    F(cudnnCreateFilterDescriptor) \
    F(cudnnCreateConvolutionDescriptor) \
    F(cudnnSetTensor4dDescriptor) \
    F(cudnnSetFilter4dDescriptor) \
    F(cudnnSetConvolution2dDescriptor) \
    F(cudnnSetConvolutionGroupCount) \
    F(cudnnSetConvolutionMathType) \
    F(cudnnGetConvolutionForwardAlgorithm_v7) \
    F(cudnnGetConvolutionForwardWorkspaceSize) \
    F(cudnnConvolutionForward)
/* clang-format on */

static struct { FUNCTIONS(TVM_FUNCTION_MEMBER) } api;

static const char *const names[] = {FUNCTIONS(TVM_FUNCTION_NAME) NULL};
#define VERSION(number)                                                                            \
    {                                                                                              \
        "libcudnn.so." #number, "cuDNN 8 or 9 is needed; install NVIDIA's package libcudnn9",      \
            names, .table = &api                                                                   \
    }
static TvmLibrary versions[] = {VERSION(9), VERSION(8), {0}};
static TvmExternLibrary library = {versions, &api.cudnnCreate, .set_stream = &api.cudnnSetStream};

enum { DATA, WEIGHT, RESULT };
enum { OUTER, ROWS, COLUMNS, CHANNELS, RANK };
enum { PADDING, STRIDE, DILATION, NUMBERS_PER_AXIS };
enum { KEPT_CHOICES = 128 };

/* What a choice of algorithm depends on. */
typedef struct Problem {
    int shapes[TVM_EXTERN_TENSORS][RANK], numbers[TVM_EXTERN_MOST_NUMBERS], type, device;
} Problem;

typedef struct Choice {
    Problem problem;
    int algorithm;
    size_t bytes;
} Choice;

/* The library's lock covers these. Choosing may take longer than the convolution. */
static void *data, *result, *filter, *convolution;
static Choice choices[KEPT_CHOICES];
static unsigned choice_count;

static TvmStatus check(const TvmExternCall *call) {
    const int64_t *x = call->tensors[DATA]->shape, *w = call->tensors[WEIGHT]->shape;
    const int64_t *y = call->tensors[RESULT]->shape;
    bool fits = w[CHANNELS] > 0 && x[CHANNELS] % w[CHANNELS] == 0 && y[OUTER] == x[OUTER] &&
                y[CHANNELS] == w[OUTER];
    for (size_t axis = ROWS; fits && axis <= COLUMNS; axis++) {
        const int *own = &call->numbers[(axis - ROWS) * NUMBERS_PER_AXIS];
        int64_t room = x[axis] + 2 * (int64_t)own[PADDING] - (w[axis] - 1) * own[DILATION] - 1;
        fits = own[STRIDE] > 0 && y[axis] == (room < 0 ? 0 : room / own[STRIDE] + 1);
    }
    return fits ? TVM_OK : tvm_fail("%s: the shapes are not those of a convolution", call->name);
}

static Problem problem_of(const TvmExternCall *call) {
    DLDataType dtype = call->tensors[DATA]->dtype;
    Problem problem = {.type = dtype.bits == 64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT,
                       .device = call->device.device_id};
    if (dtype.bits == 16)
        problem.type = dtype.code == kDLBfloat ? CUDNN_DATA_BFLOAT16 : CUDNN_DATA_HALF;
    memcpy(problem.numbers, call->numbers, sizeof problem.numbers);
    for (int tensor = 0; tensor < TVM_EXTERN_TENSORS; tensor++) {
        for (int axis = 0; axis < RANK; axis++)
            problem.shapes[tensor][axis] = (int)call->tensors[tensor]->shape[axis];
    }
    return problem;
}

static int describe_image(void **descriptor, int type, const int *shape) {
    int status = *descriptor ? 0 : api.cudnnCreateTensorDescriptor(descriptor);
    return status
               ? status
               : api.cudnnSetTensor4dDescriptor(*descriptor, CUDNN_TENSOR_NHWC, type, shape[OUTER],
                                                shape[CHANNELS], shape[ROWS], shape[COLUMNS]);
}

static int describe_filter(int type, const int *shape) {
    int status = filter ? 0 : api.cudnnCreateFilterDescriptor(&filter);
    return status ? status
                  : api.cudnnSetFilter4dDescriptor(filter, type, CUDNN_TENSOR_NHWC, shape[OUTER],
                                                   shape[CHANNELS], shape[ROWS], shape[COLUMNS]);
}

/* By default cuDNN would round float32 operands to 10 bits, for its tensor cores. */
static int describe_convolution(const Problem *problem) {
    const int *rows = problem->numbers, *columns = rows + NUMBERS_PER_AXIS;
    bool is_wide = problem->type == CUDNN_DATA_DOUBLE;
    bool is_half = !is_wide && problem->type != CUDNN_DATA_FLOAT;
    int groups = problem->shapes[DATA][CHANNELS] / problem->shapes[WEIGHT][CHANNELS];
    int status = convolution ? 0 : api.cudnnCreateConvolutionDescriptor(&convolution);
    if (!status)
        status = api.cudnnSetConvolution2dDescriptor(
            convolution, rows[PADDING], columns[PADDING], rows[STRIDE], columns[STRIDE],
            rows[DILATION], columns[DILATION], CUDNN_CROSS_CORRELATION,
            is_wide ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
    if (!status) status = api.cudnnSetConvolutionGroupCount(convolution, groups);
    return status ? status
                  : api.cudnnSetConvolutionMathType(convolution, is_half ? CUDNN_TENSOR_OP_MATH
                                                                         : CUDNN_FMA_MATH);
}

/* The first that cuDNN ranks, and that works with the descriptors as they are. */
static const Choice *choose(const TvmExternCall *call, const Problem *problem) {
    for (unsigned i = 0; i < choice_count && i < KEPT_CHOICES; i++) {
        if (memcmp(&choices[i].problem, problem, sizeof *problem) == 0) return &choices[i];
    }
    cudnnConvolutionFwdAlgoPerf_t ranking[CUDNN_CONVOLUTION_FWD_ALGO_COUNT];
    int count = 0;
    if (tvm_extern_check(call, api.cudnnGetConvolutionForwardAlgorithm_v7(
                                   call->handle, data, filter, convolution, result,
                                   CUDNN_CONVOLUTION_FWD_ALGO_COUNT, &count, ranking)))
        return NULL;
    for (int i = 0; i < count; i++) {
        Choice choice = {*problem, ranking[i].algo, 0};
        if (ranking[i].status != 0 ||
            api.cudnnGetConvolutionForwardWorkspaceSize(call->handle, data, filter, convolution,
                                                        result, choice.algorithm, &choice.bytes))
            continue;
        return memcpy(&choices[choice_count++ % KEPT_CHOICES], &choice, sizeof choice);
    }
    (void)tvm_fail("%s: cuDNN has no algorithm for this convolution", call->name);
    return NULL;
}

static TvmStatus convolve(const TvmExternCall *call) {
    Problem problem = problem_of(call);
    int status = describe_image(&data, problem.type, problem.shapes[DATA]);
    if (!status) status = describe_image(&result, problem.type, problem.shapes[RESULT]);
    if (!status) status = describe_filter(problem.type, problem.shapes[WEIGHT]);
    if (tvm_extern_check(call, status ? status : describe_convolution(&problem))) return TVM_FAILED;
    const Choice *choice = choose(call, &problem);
    if (!choice) return TVM_FAILED;
    int64_t bytes = (int64_t)choice->bytes;
    TvmTensor *workspace = tvm_tensor_new_on(call->device, 1, &bytes, (DLDataType){kDLUInt, 8, 1});
    if (!workspace) return TVM_FAILED;
    status = api.cudnnConvolutionForward(call->handle, call->one, data, call->elements[DATA],
                                         filter, call->elements[WEIGHT], convolution,
                                         choice->algorithm, workspace->dl.data, choice->bytes,
                                         call->zero, result, call->elements[RESULT]);
    tvm_object_release(workspace); /* the pool keeps it from other work until this is done */
    return tvm_extern_check(call, status);
}

const TvmCudaExtern tvm_cudnn_conv2d = {"gpu.cudnn.conv2d",   &library, RANK,
                                        2 * NUMBERS_PER_AXIS, check,    convolve};
