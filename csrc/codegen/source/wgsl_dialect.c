/* csrc/codegen/source/wgsl_dialect.c: WGSL for WebGPU, with no extension. wgsl.h has its types.
 *
 * Nothing in it forbids a compiler to regroup float arithmetic, which would undo the rounding steps
 * of exp and its kin. So a term that must stay as it is passes through `hidden`, which ors its
 * bits with a zero that only the runtime knows; two xors would cancel. A constant may be neither
 * infinite nor NaN, and is made in the same way.
 *
 * A launch may not bind one allocation both to be read and to be written, and a model's arena is
 * one. So every buffer is read_write. */
#include "codegen/source/wgsl.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

/* ---- Operations on words. Brackets keep a `>>` from closing what a `<` seems to have opened. */

static const TvmSpelling wrapping[TVM_NODE_Or + 1] = {
    [TVM_NODE_Mod] = PRODUCT("modulo", "$a % $b"),
    [TVM_NODE_Min] = LIBM("min", "min($a, $b)"),
    [TVM_NODE_Max] = LIBM("max", "max($a, $b)"),
};

static const TvmSpelling intrinsics[TVM_CALL_CLZ + 1] = {
    INTRINSICS_OF_SHADERS,
    [TVM_CALL_ROUND] = {"round", .element = "select(trunc($a), trunc($a) + sign($a), "
                                            "0.5f <= abs($a - trunc($a)))"},
    [TVM_CALL_NEARBYINT] = LIBM("nearbyint", "round($a)"),
    [TVM_CALL_SHIFT_LEFT] = {"shift_left", "($a << u32($b))", LEVELS(ATOM, UNARY, ANY)},
    [TVM_CALL_SHIFT_RIGHT] = {"shift_right", "($a >> u32($b))", LEVELS(ATOM, UNARY, ANY)},
    [TVM_CALL_POPCOUNT] = LIBM("popcount", "countOneBits($a)"),
    [TVM_CALL_CLZ] = LIBM("clz", "countLeadingZeros($a)"),
};

static const char agreement[] = "var<workgroup> agreed: vec2u;\n\n"
                                "fn agree(value: vec2u, local_id: vec3u) -> vec2u {\n"
                                "    if (all(local_id == vec3u())) { agreed = value; }\n"
                                "    return workgroupUniformLoad(&agreed);\n"
                                "}\n\n";

static const TvmSpelling operations[TVM_OP_COUNT] = {
    [TVM_OP_NOT] = {"invert", "!$a", LEVELS(UNARY, UNARY, UNARY)},
    [TVM_OP_XOR] = {"differ", "$a != $b", LEVELS(COMPARISON, ATOM, ATOM)},
    [TVM_OP_CHOOSE] = LIBM("choose", "select($c, $b, $a)"),
    [TVM_OP_CONVERT] = LIBM("convert", "$T($a)"),
    [TVM_OP_REINTERPRET] = LIBM("convert", "$T($a)"),
    [TVM_OP_BITS_OF_FLOAT] = LIBM("reinterpret", "bitcast<$T>($a)"),
    [TVM_OP_FLOAT_OF_BITS] = LIBM("reinterpret", "bitcast<f32>($a)"),
    [TVM_OP_IS_NAN] = {"is_nan", .element = "0x7f800000u < (bitcast<u32>($a) & 0x7fffffffu)"},
    [TVM_OP_AGREE] = {"agree", "$T(agree(vec2u(u32($a)), local_id).x)", .needs = agreement,
                      LEVELS(ATOM, ANY, ANY)},
    SCALAR_ACCESSES("$b"),
};

/* ---- Operations that depend on the type ---- */

/* A compiler would make x - x zero, and some versions of naga make `!=` false, for a NaN. */
static const TvmSpelling of_floats[] = {
    {"add", "hidden($a) + hidden($b)", LEVELS(SUM, ANY, ANY)},
    {"subtract", "hidden($a) + hidden(-($b))", LEVELS(SUM, ANY, ANY)},
    {"unequal", "!($a == $b)", LEVELS(UNARY, SUM, SUM)},
    {0},
};

static const TvmSpelling guarded_fma = LIBM("guarded_fma", "hidden(fma($a, $b, hidden($c)))");

/* A formula adds to its named steps, or takes a constant in two parts. The sums of a product of
 * matrices do neither, and stay bare. */
static bool is_of_formula(const TvmTerm operands[3]) {
    return operands[1].kind == TVM_TERM_LITERAL || operands[2].kind == TVM_TERM_NAME;
}

#define WRAPPED(label, text)                                                                       \
    { label, "extractBits(" text ", 0u, $Wu)", LEVELS(ATOM, UNARY, UNARY) }

static const TvmSpelling of_small_integers[] = {
    WRAPPED("add", "$a + $b"),
    WRAPPED("subtract", "$a - $b"),
    WRAPPED("multiply", "$a * $b"),
    WRAPPED("shift_left", "$a << u32($b)"),
    LIBM("popcount", "$T(countOneBits(extractBits(u32($a), 0u, $Wu)))"),
    LIBM("clz", "$T(countLeadingZeros(extractBits(u32($a), 0u, $Wu)) + $Wu - 32u)"),
    {0},
};

static const TvmSpelling to_small_integer = WRAPPED("convert", "$T($a)");
static const TvmSpelling agree_on_pair = {"agree", "agree($a, local_id)", .needs = agreement,
                                          LEVELS(ATOM, ANY, ANY)};

const TvmSpelling *tvm_wgsl_find(const TvmSpelling *rows, const char *name) {
    for (; rows->name; rows++) {
        if (strcmp(rows->name, name) == 0) return rows;
    }
    return NULL;
}

/* ---- Memory ---- */

static bool is_packed(const TvmTerm *buffer) {
    return buffer->traffic != TVM_TRAFFIC_NONE && buffer->dtype.bits < 32;
}

/* Other threads write the other fields of a word. */
static bool is_atomic(const TvmTerm *buffer) {
    return buffer->traffic == TVM_TRAFFIC_ATOMICS ||
           (buffer->traffic == TVM_TRAFFIC_WRITES && is_packed(buffer));
}

#define WORD "$a[u32($b) / (32u / $Wu)]"
#define FIELD "u32($b) * $Wu % 32u, $Wu"

/* By is_packed, and then by is_atomic. Two threads may store the same value in one field. */
static const TvmSpelling loads[2][2] = {
    {LIBM("load", "$a[$b]"), LIBM("load", "bitcast<$T>(atomicLoad(&$a[$b]))")},
    {LIBM("load", "extractBits($T(" WORD "), " FIELD ")"),
     LIBM("load", "extractBits($T(atomicLoad(&" WORD ")), " FIELD ")")}};
static const TvmSpelling stores[2][2] = {
    {LIBM("store", "$a[$b] = $c;"), LIBM("store", "atomicStore(&$a[$b], bitcast<u32>($c));")},
    {{0},
     LIBM("store", "{ let v = u32($c); atomicAnd(&" WORD ", insertBits(~0u, v, " FIELD ")); "
                   "atomicOr(&" WORD ", insertBits(0u, v, " FIELD ")); }")}};

static const char *element_type(DLDataType dtype) {
    if (dtype.code == TVM_DTYPE_BOOL) return "bool";
    if (dtype.bits == 64) return "vec2u";
    if (tvm_is_float(dtype) && dtype.bits == 32) return "f32";
    return dtype.code == kDLInt ? "i32" : "u32";
}

static const char *array_type(const TvmTerm *buffer, int64_t elements) {
    const char *type = is_atomic(buffer)   ? "atomic<u32>"
                       : is_packed(buffer) ? "u32"
                                           : element_type(buffer->dtype);
    if (elements == 0) return tvm_format("array<%s>", type);
    if (is_packed(buffer)) elements = (elements * buffer->dtype.bits + 31) / 32;
    return tvm_format("array<%s, %" PRId64 ">", type, elements);
}

/* ---- The choice among them. These two give NULL where the usual spelling serves. ---- */

static const TvmSpelling *conversion(DLDataType from, DLDataType to) {
    if (from.bits == 64 || to.bits == 64) return tvm_wgsl_pair_conversion(from, to);
    return to.bits < 32 ? &to_small_integer : NULL;
}

static const TvmSpelling *arithmetic(const TvmApplication *application) {
    const char *name = application->spelling->name;
    DLDataType operand = application->operands[0].dtype;
    if (strcmp(name, "convert") == 0) return conversion(operand, application->dtype);
    if (strcmp(name, "agree") == 0) return operand.bits == 64 ? &agree_on_pair : NULL;
    if (operand.bits == 64) return tvm_wgsl_pair_operation(name, operand);
    if (operand.bits < 32) return tvm_wgsl_find(of_small_integers, name);
    if (strcmp(name, "fma") == 0 && is_of_formula(application->operands)) return &guarded_fma;
    return tvm_is_float(operand) ? tvm_wgsl_find(of_floats, name) : NULL;
}

static const TvmSpelling *respell(const TvmApplication *application) {
    const TvmTerm *first = &application->operands[0];
    if (first->kind == TVM_TERM_BUFFER)
        return &(application->gives_nothing ? stores : loads)[is_packed(first)][is_atomic(first)];
    const TvmSpelling *own = arithmetic(application);
    return own ? own : application->spelling;
}

/* ---- Constants ---- */

/* The decimal form of the largest float is a little past it. A product with a zero that the
 * compiler can see would lose a NaN. */
static const char *float_literal(const TvmExpr *constant, const char *in_c) {
    double value = TVM_CAST(FloatImm, constant)->value;
    if (fabs(value) >= FLT_MIN && fabs(value) < FLT_MAX) return in_c;
    uint32_t bits = 0;
    tvm_element_store(constant->dtype, &bits, tvm_value_float(value));
    return tvm_format("float_of(0x%" PRIx32 "u)", bits);
}

static const char *literal(const TvmExpr *constant, const char *in_c) {
    DLDataType dtype = constant->dtype;
    if (dtype.code == TVM_DTYPE_BOOL) return in_c;
    if (tvm_is_half(dtype)) return tvm_format("%su", in_c);
    if (tvm_is_float(dtype)) return float_literal(constant, in_c);
    int64_t value = TVM_CAST(IntImm, constant)->value;
    if (dtype.bits == 64)
        return tvm_format("vec2u(%" PRIu32 "u, %" PRIu32 "u)", (uint32_t)value,
                          (uint32_t)((uint64_t)value >> 32));
    if (dtype.code == kDLUInt) return tvm_format("%" PRIu32 "u", (uint32_t)value);
    return tvm_format(value == INT32_MIN ? "i32(%s)" : "%si", in_c);
}

/* ---- Kernels ---- */

static const char preamble[] =
    "// A kernel made by tvm.\n\n"
    "fn float_of(bits: u32) -> f32 { return bitcast<f32>(bits | scalars.zero); }\n\n"
    "fn hidden(x: f32) -> f32 { return float_of(bitcast<u32>(x)); }\n\n";

static const TvmDeviceDialect device = {
    .kernel = "struct Scalars { first_x: i32, first_y: i32, first_z: i32, zero: u32,$A }\n\n"
              "@group(0) @binding(0) var<uniform> scalars: Scalars;\n"
              "$P$G\n"
              "@compute @workgroup_size($x, $y, $z)\n"
              "fn $N(@builtin(workgroup_id) group_id: vec3u,\n"
              "        @builtin(local_invocation_id) local_id: vec3u) {\n"
              "$B}\n",
    .buffer = "@group(0) @binding($i) var<storage, read_write> $N: $T;\n",
    .read_only = "",
    .written = "",
    .fenced = "",
    .unique = "",
    .failure = "@group(0) @binding($i) var<storage, read_write> failure: array<atomic<u32>, 6>;\n",
    .scalar = " @align(8) $N: $T,",
    .scalar_use = "scalars.$N",
    .array_type = array_type,
    .shared_array = "var<workgroup> $N: $T;\n",
    .block_index = "i32(group_id.$a) + scalars.first_$a",
    .thread_index = "i32(local_id.$a)",
    .barrier = "workgroupBarrier();",
    .global_barrier = "storageBarrier(); workgroupBarrier();",
    .report = "report($au, $b, $c);",
    .reporter = "fn report(check: u32, index: vec2u, extent: vec2u) {\n"
                "    if (atomicExchange(&failure[1], 1u) != 0u) { return; }\n"
                "    atomicStore(&failure[0], check);\n"
                "    atomicStore(&failure[2], index.x); atomicStore(&failure[3], index.y);\n"
                "    atomicStore(&failure[4], extent.x); atomicStore(&failure[5], extent.y);\n"
                "}\n\n",
    .atomic_add = {{"atomicAdd(&$a[$b], u32($c));"},
                   {"for (var old = atomicLoad(&$a[$b]);;) { let swap = atomicCompareExchangeWeak("
                    "&$a[$b], old, bitcast<u32>(bitcast<f32>(old) + $c)); "
                    "if (swap.exchanged) { break; } old = swap.old_value; }"}},
    .global_space = "",
    .shared_space = "",
};

const TvmDialect tvm_wgsl_dialect = {
    .name = "WGSL",
    .device = &device,
    .plain = tvm_c_plain,
    .wrapping = wrapping,
    .intrinsics = intrinsics,
    .operations = operations,
    .respell = respell,
    .refuses_constant_overflow = true,
    .chooses_eagerly = true,
    .element_type = element_type,
    .literal = literal,
    .float32_suffix = "",
    .preamble = preamble,
    .lane = "$a",
    .helper = "fn $N($P) -> $T {\n$B}\n\n",
    .parameter = "$N: $T",
    .stack_array = "var $N: array<$T, $a>;",
    .declaration = "let $N: $T = $a;",
    .variable = "var $N: $T;",
    .loop = "for (var $N: $T = $a; $b; $N = $c) {",
};
