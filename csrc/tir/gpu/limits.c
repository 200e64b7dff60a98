/* csrc/tir/gpu/limits.c: whether each kernel's threads and memory fit a device. */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/gpu/passes.h"

/* No device has more along z. Private memory is a thread's stack on a device that is a CPU. */
enum { MOST_THREADS_ALONG_Z = 64, MOST_PRIVATE_BYTES = 64 << 10, SHARED_ALIGNMENT = 16 };

typedef struct Limits {
    int64_t threads, shared_bytes, private_bytes, vector_bytes, along[3];
} Limits;

typedef struct Check {
    Limits limits;
    const char *fault; /* the first */
} Check;

static const char *kernel_name(const TvmStmt *kernel) {
    const TvmVector *stores = tvm_collect(kernel, TVM_NODE_Store);
    for (int64_t i = stores->count - 1; i >= 0; i--) {
        const TvmNode *buffer = TVM_CAST(Store, stores->items[i])->buffer;
        if (tvm_scope_of(buffer) == TVM_SCOPE_GLOBAL)
            return tvm_format("the kernel of '%s'", TVM_CAST(Buffer, buffer)->name->data);
    }
    return "a kernel";
}

static const char *find_thread_fault(const Limits *limits, const TvmLaunch *launch) {
    if (tvm_launch_threads(launch) > limits->threads) {
        return tvm_format("has %lld threads in a block, and the limit is %lld; split its loops by "
                          "smaller factors",
                          (long long)tvm_launch_threads(launch), (long long)limits->threads);
    }
    for (int axis = 0; axis < 3; axis++) {
        if (tvm_thread_extent(launch, axis) <= limits->along[axis]) continue;
        return tvm_format("has %lld threads along %s, and the limit is %lld",
                          (long long)tvm_thread_extent(launch, axis),
                          tvm_enum_texts(TVM_FIELD_LoopKind)[TVM_LOOP_THREAD_X + axis],
                          (long long)limits->along[axis]);
    }
    return NULL;
}

static const char *find_memory_fault(const TvmLaunch *launch, bool is_private, int64_t limit) {
    const TvmVector *buffers = tvm_collect(launch->body, TVM_NODE_Buffer);
    double total = 0;
    const char *parts = "";
    for (int64_t i = 0; i < buffers->count; i++) {
        const TvmBufferNode *buffer = buffers->items[i];
        if (buffer->scope == TVM_SCOPE_GLOBAL || tvm_is_private(&buffer->header) != is_private)
            continue;
        double bytes = buffer->header.dtype.bits / 8.0;
        for (int64_t axis = 0; axis < buffer->shape->count; axis++) {
            int64_t extent = 0;
            if (!tvm_int_value(tvm_at(buffer->shape, axis), &extent)) {
                return tvm_format("allocates '%s' with the extent %s, which is not a constant; "
                                  "compute it at an inner loop, or at the root",
                                  buffer->name->data, tvm_node_text(tvm_at(buffer->shape, axis)));
            }
            bytes *= (double)extent;
        }
        if (!is_private && bytes < INT32_MAX)
            bytes += (double)(-(int64_t)bytes & (SHARED_ALIGNMENT - 1));
        total += bytes;
        if (strlen(parts) < 200 && bytes * 16 >= (double)limit)
            parts = tvm_format("%s, %.0f for '%s'", parts, bytes, buffer->name->data);
    }
    if (total <= (double)limit) return NULL;
    return tvm_format("needs %.0f bytes of %s%s, and the limit is %lld; use smaller tiles", total,
                      is_private ? "local memory in each thread" : "shared memory", parts,
                      (long long)limit);
}

static const char *find_vector_fault(const TvmLaunch *launch, int64_t limit) {
    const TvmVector *loops = tvm_collect(launch->body, TVM_NODE_For);
    for (int64_t i = 0; limit < INT64_MAX && i < loops->count; i++) {
        const TvmForNode *loop = loops->items[i];
        int64_t lanes = 0;
        if (loop->kind != TVM_LOOP_VECTORIZED || !tvm_int_value(loop->extent, &lanes)) continue;
        const TvmVector *buffers = tvm_collect(loop->body, TVM_NODE_Buffer);
        for (int64_t j = 0; j < buffers->count; j++) {
            if (lanes <= limit / (((const TvmNode *)buffers->items[j])->dtype.bits / 8)) continue;
            return tvm_format("has vectors of %lld elements of '%s', and the limit is %lld bytes",
                              (long long)lanes, TVM_CAST(Buffer, buffers->items[j])->name->data,
                              (long long)limit);
        }
    }
    return NULL;
}

static TvmStmt *check_kernel(TvmStmt *kernel, void *data) {
    Check *check = data;
    if (check->fault) return kernel;
    TvmLaunch launch = tvm_launch_of(kernel);
    const char *fault = find_thread_fault(&check->limits, &launch);
    if (!fault) fault = find_memory_fault(&launch, false, check->limits.shared_bytes);
    if (!fault) fault = find_memory_fault(&launch, true, check->limits.private_bytes);
    if (!fault) fault = find_vector_fault(&launch, check->limits.vector_bytes);
    if (fault) check->fault = tvm_format("%s %s", kernel_name(kernel), fault);
    return kernel;
}

static Limits limits_of(const TvmGpuNode *gpu) {
    if (!gpu)
        return (Limits){
            INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, {INT64_MAX, INT64_MAX, INT64_MAX}};
    return (Limits){gpu->max_threads,
                    gpu->shared_bytes,
                    MOST_PRIVATE_BYTES,
                    INT64_MAX,
                    {gpu->max_threads, gpu->max_threads, MOST_THREADS_ALONG_Z}};
}

void tvm_tir_check_limits(TvmNode *func, const TvmTargetNode *target) {
    Check check = {limits_of(tvm_gpu_of(target)), NULL};
    tvm_map_kernels(func, check_kernel, &check);
    if (check.fault) tvm_raise("on the target '%s', %s", target->kind->data, check.fault);
}

/* (func, target, and in the order of Limits any that replace the target's): a message, or none. */
TVM_REGISTER(find_gpu_fault, "tir.find_gpu_fault") {
    const TvmTargetNode *target = tvm_arg_target(args, 1);
    Check check = {limits_of(tvm_gpu_of(target)), NULL};
    Limits *limits = &check.limits;
    int64_t *given[] = {&limits->threads,      &limits->shared_bytes, &limits->private_bytes,
                        &limits->vector_bytes, &limits->along[0],     &limits->along[1],
                        &limits->along[2]};
    for (int i = 0; i < (int)(sizeof given / sizeof *given); i++) {
        if (tvm_arg(args, 2 + i).type != TVM_TYPE_NONE) *given[i] = tvm_arg_int(args, 2 + i);
    }
    TvmNode *func = tvm_tir_thread_sync(tvm_arg_node(args, 0, TVM_NODE_PrimFunc));
    func = tvm_tir_lower_tensor_cores(tvm_tir_lower_allreduce(func, target), NULL);
    tvm_map_kernels(tvm_tir_lower_warp_memory(func, target), check_kernel, &check);
    return tvm_value_object(check.fault ? tvm_string(check.fault) : NULL);
}
