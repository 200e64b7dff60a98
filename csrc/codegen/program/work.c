/* csrc/codegen/program/work.c: estimate a statement's running time, to decide on its threads.
 *
 *   statement:  for i in [0, n) { for j in [0, i) { B[j] = A[j] * 2.0 } }
 *   estimate:   n * (n // 2) * 6
 *
 * An extent that depends on an outer loop is taken at that loop's middle. The sums are of floats,
 * which cannot overflow. */
#include "codegen/program/routine.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"

/* Scalar code is slower for each operation than vector tiles, which hide their latencies. */
enum { VECTOR_COST = 1, SCALAR_COST = 2, MEMORY_COST = 2, DIVISION_COST = 16 };
enum { UNKNOWN_TRIPS = 64 };

typedef struct Estimator {
    TvmTable *typical; /* the value of each variable that is bound so far */
    TvmTable *counted; /* a shared expression is computed once */
    double cost;       /* of the expression in hand */
    double load_cost;
} Estimator;

static TvmExpr *amount(double value) {
    return tvm_float_of(TVM_FLOAT64, value);
}

/* As a window's padding does. Neighbouring taps share most of those tests. */
static bool tests_indices(const TvmExpr *expr) {
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (!binary || !tvm_dtype_equal(expr->dtype, TVM_BOOL)) return false;
    return tvm_kind(expr) >= TVM_NODE_And || tvm_dtype_equal(binary->a->dtype, TVM_INDEX);
}

static double operation_cost(const Estimator *estimator, const TvmExpr *expr) {
    if (TVM_IS(Load, expr)) return estimator->load_cost;
    if (tvm_dtype_equal(expr->dtype, TVM_INDEX)) return 0; /* most of it leaves the inner loop */
    if (tests_indices(expr)) return 0;
    /* Widening and narrowing are mostly part of a load, a product or a store. */
    if (TVM_IS(Cast, expr) && tvm_is_integer(expr->dtype) &&
        tvm_is_integer(TVM_CAST(Cast, expr)->value->dtype))
        return 0;
    if (TVM_IS(Div, expr)) return DIVISION_COST;
    bool computes =
        tvm_as_binary(expr) || TVM_IS(Call, expr) || TVM_IS(Select, expr) || TVM_IS(Cast, expr);
    if (!computes) return 0;
    return expr->dtype.lanes > 1 ? VECTOR_COST : SCALAR_COST;
}

static void count_operations(TvmNode *expr, void *data) {
    Estimator *estimator = data;
    if (!tvm_is_expr(expr) || tvm_table_get(estimator->counted, expr)) return;
    tvm_table_set(estimator->counted, expr, expr);
    estimator->cost += operation_cost(estimator, expr);
    if (!TVM_IS(Load, expr)) tvm_visit_children(expr, count_operations, estimator);
}

static double expression_cost(Estimator *estimator, TvmExpr *expr, double load_cost) {
    estimator->cost = 0;
    estimator->load_cost = load_cost;
    count_operations(expr, estimator);
    return estimator->cost;
}

/* The loads that feed a local tile are reused, and overlap with its arithmetic. */
static double store_cost(Estimator *estimator, const TvmStoreNode *store) {
    bool is_global = TVM_CAST(Buffer, store->buffer)->scope == TVM_SCOPE_GLOBAL;
    double access = is_global ? MEMORY_COST : 0;
    double cost = access + expression_cost(estimator, store->value, access);
    return cost > VECTOR_COST ? cost : VECTOR_COST;
}

static TvmExpr *typical_value(const Estimator *estimator, TvmExpr *expr) {
    return TVM_IS(IntImm, expr) ? expr : tvm_substitute(expr, estimator->typical);
}

static TvmExpr *estimate(Estimator *estimator, TvmStmt *statement);

static TvmExpr *estimate_loop(Estimator *estimator, const TvmForNode *loop) {
    TvmExpr *trips = typical_value(estimator, loop->extent);
    if (!tvm_is_plannable(trips)) trips = tvm_int_of(trips->dtype, UNKNOWN_TRIPS);
    TvmExpr *half = tvm_floordiv(trips, tvm_int_of(trips->dtype, 2));
    tvm_table_set(estimator->typical, loop->var,
                  tvm_add(typical_value(estimator, loop->min), half));
    return tvm_mul(tvm_max(tvm_cast(TVM_FLOAT64, trips), amount(0)),
                   estimate(estimator, loop->body));
}

static TvmExpr *estimate_let(Estimator *estimator, const TvmLetNode *let) {
    tvm_table_set(estimator->typical, let->var, typical_value(estimator, let->value));
    TvmExpr *cost = amount(expression_cost(estimator, let->value, 0));
    return tvm_add(cost, estimate(estimator, let->body));
}

/* The constant terms are kept apart, so that they fold into one. */
static TvmExpr *estimate_sequence(Estimator *estimator, const TvmArray *statements) {
    TvmExpr *constant = amount(0), *open = NULL;
    for (int64_t i = 0; i < statements->count; i++) {
        TvmExpr *term = estimate(estimator, tvm_at(statements, i));
        if (TVM_IS(FloatImm, term)) {
            constant = tvm_add(constant, term);
        } else {
            open = open ? tvm_add(open, term) : term;
        }
    }
    return open ? tvm_add(open, constant) : constant;
}

static TvmExpr *estimate_branches(Estimator *estimator, const TvmIfNode *branch) {
    TvmExpr *cost = estimate(estimator, branch->if_true);
    return branch->if_false ? tvm_max(cost, estimate(estimator, branch->if_false)) : cost;
}

static TvmExpr *estimate(Estimator *estimator, TvmStmt *statement) {
    tvm_check_depth();
    switch (tvm_kind(statement)) {
    case TVM_NODE_For: return estimate_loop(estimator, TVM_CAST(For, statement));
    case TVM_NODE_While:
        return tvm_mul(amount(UNKNOWN_TRIPS),
                       estimate(estimator, TVM_CAST(While, statement)->body));
    case TVM_NODE_Let: return estimate_let(estimator, TVM_CAST(Let, statement));
    case TVM_NODE_Seq: return estimate_sequence(estimator, TVM_CAST(Seq, statement)->statements);
    case TVM_NODE_If: return estimate_branches(estimator, TVM_CAST(If, statement));
    case TVM_NODE_Allocate: return estimate(estimator, TVM_CAST(Allocate, statement)->body);
    case TVM_NODE_Store: return amount(store_cost(estimator, TVM_CAST(Store, statement)));
    default: return amount(0);
    }
}

TvmExpr *tvm_estimate_work(TvmStmt *statement) {
    Estimator estimator = {.typical = tvm_table(), .counted = tvm_table()};
    return tvm_cast(TVM_INDEX, estimate(&estimator, statement));
}
