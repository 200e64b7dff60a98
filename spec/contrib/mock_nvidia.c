/* spec/contrib/mock_nvidia.c: cuBLAS and cuDNN in plain loops of float32, as their manuals define
 * them, on the memory of spec/device/mock_cuda.c. */
#include "device/contrib/cublas_api.h"
#include "device/contrib/cudnn_api.h"
#include "device/cuda/api.h"

#include <stdint.h>

enum { BAD_PARAMETER = 7, WORKSPACE_BYTES = 100, WORKING_ALGORITHM = 1 };

typedef struct Handle {
    CUstream stream;
} Handle;

static float *floats(const void *device_pointer) {
    return (float *)((uintptr_t)device_pointer << 4 >> 4); /* NOLINT(performance-no-int-to-ptr) */
}

static void finish_earlier_work(const Handle *handle) {
    CUevent event;
    cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    cuEventRecord(event, handle->stream);
    cuEventSynchronize(event);
    cuEventDestroy(event);
}

static int set_stream(Handle *handle, void *stream) {
    handle->stream = stream;
    return 0;
}

int cublasCreate_v2(void **handle) {
    static Handle only;
    *handle = &only;
    return 0;
}

int cublasSetStream_v2(void *handle, void *stream) {
    return set_stream(handle, stream);
}

int cublasSetMathMode(void *handle, int mode) {
    return handle && mode == CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION ? 0 : BAD_PARAMETER;
}

/* Matrices are stored by columns. */
int cublasGemmStridedBatchedEx(void *handle, int transa, int transb, int m, int n, int k,
                               const void *alpha, const void *a, int a_type, int lda,
                               long long a_stride, const void *b, int b_type, int ldb,
                               long long b_stride, const void *beta, void *c, int c_type, int ldc,
                               long long c_stride, int count, int compute_type, int algorithm) {
    if (a_type != CUDA_R_32F || b_type != a_type || c_type != a_type || *(const float *)beta != 0 ||
        compute_type != CUBLAS_COMPUTE_32F || algorithm != CUBLAS_GEMM_DEFAULT ||
        lda < (transa ? k : m) || ldb < (transb ? n : k) || ldc < m)
        return BAD_PARAMETER;
    finish_earlier_work(handle);
    for (long place = 0; place < (long)count * m * n; place++) {
        long i = place % m, j = place / m % n, matrix = place / m / n;
        float sum = 0;
        for (long term = 0; term < k; term++)
            sum += floats(a)[matrix * a_stride + (transa ? term + i * lda : i + term * lda)] *
                   floats(b)[matrix * b_stride + (transb ? j + term * ldb : term + j * ldb)];
        floats(c)[matrix * c_stride + i + j * ldc] = *(const float *)alpha * sum;
    }
    return 0;
}

typedef struct Image {
    long n, c, h, w;
} Image;

typedef struct Convolution {
    long pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, groups;
} Convolution;

static int create(void **descriptor) {
    static Convolution all[4];
    static int count;
    *descriptor = &all[count];
    return ++count <= 4 ? 0 : BAD_PARAMETER;
}

int cudnnCreate(void **handle) {
    return cublasCreate_v2(handle);
}

int cudnnSetStream(void *handle, void *stream) {
    return set_stream(handle, stream);
}

int cudnnCreateTensorDescriptor(void **tensor) {
    return create(tensor);
}

int cudnnCreateFilterDescriptor(void **filter) {
    return create(filter);
}

int cudnnCreateConvolutionDescriptor(void **convolution) {
    return create(convolution);
}

int cudnnSetTensor4dDescriptor(void *tensor, int format, int type, int n, int c, int h, int w) {
    *(Image *)tensor = (Image){n, c, h, w};
    return format == CUDNN_TENSOR_NHWC && type == CUDNN_DATA_FLOAT ? 0 : BAD_PARAMETER;
}

int cudnnSetFilter4dDescriptor(void *filter, int type, int format, int k, int c, int h, int w) {
    return cudnnSetTensor4dDescriptor(filter, format, type, k, c, h, w);
}

int cudnnSetConvolution2dDescriptor(void *convolution, int pad_h, int pad_w, int stride_h,
                                    int stride_w, int dilation_h, int dilation_w, int mode,
                                    int compute_type) {
    *(Convolution *)convolution =
        (Convolution){pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, 1};
    return mode == CUDNN_CROSS_CORRELATION && compute_type == CUDNN_DATA_FLOAT ? 0 : BAD_PARAMETER;
}

int cudnnSetConvolutionGroupCount(void *convolution, int groups) {
    ((Convolution *)convolution)->groups = groups;
    return 0;
}

int cudnnSetConvolutionMathType(void *convolution, int math_type) {
    return convolution && math_type == CUDNN_FMA_MATH ? 0 : BAD_PARAMETER;
}

/* The first that it ranks does not work. */
int cudnnGetConvolutionForwardAlgorithm_v7(void *handle, void *x, void *filter, void *convolution,
                                           void *y, int wanted, int *found,
                                           cudnnConvolutionFwdAlgoPerf_t *results) {
    if (!handle || !x || !filter || !convolution || !y || wanted < 2) return BAD_PARAMETER;
    results[0] = (cudnnConvolutionFwdAlgoPerf_t){.status = BAD_PARAMETER};
    results[1] = (cudnnConvolutionFwdAlgoPerf_t){.algo = WORKING_ALGORITHM};
    *found = 2;
    return 0;
}

int cudnnGetConvolutionForwardWorkspaceSize(void *handle, void *x, void *filter, void *convolution,
                                            void *y, int algorithm, size_t *bytes) {
    *bytes = WORKSPACE_BYTES;
    return handle && x && filter && convolution && y && algorithm ? 0 : BAD_PARAMETER;
}

static float window_sum(const Image *in, const float *data, const Image *taps, const float *weights,
                        const Convolution *how, Image at) {
    float sum = 0;
    for (long tap = 0; tap < taps->h * taps->w * taps->c; tap++) {
        long row = at.h * how->stride_h - how->pad_h + tap / taps->c / taps->w * how->dilation_h;
        long column = at.w * how->stride_w - how->pad_w + tap / taps->c % taps->w * how->dilation_w;
        long channel = at.c / (taps->n / how->groups) * taps->c + tap % taps->c;
        if (row < 0 || row >= in->h || column < 0 || column >= in->w) continue;
        sum += data[((at.n * in->h + row) * in->w + column) * in->c + channel] *
               weights[at.c * taps->h * taps->w * taps->c + tap];
    }
    return sum;
}

int cudnnConvolutionForward(void *handle, const void *alpha, void *x, const void *x_elements,
                            void *filter, const void *weights, void *convolution, int algorithm,
                            void *workspace, size_t bytes, const void *beta, void *y,
                            void *y_elements) {
    if (algorithm != WORKING_ALGORITHM || !workspace || bytes < WORKSPACE_BYTES ||
        *(const float *)beta != 0)
        return BAD_PARAMETER;
    finish_earlier_work(handle);
    const Image *out = y;
    for (long i = 0; i < out->n * out->h * out->w * out->c; i++) {
        long pixel = i / out->c;
        Image at = {pixel / out->w / out->h, i % out->c, pixel / out->w % out->h, pixel % out->w};
        floats(y_elements)[i] =
            *(const float *)alpha *
            window_sum(x, floats(x_elements), filter, floats(weights), convolution, at);
    }
    return 0;
}
