/* csrc/te/scan.c: make a scan, and check that no step reads one that is yet to be computed.
 *
 * Axis 0 of every tensor in a scan is time. A state, its init and its update are all views of the
 * result's buffer. */
#include "te/scan.h"

#include "arith/analyzer.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/visit.h"

TvmExpr *tvm_scan_first_step(const TvmScanOpNode *scan) {
    return TVM_CAST(Var, scan->scan_axis)->min;
}

/* The states, and those of `tensors` (producers first) that depend on one. */
static TvmTable *dependents(const TvmArray *states, const TvmVector *tensors) {
    TvmTable *found = tvm_te_pair(states, states);
    for (int64_t i = 0; i < tensors->count; i++) {
        TvmVector *inputs = tvm_te_inputs(tensors->items[i]);
        for (int64_t j = 0; j < inputs->count; j++) {
            if (!tvm_table_get(found, inputs->items[j])) continue;
            tvm_table_set(found, tensors->items[i], tensors->items[i]);
        }
    }
    return found;
}

TvmVector *tvm_scan_cells(const TvmScanOpNode *scan) {
    TvmVector *tensors = tvm_te_tensors_needed(scan->updates), *cells = tvm_vector();
    TvmTable *in_step = dependents(tvm_list_splice(scan->states, 0, 0, scan->updates), tensors);
    TvmTable *is_state = tvm_te_pair(scan->states, scan->states);
    for (int64_t i = 0; i < tensors->count; i++) {
        const TvmNode *tensor = tensors->items[i];
        if (tvm_table_get(in_step, tensor) && !tvm_table_get(is_state, tensor))
            tvm_vector_push(cells, tensor);
    }
    return cells;
}

static void check_cell(const TvmScanOpNode *scan, const TvmVector *cells, const TvmNode *cell) {
    const char *name = scan->name->data;
    const TvmComputeOpNode *op = TVM_AS(ComputeOp, TVM_CAST(TeTensor, cell)->op);
    if (!op || op->axis->count == 0) {
        tvm_raise("scan '%s': '%s' is part of each step, so it must be a te.compute whose first "
                  "axis is time",
                  name, tvm_te_name(cell));
    }
    TvmVector *reads = tvm_collect(op->body, TVM_NODE_Read);
    TvmExpr *now = tvm_at(op->axis, 0);
    for (int64_t i = 0; i < reads->count; i++) {
        const TvmReadNode *read = reads->items[i];
        bool is_state = tvm_list_find(scan->states, read->tensor) >= 0;
        if (!is_state && tvm_vector_find(cells, read->tensor) < 0) continue;
        TvmExpr *step = tvm_at(read->indices, 0);
        if (tvm_prove(tvm_analyzer(), is_state ? tvm_lt(step, now) : tvm_eq(step, now))) continue;
        tvm_raise("scan '%s': at step %s, '%s' reads step %s of '%s'; it may read only earlier "
                  "steps of a state, and only the same step of what is computed from one",
                  name, tvm_te_axis_name(now), tvm_te_name(cell), tvm_node_text(step),
                  tvm_te_name(read->tensor));
    }
}

static void check_matches(const char *name, const TvmNode *state, const TvmNode *tensor,
                          TvmExpr *steps) {
    const TvmArray *expected = TVM_CAST(TeTensor, state)->shape;
    const TvmArray *shape = TVM_CAST(TeTensor, tensor)->shape;
    bool fits = shape->count > 0 && shape->count == expected->count &&
                tvm_dtype_equal(state->dtype, tensor->dtype);
    for (int64_t i = 0; fits && i < shape->count; i++) {
        TvmExpr *extent = i == 0 ? steps : tvm_at(expected, i);
        fits = tvm_prove(tvm_analyzer(), tvm_eq(tvm_at(shape, i), extent));
    }
    if (fits) return;
    tvm_raise("scan '%s': '%s' needs %s steps, and otherwise the shape and dtype of the state '%s'",
              name, tvm_te_name(tensor), tvm_node_text(steps), tvm_te_name(state));
}

static TvmExpr *steps_of(const TvmNode *tensor) {
    const TvmArray *shape = TVM_CAST(TeTensor, tensor)->shape;
    if (shape->count == 0) tvm_raise("te.scan: '%s' has no axis of time", tvm_te_name(tensor));
    return tvm_at(shape, 0);
}

static void check_parts(const TvmScanOpNode *scan, TvmExpr *steps) {
    const char *name = scan->name->data;
    TvmTable *is_late = dependents(tvm_list_splice(scan->states, 0, 0, scan->updates),
                                   tvm_te_tensors_needed(scan->inits));
    TvmVector *seen = tvm_vector();
    for (int64_t i = 0; i < scan->states->count; i++) {
        TvmNode *state = tvm_at(scan->states, i), *update = tvm_at(scan->updates, i);
        if (!TVM_IS(PlaceholderOp, TVM_CAST(TeTensor, state)->op))
            tvm_raise("scan '%s': the state '%s' must be a placeholder", name, tvm_te_name(state));
        if (tvm_vector_find(seen, state) >= 0 || tvm_vector_find(seen, update) >= 0 ||
            !TVM_IS(ComputeOp, TVM_CAST(TeTensor, update)->op) || tvm_te_has_siblings(update))
            tvm_raise("scan '%s': each state needs a te.compute of its own as its update", name);
        if (tvm_table_get(is_late, tvm_at(scan->inits, i)))
            tvm_raise("scan '%s': an init cannot read a state or an update", name);
        tvm_vector_push(seen, state);
        tvm_vector_push(seen, update);
        check_matches(name, state, state, steps);
        check_matches(name, state, update, steps);
        check_matches(name, state, tvm_at(scan->inits, i), tvm_scan_first_step(scan));
    }
}

/* The init is written into the result's buffer, so it is copied by a stage that is the scan's. */
static TvmNode *private_copy(TvmNode *init, void *data) {
    (void)data;
    return tvm_te_copy(tvm_format("%s_first", tvm_te_name(init)), init);
}

/* (name, inits, updates, states) */
TVM_REGISTER(scan, "te.scan") {
    TvmScanOpNode scan = {.name = tvm_string(tvm_arg_string(args, 0)),
                          .inits = tvm_arg_list_of(args, 1, TVM_NODE_TeTensor),
                          .updates = tvm_arg_list_of(args, 2, TVM_NODE_TeTensor),
                          .states = tvm_arg_list_of(args, 3, TVM_NODE_TeTensor)};
    int64_t count = scan.states->count;
    if (count == 0 || scan.inits->count != count || scan.updates->count != count)
        tvm_raise("te.scan needs one init and one update for each state");
    TvmExpr *first = steps_of(tvm_at(scan.inits, 0)), *steps = steps_of(tvm_at(scan.states, 0));
    scan.scan_axis = tvm_te_axis("step", TVM_ROLE_SPATIAL, first,
                                 tvm_simplify(tvm_analyzer(), tvm_sub(steps, first)));
    check_parts(&scan, steps);
    TvmVector *cells = tvm_scan_cells(&scan);
    for (int64_t i = 0; i < cells->count; i++) {
        check_cell(&scan, cells, cells->items[i]);
    }
    scan.inits = tvm_mutate_list(scan.inits, private_copy, NULL);
    return tvm_value_object(tvm_te_outputs(tvm_node_make(TVM_NODE_ScanOp, &scan)));
}
