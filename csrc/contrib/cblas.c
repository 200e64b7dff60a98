/* csrc/contrib/cblas.c: OpenBLAS's matrix product as a packed function.
 *
 * The library is opened on first use, as it starts threads of its own when it loads. */
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/platform.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#define NAME "cblas.matmul"

/* From the CBLAS standard, so that building needs no header of OpenBLAS. */
enum { ROW_MAJOR = 101, AS_IS = 111, TRANSPOSED = 112 };
typedef void (*Sgemm)(int order, int trans_a, int trans_b, int m, int n, int k, float alpha,
                      const float *a, int lda, const float *b, int ldb, float beta, float *c,
                      int ldc);
typedef void (*Dgemm)(int order, int trans_a, int trans_b, int m, int n, int k, double alpha,
                      const double *a, int lda, const double *b, int ldb, double beta, double *c,
                      int ldc);

static void *find_routine(_Atomic(void *) *found, const char *name) {
    void *routine = atomic_load(found);
    if (routine) return routine;
    void *library = tvm_platform_open_library("libopenblas.so.0");
    if (!library) {
        tvm_raise(NAME " needs OpenBLAS; install the package libopenblas0 (%s)",
                  tvm_error_message());
    }
    routine = tvm_platform_find_symbol(library, name);
    if (!routine) tvm_check(TVM_FAILED);
    atomic_store(found, routine);
    return routine;
}

static const DLTensor *matrix_argument(TvmArgs args, int index) {
    const DLTensor *matrix = tvm_arg_tensor(args, index);
    if (matrix->ndim != 2 || matrix->dtype.code != kDLFloat || matrix->dtype.bits < 32) {
        tvm_raise(NAME ": argument %d must be a float32 or float64 matrix", index + 1);
    }
    if (matrix->shape[0] > INT_MAX || matrix->shape[1] > INT_MAX) {
        tvm_raise(NAME ": argument %d has an extent above 2^31 - 1", index + 1);
    }
    return matrix;
}

static int64_t row_pitch(const DLTensor *matrix) {
    int64_t compact = matrix->shape[1] > 0 ? matrix->shape[1] : 1;
    bool is_used = matrix->strides && matrix->shape[0] > 1 && matrix->shape[1] > 0;
    return is_used ? matrix->strides[0] : compact;
}

/* The matrix itself, or a compact copy if BLAS has no way to describe its strides. */
static const DLTensor *addressable(const DLTensor *matrix) {
    bool has_whole_rows = !matrix->strides || matrix->shape[1] <= 1 || matrix->strides[1] == 1;
    int64_t pitch = row_pitch(matrix);
    if (has_whole_rows && pitch >= matrix->shape[1] && pitch <= INT_MAX) return matrix;
    TvmTensor *copy = tvm_pool_adopt(tvm_tensor_new(2, matrix->shape, matrix->dtype));
    tvm_check(tvm_tensor_copy(&copy->dl, matrix));
    return &copy->dl;
}

static void fill_with_zeros(const DLTensor *matrix) {
    int64_t size = matrix->dtype.bits / 8;
    for (int64_t row = 0; row < matrix->shape[0]; row++) {
        memset((char *)tvm_tensor_get_first(matrix) + row * row_pitch(matrix) * size, 0,
               (size_t)(matrix->shape[1] * size));
    }
}

static void multiply(const DLTensor *a, bool trans_a, const DLTensor *b, bool trans_b,
                     const DLTensor *c) {
    static _Atomic(void *) sgemm, dgemm;
    int m = (int)c->shape[0], n = (int)c->shape[1], k = (int)b->shape[trans_b];
    int form_a = trans_a ? TRANSPOSED : AS_IS, form_b = trans_b ? TRANSPOSED : AS_IS;
    int lda = (int)row_pitch(a), ldb = (int)row_pitch(b), ldc = (int)row_pitch(c);
    if (k == 0) {
        fill_with_zeros(c);
    } else if (c->dtype.bits == 32) {
        Sgemm routine = find_routine(&sgemm, "cblas_sgemm");
        routine(ROW_MAJOR, form_a, form_b, m, n, k, 1, tvm_tensor_get_first(a), lda,
                tvm_tensor_get_first(b), ldb, 0, tvm_tensor_get_first(c), ldc);
    } else {
        Dgemm routine = find_routine(&dgemm, "cblas_dgemm");
        routine(ROW_MAJOR, form_a, form_b, m, n, k, 1, tvm_tensor_get_first(a), lda,
                tvm_tensor_get_first(b), ldb, 0, tvm_tensor_get_first(c), ldc);
    }
}

static bool flag_argument(TvmArgs args, int index) {
    TvmValue value = tvm_arg(args, index);
    return value.type == TVM_TYPE_INT ? value.as_int != 0 : tvm_arg_bool(args, index);
}

static void multiply_arguments(TvmArgs args) {
    const DLTensor *a = matrix_argument(args, 0), *b = matrix_argument(args, 1);
    const DLTensor *c = matrix_argument(args, 2);
    bool trans_a = flag_argument(args, 3), trans_b = flag_argument(args, 4);
    if (!tvm_dtype_equal(a->dtype, c->dtype) || !tvm_dtype_equal(b->dtype, c->dtype)) {
        tvm_raise(NAME ": the three matrices must have one dtype");
    }
    if (a->shape[!trans_a] != b->shape[trans_b]) {
        tvm_raise(NAME ": the inner extents differ: %" PRId64 " and %" PRId64, a->shape[!trans_a],
                  b->shape[trans_b]);
    }
    if (c->shape[0] != a->shape[trans_a] || c->shape[1] != b->shape[!trans_b]) {
        tvm_raise(NAME ": the output must have shape { %" PRId64 ", %" PRId64 " }",
                  a->shape[trans_a], b->shape[!trans_b]);
    }
    if (tvm_tensor_element_count(c) == 0) return;

    const DLTensor *product = addressable(c);
    multiply(addressable(a), trans_a, addressable(b), trans_b, product);
    if (product != c) tvm_check(tvm_tensor_copy(c, product));
}

/* (a, b, c, transa, transb): c = a * b. The output must not overlap an input. */
TVM_REGISTER(matmul, "tvm.contrib.cblas.matmul") {
    multiply_arguments(args);
    return tvm_value_none();
}

static DLTensor matrix_at(const DLTensor *stack, int64_t index) {
    DLTensor matrix = *stack;
    int64_t pitch = stack->strides ? stack->strides[0] : stack->shape[1] * stack->shape[2];
    matrix.ndim = 2;
    matrix.shape++;
    if (matrix.strides) matrix.strides++;
    matrix.data = (char *)matrix.data + index * pitch * (stack->dtype.bits / 8);
    return matrix;
}

/* The same for each matrix of three stacks. */
TVM_REGISTER(batch_matmul, "tvm.contrib.cblas.batch_matmul") {
    const DLTensor *stacks[3];
    for (int i = 0; i < 3; i++) {
        stacks[i] = tvm_arg_tensor(args, i);
        if (stacks[i]->ndim != 3 || stacks[i]->shape[0] != stacks[0]->shape[0]) {
            tvm_raise("cblas.batch_matmul: needs three stacks of as many matrices");
        }
    }
    if (tvm_tensor_element_count(stacks[2]) == 0) return tvm_value_none();
    for (int64_t index = 0; index < stacks[0]->shape[0]; index++) {
        DLTensor matrices[3];
        TvmValue values[5] = {[3] = tvm_arg(args, 3), [4] = tvm_arg(args, 4)};
        for (int i = 0; i < 3; i++) {
            matrices[i] = matrix_at(stacks[i], index);
            values[i] = (TvmValue){.type = TVM_TYPE_DLTENSOR, .as_pointer = &matrices[i]};
        }
        multiply_arguments((TvmArgs){args.function_name, values, 5});
    }
    return tvm_value_none();
}
