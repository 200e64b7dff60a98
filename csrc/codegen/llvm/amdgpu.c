/* csrc/codegen/llvm/amdgpu.c: take a GPU's kernels through LLVM and lld to an HSA code object,
 * which HIP loads. It holds one processor's machine code, and needs nothing of ROCm to be made. */
#include "codegen/files.h"
#include "codegen/llvm/gpu.h"
#include "ir/register.h"

#include <llvm-c/Linker.h>
#include <stdio.h>
#include <string.h>

/* ---- Kernels ---- */

/* LLVM-C has no way to give a fence a scope, and one for the whole system would flush the caches.
 * s_barrier alone orders no memory. Every ROCm since 4.1 loads version 4 of the format. */
static const char prelude[] = "define linkonce_odr void @barrier() alwaysinline convergent {\n"
                              "  fence syncscope(\"workgroup\") release\n"
                              "  call void @llvm.amdgcn.s.barrier()\n"
                              "  fence syncscope(\"workgroup\") acquire\n"
                              "  ret void\n"
                              "}\n"
                              "declare void @llvm.amdgcn.s.barrier()\n"
                              "!llvm.module.flags = !{!0}\n"
                              "!0 = !{i32 1, !\"amdhsa_code_object_version\", i32 400}\n";

/* Knowing the size of a block, LLVM gives its threads all the registers that it leaves them. */
static void describe(TvmEmitter *emitter, const TvmGpuKernel *kernel) {
    LLVMValueRef function = emitter->frame.function;
    LLVMMetadataRef extents[3];
    int threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        extents[axis] = LLVMValueAsMetadata(tvm_llvm_int32(emitter, kernel->threads[axis]));
        threads *= kernel->threads[axis];
    }
    const char key[] = "reqd_work_group_size";
    LLVMGlobalSetMetadata(function, LLVMGetMDKindIDInContext(emitter->context, key, strlen(key)),
                          LLVMMDNodeInContext2(emitter->context, extents, 3));
    LLVMAddTargetDependentFunctionAttr(function, "amdgpu-flat-work-group-size",
                                       tvm_format("%d,%d", threads, threads));
}

static void barrier(TvmEmitter *emitter) {
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), NULL, 0, false);
    LLVMValueRef function = LLVMGetNamedFunction(emitter->module, "barrier");
    if (!function) function = LLVMAddFunction(emitter->module, "barrier", type);
    LLVMBuildCall2(emitter->builder, type, function, NULL, 0, "");
}

/* A wave of 64 is two warps. mbcnt.lo counts the first 32 lanes that are below a thread's own, so
 * it gives 32 only in the second warp. */
static LLVMValueRef shuffle(TvmEmitter *emitter, LLVMValueRef word, LLVMValueRef lane) {
    LLVMBuilderRef builder = emitter->builder;
    if (TVM_CAST(Gpu, emitter->target->gpu)->warp_size > TVM_WARP_LANES) {
        LLVMValueRef below =
            tvm_gpu_call(emitter, "llvm.amdgcn.mbcnt.lo",
                         TVM_VALUES(tvm_llvm_int32(emitter, -1), tvm_llvm_int32(emitter, 0)));
        LLVMValueRef first =
            LLVMBuildAnd(builder, below, tvm_llvm_int32(emitter, TVM_WARP_LANES), "");
        lane = LLVMBuildOr(builder, first, lane, "");
    }
    LLVMValueRef bytes = LLVMBuildMul(builder, lane, tvm_llvm_int32(emitter, sizeof(int32_t)), "");
    return tvm_gpu_call(emitter, "llvm.amdgcn.ds.bpermute", TVM_VALUES(bytes, word));
}

/* ---- Modules ---- */

static const TvmGpuIsa amdgpu = {.convention = LLVMAMDGPUKERNELCallConv,
                                 .block_index = "llvm.amdgcn.workgroup.id.",
                                 .thread_index = "llvm.amdgcn.workitem.id.",
                                 .lacks_arithmetic_fence = true,
                                 .describe = describe,
                                 .barrier = barrier,
                                 .shuffle = shuffle};

static TvmMachine machine_named(const char *processor) {
    return (TvmMachine){"amdgcn-amd-amdhsa", processor, ""};
}

/* The attributor finds that no kernel needs HSA's hidden arguments. One of those would have HIP
 * start a thread to serve calls from the device, which not every bus allows. */
static TvmCompilation *optimized(const TvmVector *kernels, const TvmTargetNode *target) {
    TvmMachine machine = machine_named(TVM_CAST(Gpu, target->gpu)->arch->data);
    if (!tvm_machine_is_known_gpu(machine, "AMDGPU"))
        tvm_raise("target: LLVM does not know the processor '%s'", machine.cpu);
    TvmCompilation *compilation =
        tvm_gpu_emit(&amdgpu, tvm_llvm_gpu_machine(machine, "AMDGPU"), kernels, target);
    LLVMModuleRef module = compilation->module;
    if (LLVMLinkModules2(module, tvm_llvm_parse(module, prelude)))
        tvm_raise("LLVM: %s", compilation->problem ? compilation->problem : "out of memory");
    tvm_llvm_run_passes(module, compilation->target_machine, "always-inline");
    tvm_llvm_optimize(compilation);
    tvm_llvm_run_passes(module, compilation->target_machine, "amdgpu-attributor");
    return compilation;
}

const char *tvm_amdgpu_text(const TvmVector *kernels, const TvmTargetNode *target,
                            bool is_assembly) {
    TvmCompilation *compilation = optimized(kernels, target);
    if (!is_assembly) return tvm_llvm_text(LLVMPrintModuleToString(compilation->module));
    return tvm_llvm_finish(compilation, LLVMAssemblyFile)->data;
}

static void remove_path(void *path) {
    (void)remove(path);
}

static const char *temporary(const char *path) {
    tvm_pool_defer(remove_path, (void *)path);
    return path;
}

TvmString *tvm_amdgpu_code_object(const TvmVector *kernels, const TvmTargetNode *target) {
    const TvmString *code = tvm_llvm_finish(optimized(kernels, target), LLVMObjectFile);
    const char *folder = temporary(tvm_private_folder());
    const char *object = temporary(tvm_format("%s/kernels.o", folder));
    const char *linked = temporary(tvm_format("%s/kernels.hsaco", folder));
    tvm_write_bytes(object, code->data, code->size);
    const char *words[] = {NULL,   "-flavor", "gnu",  "-shared", "--no-undefined",
                           object, "-o",      linked, NULL};
    tvm_run_lld(words, temporary(tvm_format("%s/log", folder)));
    return tvm_read_file(linked);
}

/* (name) */
TVM_REGISTER(knows_amd_processor, "codegen.knows_amd_processor") {
    return tvm_value_bool(
        tvm_machine_is_known_gpu(machine_named(tvm_arg_string(args, 0)), "AMDGPU"));
}
