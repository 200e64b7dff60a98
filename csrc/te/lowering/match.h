/* csrc/te/lowering/match.h: whether a stage's inner loops compute what a tensor intrinsic does. */
#ifndef TVM_TE_LOWERING_MATCH_H
#define TVM_TE_LOWERING_MATCH_H

#include "te/lowering/nest.h"

/* The part of a tensor that one of the intrinsic's tensors stands for. */
typedef struct TvmWindow {
    TvmNode *tensor;
    TvmArray *origin; /* an index for each axis of `tensor` */
    int64_t *axes;    /* for each of the intrinsic's axes, the tensor's that it runs along */
} TvmWindow;

struct TvmMatch {
    const TvmTensorIntrinNode *intrin;
    int64_t level;      /* of the outermost loop that is replaced */
    bool is_resumed;    /* a reduce loop stands outside that one */
    TvmWindow *windows; /* the inputs', and then, unless it is a reduction, the output's */
};

/* NULL if no loop is tensorized. Raises with what differs. `is_placed`: the nest's spans are the
 * final ones, so that every extent can be compared. */
TvmMatch *tvm_match_intrinsic(const TvmNest *nest, bool is_placed);
/* The indices in the window's tensor of the intrinsic's element. */
TvmArray *tvm_window_indices(const TvmWindow *window, const TvmArray *indices);

#endif
