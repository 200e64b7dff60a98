/* csrc/codegen/source/glsl_dialect.c: GLSL compute shaders for Vulkan.
 *
 * Its integers wrap, and it converts nothing that would lose range, so each constant says its type.
 * A driver may reorder any float arithmetic that does not lead to a `precise` variable, which would
 * undo the rounding steps of exp and its kin; so every variable is one, and so is what is stored.
 */
#include "codegen/source/c_family.h"

#include <inttypes.h>
#include <math.h>

/* `%` is undefined for a negative operand. */
static const TvmSpelling wrapping[TVM_NODE_Or + 1] = {
    [TVM_NODE_Mod] = {"modulo", .element = "$a - $a / $b * $b"},
    [TVM_NODE_Min] = LIBM("min", "min($a, $b)"),
    [TVM_NODE_Max] = LIBM("max", "max($a, $b)"),
};

static const TvmSpelling intrinsics[TVM_CALL_CLZ + 1] = {
    INTRINSICS_OF_SHADERS,
    [TVM_CALL_ROUND] = {"round",
                        .element = "abs($a - trunc($a)) >= 0.5 ? trunc($a) + sign($a) : trunc($a)"},
    [TVM_CALL_NEARBYINT] = LIBM("nearbyint", "roundEven($a)"),
    [TVM_CALL_SHIFT_LEFT] = BITWISE("shift_left", "$a << $b"),
    [TVM_CALL_SHIFT_RIGHT] = BITWISE("shift_right", "$a >> $b"),
    /* bitCount and findMSB take only 32 bits. */
    [TVM_CALL_POPCOUNT] = {"popcount", .body = "r = $T(bitCount(uint(uint$W_t(a))));\n"
                                               "#if $W == 64\n"
                                               "    r += $T(bitCount(uint(a >> 32)));\n"
                                               "#endif"},
    [TVM_CALL_CLZ] = {"clz", .body = "r = $T($W - 1 - findMSB(uint(uint$W_t(a))));\n"
                                     "#if $W == 64\n"
                                     "    if (a >> 32 != 0) r = $T(31 - findMSB(uint(a >> 32)));\n"
                                     "#endif"},
};

static const TvmSpelling operations[TVM_OP_COUNT] = {
    LOGIC_OF_C,
    [TVM_OP_CONVERT] = LIBM("convert", "$T($a)"),
    [TVM_OP_NARROW] = LIBM("convert", "$T($a)"),
    [TVM_OP_REINTERPRET] = LIBM("reinterpret", "$T($a)"),
    [TVM_OP_BITS_OF_FLOAT] = LIBM("reinterpret", "$T(TVM_BITS$W($a))"),
    [TVM_OP_FLOAT_OF_BITS] = LIBM("reinterpret", "TVM_FLOAT$W($a)"),
    [TVM_OP_IS_NAN] = LIBM("is_nan", "isnan($a)"),
    /* Mesa 22 gets the comparison of a plain int64_t(x) with a constant wrong. */
    [TVM_OP_EXTEND_SIGN] = {"convert", .element = "$T(packInt2x32(ivec2($a, $a >> 31)))"},
    [TVM_OP_LOAD] = LIBM("load", "$a[uint($b)]"),
    [TVM_OP_STORE] = {"store", "{ precise $T v = $c; $a[uint($b)] = v; }", LEVELS(ANY, ANY, ANY)},
};

static const char *element_type(DLDataType dtype) {
    if (tvm_is_integer(dtype) && dtype.bits == 32) return dtype.code == kDLInt ? "int" : "uint";
    return tvm_c_element_type(dtype);
}

static const char *float_literal(DLDataType dtype, double value, const char *in_c) {
    if (isfinite(value)) return dtype.bits == 32 ? in_c : tvm_format("%slf", in_c);
    uint64_t bits = 0;
    tvm_element_store(dtype, &bits, tvm_value_float(value));
    return tvm_format("TVM_FLOAT%d(0x%" PRIx64 "u%s)", dtype.bits, bits,
                      dtype.bits == 32 ? "" : "l");
}

static const char *literal(const TvmExpr *constant, const char *in_c) {
    DLDataType dtype = constant->dtype;
    if (dtype.code == TVM_DTYPE_BOOL) return in_c;
    if (dtype.bits < 32) return tvm_format("%s(%s)", element_type(dtype), in_c);
    if (tvm_is_float(dtype)) return float_literal(dtype, TVM_CAST(FloatImm, constant)->value, in_c);
    if (dtype.bits == 32) return in_c;
    bool is_lowest = dtype.code == kDLInt && TVM_CAST(IntImm, constant)->value == INT64_MIN;
    return is_lowest ? "int64_t(0x8000000000000000ul)" : tvm_format("%sl", in_c);
}

/* An extension asks nothing of the device until the shader uses it. */
static const char preamble[] = "#version 450\n"
                               "/* A kernel made by tvm. */\n"
                               "#extension GL_EXT_shader_explicit_arithmetic_types : require\n"
                               "#extension GL_EXT_shader_8bit_storage : require\n"
                               "#extension GL_EXT_shader_16bit_storage : require\n"
                               "#extension GL_EXT_shader_atomic_int64 : require\n\n"
                               "#define TVM_BITS32(x) floatBitsToUint(x)\n"
                               "#define TVM_BITS64(x) doubleBitsToUint64(x)\n"
                               "#define TVM_FLOAT32(x) uintBitsToFloat(uint(x))\n"
                               "#define TVM_FLOAT64(x) uint64BitsToDouble(uint64_t(x))\n\n";

#define INTEGER_ADDITION "atomicAdd($a[uint($b)], $c);"
#define FLOAT_ADDITION                                                                             \
    "for (uint$W_t seen = $abits[uint($b)], old = ~seen; seen != old;) { old = seen; seen = "      \
    "atomicCompSwap($abits[uint($b)], old, TVM_BITS$W(TVM_FLOAT$W(old) + $c)); }"

static const TvmDeviceDialect device = {
    .kernel = "/* $N */\n"
              "layout(local_size_x = $x, local_size_y = $y, local_size_z = $z) in;\n"
              "layout(std140, binding = 0) uniform Scalars { int first_x, first_y, first_z;$A };\n"
              "$P$G\n"
              "void main() {\n$B}\n",
    .buffer = "layout(std430, binding = $i) $Qbuffer Buffer$i { $T $N[]; };\n",
    .read_only = "readonly ",
    .written = "",
    .fenced = "coherent ",
    .unique = "",
    .buffer_bits = "layout(std430, binding = $i) $Qbuffer Bits$i { uint$W_t $Nbits[]; };\n",
    .failure = "layout(std430, binding = $i) buffer Failure { int failure[]; };\n\n"
               "void report(int check, int64_t index, int64_t extent)" REPORTING(
                   "atomicCompSwap(failure[0]", "int"),
    .scalar = " $T $N;",
    .shared_array = "shared $T $N[$a];\n",
    .block_index = "int(gl_WorkGroupID.$a) + first_$a",
    .thread_index = "int(gl_LocalInvocationID.$a)",
    .barrier = "barrier();",
    .global_barrier = "groupMemoryBarrier(); barrier();",
    .report = "report($a, $b, $c);",
    .atomic_add = {{INTEGER_ADDITION, INTEGER_ADDITION}, {FLOAT_ADDITION, FLOAT_ADDITION}},
    .global_space = "",
    .shared_space = "",
};

const TvmDialect tvm_glsl_dialect = {
    .name = "GLSL",
    .device = &device,
    .plain = tvm_c_plain,
    .wrapping = wrapping,
    .intrinsics = intrinsics,
    .operations = operations,
    .element_type = element_type,
    .literal = literal,
    .float32_suffix = "",
    .reserved_prefix = "gl",
    .preamble = preamble,
    .lane = "$a",
    .helper = "$T $N($P) {\n$B}\n\n",
    .with_result = "    $T r;\n$B    return r;\n",
    .stack_array = "$T $N[$a];",
    .declaration = "precise $T $N = $a;",
    STATEMENTS_OF_C,
};
