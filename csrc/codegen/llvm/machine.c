/* csrc/codegen/llvm/machine.c: starting LLVM, and making the handles that every job needs. */
#include "codegen/llvm/machine.h"

#include "ir/error.h"

#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <string.h>

static const TvmArchitecture architectures[] = {
    {"x86_64", "x86-64", "+64bit", "sse2", "f16c"},
    {"aarch64", "generic", "", "neon", "fp-armv8"},
    {"arm64", "generic", "", "neon", "fp-armv8"},
};

static TvmMachine host;
static pthread_once_t llvm_started = PTHREAD_ONCE_INIT;

/* Starting all of LLVM's back ends would add milliseconds to a first build. */
static bool is_used(const char *back_end) {
    return strcmp(back_end, "X86") == 0 || strcmp(back_end, "AArch64") == 0;
}

static void start_llvm(void) {
#define LLVM_ASM_PRINTER(back_end)                                                                 \
    if (is_used(#back_end)) {                                                                      \
        LLVMInitialize##back_end##TargetInfo();                                                    \
        LLVMInitialize##back_end##Target();                                                        \
        LLVMInitialize##back_end##TargetMC();                                                      \
        LLVMInitialize##back_end##AsmPrinter();                                                    \
    }
#include <llvm/Config/AsmPrinters.def>
    host.triple = LLVMGetDefaultTargetTriple();
    host.cpu = LLVMGetHostCPUName();
    host.features = LLVMGetHostCPUFeatures();
}

TvmMachine tvm_machine_host(void) {
    pthread_once(&llvm_started, start_llvm);
    return host;
}

bool tvm_machine_is_host(TvmMachine machine) {
    TvmMachine here = tvm_machine_host();
    return strcmp(machine.triple, here.triple) == 0 && strcmp(machine.cpu, here.cpu) == 0 &&
           strcmp(machine.features, here.features) == 0;
}

const TvmArchitecture *tvm_machine_architecture(TvmMachine machine) {
    size_t length = strcspn(machine.triple, "-");
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++) {
        const char *name = architectures[i].name;
        if (strlen(name) == length && strncmp(name, machine.triple, length) == 0)
            return &architectures[i];
    }
    tvm_raise("target: unknown triple '%s'; its architecture must be x86_64 or aarch64",
              machine.triple);
}

static void dispose_message(void *message) {
    LLVMDisposeMessage(message);
}

const char *tvm_llvm_text(char *message) {
    tvm_pool_defer(dispose_message, message);
    return message;
}

static void dispose_error_message(void *message) {
    LLVMDisposeErrorMessage(message);
}

void tvm_llvm_check(LLVMErrorRef error) {
    if (!error) return;
    char *message = LLVMGetErrorMessage(error);
    tvm_pool_defer(dispose_error_message, message);
    tvm_raise("LLVM: %s", message);
}

static void dispose_target_machine(void *target_machine) {
    LLVMDisposeTargetMachine(target_machine);
}

LLVMTargetMachineRef tvm_llvm_target_machine(TvmMachine machine) {
    pthread_once(&llvm_started, start_llvm);
    const char *features =
        tvm_format("%s,%s", tvm_machine_architecture(machine)->mode_features, machine.features);
    LLVMTargetRef target = NULL;
    char *problem = NULL;
    if (LLVMGetTargetFromTriple(machine.triple, &target, &problem))
        tvm_raise("target: %s", tvm_llvm_text(problem));
    LLVMTargetMachineRef target_machine =
        LLVMCreateTargetMachine(target, machine.triple, machine.cpu, features,
                                LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
    tvm_pool_defer(dispose_target_machine, target_machine);
    return target_machine;
}

static void dispose_context(void *context) {
    LLVMContextDispose(context);
}

LLVMModuleRef tvm_llvm_module(LLVMTargetMachineRef target_machine) {
    LLVMContextRef context = LLVMContextCreate();
    tvm_pool_defer(dispose_context, context); /* which disposes of its modules */
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("tvm", context);
    LLVMSetTarget(module, tvm_llvm_text(LLVMGetTargetMachineTriple(target_machine)));
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target_machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    return module;
}

void tvm_llvm_run_passes(LLVMModuleRef module, LLVMTargetMachineRef target_machine,
                         const char *pipeline) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, pipeline, target_machine, options);
    LLVMDisposePassBuilderOptions(options);
    tvm_llvm_check(error);
}
