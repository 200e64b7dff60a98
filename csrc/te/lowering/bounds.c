/* csrc/te/lowering/bounds.c: infer which part of a tensor a statement reads.
 *
 *   statement:  for i in range(6), for k in range(3): ... A(tile * 6 + i + k) ...
 *   span:       start tile * 6, extent 8
 *
 * The extent is a constant wherever one can be found, and the tensor's edge is left to guards:
 * an extent such as min(8, n - tile * 6) would keep the producer's tile out of registers. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "te/lowering/storage.h"

/* A bound this large comes from the limit on sizes, and says nothing about the loops. */
static const int64_t MAX_CONSTANT_EXTENT = INT64_C(1) << 31;
/* The longest spans that keep a constant extent even though the axis may be shorter. One that
 * never moves is no tile, and its length may be only the range of an index's dtype. */
enum { MAX_TILE_EXTENT = 4096, MAX_STILL_EXTENT = 64 };

static void add_domain(TvmNode *node, void *domains) {
    const TvmForNode *loop = TVM_AS(For, node);
    const TvmLetNode *let = TVM_AS(Let, node);
    const TvmBindNode *bind = TVM_AS(Bind, node);
    if (loop) tvm_add_domain(domains, loop->var, loop->min, loop->extent);
    if (!let && !bind) return;
    TvmInterval *domain = TVM_ALLOCATE(TvmInterval, 1);
    domain->min = domain->max = let ? let->value : bind->value;
    tvm_table_set(domains, let ? let->var : bind->var, domain);
}

TvmTable *tvm_domains_within(const TvmStmt *statement) {
    TvmTable *domains = tvm_table();
    tvm_walk(statement, add_domain, domains);
    return domains;
}

static TvmExpr *extreme(TvmAnalyzer *analyzer, TvmNodeKind kind, TvmExpr *a, TvmExpr *b) {
    return a && b ? tvm_simplify(analyzer, tvm_binary(kind, a, b)) : NULL;
}

/* An upper bound on the interval's length that no loop changes, or NULL. */
static TvmExpr *fixed_length(TvmAnalyzer *analyzer, TvmInterval interval) {
    if (!interval.min || !interval.max) return NULL;
    TvmExpr *length = tvm_add(tvm_sub(interval.max, interval.min), tvm_int(1));
    length = tvm_simplify(analyzer, length);
    int64_t most = tvm_bounds(analyzer, length).max;
    if (most < MAX_CONSTANT_EXTENT) return tvm_int(most > 0 ? most : 0);
    return tvm_te_is_of_sizes(length) ? tvm_max(length, tvm_int(0)) : NULL;
}

static TvmSpan span_covering(TvmAnalyzer *analyzer, TvmInterval needed, TvmExpr *whole) {
    TvmExpr *length = fixed_length(analyzer, needed);
    TvmSpan all = {tvm_int(0), whole, needed, false};
    if (!length || tvm_prove(analyzer, tvm_lt(whole, length))) return all;
    int64_t count = 0;
    bool is_constant = tvm_int_value(length, &count), moves = !tvm_te_is_of_sizes(needed.min);
    /* The loops of an axis of constant extent may have been unrolled or vectorized. */
    if (!is_constant && (!moves || tvm_int_value(whole, NULL))) return all;
    bool is_short = is_constant && count <= (moves ? MAX_TILE_EXTENT : MAX_STILL_EXTENT);
    if (is_short || tvm_prove(tvm_analyzer(), tvm_le(length, whole))) {
        return (TvmSpan){needed.min, length, needed, false};
    }
    return (TvmSpan){tvm_max(needed.min, tvm_int(0)), tvm_min(length, whole), needed, false};
}

TvmSpan *tvm_spans_whole(const TvmNode *tensor) {
    const TvmArray *shape = TVM_CAST(TeTensor, tensor)->shape;
    TvmSpan *spans = TVM_ALLOCATE(TvmSpan, shape->count);
    for (int64_t axis = 0; axis < shape->count; axis++) {
        spans[axis] = (TvmSpan){.start = tvm_int(0), .extent = tvm_at(shape, axis)};
    }
    return spans;
}

TvmSpan *tvm_spans_read(const TvmArray *tensors, const TvmStmt *statement, TvmAnalyzer *analyzer) {
    const TvmNode *tensor = tvm_at(tensors, 0);
    const TvmTable *is_wanted = tvm_te_pair(tensors, tensors);
    TvmTable *domains = tvm_domains_within(statement);
    TvmVector *reads = tvm_collect(statement, TVM_NODE_Read);
    TvmSpan *spans = tvm_spans_whole(tensor);
    for (int64_t axis = 0; axis < TVM_CAST(TeTensor, tensor)->shape->count; axis++) {
        TvmInterval needed = {NULL, NULL};
        bool is_first = true;
        for (int64_t i = 0; i < reads->count; i++) {
            const TvmReadNode *read = reads->items[i];
            if (!tvm_table_get(is_wanted, read->tensor)) continue;
            TvmInterval one = tvm_interval(analyzer, tvm_at(read->indices, axis), domains);
            needed.min = is_first ? one.min : extreme(analyzer, TVM_NODE_Min, needed.min, one.min);
            needed.max = is_first ? one.max : extreme(analyzer, TVM_NODE_Max, needed.max, one.max);
            is_first = false;
        }
        spans[axis] = span_covering(analyzer, needed, spans[axis].extent);
    }
    return spans;
}
