/* csrc/codegen/llvm/gpu_kernel.c: a GPU's kernel as a function, with runtime/launch.h's arguments.
 *
 * Maths is expanded already, so it calls no library of the device's. */
#include "codegen/llvm/gpu.h"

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
        types[count++] = pointer_into(emitter, TVM_GPU_GLOBAL);
    while (count < pointers + FIRST_BLOCK_COUNT)
        types[count++] = tvm_llvm_type(emitter, TVM_INT32);
    for (int64_t i = 0; i < scalars->count; i++)
        types[count++] = tvm_llvm_type(emitter, ((const TvmExpr *)scalars->items[i])->dtype);
    LLVMTypeRef type =
        LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), types, count, false);
    LLVMValueRef function = LLVMAddFunction(emitter->module, kernel->symbol, type);
    LLVMSetFunctionCallConv(function, emitter->isa->convention);
    tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, "nounwind");
    tvm_llvm_add_attribute(emitter, function, LLVMAttributeFunctionIndex, "convergent");
    return function;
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
        const char *stem = is_block ? emitter->isa->block_index : emitter->isa->thread_index;
        const char *name = tvm_format("%s%c", stem, "xyz"[axis % 3]);
        LLVMValueRef index = tvm_gpu_call(emitter, name, (LLVMValueRef[]){NULL});
        if (is_block)
            index = LLVMBuildNSWAdd(emitter->builder, index,
                                    LLVMGetParam(emitter->frame.function, first_block + axis), "");
        tvm_table_set(emitter->frame.bindings, kernel->indices[axis], index);
    }
}

LLVMValueRef tvm_gpu_shared_array(TvmEmitter *emitter, const char *name, int64_t bytes) {
    LLVMValueRef array = LLVMGetNamedGlobal(emitter->module, name);
    if (array) return array;
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(emitter->context), (uint64_t)bytes);
    array = LLVMAddGlobalInAddressSpace(emitter->module, type, name, TVM_GPU_SHARED);
    LLVMSetAlignment(array, TVM_LAUNCH_ALIGNMENT);
    if (bytes == 0) return array;
    LLVMSetInitializer(array, LLVMGetUndef(type));
    LLVMSetLinkage(array, LLVMInternalLinkage);
    return array;
}

static void bind_shared(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    const TvmGpuIsa *isa = emitter->isa;
    LLVMValueRef start = isa->launch_memory ? isa->launch_memory(emitter, kernel) : NULL;
    for (int64_t i = 0, offset = 0; i < kernel->shared->count; i++) {
        const TvmNode *buffer = kernel->shared->items[i];
        const char *name = tvm_format("%s_shared%d", kernel->symbol, (int)i);
        LLVMValueRef distance = tvm_llvm_int32(emitter, offset);
        LLVMValueRef address =
            start ? LLVMConstGEP2(LLVMInt8TypeInContext(emitter->context), start, &distance, 1)
                  : tvm_gpu_shared_array(emitter, name, tvm_gpu_bytes(buffer));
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
    emitter->isa->describe(emitter, kernel);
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

TvmCompilation *tvm_gpu_emit(const TvmGpuIsa *isa, LLVMTargetMachineRef target_machine,
                             const TvmVector *kernels, const TvmTargetNode *target) {
    TvmCompilation *compilation = tvm_llvm_begin_for(target_machine);
    TvmEmitter emitter = tvm_llvm_emitter(compilation, target);
    emitter.isa = isa;
    for (int64_t i = 0; i < kernels->count; i++)
        emit_kernel(&emitter, kernels->items[i]);
    return compilation;
}
