/* csrc/ir/promote.h: the number rules of the kernel language: one dtype for mixed operands. */
#ifndef TVM_IR_PROMOTE_H
#define TVM_IR_PROMOTE_H

#include "ir/node.h"

typedef enum TvmPromotion {
    TVM_PROMOTE_ANY,
    TVM_PROMOTE_NUMBER,    /* bools become int32 */
    TVM_PROMOTE_FLOAT,     /* bools and integers become float32 */
    TVM_PROMOTE_COMPARISON /* an integer that does not fit widens the other operand */
} TvmPromotion;

/* Makes expressions of one element type from numbers, booleans and expressions. `what` names the
 * operation in messages. */
TvmArray *tvm_promote(const char *what, TvmPromotion promotion, const TvmValue *values, int count);
/* Casts an expression. A number must be one that an integer or bool dtype holds exactly. */
TvmExpr *tvm_convert(const char *what, DLDataType dtype, TvmValue value);

#endif
