/* csrc/codegen/gpu/needs.c: what a kernel asks of a device, and whether a target has it. */
#include "codegen/gpu/kernel.h"

#include "ir/reflect.h"
#include "ir/visit.h"

/* A thread's arrays past its registers live in memory that drivers set aside for every thread. */
enum { MOST_PRIVATE_BYTES = 32 << 10 };

/* A 16-bit float is held as its bits, and a bool is stored as a byte. */
static int32_t features_of_type(DLDataType dtype) {
    switch (dtype.bits) {
    case 8: return TVM_FEATURE_INT8;
    case 16: return TVM_FEATURE_INT16;
    case 64: return tvm_is_float(dtype) ? TVM_FEATURE_FLOAT64 : TVM_FEATURE_INT64;
    default: return 0;
    }
}

static void note_features(TvmNode *node, void *data) {
    int32_t *features = data;
    const TvmNode *buffer = TVM_IS(Allocate, node) ? TVM_CAST(Allocate, node)->buffer : NULL;
    if (buffer) *features |= features_of_type(buffer->dtype);
    if (TVM_IS(Buffer, node) || (tvm_is_expr(node) && node->dtype.code != TVM_DTYPE_BOOL))
        *features |= features_of_type(node->dtype);
    if (TVM_IS(Shuffle, node)) *features |= TVM_FEATURE_SHUFFLE;
    if (TVM_IS(AtomicAdd, node) && TVM_CAST(AtomicAdd, node)->value->dtype.bits == 64)
        *features |= TVM_FEATURE_INT64 | TVM_FEATURE_INT64_ATOMICS;
}

int32_t tvm_gpu_features(const TvmGpuKernel *kernel) {
    int32_t features = kernel->has_checks ? TVM_FEATURE_INT64 : 0;
    const TvmVector *declared[] = {kernel->inputs.buffers, kernel->inputs.scalars, kernel->shared};
    for (size_t list = 0; list < sizeof declared / sizeof(TvmVector *); list++) {
        for (int64_t i = 0; i < declared[list]->count; i++)
            note_features(declared[list]->items[i], &features);
    }
    tvm_walk(kernel->func->body, note_features, &features);
    return features;
}

static const char *lacking_type(int32_t features, const TvmGpuNode *gpu) {
    if ((features & TVM_FEATURE_FLOAT64) && !gpu->has_float64)
        return "float64 (for its elements, or for a function such as sin)";
    if ((features & TVM_FEATURE_INT64) && !gpu->has_int64) return "int64";
    if ((features & (TVM_FEATURE_INT8 | TVM_FEATURE_INT16)) && !gpu->has_small_types)
        return "types of 8 or 16 bits";
    return NULL;
}

static const char *lacking_atomic(const TvmAtomicAddNode *add, const TvmGpuApi *api) {
    DLDataType dtype = add->value->dtype;
    bool is_shared = TVM_CAST(Buffer, add->buffer)->scope == TVM_SCOPE_SHARED;
    /* GLSL has no second view of shared memory, through which to swap a float's bits. */
    bool needs_view = api->number == TVM_API_VULKAN && is_shared && tvm_is_float(dtype);
    bool has_width = dtype.bits == 32 || (dtype.bits == 64 && !api->lacks_wide_atomics);
    if (has_width && !needs_view) return NULL;
    return tvm_format("an atomic addition of %s%s", tvm_dtype_text(dtype),
                      needs_view ? " in shared memory" : "");
}

static const char *lacking_operation(const TvmNode *node, const TvmTargetNode *target) {
    const TvmGpuApi *api = tvm_gpu_api(target);
    switch (tvm_kind(node)) {
    case TVM_NODE_Foreign:
        return tvm_format("a way to call '%s'", TVM_CAST(Foreign, node)->callee->data);
    case TVM_NODE_AtomicAdd: return lacking_atomic(TVM_CAST(AtomicAdd, node), api);
    case TVM_NODE_Mod:
        return tvm_is_float(node->dtype) && !api->has_libm ? "the remainder of float64" : NULL;
    case TVM_NODE_Call: {
        TvmIntrinsic intrinsic = TVM_CAST(Call, node)->intrinsic;
        if (api->has_libm || intrinsic < TVM_CALL_LIBM_EXP || intrinsic > TVM_CALL_POWER)
            return NULL;
        return tvm_format("%s of %s", tvm_enum_texts(TVM_FIELD_Intrinsic)[intrinsic],
                          tvm_dtype_text(node->dtype));
    }
    case TVM_NODE_Mma:
    case TVM_NODE_LoadMatrices:
        return TVM_CAST(Gpu, target->gpu)->has_tensor_cores ? NULL
                                                            : "tensor cores (sm_80 or later)";
    case TVM_NODE_Allocate: {
        const TvmNode *buffer = TVM_CAST(Allocate, node)->buffer;
        if (tvm_gpu_bytes(buffer) <= MOST_PRIVATE_BYTES) return NULL;
        return tvm_format("more than %d bytes in each thread for '%s'", MOST_PRIVATE_BYTES,
                          TVM_CAST(Buffer, buffer)->name->data);
    }
    default: return NULL;
    }
}

typedef struct Search {
    const TvmTargetNode *target;
    const char *lacking;
} Search;

static void note_lack(TvmNode *node, void *data) {
    Search *search = data;
    if (!search->lacking) search->lacking = lacking_operation(node, search->target);
}

const char *tvm_gpu_obstacle(const TvmGpuKernel *kernel, const TvmTargetNode *target) {
    const TvmGpuNode *gpu = TVM_CAST(Gpu, target->gpu);
    Search search = {target, lacking_type(tvm_gpu_features(kernel), gpu)};
    tvm_walk(kernel->func->body, note_lack, &search);
    if (kernel->inputs.buffers->count + kernel->has_checks > gpu->max_buffers)
        search.lacking = tvm_format("more than %d buffers", (int)gpu->max_buffers);
    if (!search.lacking) return NULL;
    return tvm_format("it needs %s, which the target '%s' does not have", search.lacking,
                      target->kind->data);
}
