/* csrc/codegen/gpu/narrow.c: compute indices in 32 bits wherever they are proved to fit.
 *
 *   before:  for k in range(64) do B[b * 64 + k] = A[n * k + b // 3] end          (all int64)
 *   after:   for k in range(64) do B[b * 64 + k] = A[n * int64(k) + int64(b / 3)] end
 *
 * A GPU has no 64-bit adder, and takes dozens of instructions to divide such numbers. Only ranges
 * of loops count as facts, never guards, so no narrowed sum overflows wherever it is evaluated.
 * Offsets and loop variables of int32 are outside the IR's rules, and only emitters see them. */
#include "codegen/gpu/kernel.h"

#include "ir/error.h"
#include "ir/visit.h"
#include "tir/facts.h"

typedef struct Narrowing {
    TvmAnalyzer *analyzer; /* it is asked only about the original expressions */
    TvmTable *variables;   /* the int32 that stands for each, while it does */
    TvmTable *exact;
    TvmTable *rewritten, *narrowed; /* within the current statement */
    bool has_short_offsets;
} Narrowing;

static bool is_index(const TvmNode *node) {
    return tvm_is_expr(node) && tvm_dtype_equal(node->dtype, TVM_INDEX);
}

static bool fits(const Narrowing *narrowing, TvmExpr *expr) {
    if (!is_index(expr)) return false;
    if (tvm_table_get(narrowing->variables, expr)) return true;
    TvmBounds bounds = tvm_bounds(narrowing->analyzer, expr);
    return bounds.min > INT32_MIN && bounds.max <= INT32_MAX;
}

static TvmNode *rewrite(TvmNode *node, void *data);
static TvmExpr *narrowed(Narrowing *narrowing, TvmExpr *expr);

/* Lowering cannot see the bounds of an int32, so the cheap kind of division is chosen here. */
static TvmExpr *narrow_binary(Narrowing *narrowing, const TvmBinaryNode *binary) {
    TvmNodeKind kind = tvm_kind(&binary->header);
    TvmExpr *a = narrowed(narrowing, binary->a), *b = narrowed(narrowing, binary->b);
    if (kind >= TVM_NODE_Div && kind <= TVM_NODE_FloorMod &&
        tvm_bounds(narrowing->analyzer, binary->a).min >= 0 &&
        tvm_bounds(narrowing->analyzer, binary->b).min >= 0) {
        bool is_quotient = kind == TVM_NODE_Div || kind == TVM_NODE_FloorDiv;
        return tvm_cast(TVM_INT32, tvm_binary(is_quotient ? TVM_NODE_Div : TVM_NODE_Mod,
                                              tvm_as_unsigned(a), tvm_as_unsigned(b)));
    }
    TvmExpr *result = tvm_binary(kind, a, b);
    if (kind <= TVM_NODE_Mul && result != a && result != b)
        tvm_table_set(narrowing->exact, result, result);
    return result;
}

static bool has_fitting_operands(const Narrowing *narrowing, const TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    const TvmSelectNode *select = TVM_AS(Select, expr);
    if (binary) return fits(narrowing, binary->a) && fits(narrowing, binary->b);
    return select && fits(narrowing, select->if_true) && fits(narrowing, select->if_false);
}

static TvmExpr *narrow_compound(Narrowing *narrowing, TvmExpr *expr) {
    const TvmCastNode *cast = TVM_AS(Cast, expr);
    if (cast && !tvm_is_float(cast->value->dtype))
        return tvm_cast(TVM_INT32, rewrite(cast->value, narrowing));
    if (!has_fitting_operands(narrowing, expr))
        return tvm_cast(TVM_INT32, rewrite(expr, narrowing));
    const TvmSelectNode *select = TVM_AS(Select, expr);
    if (!select) return narrow_binary(narrowing, tvm_as_binary(expr));
    return tvm_select(rewrite(select->condition, narrowing), narrowed(narrowing, select->if_true),
                      narrowed(narrowing, select->if_false));
}

/* An index that fits, as an int32. */
static TvmExpr *narrowed(Narrowing *narrowing, TvmExpr *expr) {
    TvmExpr *result = tvm_table_get(narrowing->variables, expr);
    if (!result) result = tvm_table_get(narrowing->narrowed, expr);
    if (result) return result;
    tvm_check_depth();
    result = narrow_compound(narrowing, expr);
    tvm_table_set(narrowing->narrowed, expr, result);
    return result;
}

/* For a place that takes either width. */
static TvmNode *narrowest(TvmNode *node, void *data) {
    return fits(data, node) ? narrowed(data, node) : rewrite(node, data);
}

/* Where only an offset's low bits matter, those of its sums and products do too. */
static TvmNode *narrow_offset(TvmNode *node, void *data) {
    const Narrowing *narrowing = data;
    if (!narrowing->has_short_offsets || !is_index(node) || fits(narrowing, node))
        return narrowest(node, data);
    const TvmBinaryNode *binary = tvm_as_binary(node);
    if (!binary || tvm_kind(node) > TVM_NODE_Mul || node->weight >= TVM_HEAVY)
        return tvm_cast(TVM_INT32, rewrite(node, data));
    TvmExpr *a = narrow_offset(binary->a, data);
    return tvm_binary(tvm_kind(node), a, narrow_offset(binary->b, data));
}

static TvmExpr *rewrite_compound(Narrowing *narrowing, TvmExpr *expr) {
    if (TVM_IS(Load, expr)) return tvm_mutate_children(expr, narrow_offset, narrowing);
    const TvmCastNode *cast = TVM_AS(Cast, expr);
    if (cast && fits(narrowing, cast->value))
        return tvm_cast(expr->dtype, narrowed(narrowing, cast->value));
    bool is_comparison = tvm_kind(expr) >= TVM_NODE_EQ && tvm_kind(expr) <= TVM_NODE_LE;
    if (!(is_comparison || fits(narrowing, expr)) || !has_fitting_operands(narrowing, expr))
        return tvm_mutate_children(expr, rewrite, narrowing);
    return is_comparison ? narrow_binary(narrowing, tvm_as_binary(expr))
                         : tvm_cast(TVM_INDEX, narrowed(narrowing, expr));
}

/* Gives the variable that the binder is to have. */
static TvmExpr *rebind(Narrowing *narrowing, TvmExpr *var, bool is_narrow) {
    TvmExpr *narrow = is_narrow ? tvm_var(TVM_CAST(Var, var)->name->data, TVM_INT32) : NULL;
    tvm_table_set(narrowing->variables, var, narrow);
    return narrow ? narrow : var;
}

static TvmStmt *rewrite_for(Narrowing *narrowing, TvmForNode loop) {
    bool is_narrow = fits(narrowing, loop.min) && fits(narrowing, loop.extent) &&
                     fits(narrowing, tvm_add(loop.min, loop.extent));
    TvmExpr *min = (is_narrow ? narrowest : rewrite)(loop.min, narrowing);
    TvmExpr *extent = (is_narrow ? narrowest : rewrite)(loop.extent, narrowing);
    tvm_assume_loop(narrowing->analyzer, loop.var, loop.min, loop.extent);
    TvmExpr *var = rebind(narrowing, loop.var, is_narrow);
    TvmStmt *body = rewrite(loop.body, narrowing);
    rebind(narrowing, loop.var, false);
    return TVM_NEW(For, .var = var, .min = min, .extent = extent, .kind = loop.kind, .body = body);
}

static TvmStmt *rewrite_let(Narrowing *narrowing, const TvmLetNode *let) {
    TvmExpr *value = narrowest(let->value, narrowing);
    bool is_narrow = !tvm_dtype_equal(value->dtype, let->var->dtype);
    if (is_narrow) {
        TvmBounds bounds = tvm_bounds(narrowing->analyzer, let->value);
        tvm_assume_range(narrowing->analyzer, let->var, tvm_int(bounds.min),
                         tvm_int(bounds.max - bounds.min + 1));
    }
    TvmExpr *var = rebind(narrowing, let->var, is_narrow);
    TvmStmt *body = rewrite(let->body, narrowing);
    rebind(narrowing, let->var, false);
    return tvm_let(var, value, body);
}

static TvmStmt *rewrite_parts(Narrowing *narrowing, TvmStmt *statement) {
#define WITH_NARROW_OFFSET(Kind)                                                                   \
    case TVM_NODE_##Kind: {                                                                        \
        Tvm##Kind##Node copy = *TVM_CAST(Kind, statement);                                         \
        copy.indices = tvm_mutate_list(copy.indices, narrow_offset, narrowing);                    \
        copy.value = rewrite(copy.value, narrowing);                                               \
        return tvm_node_make(TVM_NODE_##Kind, &copy);                                              \
    }
    switch (tvm_kind(statement)) {
        WITH_NARROW_OFFSET(Store)
        WITH_NARROW_OFFSET(AtomicAdd)
    case TVM_NODE_For: return rewrite_for(narrowing, *TVM_CAST(For, statement));
    case TVM_NODE_Let: return rewrite_let(narrowing, TVM_CAST(Let, statement));
    default: return tvm_mutate_children(statement, rewrite, narrowing);
    }
#undef WITH_NARROW_OFFSET
}

static TvmStmt *rewrite_statement(Narrowing narrowing, TvmStmt *statement) {
    tvm_check_depth();
    size_t facts = tvm_analyzer_enter(narrowing.analyzer);
    narrowing.rewritten = tvm_table();
    narrowing.narrowed = tvm_table();
    statement = rewrite_parts(&narrowing, statement);
    tvm_table_clear(narrowing.rewritten);
    tvm_table_clear(narrowing.narrowed);
    tvm_analyzer_leave(narrowing.analyzer, facts);
    return statement;
}

/* Keeps the dtype. */
static TvmNode *rewrite(TvmNode *node, void *data) {
    Narrowing *narrowing = data;
    if (tvm_is_stmt(node)) return rewrite_statement(*narrowing, node);
    TvmExpr *narrow = tvm_table_get(narrowing->variables, node);
    if (narrow) return tvm_cast(TVM_INDEX, narrow);
    if (node->weight <= 1) return node;
    TvmNode *result = tvm_table_get(narrowing->rewritten, node);
    if (!result) result = rewrite_compound(narrowing, node);
    tvm_table_set(narrowing->rewritten, node, result);
    return result;
}

TvmStmt *tvm_gpu_narrow(TvmGpuKernel *kernel, const TvmLaunch *launch, bool has_short_offsets) {
    Narrowing narrowing = {tvm_analyzer(), tvm_table(), kernel->exact,
                           NULL,           NULL,        has_short_offsets};
    for (int axis = 0; axis < TVM_LAUNCH_AXES; axis++) {
        if (!launch->vars[axis]) continue;
        int64_t extent = tvm_bounds(narrowing.analyzer, launch->extents[axis]).max;
        extent = extent < 1 ? 1 : extent < INT32_MAX ? extent : INT32_MAX;
        tvm_assume_range(narrowing.analyzer, launch->vars[axis], tvm_int(0), tvm_int(extent));
        kernel->indices[axis] = rebind(&narrowing, launch->vars[axis], true);
    }
    return rewrite_statement(narrowing, launch->body);
}
