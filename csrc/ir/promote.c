/* csrc/ir/promote.c: the number rules. Expressions decide the dtype, as in C, and numbers follow.
 *
 *   before:  int32_x * float16_y + 1          uint8_x * 0.5
 *   after:   float16(x) * y + float16(1)      float32(x) * float32(0.5) */
#include "ir/promote.h"

#include "ir/custom.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"

static bool is_number(TvmValue value) {
    return value.type == TVM_TYPE_INT || value.type == TVM_TYPE_FLOAT;
}

static DLDataType join_integers(DLDataType a, DLDataType b) {
    if (a.code == b.code) return a.bits >= b.bits ? a : b;
    DLDataType with_sign = a.code == kDLInt ? a : b;
    DLDataType without_sign = a.code == kDLInt ? b : a;
    if (with_sign.bits > without_sign.bits) return with_sign;
    return without_sign.bits < TVM_INT32.bits ? TVM_INT32 : without_sign;
}

static DLDataType join_custom(DLDataType a, DLDataType b) {
    if (!tvm_is_custom(a) || !tvm_is_custom(b)) return tvm_is_custom(a) ? a : b;
    if (a.code == b.code) return a.bits >= b.bits ? a : b;
    tvm_raise("the operands are %s and %s; convert one with :astype", tvm_dtype_text(a),
              tvm_dtype_text(b));
}

static DLDataType join(DLDataType a, DLDataType b) {
    if (tvm_is_custom(a) || tvm_is_custom(b)) return join_custom(a, b);
    if (a.code == TVM_DTYPE_BOOL) return b;
    if (b.code == TVM_DTYPE_BOOL) return a;
    if (tvm_is_integer(a) && tvm_is_integer(b)) return join_integers(a, b);
    if (tvm_is_integer(a) || tvm_is_integer(b)) return tvm_is_float(a) ? a : b;
    if (a.bits == b.bits) return a.code == b.code ? a : TVM_FLOAT32;
    return a.bits > b.bits ? a : b;
}

/* Whether an integer or bool dtype holds the number exactly. */
static bool holds(DLDataType dtype, TvmValue number) {
    bool is_uint64 = dtype.code == kDLUInt && dtype.bits == 64;
    int64_t whole = 0;
    if (!tvm_value_to_int(number, &whole)) {
        return is_uint64 && number.as_float >= 0x1p63 && number.as_float < 0x1p64;
    }
    if (dtype.code == TVM_DTYPE_BOOL) return whole == 0 || whole == 1;
    if (dtype.code == kDLUInt) return whole >= 0 && (is_uint64 || whole >> dtype.bits == 0);
    int64_t sign_bits = whole >> (dtype.bits - 1);
    return sign_bits == 0 || sign_bits == -1;
}

/* The dtype that serves both a number and the expressions beside it, which have `dtype`. */
static DLDataType admit(DLDataType dtype, TvmValue number, TvmPromotion promotion) {
    if (tvm_is_real(dtype)) return dtype;
    if (dtype.code == TVM_DTYPE_BOOL) return number.type == TVM_TYPE_INT ? TVM_INDEX : TVM_FLOAT32;
    if (holds(dtype, number)) return dtype;
    if (!holds(TVM_INDEX, number)) return TVM_FLOAT32;
    return promotion == TVM_PROMOTE_COMPARISON && dtype.bits < 64 ? TVM_INDEX : dtype;
}

static void check_operand(const char *what, TvmValue value) {
    if (is_number(value) || value.type == TVM_TYPE_BOOL || tvm_is_expr(tvm_value_node(value))) {
        return;
    }
    bool is_tensor = TVM_IS(TeTensor, tvm_value_node(value));
    tvm_raise("%s needs a number or an expression, but got %s%s", what, tvm_value_describe(value),
              is_tensor ? "; read one of its elements, as in A(i, j)" : "");
}

static DLDataType common_dtype(TvmPromotion promotion, const TvmValue *values, int count) {
    DLDataType of_exprs = TVM_BOOL;
    for (int i = 0; i < count; i++) {
        const TvmExpr *expr = tvm_value_node(values[i]);
        if (expr) of_exprs = join(of_exprs, tvm_with_lanes(expr->dtype, 1));
    }
    DLDataType dtype = of_exprs;
    for (int i = 0; i < count; i++) {
        if (is_number(values[i])) dtype = join(dtype, admit(of_exprs, values[i], promotion));
    }
    if (promotion == TVM_PROMOTE_FLOAT && !tvm_is_real(dtype)) return TVM_FLOAT32;
    return promotion == TVM_PROMOTE_NUMBER && dtype.code == TVM_DTYPE_BOOL ? TVM_INT32 : dtype;
}

TvmExpr *tvm_convert(const char *what, DLDataType dtype, TvmValue value) {
    check_operand(what, value);
    if (tvm_value_node(value)) return tvm_cast(dtype, tvm_value_node(value));
    if (is_number(value) && !tvm_is_real(dtype) && !holds(dtype, value)) {
        tvm_raise("%s: %s does not fit %s; use a wider dtype, as in x:astype(\"%s\")", what,
                  tvm_value_describe(value), tvm_dtype_text(dtype),
                  holds(TVM_INDEX, value) ? "int64" : "float32");
    }
    return value.type == TVM_TYPE_FLOAT ? tvm_float_of(dtype, value.as_float)
                                        : tvm_int_of(dtype, value.as_int);
}

TvmArray *tvm_promote(const char *what, TvmPromotion promotion, const TvmValue *values, int count) {
    for (int i = 0; i < count; i++)
        check_operand(what, values[i]);
    DLDataType dtype = common_dtype(promotion, values, count);
    TvmExpr **operands = TVM_ALLOCATE(TvmExpr *, count);
    for (int i = 0; i < count; i++)
        operands[i] = tvm_convert(what, dtype, values[i]);
    return tvm_list(operands, count);
}
