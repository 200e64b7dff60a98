/* csrc/codegen/gpu/kernel.c: from a launch to the code of one thread.
 *
 *   before:  function(scale, A)
 *              for b in blockIdx.x(8) do for t in threadIdx.x(64) do
 *                allocate S[64] shared { S[t] = A[b * 64 + t] * scale ... }
 *   after:   function(word, A), with the indices b and t, 64 threads, and the shared buffer S
 *              local scale = float16(word)  S[t] = ... */
#include "codegen/gpu/kernel.h"

#include "ir/visit.h"

#include <string.h>

int64_t tvm_gpu_elements(const TvmNode *buffer) {
    const TvmBufferNode *fields = TVM_CAST(Buffer, buffer);
    TvmExpr *span = fields->strides->count == 0
                        ? tvm_product(fields->shape)
                        : tvm_mul(tvm_at(fields->shape, 0), tvm_at(fields->strides, 0));
    int64_t elements = 0;
    tvm_int_value(span, &elements);
    return elements > 0 ? elements : 1;
}

int64_t tvm_gpu_bytes(const TvmNode *buffer) {
    int64_t bytes = tvm_gpu_elements(buffer) * (buffer->dtype.bits / 8);
    return (bytes + TVM_LAUNCH_ALIGNMENT - 1) / TVM_LAUNCH_ALIGNMENT * TVM_LAUNCH_ALIGNMENT;
}

int32_t tvm_gpu_check_number(const TvmGpuKernel *kernel, int32_t status, const char *label) {
    for (int32_t i = 0; i < kernel->checks->count; i++) {
        const TvmLaunchCheck *check = kernel->checks->items[i];
        bool is_same =
            check->label && label ? strcmp(check->label, label) == 0 : check->label == label;
        if (is_same && check->status == status) return i + 1;
    }
    TvmLaunchCheck *check = TVM_ALLOCATE(TvmLaunchCheck, 1);
    *check = (TvmLaunchCheck){status, label};
    tvm_vector_push(kernel->checks, check);
    return (int32_t)kernel->checks->count;
}

static TvmStmt *take_shared_buffers(TvmGpuKernel *kernel, TvmStmt *body) {
    for (;;) {
        const TvmAllocateNode *allocate = TVM_AS(Allocate, body);
        if (!allocate || TVM_CAST(Buffer, allocate->buffer)->scope != TVM_SCOPE_SHARED) return body;
        tvm_vector_push(kernel->shared, allocate->buffer);
        kernel->shared_bytes += tvm_gpu_bytes(allocate->buffer);
        body = allocate->body;
    }
}

/* Only a float64 needs the device to have that type. */
static TvmStmt *unpack_scalars(TvmVector *scalars, TvmStmt *body) {
    for (int64_t i = 0; i < scalars->count; i++) {
        TvmExpr *scalar = scalars->items[i];
        bool is_float = tvm_is_float(scalar->dtype), is_wide = scalar->dtype.bits == 64;
        DLDataType passed = is_float && !is_wide ? TVM_FLOAT32 : TVM_INDEX;
        if (tvm_dtype_equal(scalar->dtype, passed)) continue;
        TvmExpr *word = tvm_var("word", passed);
        scalars->items[i] = word;
        body = tvm_let(
            scalar, (is_float && is_wide ? tvm_reinterpret : tvm_cast)(scalar->dtype, word), body);
    }
    return body;
}

static void note_effect(TvmNode *node, void *data) {
    TvmGpuKernel *kernel = data;
    const TvmAtomicAddNode *add = TVM_AS(AtomicAdd, node);
    if (add) tvm_table_set(kernel->accumulated, add->buffer, add);
    if (add || TVM_IS(Store, node))
        tvm_table_set(kernel->written, add ? add->buffer : TVM_CAST(Store, node)->buffer, node);
    kernel->has_checks |= TVM_IS(Assert, node) || tvm_is_call(node, TVM_CALL_CHECKED_INDEX);
    if (TVM_IS(Barrier, node)) kernel->fences_global |= TVM_CAST(Barrier, node)->fences_global;
}

TvmGpuKernel *tvm_gpu_kernel(const TvmNode *func, const char *symbol, const TvmTargetNode *target) {
    TvmGpuKernel *kernel = TVM_ALLOCATE(TvmGpuKernel, 1);
    *kernel = (TvmGpuKernel){.symbol = symbol,
                             .inputs = tvm_kernel_inputs(TVM_CAST(PrimFunc, func)),
                             .written = tvm_table(),
                             .accumulated = tvm_table(),
                             .shared = tvm_vector(),
                             .checks = tvm_vector(),
                             .exact = tvm_table()};
    TvmLaunch launch = tvm_launch_of(TVM_CAST(PrimFunc, func)->body);
    for (int axis = 0; axis < 3; axis++) {
        const TvmExpr *extent = launch.extents[TVM_FIRST_THREAD_AXIS + axis];
        kernel->threads[axis] = (int32_t)TVM_CAST(IntImm, extent)->value;
    }
    TvmStmt *body = tvm_gpu_scalarize(take_shared_buffers(kernel, launch.body));
    launch.body = unpack_scalars(kernel->inputs.scalars, body);
    launch.body = tvm_gpu_check_trips(&launch, TVM_CAST(Gpu, target->gpu)->max_trips);
    launch.body = tvm_gpu_outlive_failures(kernel, launch.body);
    const TvmGpuApi *api = tvm_gpu_api(target);
    body = tvm_gpu_narrow(kernel, &launch, api->has_short_offsets);
    kernel->func = tvm_lower_kernel(tvm_func_with_body(func, body), api->abilities);
    tvm_walk(kernel->func->body, note_effect, kernel);
    kernel->steered_by_data = tvm_gpu_steered_by_data(kernel);
    return kernel;
}
