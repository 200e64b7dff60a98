/* csrc/ir/scalar.c: evaluates each operator on one element.
 *
 * Floats are computed as doubles and then rounded. For + - * / and sqrt that equals rounding once,
 * because a double has more than twice the digits of each narrower float. */
#include "ir/scalar.h"

#include <math.h>

#include "ir/custom.h"

static TvmScalar integer(int64_t value) {
    return (TvmScalar){.as_int = value};
}

static TvmScalar real(double value) {
    return (TvmScalar){.as_float = value};
}

static bool is_float32(DLDataType dtype) {
    return dtype.code == kDLFloat && dtype.bits == 32;
}

TvmScalar tvm_scalar_load(DLDataType dtype, const void *address) {
    TvmValue value = tvm_element_load(tvm_with_lanes(dtype, 1), address);
    return tvm_is_float(dtype) ? real(value.as_float) : integer(value.as_int);
}

void tvm_scalar_store(DLDataType dtype, void *address, TvmScalar value) {
    tvm_element_store(tvm_with_lanes(dtype, 1), address,
                      tvm_is_float(dtype) ? tvm_value_float(value.as_float)
                                          : tvm_value_int(value.as_int));
}

static TvmScalar through_memory(DLDataType dtype, TvmValue value) {
    uint64_t element = 0;
    tvm_element_store(tvm_with_lanes(dtype, 1), &element, value);
    return tvm_scalar_load(dtype, &element);
}

TvmScalar tvm_scalar_from_int(DLDataType dtype, int64_t value) {
    if (dtype.code == TVM_DTYPE_BOOL) return integer(value != 0);
    if (tvm_is_integer(dtype) && dtype.bits == 64) return integer(value);
    if (tvm_is_custom(dtype)) return real((double)value);
    return through_memory(dtype, tvm_value_int(value));
}

TvmScalar tvm_scalar_from_float(DLDataType dtype, double value) {
    if (is_float32(dtype)) return real((float)value);
    if (tvm_is_custom(dtype)) return real(value);
    if (dtype.code == TVM_DTYPE_BOOL) return integer(value != 0);
    return through_memory(dtype, tvm_value_float(value));
}

TvmScalar tvm_scalar_cast(DLDataType to, DLDataType from, TvmScalar value) {
    if (tvm_is_float(from)) return tvm_scalar_from_float(to, value.as_float);
    if (from.code == kDLUInt && value.as_int < 0 && tvm_is_float(to)) {
        /* Half of it fits an int64, and keeping the lowest bit keeps the rounding. */
        uint64_t bits = (uint64_t)value.as_int;
        TvmScalar half = tvm_scalar_from_int(to, (int64_t)(bits >> 1 | (bits & 1)));
        return tvm_scalar_from_float(to, 2 * half.as_float);
    }
    return tvm_scalar_from_int(to, value.as_int);
}

/* ---- Binary operators ---- */

static double float_floormod(double a, double b) {
    double remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static TvmScalar float_binary(TvmNodeKind kind, DLDataType dtype, double a, double b) {
    switch (kind) {
    case TVM_NODE_Add: return tvm_scalar_from_float(dtype, a + b);
    case TVM_NODE_Sub: return tvm_scalar_from_float(dtype, a - b);
    case TVM_NODE_Mul: return tvm_scalar_from_float(dtype, a * b);
    case TVM_NODE_Div: return tvm_scalar_from_float(dtype, a / b);
    case TVM_NODE_Mod: return real(fmod(a, b));
    case TVM_NODE_FloorDiv: return real(floor(tvm_scalar_from_float(dtype, a / b).as_float));
    case TVM_NODE_FloorMod: return tvm_scalar_from_float(dtype, float_floormod(a, b));
    case TVM_NODE_Min: return real(a < b || isnan(a) ? a : b);
    case TVM_NODE_Max: return real(a > b || isnan(a) ? a : b);
    case TVM_NODE_EQ: return integer(a == b);
    case TVM_NODE_NE: return integer(a != b);
    case TVM_NODE_LT: return integer(a < b);
    default: return integer(a <= b);
    }
}

static int64_t divide(TvmNodeKind kind, bool is_signed, int64_t a, int64_t b) {
    bool wants_quotient = kind == TVM_NODE_Div || kind == TVM_NODE_FloorDiv;
    if (b == 0) return 0;
    if (!is_signed) {
        return (int64_t)(wants_quotient ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b);
    }
    /* The lowest integer over -1 would trap. */
    if (b == -1) return wants_quotient ? (int64_t)(0 - (uint64_t)a) : 0;
    int64_t quotient = a / b, remainder = a % b;
    bool floors = kind == TVM_NODE_FloorDiv || kind == TVM_NODE_FloorMod;
    if (floors && remainder != 0 && (remainder < 0) != (b < 0)) {
        quotient -= 1;
        remainder += b;
    }
    return wants_quotient ? quotient : remainder;
}

static TvmScalar integer_binary(TvmNodeKind kind, DLDataType dtype, int64_t a, int64_t b) {
    bool is_signed = dtype.code == kDLInt;
    bool less = is_signed ? a < b : (uint64_t)a < (uint64_t)b;
    switch (kind) {
    case TVM_NODE_Add: return tvm_scalar_from_int(dtype, (int64_t)((uint64_t)a + (uint64_t)b));
    case TVM_NODE_Sub: return tvm_scalar_from_int(dtype, (int64_t)((uint64_t)a - (uint64_t)b));
    case TVM_NODE_Mul: return tvm_scalar_from_int(dtype, (int64_t)((uint64_t)a * (uint64_t)b));
    case TVM_NODE_Min: return integer(less ? a : b);
    case TVM_NODE_Max: return integer(less ? b : a);
    case TVM_NODE_EQ: return integer(a == b);
    case TVM_NODE_NE: return integer(a != b);
    case TVM_NODE_LT: return integer(less);
    case TVM_NODE_LE: return integer(less || a == b);
    case TVM_NODE_And: return integer(a && b);
    case TVM_NODE_Or: return integer(a || b);
    default: return tvm_scalar_from_int(dtype, divide(kind, is_signed, a, b));
    }
}

TvmScalar tvm_scalar_binary(TvmNodeKind kind, DLDataType dtype, TvmScalar a, TvmScalar b) {
    return tvm_is_float(dtype) ? float_binary(kind, dtype, a.as_float, b.as_float)
                               : integer_binary(kind, dtype, a.as_int, b.as_int);
}

/* ---- Intrinsics ---- */

static double sigmoid(double x) {
    return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x));
}

static double power_of_ten(double x) {
    return pow(10, x);
}

static double (*const unary_maths[])(double) = {
    [TVM_CALL_ABS] = fabs,        [TVM_CALL_FLOOR] = floor,  [TVM_CALL_CEIL] = ceil,
    [TVM_CALL_TRUNC] = trunc,     [TVM_CALL_ROUND] = round,  [TVM_CALL_NEARBYINT] = nearbyint,
    [TVM_CALL_SQRT] = sqrt,       [TVM_CALL_LIBM_EXP] = exp, [TVM_CALL_LIBM_LOG] = log,
    [TVM_CALL_EXP] = exp,         [TVM_CALL_LOG] = log,      [TVM_CALL_TANH] = tanh,
    [TVM_CALL_SIGMOID] = sigmoid, [TVM_CALL_ERF] = erf,      [TVM_CALL_SIN] = sin,
    [TVM_CALL_COS] = cos,         [TVM_CALL_EXP2] = exp2,    [TVM_CALL_EXP10] = power_of_ten,
    [TVM_CALL_EXPM1] = expm1,     [TVM_CALL_LOG2] = log2,    [TVM_CALL_LOG10] = log10,
    [TVM_CALL_LOG1P] = log1p,     [TVM_CALL_TAN] = tan,      [TVM_CALL_SINH] = sinh,
    [TVM_CALL_COSH] = cosh,       [TVM_CALL_ASIN] = asin,    [TVM_CALL_ACOS] = acos,
    [TVM_CALL_ATAN] = atan,       [TVM_CALL_ASINH] = asinh,  [TVM_CALL_ACOSH] = acosh,
    [TVM_CALL_ATANH] = atanh,
};

static double float_call(TvmIntrinsic intrinsic, DLDataType dtype, const TvmScalar *operands) {
    double x = operands[0].as_float;
    if (intrinsic == TVM_CALL_POWER) return pow(x, operands[1].as_float);
    if (intrinsic == TVM_CALL_ATAN2) return atan2(x, operands[1].as_float);
    if (intrinsic == TVM_CALL_HYPOT) return hypot(x, operands[1].as_float);
    if (intrinsic != TVM_CALL_FMA) return unary_maths[intrinsic](x);
    double y = operands[1].as_float, z = operands[2].as_float;
    return dtype.bits == 64 ? fma(x, y, z) : fmaf((float)x, (float)y, (float)z);
}

static int64_t shift(TvmIntrinsic intrinsic, DLDataType dtype, int64_t value, int64_t count) {
    bool in_width = count >= 0 && count < dtype.bits;
    if (intrinsic == TVM_CALL_SHIFT_LEFT) return in_width ? (int64_t)((uint64_t)value << count) : 0;
    if (dtype.code == kDLInt) return value >> (in_width ? count : 63);
    return in_width ? (int64_t)((uint64_t)value >> count) : 0;
}

static int64_t integer_power(DLDataType dtype, int64_t base, int64_t exponent) {
    if (dtype.code == kDLInt && exponent < 0 && base != 1 && base != -1) return 0;
    uint64_t product = 1, square = (uint64_t)base;
    for (uint64_t rest = (uint64_t)exponent; rest > 0; rest >>= 1, square *= square) {
        if (rest & 1) product *= square;
    }
    return (int64_t)product;
}

static int64_t byte_dot(uint64_t a, uint64_t b, bool is_unsigned) {
    int64_t sum = 0;
    for (int position = 0; position < 4; position++, a >>= 8, b >>= 8)
        sum += (int64_t)(is_unsigned ? (uint8_t)a : (int8_t)a) * (int8_t)b;
    return sum;
}

static int64_t integer_call(TvmIntrinsic intrinsic, DLDataType dtype, const TvmScalar *operands) {
    int64_t x = operands[0].as_int;
    uint64_t top_aligned = (uint64_t)x << (64 - dtype.bits);
    switch (intrinsic) {
    case TVM_CALL_POPCOUNT: return __builtin_popcountll(top_aligned);
    case TVM_CALL_CLZ: return top_aligned ? __builtin_clzll(top_aligned) : dtype.bits;
    case TVM_CALL_DOT_I8:
    case TVM_CALL_DOT_U8_I8:
        return byte_dot((uint64_t)x, (uint64_t)operands[1].as_int, intrinsic == TVM_CALL_DOT_U8_I8);
    case TVM_CALL_INTEGER_POWER: return integer_power(dtype, x, operands[1].as_int);
    case TVM_CALL_ABS: return dtype.code == kDLInt && x < 0 ? (int64_t)(0 - (uint64_t)x) : x;
    case TVM_CALL_FMA:
        return (int64_t)((uint64_t)x * (uint64_t)operands[1].as_int + (uint64_t)operands[2].as_int);
    case TVM_CALL_BITWISE_AND: return x & operands[1].as_int;
    case TVM_CALL_BITWISE_OR: return x | operands[1].as_int;
    case TVM_CALL_BITWISE_XOR: return x ^ operands[1].as_int;
    case TVM_CALL_SHIFT_LEFT:
    case TVM_CALL_SHIFT_RIGHT: return shift(intrinsic, dtype, x, operands[1].as_int);
    default: return x;
    }
}

TvmScalar tvm_scalar_call(TvmIntrinsic intrinsic, DLDataType dtype, DLDataType operand_dtype,
                          const TvmScalar *operands) {
    if (intrinsic == TVM_CALL_REINTERPRET) {
        uint64_t element = 0;
        tvm_scalar_store(operand_dtype, &element, operands[0]);
        return tvm_scalar_load(dtype, &element);
    }
    return tvm_is_float(dtype)
               ? tvm_scalar_from_float(dtype, float_call(intrinsic, dtype, operands))
               : tvm_scalar_from_int(dtype, integer_call(intrinsic, dtype, operands));
}
