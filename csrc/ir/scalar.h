/* csrc/ir/scalar.h: what each operator means on one element.
 *
 * Constant folding and the reference interpreter both compute with these. */
#ifndef TVM_IR_SCALAR_H
#define TVM_IR_SCALAR_H

#include "ir/expr.h"

/* A float is already rounded to its dtype, and an integer or bool wrapped. A uint64 keeps its
 * bits. */
typedef union TvmScalar {
    int64_t as_int;
    double as_float;
} TvmScalar;

TvmScalar tvm_scalar_load(DLDataType dtype, const void *address);
void tvm_scalar_store(DLDataType dtype, void *address, TvmScalar value);
TvmScalar tvm_scalar_from_int(DLDataType dtype, int64_t value);
TvmScalar tvm_scalar_from_float(DLDataType dtype, double value);
TvmScalar tvm_scalar_cast(DLDataType to, DLDataType from, TvmScalar value);
/* Any kind from Add to Or. `dtype` is the operands'. */
TvmScalar tvm_scalar_binary(TvmNodeKind kind, DLDataType dtype, TvmScalar a, TvmScalar b);
/* `dtype` is the result's, and `operand_dtype` the first operand's. Checks no index. */
TvmScalar tvm_scalar_call(TvmIntrinsic intrinsic, DLDataType dtype, DLDataType operand_dtype,
                          const TvmScalar *operands);
enum { TVM_MAX_OPERANDS = 3 };

/* Whether `expr` is an IntImm or FloatImm, or a broadcast of one. */
bool tvm_constant_value(const TvmExpr *expr, TvmScalar *value);
TvmExpr *tvm_constant(DLDataType dtype, TvmScalar value); /* broadcast to the dtype's lanes */

#endif
