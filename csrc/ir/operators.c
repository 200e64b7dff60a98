/* csrc/ir/operators.c: the kernel language's operators, as registered functions.
 *
 * Each takes numbers, booleans and expressions, and promotes them to one dtype. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "ir/custom.h"
#include "ir/error.h"
#include "ir/promote.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/scalar.h"

typedef struct Operator {
    const char *name;
    TvmNodeKind kind;
    TvmPromotion promotion;
    bool swaps;
} Operator;

static const Operator operators[] = {
    {"+", TVM_NODE_Add, TVM_PROMOTE_NUMBER, false},
    {"-", TVM_NODE_Sub, TVM_PROMOTE_NUMBER, false},
    {"*", TVM_NODE_Mul, TVM_PROMOTE_NUMBER, false},
    {"/", TVM_NODE_Div, TVM_PROMOTE_FLOAT, false},
    {"//", TVM_NODE_FloorDiv, TVM_PROMOTE_NUMBER, false},
    {"%", TVM_NODE_FloorMod, TVM_PROMOTE_NUMBER, false},
    {"truncdiv", TVM_NODE_Div, TVM_PROMOTE_NUMBER, false},
    {"truncmod", TVM_NODE_Mod, TVM_PROMOTE_NUMBER, false},
    {"min", TVM_NODE_Min, TVM_PROMOTE_ANY, false},
    {"max", TVM_NODE_Max, TVM_PROMOTE_ANY, false},
    {"eq", TVM_NODE_EQ, TVM_PROMOTE_COMPARISON, false},
    {"ne", TVM_NODE_NE, TVM_PROMOTE_COMPARISON, false},
    {"lt", TVM_NODE_LT, TVM_PROMOTE_COMPARISON, false},
    {"le", TVM_NODE_LE, TVM_PROMOTE_COMPARISON, false},
    {"gt", TVM_NODE_LT, TVM_PROMOTE_COMPARISON, true},
    {"ge", TVM_NODE_LE, TVM_PROMOTE_COMPARISON, true},
};

/* (name, a, b) */
TVM_REGISTER(binary, "tir.binary") {
    const char *name = tvm_arg_string(args, 0);
    for (size_t i = 0; i < sizeof(operators) / sizeof(Operator); i++) {
        const Operator *row = &operators[i];
        if (strcmp(row->name, name) != 0) continue;
        TvmValue values[] = {tvm_arg(args, 1), tvm_arg(args, 2)};
        const TvmArray *operands = tvm_promote(name, row->promotion, values, 2);
        TvmExpr *a = tvm_at(operands, row->swaps), *b = tvm_at(operands, !row->swaps);
        return tvm_value_object(tvm_binary(row->kind, a, b));
    }
    tvm_raise("there is no operator '%s'", name);
}

static TvmExpr *condition_of(const char *what, TvmValue value) {
    TvmExpr *condition = tvm_value_to_expr(value);
    if (!condition || condition->dtype.code != TVM_DTYPE_BOOL) {
        tvm_raise("%s needs a condition, such as x:ne(0), but got %s", what,
                  tvm_value_describe(value));
    }
    return condition;
}

static TvmValue join_conditions(const char *what, TvmNodeKind kind, TvmArgs args) {
    TvmExpr *result = tvm_bool(kind == TVM_NODE_And);
    for (int i = 0; i < args.count; i++) {
        result = tvm_binary(kind, result, condition_of(what, args.values[i]));
    }
    return tvm_value_object(result);
}

TVM_REGISTER(all, "tir.all") {
    return join_conditions("all", TVM_NODE_And, args);
}

TVM_REGISTER(any, "tir.any") {
    return join_conditions("any", TVM_NODE_Or, args);
}

TVM_REGISTER(logical_not, "tir.logical_not") {
    return tvm_value_object(tvm_not(condition_of("logical_not", tvm_arg(args, 0))));
}

TVM_REGISTER(if_then_else, "tir.if_then_else") {
    TvmExpr *condition = condition_of("if_then_else", tvm_arg(args, 0));
    TvmValue values[] = {tvm_arg(args, 1), tvm_arg(args, 2)};
    const TvmArray *arms = tvm_promote("if_then_else", TVM_PROMOTE_ANY, values, 2);
    return tvm_value_object(tvm_select(condition, tvm_at(arms, 0), tvm_at(arms, 1)));
}

static TvmPromotion promotion_for(TvmIntrinsic intrinsic) {
    if (intrinsic >= TVM_CALL_SQRT && intrinsic <= TVM_CALL_POWER) return TVM_PROMOTE_FLOAT;
    bool takes_bools = intrinsic >= TVM_CALL_BITWISE_AND && intrinsic <= TVM_CALL_BITWISE_XOR;
    return takes_bools || intrinsic == TVM_CALL_LIKELY ? TVM_PROMOTE_ANY : TVM_PROMOTE_NUMBER;
}

/* (intrinsic, operands...) */
TVM_REGISTER(call, "tir.call") {
    TvmIntrinsic intrinsic = tvm_arg_choice(args, 0, tvm_enum_texts(TVM_FIELD_Intrinsic));
    TvmArray *operands = tvm_promote(tvm_arg_string(args, 0), promotion_for(intrinsic),
                                     args.values + 1, args.count - 1);
    bool rounds = intrinsic >= TVM_CALL_FLOOR && intrinsic <= TVM_CALL_NEARBYINT;
    if (rounds && operands->count == 1 && tvm_is_integer(tvm_at(operands, 0)->dtype)) {
        return operands->items[0];
    }
    /* The simplifier knows And and Or, but not bits. */
    if (operands->count == 2 && tvm_at(operands, 0)->dtype.code == TVM_DTYPE_BOOL) {
        TvmExpr *a = tvm_at(operands, 0), *b = tvm_at(operands, 1);
        if (intrinsic == TVM_CALL_BITWISE_AND) return tvm_value_object(tvm_and(a, b));
        return tvm_value_object(intrinsic == TVM_CALL_BITWISE_OR ? tvm_or(a, b) : tvm_ne(a, b));
    }
    return tvm_value_object(tvm_call(intrinsic, operands));
}

static TvmExpr *sole_operand(const char *what, TvmPromotion promotion, TvmValue value) {
    return tvm_at(tvm_promote(what, promotion, &value, 1), 0);
}

TVM_REGISTER(negate, "tir.negate") {
    TvmExpr *x = sole_operand("-", TVM_PROMOTE_NUMBER, tvm_arg(args, 0));
    const TvmFloatImmNode *number = TVM_AS(FloatImm, x);
    if (number && tvm_is_custom(x->dtype))
        return tvm_value_object(tvm_float_of(x->dtype, -number->value));
    /* 0 - x would lose the sign of a zero. */
    if (tvm_is_real(x->dtype)) return tvm_value_object(tvm_mul(x, tvm_int_of(x->dtype, -1)));
    return tvm_value_object(tvm_sub(tvm_int_of(x->dtype, 0), x));
}

TVM_REGISTER(bitwise_not, "tir.bitwise_not") {
    TvmExpr *x = sole_operand("~", TVM_PROMOTE_ANY, tvm_arg(args, 0));
    if (x->dtype.code == TVM_DTYPE_BOOL) return tvm_value_object(tvm_not(x));
    if (tvm_is_real(x->dtype)) {
        tvm_raise("bitwise_not is not defined for %s", tvm_dtype_text(x->dtype));
    }
    return tvm_value_object(tvm_call(TVM_CALL_BITWISE_XOR, TVM_LIST(x, tvm_int_of(x->dtype, -1))));
}

/* (dtype, x) */
TVM_REGISTER(reinterpret, "tir.reinterpret") {
    TvmExpr *x = sole_operand("reinterpret", TVM_PROMOTE_ANY, tvm_arg(args, 1));
    return tvm_value_object(tvm_reinterpret(tvm_arg_dtype(args, 0), x));
}

/* (value, dtype or none) */
TVM_REGISTER(convert, "tir.convert") {
    TvmValue value = tvm_arg(args, 0);
    if (tvm_arg(args, 1).type == TVM_TYPE_NONE) {
        return tvm_value_object(sole_operand("convert", TVM_PROMOTE_ANY, value));
    }
    DLDataType dtype = tvm_arg_dtype(args, 1);
    /* A Lua integer can hold the upper half of uint64 only as its bits. */
    if (dtype.code == kDLUInt && dtype.bits == 64 && value.type == TVM_TYPE_INT) {
        return tvm_value_object(tvm_int_of(dtype, value.as_int));
    }
    return tvm_value_object(tvm_convert("convert", dtype, value));
}

static double highest_finite(DLDataType dtype) {
    if (dtype.code == kDLBfloat) return 0x1.FEp127;
    if (dtype.bits == 16) return 0x1.FFCp15;
    return dtype.bits == 32 ? FLT_MAX : DBL_MAX;
}

/* A float that is too large for an integer saturates. Of a custom dtype, an infinite number stands
 * for the extreme. */
static TvmValue extreme(DLDataType dtype, double sign) {
    if (dtype.code == TVM_DTYPE_BOOL) return tvm_value_object(tvm_int_of(dtype, sign > 0));
    if (tvm_is_custom(dtype)) return tvm_value_object(tvm_float_of(dtype, sign * INFINITY));
    double magnitude = tvm_is_float(dtype) ? highest_finite(dtype) : DBL_MAX;
    return tvm_value_object(tvm_float_of(dtype, sign * magnitude));
}

TVM_REGISTER(min_value, "tir.min_value") {
    return extreme(tvm_arg_dtype(args, 0), -1);
}

TVM_REGISTER(max_value, "tir.max_value") {
    return extreme(tvm_arg_dtype(args, 0), 1);
}
