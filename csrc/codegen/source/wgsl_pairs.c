/* csrc/codegen/source/wgsl_pairs.c: integers of 64 bits in WGSL, each as a pair of words.
 *
 * Open sizes and checked indices are such integers, as are the results of argmax and its kin.
 * Nothing here loops, since lavapipe would count those trips against the kernel's (trips.c). */
#include "codegen/source/wgsl.h"

/* A step of a division takes a float's estimate of the quotient, made small enough never to be too
 * large. That leaves 3e-6 of the quotient, plus 1, so four steps leave at most 1. */
static const char library[] =
    "fn add64(a: vec2u, b: vec2u) -> vec2u {\n"
    "    return a + b + vec2u(0u, u32(a.x + b.x < a.x));\n"
    "}\n\n"
    "fn subtract64(a: vec2u, b: vec2u) -> vec2u {\n"
    "    return a - b - vec2u(0u, u32(a.x < b.x));\n"
    "}\n\n"
    "fn multiply64(a: vec2u, b: vec2u) -> vec2u {\n"
    "    let low = vec2u(a.x, b.x) & vec2u(0xffffu);\n"
    "    let high = vec2u(a.x, b.x) >> vec2u(16u);\n"
    "    let one = high.x * low.y + ((low.x * low.y) >> 16u);\n"
    "    let other = low.x * high.y + (one & 0xffffu);\n"
    "    let carried = high.x * high.y + (one >> 16u) + (other >> 16u);\n"
    "    return vec2u(a.x * b.x, carried + a.x * b.y + a.y * b.x);\n"
    "}\n\n"
    "fn below64(a: vec2u, b: vec2u) -> bool {\n"
    "    return select(a.y < b.y, a.x < b.x, a.y == b.y);\n"
    "}\n\n"
    "fn less64(a: vec2u, b: vec2u) -> bool {\n"
    "    return select(i32(a.y) < i32(b.y), a.x < b.x, a.y == b.y);\n"
    "}\n\n"
    "fn left64(a: vec2u, count: u32) -> vec2u {\n"
    "    let part = count & 31u;\n"
    "    let moved = (a << vec2u(part)) | vec2u(0u, (a.x >> 1u) >> (31u - part));\n"
    "    return select(vec2u(0u, moved.x), moved, count == part);\n"
    "}\n\n"
    "fn right64(a: vec2u, count: u32, fill: u32) -> vec2u {\n"
    "    let part = count & 31u;\n"
    "    let moved = (a >> vec2u(part)) | ((vec2u(a.y, fill) << vec2u(1u)) << vec2u(31u - part));\n"
    "    return select(vec2u(moved.y, fill), moved, count == part);\n"
    "}\n\n"
    "fn sign64(a: vec2u) -> u32 { return u32(i32(a.y) >> 31u); }\n\n"
    "fn signed64(a: vec2u, mask: u32) -> vec2u { return subtract64(a ^ vec2u(mask), vec2u(mask)); "
    "}\n\n"
    "fn size64(a: vec2u) -> vec2u { return signed64(a, sign64(a)); }\n\n"
    "fn estimate64(a: vec2u) -> f32 { return f32(a.y) * 4294967296.0f + f32(a.x); }\n\n"
    "fn nearest64(a: vec2u) -> f32 {\n"
    "    let count = 32u - countLeadingZeros(a.y);\n"
    "    let top = right64(a, count, 0u);\n"
    "    let is_cut = any(left64(top, count) != a);\n"
    "    return f32(top.x | u32(is_cut)) * bitcast<f32>((127u + count) << 23u);\n"
    "}\n\n"
    "fn truncated64(x: f32) -> vec2u {\n"
    "    let high = u32(x * 0x1p-32f);\n"
    "    return vec2u(u32(x - f32(high) * 4294967296.0f), high);\n"
    "}\n\n"
    "fn step64(so_far: vec4u, b: vec2u) -> vec4u {\n"
    "    let part = truncated64(estimate64(so_far.zw) / estimate64(b) * 0.999998f);\n"
    "    return vec4u(add64(so_far.xy, part), subtract64(so_far.zw, multiply64(part, b)));\n"
    "}\n\n"
    "fn divide64(a: vec2u, b: vec2u) -> vec2u {\n"
    "    if ((a.y | b.y) == 0u) { return vec2u(a.x / b.x, 0u); }\n"
    "    let last = step64(step64(step64(step64(vec4u(0u, 0u, a), b), b), b), b);\n"
    "    return add64(last.xy, vec2u(u32(!below64(last.zw, b)), 0u));\n"
    "}\n\n"
    "fn divide_signed64(a: vec2u, b: vec2u) -> vec2u {\n"
    "    return signed64(divide64(size64(a), size64(b)), sign64(a ^ b));\n"
    "}\n\n";

/* The second is for a text that repeats an operand. */
#define IN_PLACE(label, text)                                                                      \
    { label, .element = (text), .needs = library, LEVELS(UNARY, ANY, ANY) }
#define AS_HELPER(label, text)                                                                     \
    { label, .element = (text), .needs = library }

static const TvmSpelling of_signed[] = {
    IN_PLACE("divide", "divide_signed64($a, $b)"),
    AS_HELPER("modulo", "subtract64($a, multiply64(divide_signed64($a, $b), $b))"),
    IN_PLACE("less", "less64($a, $b)"),
    IN_PLACE("at_most", "!less64($b, $a)"),
    AS_HELPER("min", "select($b, $a, less64($a, $b))"),
    AS_HELPER("max", "select($a, $b, less64($a, $b))"),
    AS_HELPER("shift_right", "right64($a, $b.x, sign64($a))"),
    {0},
};

static const TvmSpelling of_either[] = {
    IN_PLACE("add", "add64($a, $b)"),
    IN_PLACE("subtract", "subtract64($a, $b)"),
    IN_PLACE("multiply", "multiply64($a, $b)"),
    IN_PLACE("divide", "divide64($a, $b)"),
    AS_HELPER("modulo", "subtract64($a, multiply64(divide64($a, $b), $b))"),
    {"equal", "all($a == $b)", LEVELS(ATOM, SUM, SUM)},
    {"unequal", "any($a != $b)", LEVELS(ATOM, SUM, SUM)},
    IN_PLACE("less", "below64($a, $b)"),
    IN_PLACE("at_most", "!below64($b, $a)"),
    AS_HELPER("min", "select($b, $a, below64($a, $b))"),
    AS_HELPER("max", "select($a, $b, below64($a, $b))"),
    AS_HELPER("shift_left", "left64($a, $b.x)"),
    AS_HELPER("shift_right", "right64($a, $b.x, 0u)"),
    {"popcount", .element = "vec2u(countOneBits($a.x) + countOneBits($a.y), 0u)"},
    {"clz",
     .element = "vec2u(countLeadingZeros($a.y) + countLeadingZeros($a.x) * u32($a.y == 0u), 0u)"},
    {0},
};

const TvmSpelling *tvm_wgsl_pair_operation(const char *name, DLDataType operand) {
    const TvmSpelling *own = operand.code == kDLInt ? tvm_wgsl_find(of_signed, name) : NULL;
    return own ? own : tvm_wgsl_find(of_either, name);
}

static const TvmSpelling same = {"convert", "$a", LEVELS(UNARY, UNARY, UNARY)};
static const TvmSpelling low_word = {"convert", "$T($a.x)", LEVELS(ATOM, ATOM, ATOM)};
static const TvmSpelling low_bits = {"convert", "extractBits($T($a.x), 0u, $Wu)",
                                     LEVELS(ATOM, ATOM, ATOM)};
/* By whether the integer is signed. */
static const TvmSpelling widenings[] = {LIBM("convert", "vec2u($a, 0u)"),
                                        {"convert", .element = "vec2u(u32($a), u32($a >> 31u))"}};
static const TvmSpelling roundings[] = {
    IN_PLACE("convert", "nearest64($a)"),
    AS_HELPER("convert", "nearest64(size64($a)) * f32(i32(sign64($a) | 1u))")};
static const TvmSpelling truncation =
    AS_HELPER("convert", "signed64(truncated64(abs($a)), u32(bitcast<i32>($a) >> 31u))");

const TvmSpelling *tvm_wgsl_pair_conversion(DLDataType from, DLDataType to) {
    if (tvm_is_float(from)) return &truncation;
    if (tvm_is_float(to)) return &roundings[from.code == kDLInt];
    if (from.bits < 64) return &widenings[from.code == kDLInt];
    return to.bits == 64 ? &same : to.bits == 32 ? &low_word : &low_bits;
}
