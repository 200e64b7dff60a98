/* csrc/codegen/gpu/trips.c: make it an error when a driver has cut a thread's loops short.
 *
 *   before:  for k in range(n) do ... end
 *   after:   the same, and then a loop of two trips that counts them, and assert(count == 2)
 *
 * lavapipe gives each thread a budget of trips. Once that is spent, every loop ends after one. */
#include "codegen/gpu/kernel.h"

#include "ir/visit.h"

#include <math.h>

typedef struct Count {
    TvmAnalyzer *analyzer;
    double repeats, total;
} Count;

static void count_trips(TvmNode *node, void *data) {
    Count *count = data;
    if (!tvm_is_stmt(node)) return;
    double outer = count->repeats;
    const TvmForNode *loop = TVM_AS(For, node);
    if (loop) count->repeats *= fmax((double)tvm_bounds(count->analyzer, loop->extent).max, 1);
    if (TVM_IS(While, node) || TVM_IS(AtomicAdd, node)) count->total = INFINITY;
    if (loop) count->total += count->repeats + outer; /* leaving takes one too */
    tvm_visit_children(node, count_trips, count);
    count->repeats = outer;
}

TvmStmt *tvm_gpu_check_trips(const TvmLaunch *launch, int64_t most_trips) {
    enum { PROBE_TRIPS = 2, MARGIN = 8 };
    Count count = {tvm_analyzer(), 1, MARGIN};
    if (most_trips > 0) count_trips(launch->body, &count);
    if (most_trips == 0 || count.total < (double)most_trips) return launch->body;

    /* The driver cannot tell that a block's index is never negative, and so keeps this loop. */
    int axis = launch->vars[0] ? 0 : launch->vars[1] ? 1 : 2;
    TvmExpr *extent = tvm_max(tvm_int(PROBE_TRIPS), tvm_sub(tvm_int(0), launch->vars[axis]));
    TvmNode *seen = tvm_buffer("trips", TVM_INT32, TVM_LIST(tvm_int(1)), TVM_SCOPE_LOCAL);
    TvmArray *first = TVM_LIST(tvm_int(0));
    TvmExpr *so_far = tvm_load(seen, first, NULL);
    TvmStmt *step = tvm_store(seen, first, tvm_add(so_far, tvm_integer_like(so_far, 1)), NULL);
    const char *message = tvm_format("this driver ends a thread's loops after %d trips in all; "
                                     "share the work among more threads",
                                     (int)most_trips);
    TvmStmt *probe = tvm_seq(
        TVM_LIST(tvm_store(seen, first, tvm_integer_like(so_far, 0), NULL),
                 tvm_for(tvm_var("trip", TVM_INDEX), tvm_int(0), extent, TVM_LOOP_SERIAL, step),
                 TVM_NEW(Assert, .condition = tvm_eq(so_far, tvm_integer_like(so_far, PROBE_TRIPS)),
                         .message = tvm_string(message))));
    probe = TVM_NEW(Allocate, .buffer = seen, .body = probe);
    /* The flag of a thread that outlives its failures must be in scope for this check too. */
    const TvmAllocateNode *flag = TVM_AS(Allocate, launch->body);
    if (!flag) return tvm_seq(TVM_LIST(launch->body, probe));
    return TVM_NEW(Allocate, .buffer = flag->buffer, .body = tvm_seq(TVM_LIST(flag->body, probe)));
}
