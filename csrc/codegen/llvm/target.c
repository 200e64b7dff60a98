/* csrc/codegen/llvm/target.c: a Target from the names of a processor, with the figures that
 * schedules need. */
#include "codegen/llvm/machine.h"

#include "ir/error.h"
#include "ir/register.h"

#include <string.h>
#include <unistd.h>

/* The smallest caches of common processors: blocks that are too large cost far more than blocks
 * that are too small. */
enum { USUAL_L1_BYTES = 32 << 10, USUAL_L2_BYTES = 256 << 10, AVX512_L2_BYTES = 1 << 20 };

static const char *join_features(const char *first, const char *second) {
    return tvm_format("%s%s%s", first, *first && *second ? "," : "", second);
}

/* With neither a triple nor a CPU, the features amend this machine's. */
static TvmMachine choose_machine(const char *triple, const char *cpu, const char *features) {
    TvmMachine host = tvm_machine_host();
    TvmMachine machine = {*triple ? triple : host.triple, cpu, features};
    if (strcmp(cpu, "native") == 0 || (!*triple && !*cpu)) {
        machine.cpu = host.cpu;
        machine.features = join_features(host.features, features);
    } else if (!*cpu) {
        machine.cpu = tvm_machine_architecture(machine)->generic_cpu;
    }
    tvm_machine_check_names(machine);
    machine.triple = tvm_llvm_text(LLVMNormalizeTargetTriple(machine.triple));
    return machine;
}

static void describe_x86(TvmMachine *machine, TvmTargetNode *target) {
    if (tvm_machine_has(*machine, "avx512f")) {
        /* Without this, AVX-512 that was added to an older CPU has only 256-bit registers. */
        if (!tvm_machine_has(*machine, "evex512"))
            machine->features = join_features(machine->features, "+evex512");
        target->vector_bytes = 64;
        target->vector_registers = 32;
        target->has_masks = tvm_machine_has(*machine, "avx512bw");
        target->has_fma = true;
        target->l2_bytes = AVX512_L2_BYTES;
    } else {
        target->vector_bytes = tvm_machine_has(*machine, "avx") ? 32 : 16;
        target->vector_registers = 16;
        target->has_fma = tvm_machine_has(*machine, "fma");
    }
}

static void describe_aarch64(TvmTargetNode *target) {
    target->vector_bytes = 16;
    target->vector_registers = 32;
    target->has_fma = true;
}

static int64_t positive_or(int64_t value, int64_t otherwise) {
    return value > 0 ? value : otherwise;
}

static void measure_caches(TvmTargetNode *target) {
    target->l1_bytes = positive_or(sysconf(_SC_LEVEL1_DCACHE_SIZE), target->l1_bytes);
    target->l2_bytes = positive_or(sysconf(_SC_LEVEL2_CACHE_SIZE), target->l2_bytes);
}

/* (triple, cpu, features, l1_bytes, l2_bytes, kind), where "" and 0 mean that one was not given. */
TVM_REGISTER(llvm_target, "codegen.llvm_target") {
    TvmMachine machine =
        choose_machine(tvm_arg_string(args, 0), tvm_arg_string(args, 1), tvm_arg_string(args, 2));
    const TvmArchitecture *architecture = tvm_machine_architecture(machine);
    if (!tvm_machine_is_host(machine) && !tvm_machine_has(machine, architecture->vector_feature))
        tvm_raise("target: generated code needs the feature '%s'", architecture->vector_feature);

    TvmTargetNode target = {.l1_bytes = USUAL_L1_BYTES, .l2_bytes = USUAL_L2_BYTES};
    if (strcmp(architecture->name, "x86_64") == 0)
        describe_x86(&machine, &target);
    else
        describe_aarch64(&target);
    if (strcmp(machine.cpu, tvm_machine_host().cpu) == 0) measure_caches(&target);
    target.l1_bytes = positive_or(tvm_arg_int(args, 3), target.l1_bytes);
    target.l2_bytes = positive_or(tvm_arg_int(args, 4), target.l2_bytes);
    target.kind = tvm_string(tvm_arg_string(args, 5));
    target.triple = tvm_string(machine.triple);
    target.cpu = tvm_string(machine.cpu);
    target.features = tvm_string(machine.features);
    return tvm_value_object(tvm_node_make(TVM_NODE_Target, &target));
}
