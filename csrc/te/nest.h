/* csrc/te/nest.h: the loops of one stage, on their way from a schedule to statements. */
#ifndef TVM_TE_NEST_H
#define TVM_TE_NEST_H

#include "arith/analyzer.h"
#include "te/schedule.h"

/* The part of one axis that a stage computes and stores: `extent` positions from `start`, less
 * those that are outside the tensor or outside `needed`. The extent mentions only sizes. */
typedef struct TvmSpan {
    TvmExpr *start, *extent;
    TvmInterval needed;
} TvmSpan;

/* Where a stage's elements are kept: a buffer with one span for each axis of the tensor. */
typedef struct TvmStorage {
    const TvmStageNode *stage;
    TvmNode *buffer;
    TvmSpan *spans;
} TvmStorage;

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

typedef struct TvmNest {
    const TvmStorage *storage;
    TvmAnalyzer *analyzer; /* holds the facts of the loops around the stage */
    TvmNestLoop *loops;
    int64_t loop_count;
    TvmVector *items; /* each after those that it depends on */
    TvmExpr *value;   /* the stage's formula, in terms of the loops' variables */
    TvmArray *place;  /* the indices in the buffer that the value goes to */
    bool has_shift;
} TvmNest;

TvmNest *tvm_nest_new(const TvmStorage *storage, TvmAnalyzer *analyzer);

typedef enum TvmNestPart {
    TVM_NEST_SPATIAL = 1,
    TVM_NEST_REDUCE = 2,
    TVM_NEST_BOTH = 3
} TvmNestPart;

/* Puts around `body` the items of one level that belong to `part`. */
TvmStmt *tvm_nest_wrap_items(const TvmNest *nest, int64_t level, TvmNestPart part, TvmStmt *body);
/* Puts around `body` one loop, with its marker and its items of `part`. */
TvmStmt *tvm_nest_wrap_loop(const TvmNest *nest, int64_t level, TvmNestPart part, TvmStmt *body);
/* The whole statement. Its Reads are still Reads. */
TvmStmt *tvm_nest_statement(TvmNest *nest);
TvmStmt *tvm_nest_reduction(TvmNest *nest, const TvmReduceNode *reduce);

/* The indices in the buffer of the element whose offsets within the spans are given. */
TvmArray *tvm_storage_indices(const TvmStorage *storage, TvmExpr *const *offsets);
/* One span for each axis of the tensor, covering all of it. */
TvmSpan *tvm_spans_whole(const TvmNode *tensor);
/* The spans that cover what `statement` reads of the tensor. */
TvmSpan *tvm_spans_read(const TvmNode *tensor, const TvmStmt *statement, TvmAnalyzer *analyzer);
/* The range of each variable that a statement binds, for tvm_interval. */
TvmTable *tvm_domains_within(const TvmStmt *statement);
/* Adds a copy of one loop's body for when the condition of each of its Selects holds throughout. */
TvmStmt *tvm_partition_selects(const TvmNest *nest, int64_t level, TvmStmt *body);

#endif
