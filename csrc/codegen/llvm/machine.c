/* csrc/codegen/llvm/machine.c: starting LLVM, and making the handles that every job needs. */
#include "codegen/llvm/machine.h"

#include "ir/error.h"

#include <llvm-c/IRReader.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define X86 .family = "x86_64", .back_end = "X86", .pointer_bytes = 8
#define AARCH64                                                                                    \
    .family = "aarch64", .back_end = "AArch64", .pointer_bytes = 8, .generic_cpu = "generic",      \
    .needed_feature = "neon", .float16_feature = "fp-armv8"
#define ARM .family = "arm", .back_end = "ARM", .pointer_bytes = 4, .float16_feature = "fp16"
#define ARM_V7 ARM, .generic_cpu = "generic", .generic_features = "+neon"
#define RISCV .family = "riscv", .back_end = "RISCV"

static const TvmArchitecture architectures[] = {
    {"x86_64", X86, .generic_cpu = "x86-64", .mode_features = "+64bit", .needed_feature = "sse2",
     .float16_feature = "f16c"},
    {"aarch64", AARCH64},
    {"arm64", AARCH64},
    {"armv7", ARM_V7},
    {"armv7a", ARM_V7},
    {"thumbv6m", ARM, .generic_cpu = "cortex-m0"},
    {"thumbv7m", ARM, .generic_cpu = "cortex-m3"},
    {"thumbv7em", ARM, .generic_cpu = "cortex-m4"},
    {"thumbv8m.main", ARM, .generic_cpu = "cortex-m33"},
    {"riscv64", RISCV, .pointer_bytes = 8, .generic_cpu = "generic-rv64",
     .generic_features = "+m,+a,+f,+d,+c"},
    {"riscv32", RISCV, .pointer_bytes = 4, .generic_cpu = "generic-rv32",
     .generic_features = "+m,+c"},
    {"wasm32", .family = "wasm", .back_end = "WebAssembly", .pointer_bytes = 4,
     .generic_cpu = "generic", .generic_features = "+simd128,+bulk-memory,+nontrapping-fptoint"},
    {"hexagon", .family = "hexagon", .back_end = "Hexagon", .pointer_bytes = 4,
     .generic_cpu = "hexagonv66"},
};

enum { ARCHITECTURE_COUNT = sizeof architectures / sizeof *architectures };

static void start_back_end(const char *name) {
#define LLVM_ASM_PRINTER(back_end)                                                                 \
    if (strcmp(name, #back_end) == 0) {                                                            \
        LLVMInitialize##back_end##Target();                                                        \
        LLVMInitialize##back_end##TargetMC();                                                      \
        LLVMInitialize##back_end##AsmPrinter();                                                    \
    }
#include <llvm/Config/AsmPrinters.def>
#define LLVM_ASM_PARSER(back_end)                                                                  \
    if (strcmp(name, #back_end) == 0) LLVMInitialize##back_end##AsmParser();
#include <llvm/Config/AsmParsers.def>
}

/* LLVM reads its list of back ends with no lock, as when it makes a JIT, so the list is made once,
 * before any thread can. */
__attribute__((constructor)) static void list_back_ends(void) {
    LLVMInitializeAllTargetInfos();
}

/* Starting all of LLVM's back ends would add milliseconds to a first build. */
static LLVMTargetRef find_back_end(TvmMachine machine, const char *name) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    LLVMTargetRef target = NULL;
    char *problem = NULL;
    if (LLVMGetTargetFromTriple(machine.triple, &target, &problem))
        tvm_raise("target: %s", tvm_llvm_text(problem));
    pthread_mutex_lock(&starting);
    if (!LLVMTargetHasTargetMachine(target)) start_back_end(name);
    pthread_mutex_unlock(&starting);
    return target;
}

/* A request that found no memory is made again next time. */
static const char *described_once(_Atomic(char *) *slot, char *(*describe)(void)) {
    char *known = atomic_load(slot);
    if (known) return known;
    char *text = describe();
    if (!text) tvm_raise_out_of_memory();
    if (atomic_compare_exchange_strong(slot, &known, text)) return text;
    LLVMDisposeMessage(text);
    return known;
}

TvmMachine tvm_machine_host(void) {
    static _Atomic(char *) triple, cpu, features;
    return (TvmMachine){.triple = described_once(&triple, LLVMGetDefaultTargetTriple),
                        .cpu = described_once(&cpu, LLVMGetHostCPUName),
                        .features = described_once(&features, LLVMGetHostCPUFeatures)};
}

bool tvm_machine_is_host(TvmMachine machine) {
    TvmMachine here = tvm_machine_host();
    return strcmp(machine.triple, here.triple) == 0 && strcmp(machine.cpu, here.cpu) == 0 &&
           strcmp(machine.features, here.features) == 0;
}

const TvmArchitecture *tvm_machine_architecture(TvmMachine machine) {
    size_t length = strcspn(machine.triple, "-");
    for (int i = 0; i < ARCHITECTURE_COUNT; i++) {
        const char *name = architectures[i].name;
        if (strlen(name) == length && strncmp(name, machine.triple, length) == 0)
            return &architectures[i];
    }
    const char *names = architectures[0].name;
    for (int i = 1; i < ARCHITECTURE_COUNT; i++)
        names = tvm_format("%s, %s", names, architectures[i].name);
    tvm_raise("target: unknown triple '%s'; it must start with one of: %s", machine.triple, names);
}

bool tvm_machine_is_bare(TvmMachine machine) {
    return strstr(machine.triple, "-none") || strstr(machine.triple, "-unknown-elf");
}

bool tvm_machine_is_of_family(TvmMachine machine, const char *family) {
    return strcmp(tvm_machine_architecture(machine)->family, family) == 0;
}

static void dispose_message(void *message) {
    LLVMDisposeMessage(message);
}

const char *tvm_llvm_text(char *message) {
    if (!message) tvm_raise_out_of_memory();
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
    tvm_check_headroom(TVM_LLVM_HEADROOM);
    const char *mode = tvm_machine_architecture(machine)->mode_features;
    const char *features = mode ? tvm_format("%s,%s", mode, machine.features) : machine.features;
    /* With no system there is no loader to fill in a table of addresses. But a phone hands its
     * Hexagon a shared library. */
    bool is_placed_by_linker =
        (tvm_machine_is_bare(machine) && !tvm_machine_is_of_family(machine, "hexagon")) ||
        tvm_machine_is_of_family(machine, "wasm");
    bool is_riscv = tvm_machine_is_of_family(machine, "riscv");
    LLVMTargetMachineRef target_machine = LLVMCreateTargetMachine(
        find_back_end(machine, tvm_machine_architecture(machine)->back_end), machine.triple,
        machine.cpu, features, LLVMCodeGenLevelDefault,
        is_placed_by_linker ? LLVMRelocStatic : LLVMRelocPIC,
        is_riscv ? LLVMCodeModelMedium : LLVMCodeModelSmall); /* its small one ends at 2 GiB */
    tvm_pool_defer(dispose_target_machine, target_machine);
    return target_machine;
}

LLVMTargetMachineRef tvm_llvm_gpu_machine(TvmMachine machine, const char *back_end) {
    LLVMTargetMachineRef target_machine = LLVMCreateTargetMachine(
        find_back_end(machine, back_end), machine.triple, machine.cpu, machine.features,
        LLVMCodeGenLevelDefault, LLVMRelocDefault, LLVMCodeModelDefault);
    tvm_pool_defer(dispose_target_machine, target_machine);
    return target_machine;
}

static void dispose_context(void *context) {
    LLVMContextDispose(context);
}

/* Without a handler, an error ends the process. One that matters comes again when compiling. */
static void ignore_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *data) {
    (void)diagnostic, (void)data;
}

LLVMModuleRef tvm_llvm_module(LLVMTargetMachineRef target_machine) {
    LLVMContextRef context = LLVMContextCreate();
    tvm_pool_defer(dispose_context, context); /* which disposes of its modules */
    LLVMContextSetDiagnosticHandler(context, ignore_diagnostic, NULL);
    LLVMModuleRef module = LLVMModuleCreateWithNameInContext("tvm", context);
    LLVMSetTarget(module, tvm_llvm_text(LLVMGetTargetMachineTriple(target_machine)));
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(target_machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);
    return module;
}

LLVMModuleRef tvm_llvm_parse(LLVMModuleRef beside, const char *text) {
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(text, strlen(text), "", true);
    LLVMModuleRef module = NULL;
    char *problem = NULL;
    if (LLVMParseIRInContext(LLVMGetModuleContext(beside), buffer, &module, &problem))
        tvm_raise("LLVM: %s", tvm_llvm_text(problem));
    LLVMSetTarget(module, LLVMGetTarget(beside));
    LLVMSetDataLayout(module, LLVMGetDataLayoutStr(beside));
    return module;
}

void tvm_llvm_run_passes(LLVMModuleRef module, LLVMTargetMachineRef target_machine,
                         const char *pipeline) {
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, pipeline, target_machine, options);
    LLVMDisposePassBuilderOptions(options);
    tvm_llvm_check(error);
}
