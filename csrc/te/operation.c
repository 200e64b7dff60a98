/* csrc/te/operation.c: making tensors, and checking that their formulas mean something. */
#include "te/operation.h"

#include "arith/analyzer.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"
#include "ir/verify.h"
#include "ir/visit.h"

TvmExpr *tvm_te_axis(const char *name, TvmVarRole role, TvmExpr *min, TvmExpr *extent) {
    return TVM_NEW(Var, .header.dtype = TVM_INDEX, .name = tvm_string(name), .role = role,
                   .min = min, .extent = extent);
}

TvmArray *tvm_te_copy_axes(const TvmArray *axes) {
    TvmVector *copies = tvm_vector();
    for (int64_t i = 0; i < axes->count; i++) {
        tvm_vector_push(copies, tvm_node_make(TVM_NODE_Var, tvm_at(axes, i)));
    }
    return tvm_vector_to_list(copies);
}

TvmTable *tvm_te_pair(const TvmArray *keys, const TvmArray *values) {
    TvmTable *table = tvm_table();
    for (int64_t i = 0; i < keys->count; i++) {
        tvm_table_set(table, tvm_at(keys, i), tvm_at(values, i));
    }
    return table;
}

static bool is_axis(const TvmExpr *var) {
    return TVM_CAST(Var, var)->extent != NULL;
}

/* Extents decide allocations and loop bounds before any loop runs. */
static TvmExpr *checked_extent(const char *owner, TvmExpr *extent) {
    TvmVector *vars = tvm_collect(extent, TVM_NODE_Var);
    for (int64_t i = 0; i < vars->count; i++) {
        if (!is_axis(vars->items[i])) continue;
        tvm_raise("%s: the extent %s depends on the axis '%s'; use the largest extent, and leave "
                  "out the rest with te.if_then_else",
                  owner, tvm_node_text(extent), tvm_te_axis_name(vars->items[i]));
    }
    if (tvm_te_tensors_read(extent)->count > 0) {
        tvm_raise("%s: the extent %s reads a tensor; it may only use numbers and te.var sizes",
                  owner, tvm_node_text(extent));
    }
    return tvm_simplify(tvm_analyzer(), extent);
}

static TvmArray *checked_shape(const char *name, const TvmArray *shape) {
    const char *owner = tvm_format("tensor '%s'", name);
    if (shape->count > TVM_MAX_RANK) {
        tvm_raise("%s has %d axes, and the limit is %d", owner, (int)shape->count, TVM_MAX_RANK);
    }
    TvmVector *extents = tvm_vector();
    for (int64_t i = 0; i < shape->count; i++) {
        TvmExpr *extent = checked_extent(owner, tvm_at(shape, i));
        int64_t value = 0;
        if (tvm_int_value(extent, &value) && value < 0) {
            tvm_raise("%s: axis %d has the negative extent %s", owner, (int)i,
                      tvm_node_text(extent));
        }
        tvm_vector_push(extents, extent);
    }
    return tvm_vector_to_list(extents);
}

static TvmNode *make_tensor(const char *name, TvmArray *shape, DLDataType dtype, TvmNode *op,
                            int index) {
    if (dtype.lanes != 1) {
        tvm_raise("tensor '%s' cannot have the vector dtype %s", name, tvm_dtype_text(dtype));
    }
    return TVM_NEW(TeTensor, .header.dtype = dtype, .name = tvm_string(name), .shape = shape,
                   .op = op, .index = index);
}

static TvmNode *extent_of(TvmNode *axis, void *data) {
    (void)data;
    return TVM_CAST(Var, axis)->extent;
}

TvmArray *tvm_te_outputs(TvmNode *op) {
    const TvmComputeOpNode *compute = TVM_AS(ComputeOp, op);
    const TvmArray *models = compute ? tvm_components(compute->body) : TVM_CAST(ScanOp, op)->states;
    const char *name = (compute ? compute->name : TVM_CAST(ScanOp, op)->name)->data;
    TvmVector *outputs = tvm_vector();
    for (int i = 0; i < models->count; i++) {
        const TvmNode *model = tvm_at(models, i);
        TvmArray *shape = compute ? tvm_mutate_list(compute->axis, extent_of, NULL)
                                  : TVM_CAST(TeTensor, model)->shape;
        const char *own_name = models->count > 1 ? tvm_format("%s_%d", name, i) : name;
        tvm_vector_push(outputs, make_tensor(own_name, shape, model->dtype, op, i));
    }
    return tvm_vector_to_list(outputs);
}

bool tvm_te_has_siblings(const TvmNode *tensor) {
    const TvmNode *op = TVM_CAST(TeTensor, tensor)->op;
    if (TVM_IS(ScanOp, op)) return TVM_CAST(ScanOp, op)->states->count > 1;
    return TVM_IS(ComputeOp, op) && TVM_IS(Group, TVM_CAST(ComputeOp, op)->body);
}

static void check_axes_bound(const char *name, const TvmExpr *part, const TvmVector *bound) {
    TvmVector *vars = tvm_collect(part, TVM_NODE_Var);
    for (int64_t i = 0; i < vars->count; i++) {
        const TvmExpr *var = vars->items[i];
        if (!is_axis(var) || tvm_vector_find(bound, var) >= 0) continue;
        if (tvm_te_is_reduce_axis(var)) {
            tvm_raise("compute '%s' uses the reduce axis '%s' outside a reduction over it; write "
                      "te.sum(..., { axis = %s })",
                      name, tvm_te_axis_name(var), tvm_te_axis_name(var));
        }
        tvm_raise("compute '%s' uses '%s', which is an axis of another compute", name,
                  tvm_te_axis_name(var));
    }
}

static void check_formula(const char *name, const TvmArray *axes, TvmExpr *body) {
    if (tvm_collect(body, TVM_NODE_Reduce)->count > 1) {
        tvm_raise("compute '%s' holds more than one reduction; give each its own te.compute", name);
    }
    if (tvm_holds_kind(body, TVM_NODE_Load) || tvm_holds_kind(body, TVM_NODE_Bind)) {
        tvm_raise("compute '%s' holds a Load or a Bind, which belong to lowered loops", name);
    }
    const TvmReduceNode *reduce = tvm_te_find_reduce(body);
    TvmExpr *identity = reduce ? TVM_CAST(Reducer, reduce->reducer)->identity : NULL;
    TvmVector *bound = tvm_vector_from_list(axes);
    check_axes_bound(name, tvm_te_replace_reduce(body, identity), bound);
    if (!reduce) return;
    for (int64_t i = 0; i < reduce->axis->count; i++) {
        tvm_vector_push(bound, tvm_at(reduce->axis, i));
    }
    check_axes_bound(name, reduce->source, bound);
}

TvmNode *tvm_te_compute(const char *name, TvmArray *axes, TvmExpr *body, const char *tag) {
    check_formula(name, axes, body);
    for (int64_t i = 0; i < axes->count; i++) {
        const TvmVarNode *axis = TVM_CAST(Var, tvm_at(axes, i));
        if (axis->role != TVM_ROLE_SPATIAL) tvm_raise("compute '%s' needs spatial axes", name);
    }
    const TvmReduceNode *reduce = tvm_te_find_reduce(body);
    TvmNode *op =
        TVM_NEW(ComputeOp, .name = tvm_string(name), .axis = axes,
                .reduce_axis = reduce ? reduce->axis : NULL, .body = body, .tag = tvm_string(tag));
    return tvm_at(tvm_te_outputs(op), 0);
}

TvmNode *tvm_te_copy(const char *name, TvmNode *tensor) {
    const TvmArray *shape = TVM_CAST(TeTensor, tensor)->shape;
    TvmVector *axes = tvm_vector();
    for (int i = 0; i < shape->count; i++) {
        const char *axis_name = tvm_format("axis%d", i);
        tvm_vector_push(axes,
                        tvm_te_axis(axis_name, TVM_ROLE_SPATIAL, tvm_int(0), tvm_at(shape, i)));
    }
    TvmArray *indices = tvm_vector_to_list(axes);
    return tvm_te_compute(name, indices, tvm_te_read(tensor, indices), "");
}

TvmExpr *tvm_te_read(TvmNode *tensor, TvmArray *indices) {
    int64_t rank = TVM_CAST(TeTensor, tensor)->shape->count;
    if (indices->count != rank) {
        tvm_raise("tensor '%s' takes %d indices, but got %d", tvm_te_name(tensor), (int)rank,
                  (int)indices->count);
    }
    return TVM_NEW(Read, .header.dtype = tensor->dtype, .tensor = tensor, .indices = indices);
}

TVM_REGISTER(placeholder, "te.placeholder") {
    const char *name = tvm_arg_string(args, 0);
    TvmArray *shape = checked_shape(name, tvm_arg_indices(args, 1));
    TvmNode *op = TVM_NEW(PlaceholderOp, .name = tvm_string(name));
    return tvm_value_object(make_tensor(name, shape, tvm_arg_dtype(args, 2), op, 0));
}

/* (tensor name, shape, axis names): the axes that a compute's function is called with. */
TVM_REGISTER(spatial_axes, "te.spatial_axes") {
    TvmArray *shape = checked_shape(tvm_arg_string(args, 0), tvm_arg_indices(args, 1));
    TvmArgs name_args = tvm_arg_items(args, 2);
    TvmVector *axes = tvm_vector();
    for (int i = 0; i < shape->count; i++) {
        const char *name = tvm_arg_string(name_args, i);
        tvm_vector_push(axes, tvm_te_axis(name, TVM_ROLE_SPATIAL, tvm_int(0), tvm_at(shape, i)));
    }
    return tvm_value_object(tvm_vector_to_list(axes));
}

TVM_REGISTER(reduce_axis, "te.reduce_axis") {
    const char *name = tvm_arg_string(args, 0);
    TvmArray *range = tvm_arg_indices(args, 1);
    const char *owner = tvm_format("reduce axis '%s'", name);
    if (range->count != 2) tvm_raise("%s needs a range of two ends, such as { 0, n }", owner);
    TvmExpr *min = checked_extent(owner, tvm_at(range, 0));
    TvmExpr *extent = checked_extent(owner, tvm_sub(tvm_at(range, 1), min));
    int64_t value = 0;
    if (tvm_int_value(extent, &value) && value < 0) tvm_raise("%s stops before it begins", owner);
    extent = tvm_simplify(tvm_analyzer(), tvm_max(extent, tvm_int(0)));
    return tvm_value_object(tvm_te_axis(name, TVM_ROLE_REDUCE, min, extent));
}

/* (name, axes, a value for each result, tag): the tensors. */
TVM_REGISTER(compute, "te.compute") {
    TvmArray *axes = tvm_arg_list_of(args, 1, TVM_NODE_Var);
    TvmNode *first = tvm_te_compute(tvm_arg_string(args, 0), axes, tvm_group(tvm_arg_list(args, 2)),
                                    tvm_arg_string(args, 3));
    return tvm_value_object(tvm_te_outputs(TVM_CAST(TeTensor, first)->op));
}

TVM_REGISTER(extern_op, "te.extern") {
    const char *name = tvm_arg_string(args, 0);
    TvmArray *shape = checked_shape(name, tvm_arg_indices(args, 1));
    TvmNode *op = TVM_NEW(
        ExternOp, .name = tvm_string(name), .callee = tvm_string(tvm_arg_string(args, 3)),
        .inputs = tvm_arg_list_of(args, 4, TVM_NODE_TeTensor), .constants = tvm_arg_list(args, 5));
    return tvm_value_object(make_tensor(name, shape, tvm_arg_dtype(args, 2), op, 0));
}

TVM_REGISTER(read, "te.read") {
    TvmNode *tensor = tvm_arg_node(args, 0, TVM_NODE_TeTensor);
    TvmVector *indices = tvm_vector();
    for (int i = 1; i < args.count; i++) {
        TvmExpr *index = tvm_value_to_index(args.values[i]);
        if (!index) {
            tvm_raise("tensor '%s': the index for axis %d must be an integer, not %s (`//` divides "
                      "integers, and :astype(\"int64\") converts)",
                      tvm_te_name(tensor), i - 1, tvm_value_describe(args.values[i]));
        }
        tvm_vector_push(indices, index);
    }
    return tvm_value_object(tvm_te_read(tensor, tvm_vector_to_list(indices)));
}

TVM_REGISTER(reduce, "te.reduce") {
    TvmNode *reducer = tvm_arg_node(args, 0, TVM_NODE_Reducer);
    const char *name = TVM_CAST(Reducer, reducer)->name->data;
    TvmArray *axes = tvm_arg_list_of(args, 1, TVM_NODE_Var);
    TvmVector *seen = tvm_vector();
    for (int64_t i = 0; i < axes->count; i++) {
        TvmExpr *axis = tvm_at(axes, i);
        if (!tvm_te_is_reduce_axis(axis)) {
            tvm_raise("%s: '%s' is not a reduce axis; make one with te.reduce_axis", name,
                      tvm_te_axis_name(axis));
        }
        if (tvm_vector_find(seen, axis) >= 0) {
            tvm_raise("%s: the axis '%s' is listed twice", name, tvm_te_axis_name(axis));
        }
        tvm_vector_push(seen, axis);
    }
    TvmExpr *source = tvm_group(tvm_arg_list(args, 2));
    return tvm_value_object(tvm_te_results(
        TVM_NEW_VERIFIED(Reduce, .reducer = reducer, .axis = axes, .source = source)));
}
