/* csrc/codegen/llvm/target.c: a Target from the names of a processor, with the figures that
 * schedules need. */
#include "codegen/llvm/machine.h"

#include "codegen/codegen.h"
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
        const TvmArchitecture *architecture = tvm_machine_architecture(machine);
        machine.cpu = architecture->generic_cpu;
        if (architecture->generic_features)
            machine.features = join_features(architecture->generic_features, features);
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

/* Where there are no vectors, four scalar registers stand for one: LLVM splits each operation, and
 * the schedules' tiles come out the right size. */
enum { NARROW_VECTOR_BYTES = 16, SCALAR_QUADRUPLES = 8 };

static void describe_narrow(TvmMachine machine, TvmTargetNode *target) {
    target->vector_bytes = NARROW_VECTOR_BYTES;
    if (tvm_machine_is_of_family(machine, "aarch64")) {
        target->vector_registers = 32;
        target->has_fma = true;
    } else if (tvm_machine_is_of_family(machine, "arm")) {
        target->vector_registers = tvm_machine_has(machine, "neon") ? 16 : SCALAR_QUADRUPLES;
        /* On many of these the fused instruction is the slower way, and LLVM avoids it. */
        target->has_fma =
            tvm_machine_has(machine, "vfp4d16sp") && !tvm_machine_has(machine, "slowfpvfmx");
    } else if (tvm_machine_is_of_family(machine, "riscv")) {
        target->has_masks = tvm_machine_has(machine, "v");
        target->vector_registers = target->has_masks ? 32 : SCALAR_QUADRUPLES;
        target->has_fma = tvm_machine_has(machine, "f");
        if (target->has_masks && tvm_machine_has(machine, "zvl256b")) target->vector_bytes = 32;
    } else {
        /* A browser maps WebAssembly's values to SSE's 16 registers, and keeps two for itself. */
        target->vector_registers = tvm_machine_has(machine, "simd128") ? 14 : SCALAR_QUADRUPLES;
    }
}

/* HVX has floats only from v68 on, and those do not round as IEEE 754 says. */
static void describe_hexagon(TvmMachine *machine, TvmTargetNode *target) {
    target->vector_bytes = NARROW_VECTOR_BYTES;
    target->vector_registers = SCALAR_QUADRUPLES;
    if (!tvm_machine_has(*machine, "hvx")) return;
    const char *version = strchr(machine->cpu, 'v');
    if (!version || strcmp(version, "v62") < 0)
        tvm_raise("target: HVX needs the CPU hexagonv62 or a later one; add -mattr=-hvx");
    if (strcmp(version, "v66") > 0) version = "v66";
    machine->features =
        join_features(machine->features, tvm_format("+hvx%s,+hvx-length128b,-hvx-qfloat", version));
    target->vector_bytes = 128;
    target->vector_registers = 32;
}

static TvmByteDot x86_byte_dot(TvmMachine machine, const TvmTargetNode *target) {
    if (target->vector_bytes == 64) {
        if (tvm_machine_has(machine, "avx512vnni") && tvm_machine_has(machine, "avx512vl"))
            return TVM_DOT_VNNI;
        return target->has_masks ? TVM_DOT_AVX512 : TVM_DOT_AVX2;
    }
    if (target->vector_bytes == 16 || !tvm_machine_has(machine, "avx2")) return TVM_DOT_SSE2;
    return tvm_machine_has(machine, "avxvnni") ? TVM_DOT_VNNI : TVM_DOT_AVX2;
}

static TvmByteDot byte_dot_of(TvmMachine machine, const TvmTargetNode *target) {
    if (tvm_machine_is_of_family(machine, "x86_64")) return x86_byte_dot(machine, target);
    if (tvm_machine_is_of_family(machine, "aarch64"))
        return tvm_machine_has(machine, "dotprod") ? TVM_DOT_SDOT : TVM_DOT_NEON;
    if (tvm_machine_is_of_family(machine, "arm")) {
        if (tvm_machine_has(machine, "neon")) return TVM_DOT_NEON;
        return tvm_machine_has(machine, "dsp") ? TVM_DOT_SMLAD : TVM_DOT_PLAIN;
    }
    if (tvm_machine_is_of_family(machine, "hexagon"))
        return tvm_machine_has(machine, "hvx") ? TVM_DOT_HVX : TVM_DOT_PLAIN;
    bool is_wasm = tvm_machine_is_of_family(machine, "wasm");
    return is_wasm && tvm_machine_has(machine, "simd128") ? TVM_DOT_WASM : TVM_DOT_PLAIN;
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
    const char *needed = tvm_machine_architecture(machine)->needed_feature;
    if (needed && !tvm_machine_is_host(machine) && !tvm_machine_has(machine, needed))
        tvm_raise("target: generated code needs the feature '%s'", needed);

    TvmTargetNode target = {.l1_bytes = USUAL_L1_BYTES, .l2_bytes = USUAL_L2_BYTES};
    if (tvm_machine_is_of_family(machine, "x86_64"))
        describe_x86(&machine, &target);
    else if (tvm_machine_is_of_family(machine, "hexagon"))
        describe_hexagon(&machine, &target);
    else
        describe_narrow(machine, &target);
    target.byte_dot = byte_dot_of(machine, &target);
    if (strcmp(machine.cpu, tvm_machine_host().cpu) == 0) measure_caches(&target);
    target.l1_bytes = positive_or(tvm_arg_int(args, 3), target.l1_bytes);
    target.l2_bytes = positive_or(tvm_arg_int(args, 4), target.l2_bytes);
    target.kind = tvm_string(tvm_arg_string(args, 5));
    target.triple = tvm_string(machine.triple);
    target.cpu = tvm_string(machine.cpu);
    target.features = tvm_string(machine.features);
    return tvm_value_object(tvm_node_make(TVM_NODE_Target, &target));
}

const TvmTargetNode *tvm_host_target(const TvmTargetNode *target) {
    if (!target->gpu) return target;
    TvmTargetNode host = *target;
    host.kind = tvm_string("llvm");
    host.gpu = NULL;
    return TVM_CAST(Target, tvm_node_make(TVM_NODE_Target, &host));
}

/* (target) */
TVM_REGISTER(host_target, "codegen.host_target") {
    return tvm_value_object(
        tvm_host_target(TVM_CAST(Target, tvm_arg_node(args, 0, TVM_NODE_Target))));
}

static TvmMachine machine_argument(TvmArgs args) {
    return tvm_machine_of(TVM_CAST(Target, tvm_arg_node(args, 0, TVM_NODE_Target)));
}

/* (target) */
TVM_REGISTER(llvm_family, "codegen.llvm_family") {
    return tvm_value_object(tvm_string(tvm_machine_architecture(machine_argument(args))->family));
}

/* (target) */
TVM_REGISTER(llvm_pointer_bytes, "codegen.llvm_pointer_bytes") {
    return tvm_value_int(tvm_machine_architecture(machine_argument(args))->pointer_bytes);
}

/* (target, feature) */
TVM_REGISTER(llvm_has_feature, "codegen.llvm_has_feature") {
    TvmMachine machine = machine_argument(args), without = machine;
    const char *feature = tvm_arg_string(args, 1);
    without.features = join_features(machine.features, tvm_format("-%s", feature));
    tvm_machine_check_names(without);
    return tvm_value_bool(tvm_machine_has(machine, feature));
}

/* (target) */
TVM_REGISTER(llvm_is_bare, "codegen.llvm_is_bare") {
    return tvm_value_bool(tvm_machine_is_bare(machine_argument(args)));
}
