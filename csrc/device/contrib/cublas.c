/* csrc/device/contrib/cublas.c: cuBLAS's matrix product.
 *
 * (a, b, c, transa, transb): c = a * b, of matrices or of stacks of them. Sums of 16-bit floats are
 * taken in float32. */
#include "device/contrib/externs.h"

#include "device/contrib/cublas_api.h"

#define FUNCTIONS(F)                                                                               \
    F(cublasCreate_v2) F(cublasSetStream_v2) F(cublasSetMathMode) F(cublasGemmStridedBatchedEx)

static struct { FUNCTIONS(TVM_FUNCTION_MEMBER) } api;

static const char *const names[] = {FUNCTIONS(TVM_FUNCTION_NAME) NULL};
#define VERSION(number)                                                                            \
    {                                                                                              \
        "libcublas.so." #number,                                                                   \
            "cuBLAS 11, 12 or 13 is needed; install NVIDIA's package libcublas", names,            \
            .table = &api                                                                          \
    }
static TvmLibrary versions[] = {VERSION(13), VERSION(12), VERSION(11), {0}};
static TvmExternLibrary library = {versions, &api.cublasCreate_v2,
                                   .set_stream = &api.cublasSetStream_v2};

/* Of one matrix, after its transposition: axis 0 is its rows. */
static int extent(const TvmExternCall *call, int tensor, int axis) {
    bool is_transposed = tensor < 2 && call->numbers[tensor];
    return (int)call->tensors[tensor]
        ->shape[call->tensors[tensor]->ndim - 2 + (axis ^ is_transposed)];
}

static int matrix_count(const DLTensor *tensor) {
    return tensor->ndim == 3 ? (int)tensor->shape[0] : 1;
}

static TvmStatus check(const TvmExternCall *call) {
    if (extent(call, 0, 1) != extent(call, 1, 0))
        return tvm_fail("%s: the inner extents differ: %d and %d", call->name, extent(call, 0, 1),
                        extent(call, 1, 0));
    int count = matrix_count(call->tensors[2]);
    if (extent(call, 2, 0) == extent(call, 0, 0) && extent(call, 2, 1) == extent(call, 1, 1) &&
        matrix_count(call->tensors[0]) == count && matrix_count(call->tensors[1]) == count)
        return TVM_OK;
    return tvm_fail("%s: the output does not have the product's shape", call->name);
}

static int element_type(DLDataType dtype) {
    if (dtype.code == kDLBfloat) return CUDA_R_16BF;
    return dtype.bits == 16 ? CUDA_R_16F : dtype.bits == 32 ? CUDA_R_32F : CUDA_R_64F;
}

/* cuBLAS stores by columns, so it sees each matrix transposed, and computes c' = b' * a'. */
static TvmStatus multiply(const TvmExternCall *call) {
    int pitches[TVM_EXTERN_TENSORS];
    long long sizes[TVM_EXTERN_TENSORS];
    for (int i = 0; i < TVM_EXTERN_TENSORS; i++) {
        int64_t columns = call->tensors[i]->shape[call->tensors[i]->ndim - 1];
        pitches[i] = columns > 0 ? (int)columns : 1;
        sizes[i] = (long long)extent(call, i, 0) * extent(call, i, 1);
    }
    int type = element_type(call->tensors[0]->dtype);
    int status =
        api.cublasSetMathMode(call->handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    if (status != 0) return tvm_extern_check(call, status);
    status = api.cublasGemmStridedBatchedEx(
        call->handle, call->numbers[1] ? CUBLAS_OP_T : CUBLAS_OP_N,
        call->numbers[0] ? CUBLAS_OP_T : CUBLAS_OP_N, extent(call, 2, 1), extent(call, 2, 0),
        extent(call, 0, 1), call->one, call->elements[1], type, pitches[1], sizes[1],
        call->elements[0], type, pitches[0], sizes[0], call->zero, call->elements[2], type,
        pitches[2], sizes[2], matrix_count(call->tensors[2]),
        type == CUDA_R_64F ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    return tvm_extern_check(call, status);
}

const TvmCudaExtern tvm_cublas_matmul = {"gpu.cublas.matmul", &library, 2, 2, check, multiply};
const TvmCudaExtern tvm_cublas_batch_matmul = {
    "gpu.cublas.batch_matmul", &library, 3, 2, check, multiply};
