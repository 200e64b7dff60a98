/* csrc/codegen/llvm/nvptx.c: take a GPU's kernels through LLVM to PTX, which CUDA's driver
 * compiles.
 *
 * Maths is expanded already, so nothing of the toolkit is needed, not even libdevice. */
#include "codegen/llvm/nvptx.h"
#include "codegen/llvm/compile.h"
#include "ir/visit.h"

#include <string.h>

enum { FIRST_BLOCK_COUNT = 3 };

static LLVMTypeRef pointer_into(const TvmEmitter *emitter, unsigned space) {
    return LLVMPointerTypeInContext(emitter->context, space);
}

static LLVMValueRef declare_kernel(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    const TvmVector *scalars = kernel->inputs.scalars;
    int64_t pointers = kernel->inputs.buffers->count + kernel->has_checks;
    LLVMTypeRef *types = TVM_ALLOCATE(LLVMTypeRef, pointers + FIRST_BLOCK_COUNT + scalars->count);
    unsigned count = 0;
    while (count < pointers)
        types[count++] = pointer_into(emitter, TVM_NVPTX_GLOBAL);
    while (count < pointers + FIRST_BLOCK_COUNT)
        types[count++] = tvm_llvm_type(emitter, TVM_INT32);
    for (int64_t i = 0; i < scalars->count; i++)
        types[count++] = tvm_llvm_type(emitter, ((const TvmExpr *)scalars->items[i])->dtype);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, count, false);
    LLVMValueRef function = LLVMAddFunction(emitter->module, kernel->symbol, type);
    LLVMSetFunctionCallConv(function, LLVMPTXKernelCallConv);
    tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, "nounwind");
    tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, "convergent");
    return function;
}

static void annotate(TvmEmitter *emitter, const char *key, int64_t value) {
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef items[] = {LLVMValueAsMetadata(emitter->frame.function),
                               LLVMMDStringInContext2(context, key, strlen(key)),
                               LLVMValueAsMetadata(tvm_llvm_int32(emitter, value))};
    LLVMAddNamedMetadataOperand(
        emitter->module, "nvvm.annotations",
        LLVMMetadataAsValue(context, LLVMMDNodeInContext2(context, items, 3)));
}

/* Left to itself, ptxas spills a little of a tile to fit one more block on a multiprocessor. Told
 * how many are enough, it does not. Operands and addresses take about as much as the tile, and
 * twice that where open sizes make the indices wide. */
static void reserve_registers(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    enum { REGISTER_FILE_BYTES = 256 << 10, SMALLEST_TILE_BYTES = 64 };
    const TvmVector *allocations = tvm_collect(kernel->func->body, TVM_NODE_Allocate);
    int64_t tile = 0,
            threads = (int64_t)kernel->threads[0] * kernel->threads[1] * kernel->threads[2];
    for (int64_t i = 0; i < allocations->count; i++) {
        int64_t bytes = tvm_gpu_bytes(TVM_CAST(Allocate, allocations->items[i])->buffer);
        if (bytes > tile) tile = bytes;
    }
    if (tile < SMALLEST_TILE_BYTES) return;
    int64_t block_bytes = (kernel->inputs.scalars->count > 0 ? 3 : 2) * tile * threads;
    annotate(emitter, "minctasm", 2 * block_bytes <= REGISTER_FILE_BYTES ? 2 : 1);
}

/* What is only read, and through no other name, goes by the read-only cache. */
static void bind_buffers(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    LLVMValueRef function = emitter->frame.function;
    for (unsigned i = 0; i < kernel->inputs.buffers->count; i++) {
        const TvmNode *buffer = kernel->inputs.buffers->items[i];
        bool is_written = tvm_table_get(kernel->written, buffer) != NULL;
        tvm_table_set(emitter->frame.bindings, buffer, LLVMGetParam(function, i));
        LLVMSetParamAlignment(LLVMGetParam(function, i), TVM_LAUNCH_ALIGNMENT);
        if (tvm_may_be_in_place(kernel->func, buffer) || (is_written && kernel->fences_global))
            continue;
        tvm_llvm_add_attribute(emitter, function, i + 1, "noalias"); /* counts from 1 */
        if (!is_written) tvm_llvm_add_attribute(emitter, function, i + 1, "readonly");
    }
}

static void bind_indices(TvmEmitter *emitter, const TvmGpuKernel *kernel, unsigned first_block) {
    for (unsigned axis = 0; axis < TVM_LAUNCH_AXES; axis++) {
        if (!kernel->indices[axis]) continue;
        bool is_block = axis < TVM_FIRST_THREAD_AXIS;
        const char *name = tvm_format("llvm.nvvm.read.ptx.sreg.%s.%c", is_block ? "ctaid" : "tid",
                                      "xyz"[axis % 3]);
        LLVMValueRef index = tvm_nvptx_call(emitter, name, (LLVMValueRef[]){NULL});
        if (is_block)
            index = LLVMBuildNSWAdd(emitter->builder, index,
                                    LLVMGetParam(emitter->frame.function, first_block + axis), "");
        tvm_table_set(emitter->frame.bindings, kernel->indices[axis], index);
    }
}

/* With no bytes it is the memory that a launch asks for. */
static LLVMValueRef shared_array(TvmEmitter *emitter, const char *name, int64_t bytes) {
    LLVMValueRef array = LLVMGetNamedGlobal(emitter->module, name);
    if (array) return array;
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(emitter->context), (uint64_t)bytes);
    array = LLVMAddGlobalInAddressSpace(emitter->module, type, name, TVM_NVPTX_SHARED);
    LLVMSetAlignment(array, TVM_LAUNCH_ALIGNMENT);
    if (bytes == 0) return array;
    LLVMSetInitializer(array, LLVMGetUndef(type));
    LLVMSetLinkage(array, LLVMInternalLinkage);
    return array;
}

static void bind_shared(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    for (int64_t i = 0, offset = 0; i < kernel->shared->count; i++) {
        const TvmNode *buffer = kernel->shared->items[i];
        LLVMValueRef address = NULL, distance = tvm_llvm_int32(emitter, offset);
        if (kernel->shared_bytes > TVM_STATIC_SHARED_BYTES)
            address = LLVMConstGEP2(LLVMInt8TypeInContext(emitter->context),
                                    shared_array(emitter, "dynamic_shared", 0), &distance, 1);
        else
            address = shared_array(emitter, tvm_format("%s_shared%d", kernel->symbol, (int)i),
                                   tvm_gpu_bytes(buffer));
        tvm_table_set(emitter->frame.bindings, buffer, address);
        offset += tvm_gpu_bytes(buffer);
    }
}

static void emit_kernel(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    LLVMValueRef function = declare_kernel(emitter, kernel);
    emitter->gpu = kernel;
    emitter->kernel = kernel->func;
    emitter->frame = (TvmFrame){.function = function,
                                .bindings = tvm_table(),
                                .sharing = tvm_sharing(),
                                .is_parallel = true};
    annotate(emitter, "kernel", 1);
    for (int axis = 0; axis < 3; axis++)
        annotate(emitter, tvm_format("maxntid%c", "xyz"[axis]), kernel->threads[axis]);
    reserve_registers(emitter, kernel);
    LLVMPositionBuilderAtEnd(emitter->builder, tvm_llvm_block(emitter, "start"));
    unsigned first_block = (unsigned)kernel->inputs.buffers->count + kernel->has_checks;
    bind_buffers(emitter, kernel);
    bind_indices(emitter, kernel, first_block);
    bind_shared(emitter, kernel);
    for (unsigned i = 0; i < kernel->inputs.scalars->count; i++)
        tvm_table_set(emitter->frame.bindings, kernel->inputs.scalars->items[i],
                      LLVMGetParam(function, first_block + FIRST_BLOCK_COUNT + i));
    tvm_emit_statement(emitter, kernel->func->body);
    LLVMBuildRetVoid(emitter->builder);
}

/* LLVM chooses the oldest PTX that has the architecture, but shuffles and ldmatrix need 6.5. */
static TvmMachine machine_of(const TvmGpuNode *gpu) {
    const char *arch = gpu->arch->data;
    return (TvmMachine){"nvptx64-nvidia-cuda", arch, strcmp(arch, "sm_80") < 0 ? "+ptx65" : ""};
}

const char *tvm_nvptx_text(const TvmVector *kernels, const TvmTargetNode *target, bool is_ptx) {
    TvmCompilation *compilation =
        tvm_llvm_begin_for(tvm_llvm_gpu_machine(machine_of(TVM_CAST(Gpu, target->gpu)), "NVPTX"));
    TvmEmitter emitter = tvm_llvm_emitter(compilation, target);
    for (int64_t i = 0; i < kernels->count; i++)
        emit_kernel(&emitter, kernels->items[i]);
    tvm_llvm_optimize(compilation);
    if (!is_ptx) return tvm_llvm_text(LLVMPrintModuleToString(compilation->module));
    return tvm_llvm_finish(compilation, LLVMAssemblyFile)->data;
}
