/* csrc/codegen/source/metal_dialect.c: the Metal Shading Language, from version 2.3 on.
 *
 * It is C++14 with address spaces and no double. Its functions are by default the fast ones, which
 * have large errors, so each is named as `precise`. */
#include "codegen/source/c_family.h"
#include "codegen/source/writer.h"

#define PRECISE(name) LIBM(name, "precise::" name "($a)")

/* The library has no hypot. Scaling by the larger keeps the squares in range. */
static const char hypotenuse[] =
    "const float large = fabs(a) < fabs(b) ? fabs(b) : fabs(a);\n"
    "    const float ratio = (fabs(a) < fabs(b) ? fabs(a) : fabs(b)) / large;\n"
    "    r = large * precise::sqrt(fma(ratio, ratio, 1.0f));\n"
    "    if (a == 0.0f && b == 0.0f) r = 0.0f;\n"
    "    if (isinf(a) || isinf(b)) r = INFINITY;";

/* Those that expand_maths leaves where there is no float64, and those that differ from C's. */
static const TvmSpelling intrinsics[TVM_CALL_CLZ + 1] = {
    [TVM_CALL_NEARBYINT] = LIBM("nearbyint", "rint($a)"),
    [TVM_CALL_SQRT] = PRECISE("sqrt"),
    [TVM_CALL_LIBM_EXP] = PRECISE("exp"),
    [TVM_CALL_LIBM_LOG] = PRECISE("log"),
    [TVM_CALL_SIN] = PRECISE("sin"),
    [TVM_CALL_COS] = PRECISE("cos"),
    [TVM_CALL_EXP2] = PRECISE("exp2"),
    [TVM_CALL_EXP10] = PRECISE("exp10"),
    [TVM_CALL_LOG2] = PRECISE("log2"),
    [TVM_CALL_LOG10] = PRECISE("log10"),
    [TVM_CALL_TAN] = PRECISE("tan"),
    [TVM_CALL_SINH] = PRECISE("sinh"),
    [TVM_CALL_COSH] = PRECISE("cosh"),
    [TVM_CALL_ASIN] = PRECISE("asin"),
    [TVM_CALL_ACOS] = PRECISE("acos"),
    [TVM_CALL_ATAN] = PRECISE("atan"),
    [TVM_CALL_ASINH] = PRECISE("asinh"),
    [TVM_CALL_ACOSH] = PRECISE("acosh"),
    [TVM_CALL_ATANH] = PRECISE("atanh"),
    [TVM_CALL_ATAN2] = LIBM("atan2", "precise::atan2($a, $b)"),
    [TVM_CALL_HYPOT] = {"hypot", .body = hypotenuse},
    [TVM_CALL_POWER] = LIBM("power", "precise::pow($a, $b)"),
    /* If int8_t is not the library's char, it would be promoted to int. */
    [TVM_CALL_POPCOUNT] = {"popcount", .element = "($T)popcount((uint$W_t)$a)"},
    [TVM_CALL_CLZ] = {"clz", .element = "($T)clz((uint$W_t)$a)"},
};

static const TvmSpelling *respell(const TvmApplication *application) {
    static const TvmSpelling remainder = LIBM("modulo", "precise::fmod($a, $b)");
    return application->spelling == &tvm_c_plain[TVM_NODE_Mod] ? &remainder : application->spelling;
}

static const TvmSpelling operations[TVM_OP_COUNT] = {
    LOGIC_OF_C,
    CASTS_OF_C,
    SCALAR_ACCESSES("$b"),
    [TVM_OP_REINTERPRET] = {"reinterpret", .element = "as_type<$T>($a)"},
    [TVM_OP_FROM_FLOAT16] = {"convert", .element = "(float)as_type<half>($a)"},
    [TVM_OP_TO_FLOAT16] = {"convert", .element = "as_type<uint16_t>((half)$a)"},
};

static const char preamble[] =
    "/* Kernels made by tvm. They depend on exact rounding: compile them with -fno-fast-math. */\n"
    "#pragma METAL fp math_mode(safe)\n"
    "#pragma METAL fp contract(off)\n"
    "#pragma STDC FP_CONTRACT OFF\n"
    "#include <metal_stdlib>\n"
    "using namespace metal;\n\n"
    "#ifndef INT64_MIN\n"
    "#define INT64_MIN (-0x7fffffffffffffffL - 1)\n"
    "#endif\n\n";

#define WORD "($Q atomic_uint *)&$a[$b]"
#define RELAXED "memory_order_relaxed"

static const TvmDeviceDialect device = {
    .kernel = "struct $N_scalars { int first_x, first_y, first_z, zero;$A };\n\n"
              "[[max_total_threads_per_threadgroup($x * $y * $z)]]\n"
              "kernel void $N(\n"
              "        constant $N_scalars &scalars [[buffer(0)]],$P\n"
              "        uint3 group_id [[threadgroup_position_in_grid]],\n"
              "        uint3 local_id [[thread_position_in_threadgroup]]) {\n"
              "$G$B}\n\n",
    .buffer = "\n        device $Q$T *$N [[buffer($i)]],",
    .read_only = "const ",
    .written = "",
    .fenced = "",
    .unique = "",
    .failure = "\n        device atomic_int *failure [[buffer($i)]],",
    .scalar = " alignas(8) $T $N;",
    .scalar_use = "scalars.$N",
    .shared_array = "    threadgroup $T $N[$a];\n",
    .block_index = "(int)group_id.$a + scalars.first_$a",
    .thread_index = "(int)local_id.$a",
    .barrier = "threadgroup_barrier(mem_flags::mem_threadgroup);",
    .global_barrier = "threadgroup_barrier(mem_flags::mem_threadgroup | mem_flags::mem_device);",
    .report = "report(failure, $a, $b, $c);",
    .reporter =
        "static void report(device atomic_int *failure, int check, int64_t index, int64_t extent) "
        "{\n"
        "    if (atomic_exchange_explicit(&failure[1], 1, " RELAXED ") != 0) return;\n"
        "    const int words[] = {check, 1, (int)index, (int)(index >> 32), (int)extent,\n"
        "                         (int)(extent >> 32)};\n"
        "    for (int i = 0; i < 6; i++) atomic_store_explicit(&failure[i], words[i], " RELAXED
        ");\n"
        "}\n\n",
    .atomic_add = {{"atomic_fetch_add_explicit(" WORD ", (uint32_t)$c, " RELAXED ");"},
                   {"for (uint32_t old = atomic_load_explicit(" WORD ", " RELAXED "); "
                    "!atomic_compare_exchange_weak_explicit(" WORD ", &old, "
                    "as_type<uint32_t>(as_type<float>(old) + $c), " RELAXED ", " RELAXED ");) {}"}},
    .global_space = "device",
    .shared_space = "threadgroup",
    .shuffle = "simd_shuffle($a, (ushort)($b))",
};

const TvmDialect tvm_metal_dialect = {
    .name = "Metal",
    .device = &device,
    .intrinsics = intrinsics,
    .operations = operations,
    .respell = respell,
    .element_type = tvm_c_element_type,
    .float32_suffix = "",
    .preamble = preamble,
    .helper = "static inline $T $N($P) {\n$B}\n\n",
    .stack_array = "$T $N[$a];",
    KERNELS_OF_C,
};
