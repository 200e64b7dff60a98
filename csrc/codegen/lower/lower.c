/* csrc/codegen/lower/lower.c: walk a kernel, and replace each operation that needs spelling out.
 *
 *   before:  for i in range(n) do B[i] = int32(A[i // 4]) end
 *   after:   for i in range(n) do B[i] = let x = A[i >> 2] in select(x >= 2^31, 2^31 - 1, ...) end
 */
#include "codegen/lower/lower.h"

#include "ir/error.h"
#include "ir/scalar.h"
#include "ir/visit.h"
#include "tir/facts.h"

typedef struct Lowering {
    TvmAbilities abilities;
    TvmAnalyzer *analyzer;
    TvmTable *results; /* within the current statement, since others have other facts */
} Lowering;

TvmExpr *tvm_operand(TvmFormula *formula, const char *name, TvmExpr *value) {
    TvmScalar constant;
    return tvm_constant_value(value, &constant) ? value : tvm_step(formula, name, value);
}

TvmExpr *tvm_as_unsigned(TvmExpr *x) {
    return tvm_cast((DLDataType){kDLUInt, x->dtype.bits, 1}, x);
}

/* Of a scalar, or of every lane of a vector. */
static TvmBounds bounds_of(const Lowering *lowering, TvmExpr *expr) {
    int64_t constant = 0;
    if (TVM_IS(Broadcast, expr)) expr = TVM_CAST(Broadcast, expr)->value;
    if (tvm_int_value(expr, &constant)) return (TvmBounds){constant, constant};
    return tvm_bounds(lowering->analyzer, expr);
}

/* The analyzer is asked about the original, whose operands it understands better. */
static TvmExpr *lower_division(const Lowering *lowering, TvmFormula *formula,
                               const TvmBinaryNode *original, const TvmBinaryNode *binary) {
    TvmDivision division = {.kind = tvm_kind(&binary->header),
                            .dividend = bounds_of(lowering, original->a),
                            .divisor = bounds_of(lowering, original->b)};
    division.a = tvm_operand(formula, "dividend", binary->a);
    division.b = tvm_operand(formula, "divisor", binary->b);
    return tvm_lower_division(formula, division);
}

/* `expr` is `original` with its operands lowered. */
static TvmExpr *lower_operation(const Lowering *lowering, const TvmExpr *original, TvmExpr *expr) {
    TvmNodeKind kind = tvm_kind(expr);
    if (kind == TVM_NODE_Cast)
        return tvm_lowered_cast(lowering->abilities, expr->dtype, TVM_CAST(Cast, expr)->value);
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (!binary && kind != TVM_NODE_Call) return expr;

    TvmFormula formula = tvm_formula();
    TvmExpr *result = NULL;
    if (!binary)
        result = tvm_lower_call(&formula, lowering->abilities, TVM_CAST(Call, expr));
    else if (tvm_is_integer(expr->dtype) && kind >= TVM_NODE_Div && kind <= TVM_NODE_FloorMod)
        result = lower_division(lowering, &formula, tvm_as_binary(original), binary);
    else
        result = tvm_lower_binary(&formula, lowering->abilities, binary);
    return result ? tvm_formula_close(&formula, result) : expr;
}

static TvmNode *lower_node(TvmNode *node, void *data);

static TvmStmt *lower_statement(Lowering lowering, TvmStmt *statement) {
    size_t facts = tvm_analyzer_enter(lowering.analyzer);
    const TvmForNode *loop = TVM_AS(For, statement);
    const TvmLetNode *let = TVM_AS(Let, statement);
    lowering.results = tvm_table();
    if (loop) {
        /* Its facts say that the loop has a trip, which its own range must not rely on. */
        lower_node(loop->min, &lowering);
        lower_node(loop->extent, &lowering);
        tvm_assume_loop(lowering.analyzer, loop->var, loop->min, loop->extent);
    }
    if (let && let->value->dtype.lanes == 1 && !tvm_is_float(let->value->dtype))
        tvm_assume_binding(lowering.analyzer, let->var, let->value);
    statement = tvm_mutate_children(statement, lower_node, &lowering);
    tvm_table_clear(lowering.results);
    tvm_analyzer_leave(lowering.analyzer, facts);
    return statement;
}

static TvmNode *lower_node(TvmNode *node, void *data) {
    const Lowering *lowering = data;
    if (tvm_is_stmt(node)) return lower_statement(*lowering, node);
    if (node->weight <= 1) return node;
    TvmNode *result = tvm_table_get(lowering->results, node);
    if (result) return result;
    result = lower_operation(lowering, node, tvm_mutate_children(node, lower_node, data));
    tvm_table_set(lowering->results, node, result);
    return result;
}

TvmExpr *tvm_lower_expr(TvmExpr *expr, TvmAbilities abilities) {
    return lower_node(expr, &(Lowering){abilities, tvm_analyzer(), tvm_table()});
}

const TvmPrimFuncNode *tvm_lower_kernel(const TvmNode *kernel, TvmAbilities abilities) {
    Lowering lowering = {.abilities = abilities, .analyzer = tvm_analyzer()};
    TvmStmt *body = lower_statement(lowering, TVM_CAST(PrimFunc, kernel)->body);
    return TVM_CAST(PrimFunc, tvm_func_with_body(kernel, body));
}
