/* csrc/te/lowering/nest.h: the loops of one stage, on their way from a schedule to statements. */
#ifndef TVM_TE_LOWERING_NEST_H
#define TVM_TE_LOWERING_NEST_H

#include "te/lowering/storage.h"

typedef struct TvmNestLoop {
    const TvmLoopNode *plan;
    TvmExpr *var, *extent;
    bool is_reduce;
    TvmExpr *marker; /* where other stages go: the variable of an otherwise unused Let */
} TvmNestLoop;

/* What stands between loops: a guard, a named index, or the copies of a peeled tile. */
typedef struct TvmNestItem {
    int64_t level; /* the innermost loop that it depends on, or -1 */
    bool is_reduce;
    TvmExpr *guard;
    TvmExpr *var, *value;
    TvmArray *cases;
} TvmNestItem;

typedef struct TvmMatch TvmMatch;

typedef struct TvmNest {
    const TvmSchedule *schedule;
    const TvmMatch *match;         /* of its tensorized loops, or NULL */
    const TvmStorage *storage;     /* one for each output */
    const TvmSpan *spans;          /* what it computes */
    const TvmTable *whole_tensors; /* the TvmStorage of each */
    TvmTable *positions;           /* the value of each axis, in terms of the loops' variables */
    TvmAnalyzer *analyzer;         /* holds the facts of the loops around the stage */
    TvmNestLoop *loops;
    int64_t loop_count;
    TvmVector *items; /* each after those that it depends on */
    TvmExpr *value;   /* the stage's formula, in terms of the loops' variables */
    TvmArray *place;  /* the indices in the buffer that the value goes to */
    bool has_shift;
    /* On a GPU, guards stand only around the stores: all threads must reach the stages inside. */
    bool defers_guards;
} TvmNest;

TvmNest *tvm_nest_new(const TvmStorage *storage, const TvmSpan *spans, TvmAnalyzer *analyzer);

typedef enum TvmNestPart {
    TVM_NEST_SPATIAL = 1,
    TVM_NEST_REDUCE = 2,
    TVM_NEST_BOTH = 3,
    /* The spatial part, without prefetches: they may use a reduce loop that is not around it. */
    TVM_NEST_ELEMENTS = 5
} TvmNestPart;

/* Tells the nest's analyzer the ranges of the loops as far as `level`. Without those, sums of their
 * variables could overflow, and would have no bounds. */
void tvm_nest_assume_loops(const TvmNest *nest, int64_t level);
/* The node with the named indices of `level` and inside it written out. */
TvmNode *tvm_nest_expand(const TvmNest *nest, int64_t level, TvmNode *node);
/* If the loops from `level` inwards are tensorized, leaves them only the tiles that are not full.
 * `accumulator` is NULL, or the element of a reduction's tile, which the spatial `part` resets. */
TvmStmt *tvm_nest_tensorize(const TvmNest *nest, int64_t level, TvmNestPart part,
                            const TvmExpr *accumulator, TvmStmt *loops);
/* Puts around `body` the items of one level that belong to `part`. */
TvmStmt *tvm_nest_wrap_items(const TvmNest *nest, int64_t level, TvmNestPart part, TvmStmt *body);
/* Puts around an innermost statement the guards of `part`, if they were deferred. */
TvmStmt *tvm_nest_guard(const TvmNest *nest, TvmNestPart part, TvmStmt *body);
/* Puts around `body` one loop, with its marker and its items of `part`. */
TvmStmt *tvm_nest_wrap_loop(const TvmNest *nest, int64_t level, TvmNestPart part, TvmStmt *body);
TvmStmt *tvm_nest_add_prefetches(const TvmNest *nest, int64_t level, TvmStmt *body);
TvmStmt *tvm_nest_add_pragmas(const TvmNest *nest, int64_t level, TvmStmt *loop);
/* Stores a value (a Group, with several outputs) in the stage's buffers. */
TvmStmt *tvm_nest_store(const TvmNest *nest, TvmExpr *value);
/* The whole statement. Its Reads are still Reads. */
TvmStmt *tvm_nest_statement(TvmNest *nest);
TvmStmt *tvm_nest_reduction(TvmNest *nest, const TvmReduceNode *reduce);

/* Adds a copy of one loop's body for when the condition of each of its Selects holds throughout. */
TvmStmt *tvm_partition_selects(const TvmNest *nest, int64_t level, TvmStmt *body);

#endif
