/* csrc/codegen/llvm/machine.h: LLVM's view of a processor, and LLVM handles that the pool owns. */
#ifndef TVM_CODEGEN_LLVM_MACHINE_H
#define TVM_CODEGEN_LLVM_MACHINE_H

#include "ir/node.h"

#include <llvm-c/Core.h>
#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

/* LLVM ends the process if it is refused memory, so it is not entered with less than this to spare.
 * A thread's first allocation alone may take 64 MB of addresses. */
enum { TVM_LLVM_HEADROOM = 128 << 20 };

/* What the back end knows of an instruction set. */
typedef struct TvmArchitecture {
    const char *name;             /* the first part of a triple */
    const char *family;           /* x86_64, aarch64, arm, riscv, hexagon or wasm */
    const char *back_end;         /* as LLVM's libraries name it */
    int pointer_bytes;            /* 4 or 8 */
    const char *generic_cpu;      /* runs on every processor of the architecture */
    const char *generic_features; /* what that CPU lacks, and the architecture's systems assume */
    const char *mode_features;    /* what LLVM aborts without, if a CPU does not list it */
    const char *needed_feature;   /* the least that generated code needs; may be NULL */
    const char *float16_feature;  /* converts between float16 and float32; may be NULL */
} TvmArchitecture;

/* The names that LLVM takes. `features` is like "+avx2,-fma", and amends the CPU's own. */
typedef struct TvmMachine {
    const char *triple, *cpu, *features;
} TvmMachine;

static inline TvmMachine tvm_machine_of(const TvmTargetNode *target) {
    return (TvmMachine){target->triple->data, target->cpu->data, target->features->data};
}

TvmMachine tvm_machine_host(void);
bool tvm_machine_is_host(TvmMachine machine);
/* Raises if the back end does not serve the triple. */
const TvmArchitecture *tvm_machine_architecture(TvmMachine machine);
bool tvm_machine_is_bare(TvmMachine machine); /* it has no operating system */
bool tvm_machine_is_of_family(TvmMachine machine, const char *family);

/* Raises unless LLVM knows every name. The functions below it need a machine that has passed. */
void tvm_machine_check_names(TvmMachine machine);
/* Whether that back end for GPUs knows the machine's processor. */
bool tvm_machine_is_known_gpu(TvmMachine machine, const char *back_end);
/* Whether the CPU or the features give `feature`, directly or by implication. */
bool tvm_machine_has(TvmMachine machine, const char *feature);
/* Why this machine cannot run the code, naming what is missing; or NULL. The pool owns it. */
const char *tvm_machine_obstacle(TvmMachine machine);

/* The pool owns these four. A module has a context of its own. */
LLVMTargetMachineRef tvm_llvm_target_machine(TvmMachine machine);
LLVMTargetMachineRef tvm_llvm_gpu_machine(TvmMachine machine, const char *back_end);
LLVMModuleRef tvm_llvm_module(LLVMTargetMachineRef target_machine);
/* A module of LLVM IR for the same machine as `beside`, whose context owns it. */
LLVMModuleRef tvm_llvm_parse(LLVMModuleRef beside, const char *text);
/* Takes over a message that LLVM made. NULL means that there was no room for it, and raises. */
const char *tvm_llvm_text(char *message);

typedef struct TvmTrial {
    const char *fatal_error; /* why LLVM ended the process; NULL if it did not */
    TvmString *product;      /* what the work gave, which may be NULL; NULL too if it raised */
} TvmTrial;

/* Does the work in a child process. */
TvmTrial tvm_llvm_trial(TvmString *(*work)(void *data), void *data);

/* Consumes and raises `error`, unless it is NULL. */
void tvm_llvm_check(LLVMErrorRef error);
void tvm_llvm_run_passes(LLVMModuleRef module, LLVMTargetMachineRef target_machine,
                         const char *pipeline);

#endif
