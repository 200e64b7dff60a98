/* csrc/codegen/llvm/division.c: integer quotients and remainders that never trap.
 *
 * The more is known of the operands, the less it costs:
 *
 *   a // 8             a >> 3
 *   a // b, b > 0      an unsigned division, of a or (if a may be negative) of its complement
 *   a // b             a signed division by a divisor made harmless, and corrections */
#include "codegen/llvm/emitter.h"

typedef struct Division {
    LLVMValueRef quotient, remainder; /* LLVM drops the one that is not used */
} Division;

static const TvmBounds unbounded = {INT64_MIN, INT64_MAX};

/* Of a scalar, or of every lane of a vector. */
static TvmBounds bounds_of(TvmEmitter *emitter, TvmExpr *expr) {
    int64_t constant = 0;
    if (TVM_IS(Broadcast, expr)) expr = TVM_CAST(Broadcast, expr)->value;
    if (tvm_int_value(expr, &constant)) return (TvmBounds){constant, constant};
    return tvm_is_integer(expr->dtype) ? tvm_bounds(emitter->analyzer, expr) : unbounded;
}

static Division from_quotient(TvmEmitter *emitter, LLVMValueRef quotient, LLVMValueRef a,
                              LLVMValueRef b) {
    LLVMValueRef multiple = LLVMBuildMul(emitter->builder, quotient, b, "");
    return (Division){quotient, LLVMBuildSub(emitter->builder, a, multiple, "")};
}

static Division divide_unsigned(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b) {
    return (Division){LLVMBuildUDiv(emitter->builder, a, b, ""),
                      LLVMBuildURem(emitter->builder, a, b, "")};
}

static Division divide_signed(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b) {
    return (Division){LLVMBuildSDiv(emitter->builder, a, b, ""),
                      LLVMBuildSRem(emitter->builder, a, b, "")};
}

static Division floor_by_power_of_two(TvmEmitter *emitter, LLVMValueRef a, int64_t divisor) {
    LLVMValueRef shift = tvm_llvm_integer(LLVMTypeOf(a), __builtin_ctzll((uint64_t)divisor));
    LLVMValueRef low_bits = tvm_llvm_integer(LLVMTypeOf(a), divisor - 1);
    return (Division){LLVMBuildAShr(emitter->builder, a, shift, ""),
                      LLVMBuildAnd(emitter->builder, a, low_bits, "")};
}

/* For a negative a, a // b is ~(~a / b). */
static Division floor_by_positive(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b, int bits) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef sign = LLVMBuildAShr(builder, a, tvm_llvm_integer(LLVMTypeOf(a), bits - 1), "");
    LLVMValueRef magnitude = LLVMBuildUDiv(builder, LLVMBuildXor(builder, a, sign, ""), b, "");
    return from_quotient(emitter, LLVMBuildXor(builder, magnitude, sign, ""), a, b);
}

/* A remainder whose sign is not the divisor's means that truncation rounded up. */
static Division round_down(TvmEmitter *emitter, Division truncated, LLVMValueRef a,
                           LLVMValueRef b) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef signs = LLVMBuildXor(builder, truncated.remainder, b, "");
    LLVMValueRef differ =
        LLVMBuildICmp(builder, LLVMIntSLT, signs, LLVMConstNull(LLVMTypeOf(a)), "");
    LLVMValueRef is_inexact = LLVMBuildIsNotNull(builder, truncated.remainder, "");
    LLVMValueRef rounded_up = LLVMBuildAnd(builder, differ, is_inexact, "");
    LLVMValueRef excess = LLVMBuildZExt(builder, rounded_up, LLVMTypeOf(a), "");
    return from_quotient(emitter, LLVMBuildSub(builder, truncated.quotient, excess, ""), a, b);
}

static LLVMValueRef replace_with_one(TvmEmitter *emitter, LLVMValueRef where, LLVMValueRef b) {
    return LLVMBuildSelect(emitter->builder, where, tvm_llvm_integer(LLVMTypeOf(b), 1), b, "");
}

/* Takes any b but 0. Dividing by -1 is negating, which wraps where the instruction would trap. */
static Division divide_by_any_sign(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b,
                                   bool floors) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef is_minus_one =
        LLVMBuildICmp(builder, LLVMIntEQ, b, LLVMConstAllOnes(LLVMTypeOf(b)), "");
    a = LLVMBuildSelect(builder, is_minus_one, LLVMBuildNeg(builder, a, ""), a, "");
    b = replace_with_one(emitter, is_minus_one, b);
    Division truncated = divide_signed(emitter, a, b);
    return floors ? round_down(emitter, truncated, a, b) : truncated;
}

/* The value `b` is not 0, and otherwise lies within `divisor`. */
static Division divide(TvmEmitter *emitter, const TvmBinaryNode *binary, LLVMValueRef a,
                       LLVMValueRef b, TvmBounds divisor) {
    DLDataType dtype = binary->header.dtype;
    bool floors = TVM_IS(FloorDiv, &binary->header) || TVM_IS(FloorMod, &binary->header);
    if (dtype.code != kDLInt) return divide_unsigned(emitter, a, b);
    if (divisor.min < 0) return divide_by_any_sign(emitter, a, b, floors);
    if (floors && divisor.min == divisor.max && __builtin_popcountll((uint64_t)divisor.min) == 1)
        return floor_by_power_of_two(emitter, a, divisor.min);
    if (bounds_of(emitter, binary->a).min >= 0) return divide_unsigned(emitter, a, b);
    return floors ? floor_by_positive(emitter, a, b, dtype.bits) : divide_signed(emitter, a, b);
}

LLVMValueRef tvm_emit_integer_division(TvmEmitter *emitter, const TvmBinaryNode *binary) {
    LLVMValueRef a = tvm_emit_expr(emitter, binary->a);
    LLVMValueRef b = tvm_emit_expr(emitter, binary->b);
    TvmBounds divisor = bounds_of(emitter, binary->b);
    if (divisor.min <= 0) {
        LLVMValueRef is_zero = LLVMBuildIsNull(emitter->builder, b, "");
        a = LLVMBuildSelect(emitter->builder, is_zero, b, a, "");
        b = replace_with_one(emitter, is_zero, b);
    }
    Division division = divide(emitter, binary, a, b, divisor);
    bool wants_quotient = TVM_IS(Div, &binary->header) || TVM_IS(FloorDiv, &binary->header);
    return wants_quotient ? division.quotient : division.remainder;
}
