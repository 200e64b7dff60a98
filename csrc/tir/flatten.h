/* csrc/tir/flatten.h: where an element lies in its buffer. */
#ifndef TVM_TIR_FLATTEN_H
#define TVM_TIR_FLATTEN_H

#include "ir/node.h"

/* The offset of an access, in elements. A single index is the offset already. */
TvmExpr *tvm_flat_offset(const TvmNode *buffer, const TvmArray *indices);

#endif
