/* csrc/ir/expr.h: making expressions and statements.
 *
 * These check types, fold constants, and drop identities that hold for every value (integer
 * x + 0, x * 1). Beside a vector, a scalar is broadcast. */
#ifndef TVM_IR_EXPR_H
#define TVM_IR_EXPR_H

#include "ir/node.h"

#define TVM_INDEX ((DLDataType){kDLInt, 64, 1})
#define TVM_BOOL ((DLDataType){TVM_DTYPE_BOOL, 8, 1})
#define TVM_INT32 ((DLDataType){kDLInt, 32, 1})
#define TVM_FLOAT32 ((DLDataType){kDLFloat, 32, 1})
#define TVM_FLOAT64 ((DLDataType){kDLFloat, 64, 1})

static inline bool tvm_is_float(DLDataType dtype) {
    return dtype.code == kDLFloat || dtype.code == kDLBfloat;
}

/* float16 or bfloat16 */
static inline bool tvm_is_half(DLDataType dtype) {
    return tvm_is_float(dtype) && dtype.bits == 16;
}

static inline bool tvm_is_integer(DLDataType dtype) {
    return dtype.code == kDLInt || dtype.code == kDLUInt;
}

/* The type of the TvmValue that carries a scalar to or from a packed function. */
static inline int32_t tvm_packed_type(DLDataType dtype) {
    if (tvm_is_float(dtype)) return TVM_TYPE_FLOAT;
    return tvm_is_integer(dtype) ? TVM_TYPE_INT : TVM_TYPE_BOOL;
}

static inline DLDataType tvm_with_lanes(DLDataType dtype, int64_t lanes) {
    dtype.lanes = (uint16_t)lanes;
    return dtype;
}

TvmExpr *tvm_int(int64_t value); /* an index */
TvmExpr *tvm_bool(bool value);
TvmExpr *tvm_int_of(DLDataType dtype, int64_t value);  /* converted to any dtype and lanes */
TvmExpr *tvm_float_of(DLDataType dtype, double value); /* likewise */
TvmExpr *tvm_var(const char *name, DLDataType dtype);  /* a scalar role */
/* Whether `expr` is an IntImm; `value` may be NULL. */
bool tvm_int_value(const TvmExpr *expr, int64_t *value);
bool tvm_is_int(const TvmExpr *expr, int64_t value); /* true and false are 1 and 0 */

static inline bool tvm_is_literal(const TvmExpr *expr) {
    return TVM_IS(IntImm, expr) || TVM_IS(FloatImm, expr);
}

static inline bool tvm_is_call(const TvmNode *node, TvmIntrinsic intrinsic) {
    return TVM_IS(Call, node) && TVM_CAST(Call, node)->intrinsic == intrinsic;
}

static inline bool tvm_is_loop(const TvmNode *node, TvmLoopKind kind) {
    return TVM_IS(For, node) && TVM_CAST(For, node)->kind == kind;
}

/* Any kind from Add to Or. The operands' element types must be equal. */
TvmExpr *tvm_binary(TvmNodeKind kind, TvmExpr *a, TvmExpr *b);

#define TVM_BINARY_SHORTHAND(name, Kind)                                                           \
    static inline TvmExpr *tvm_##name(TvmExpr *a, TvmExpr *b) {                                    \
        return tvm_binary(TVM_NODE_##Kind, a, b);                                                  \
    }
TVM_BINARY_SHORTHAND(add, Add)
TVM_BINARY_SHORTHAND(sub, Sub)
TVM_BINARY_SHORTHAND(mul, Mul)
TVM_BINARY_SHORTHAND(div, Div)
TVM_BINARY_SHORTHAND(floordiv, FloorDiv)
TVM_BINARY_SHORTHAND(floormod, FloorMod)
TVM_BINARY_SHORTHAND(min, Min)
TVM_BINARY_SHORTHAND(max, Max)
TVM_BINARY_SHORTHAND(eq, EQ)
TVM_BINARY_SHORTHAND(ne, NE)
TVM_BINARY_SHORTHAND(lt, LT)
TVM_BINARY_SHORTHAND(le, LE)
TVM_BINARY_SHORTHAND(and, And)
TVM_BINARY_SHORTHAND(or, Or)
#undef TVM_BINARY_SHORTHAND

TvmExpr *tvm_not(TvmExpr *a);
TvmExpr *tvm_cast(DLDataType dtype, TvmExpr *value); /* keeps the value's lanes */
TvmExpr *tvm_select(TvmExpr *condition, TvmExpr *if_true, TvmExpr *if_false);
TvmExpr *tvm_call(TvmIntrinsic intrinsic, TvmArray *args);
/* `label` names the axis for the message. */
TvmExpr *tvm_checked_index(TvmExpr *index, TvmExpr *extent, TvmExpr *active, const char *label);
/* A mutator: a checked_index becomes its index. */
TvmNode *tvm_without_check(TvmNode *node, void *unused);
/* The checked_index with other operands, and the same label if it has one. */
TvmExpr *tvm_recheck(const TvmCallNode *check, TvmExpr *index, TvmExpr *extent, TvmExpr *active);
const char *tvm_check_label(const TvmCallNode *check);      /* NULL if it has none */
TvmExpr *tvm_reinterpret(DLDataType dtype, TvmExpr *value); /* keeps the value's lanes */
TvmExpr *tvm_bind(TvmExpr *var, TvmExpr *value, TvmExpr *body);
TvmExpr *tvm_ramp(TvmExpr *base, TvmExpr *stride, int64_t lanes);
TvmExpr *tvm_broadcast(TvmExpr *value, int64_t lanes); /* the value itself if it has those lanes */
TvmExpr *tvm_load(TvmNode *buffer, TvmArray *indices, TvmExpr *predicate); /* may be NULL */
/* A Group's values, or the expression alone; and the reverse. */
TvmArray *tvm_components(TvmExpr *expr);
TvmExpr *tvm_group(TvmArray *values);
TvmExpr *tvm_product(const TvmArray *extents);

TvmNode *tvm_buffer(const char *name, DLDataType dtype, TvmArray *shape, TvmScope scope);
TvmStmt *tvm_store(TvmNode *buffer, TvmArray *indices, TvmExpr *value, TvmExpr *predicate);
TvmStmt *tvm_prefetch(TvmNode *buffer, TvmArray *indices, int64_t locality);
TvmStmt *tvm_for(TvmExpr *var, TvmExpr *min, TvmExpr *extent, TvmLoopKind kind, TvmStmt *body);
TvmStmt *tvm_let(TvmExpr *var, TvmExpr *value, TvmStmt *body);
/* `if_false` may be NULL. A constant condition gives the branch itself. */
TvmStmt *tvm_if(TvmExpr *condition, TvmStmt *if_true, TvmStmt *if_false);
TvmStmt *tvm_seq(TvmArray *statements); /* flattens; one statement is itself */
/* The body inside an Allocate of each buffer, the first outermost. */
TvmStmt *tvm_allocate_all(const TvmVector *buffers, TvmStmt *body);
TvmStmt *tvm_nothing(void);
bool tvm_is_nothing(const TvmStmt *statement);

/* The PrimFunc with another body. */
TvmNode *tvm_func_with_body(const TvmNode *func, TvmStmt *body);

#endif
