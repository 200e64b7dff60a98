/* csrc/codegen/source/opencl_dialect.c: OpenCL C 1.2. */
#include "codegen/source/c_family.h"

static const TvmSpelling intrinsics[TVM_CALL_CLZ + 1] = {
    [TVM_CALL_NEARBYINT] = LIBM("nearbyint", "rint($a)"),
    [TVM_CALL_EXP10] = LIBM("exp10", "exp10($a)"),
    [TVM_CALL_POPCOUNT] = {"popcount", .element = "popcount($a)"},
    [TVM_CALL_CLZ] = {"clz", .element = "clz($a)"},
};

/* Every device has vload_half and vstore_half, though few compute with the type. */
static const TvmSpelling operations[TVM_OP_COUNT] = {
    LOGIC_OF_C,
    CASTS_OF_C,
    SCALAR_ACCESSES("$b"),
    [TVM_OP_REINTERPRET] = {"reinterpret", .element = "as_$T($a)"},
    [TVM_OP_FROM_FLOAT16] = {"convert", .element = "vload_half(0, (const half *)&$a)"},
    [TVM_OP_TO_FLOAT16] = {"convert", .body = "vstore_half_rte(a, 0, (half *)&r);"},
};

static const char *element_type(DLDataType dtype) {
    if (dtype.code == TVM_DTYPE_BOOL || (tvm_is_float(dtype) && dtype.bits > 16))
        return tvm_c_element_type(dtype);
    static const char *const names[] = {[1] = "char", [2] = "short", [4] = "int", [8] = "long"};
    return tvm_format("%s%s", dtype.code == kDLInt ? "" : "u", names[dtype.bits / 8]);
}

static const char preamble[] = "/* Kernels made by tvm. */\n"
                               "#pragma OPENCL FP_CONTRACT OFF\n"
                               "#ifdef cl_khr_fp64\n"
                               "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n"
                               "#endif\n"
                               "#ifdef cl_khr_int64_base_atomics\n"
                               "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n"
                               "#endif\n"
                               "#ifndef INT64_MIN\n"
                               "#define INT64_MIN LONG_MIN\n"
                               "#endif\n\n";

#define FLOAT_ADDITION(Bits, swap)                                                                 \
    "for (" Bits " seen = as_" Bits "($a[$b]), old = ~seen; seen != old;) { old = seen; "          \
    "seen = " swap "((volatile $Q " Bits " *)&$a[$b], old, as_" Bits "(as_$T(old) + $c)); }"

static const TvmDeviceDialect device = {
    .kernel = "__kernel __attribute__((reqd_work_group_size($x, $y, $z)))\n"
              "void $N($P\n"
              "        int first_x, int first_y, int first_z$A) {\n"
              "$G$B}\n\n",
    .buffer = "\n        __global $Q$T *$R$N,",
    .read_only = "const ",
    .written = "",
    .fenced = "",
    .unique = "restrict ",
    .failure = "\n        __global int *failure,",
    .scalar = ", $T $N",
    .shared_array = "    __local $T $N[$a] __attribute__((aligned(16)));\n",
    .block_index = "(int)get_group_id($i) + first_$a",
    .thread_index = "(int)get_local_id($i)",
    .barrier = "barrier(CLK_LOCAL_MEM_FENCE);",
    .global_barrier = "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);",
    .report = "report(failure, $a, $b, $c);",
    .reporter =
        "static void report(__global int *failure, int check, long index, long extent)" REPORTING(
            "atomic_cmpxchg(failure", "(int)"),
    .atomic_add = {{"atomic_add(&$a[$b], ($T)$c);", "atom_add(&$a[$b], ($T)$c);"},
                   {FLOAT_ADDITION("uint", "atomic_cmpxchg"),
                    FLOAT_ADDITION("ulong", "atom_cmpxchg")}},
    .global_space = "__global",
    .shared_space = "__local",
};

const TvmDialect tvm_opencl_dialect = {
    .name = "OpenCL C",
    .device = &device,
    .intrinsics = intrinsics,
    .operations = operations,
    .element_type = element_type,
    .float32_suffix = "",
    .preamble = preamble,
    .helper = "static inline $T $N($P) {\n$B}\n\n",
    .stack_array = "$T $N[$a];",
    KERNELS_OF_C,
};
