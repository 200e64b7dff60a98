/* csrc/codegen/llvm/compile.c: take kernels through LLVM, to an object file or to text. */
#include "codegen/llvm/compile.h"

#include "codegen/codegen.h"
#include "codegen/debugging.h"
#include "codegen/llvm/hexagon.h"
#include "ir/register.h"

#include <llvm-c/Analysis.h>
#include <string.h>

/* The schedule has unrolled and vectorised already. What remains is to put tiles in registers,
 * share and hoist arithmetic, and tidy up; every further pass costs more than it finds. */
static const char *const pipeline = "function(sroa,early-cse<memssa>,simplifycfg,"
                                    "instcombine<no-verify-fixpoint>,loop-mssa(licm),"
                                    "early-cse<memssa>)";

/* Without a handler LLVM ends the process; with one, it reports success all the same. */
static void note_problem(LLVMDiagnosticInfoRef diagnostic, void *data) {
    TvmCompilation *compilation = data;
    if (LLVMGetDiagInfoSeverity(diagnostic) != LLVMDSError || compilation->has_failed) return;
    compilation->has_failed = true;
    compilation->problem = LLVMGetDiagInfoDescription(diagnostic);
}

static void forget_problem(void *compilation) {
    LLVMDisposeMessage(((TvmCompilation *)compilation)->problem);
}

static void dispose_builder(void *builder) {
    LLVMDisposeBuilder(builder);
}

static void dispose_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

/* LLVM's passes may crash on a module that is not well formed. */
static void verify(LLVMModuleRef module) {
    char *report = NULL;
    bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &report);
    const char *text = tvm_llvm_text(report);
    if (is_broken) tvm_raise("a kernel is not well formed: %s", text);
}

TvmCompilation *tvm_llvm_begin_for(LLVMTargetMachineRef target_machine) {
    TvmCompilation *compilation = TVM_ALLOCATE(TvmCompilation, 1);
    tvm_pool_defer(forget_problem, compilation);
    compilation->target_machine = target_machine;
    compilation->module = tvm_llvm_module(compilation->target_machine);
    LLVMContextSetDiagnosticHandler(LLVMGetModuleContext(compilation->module), note_problem,
                                    compilation);
    return compilation;
}

TvmCompilation *tvm_llvm_begin(const TvmTargetNode *target) {
    return tvm_llvm_begin_for(tvm_llvm_target_machine(tvm_machine_of(target)));
}

TvmEmitter tvm_llvm_emitter(const TvmCompilation *compilation, const TvmTargetNode *target) {
    LLVMContextRef context = LLVMGetModuleContext(compilation->module);
    TvmEmitter emitter = {.target = target,
                          .context = context,
                          .module = compilation->module,
                          .builder = LLVMCreateBuilderInContext(context),
                          .converts_float16 = -1};
    tvm_pool_defer(dispose_builder, emitter.builder);
    emitter.constants = tvm_table();
    return emitter;
}

void tvm_llvm_optimize(const TvmCompilation *compilation) {
    verify(compilation->module);
    tvm_llvm_run_passes(compilation->module, compilation->target_machine, pipeline);
}

static TvmCompilation *optimized(const TvmArray *kernels, int64_t first, int64_t step,
                                 const TvmTargetNode *target, bool has_lines) {
    TvmCompilation *compilation = tvm_llvm_begin(target);
    TvmEmitter emitter = tvm_llvm_emitter(compilation, target);
    if (has_lines) tvm_lines_begin(&emitter);
    for (int64_t index = first; index < kernels->count; index += step) {
        size_t mark = tvm_pool_mark();
        tvm_emit_kernel(&emitter, tvm_at(kernels, index), tvm_kernel_symbol(kernels, index));
        tvm_pool_drain(mark);
    }
    tvm_lines_end(&emitter);
    tvm_llvm_optimize(compilation);
    if (tvm_machine_is_of_family(tvm_machine_of(target), "hexagon")) tvm_hexagon_prepare(&emitter);
    return compilation;
}

/* The caller owns the result. */
static LLVMMemoryBufferRef machine_code(TvmCompilation *compilation,
                                        LLVMCodeGenFileType file_type) {
    LLVMMemoryBufferRef code = NULL;
    char *message = NULL;
    if (LLVMTargetMachineEmitToMemoryBuffer(compilation->target_machine, compilation->module,
                                            file_type, &message, &code) ||
        compilation->has_failed) {
        LLVMDisposeMemoryBuffer(code);
        if (!message && !compilation->problem) tvm_raise_out_of_memory();
        tvm_raise("LLVM: %s", message ? tvm_llvm_text(message) : compilation->problem);
    }
    return code;
}

typedef struct Output {
    TvmCompilation *compilation;
    LLVMCodeGenFileType file_type;
} Output;

static TvmString *write_output(void *data) {
    const Output *output = data;
    LLVMMemoryBufferRef code = machine_code(output->compilation, output->file_type);
    tvm_pool_defer(dispose_buffer, code);
    return tvm_string_of(LLVMGetBufferStart(code), LLVMGetBufferSize(code));
}

/* The back end for Hexagon crashes on some sound IR, so it runs in a child process. An ordinary
 * error is left for this one to meet again. */
static TvmString *write_output_apart(Output *output) {
    TvmTrial trial = tvm_llvm_trial(write_output, output);
    if (trial.fatal_error)
        tvm_raise("LLVM cannot compile this for Hexagon (%s); try -mattr=-hvx", trial.fatal_error);
    return trial.product ? trial.product : write_output(output);
}

TvmString *tvm_llvm_finish(TvmCompilation *compilation, LLVMCodeGenFileType file_type) {
    verify(compilation->module);
    Output output = {compilation, file_type};
    bool may_crash = strncmp(LLVMGetTarget(compilation->module), "hexagon", strlen("hexagon")) == 0;
    return may_crash ? write_output_apart(&output) : write_output(&output);
}

LLVMMemoryBufferRef tvm_llvm_compile(const TvmArray *kernels, int64_t first, int64_t step,
                                     const TvmTargetNode *target) {
    return machine_code(optimized(kernels, first, step, target, tvm_wants_line_tables()),
                        LLVMObjectFile);
}

const char *tvm_llvm_source(const TvmArray *kernels, const TvmTargetNode *target,
                            const char *format) {
    bool wants_assembly = strcmp(format, "asm") == 0;
    if (!wants_assembly && strcmp(format, "ll") != 0)
        tvm_raise("unknown source format '%s'; choose one of: ll, asm", format);
    tvm_machine_check_names(tvm_machine_of(target));
    tvm_llvm_check_intrinsics(kernels, target);
    TvmCompilation *compilation = optimized(kernels, 0, 1, target, false);
    if (!wants_assembly) return tvm_llvm_text(LLVMPrintModuleToString(compilation->module));
    return tvm_llvm_finish(compilation, LLVMAssemblyFile)->data;
}

/* (kernels, target, format). Unlike an executable's source, this may be for any machine. */
TVM_REGISTER(llvm_source, "codegen.llvm_source") {
    const TvmArray *kernels = tvm_arg_list_of(args, 0, TVM_NODE_PrimFunc);
    const TvmTargetNode *target = TVM_CAST(Target, tvm_arg_node(args, 1, TVM_NODE_Target));
    return tvm_value_object(tvm_string(tvm_llvm_source(kernels, target, tvm_arg_string(args, 2))));
}
