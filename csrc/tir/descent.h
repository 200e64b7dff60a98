/* csrc/tir/descent.h: rewriting from the top down, with the facts that hold at each node. */
#ifndef TVM_TIR_DESCENT_H
#define TVM_TIR_DESCENT_H

#include "tir/facts.h"
#include "tir/memo.h"

typedef struct TvmDescent TvmDescent;
typedef TvmNode *(*TvmDescentStep)(TvmDescent *descent, TvmNode *node);

struct TvmDescent {
    TvmAnalyzer *analyzer; /* knows the loops, bindings and conditions around the node in hand */
    TvmDescentStep step;   /* gives a node's replacement, usually by tvm_descend_children */
    TvmMemo memo;
};

/* The PrimFunc with its body rewritten by `step`. */
TvmNode *tvm_descend_func(TvmNode *func, TvmDescentStep step);
/* The node with each child rewritten by the step. */
TvmNode *tvm_descend_children(TvmDescent *descent, TvmNode *node);

#endif
