/* csrc/arith/emit.c: writing sums, and comparisons of them, as expressions that read well. */
#include "arith/form.h"

static TvmExpr *make_expr(TvmAnalyzer *analyzer, const TvmAtom *atom) {
    static const TvmNodeKind kinds[] = {[TVM_ATOM_DIV] = TVM_NODE_FloorDiv,
                                        [TVM_ATOM_MOD] = TVM_NODE_FloorMod,
                                        [TVM_ATOM_MIN] = TVM_NODE_Min,
                                        [TVM_ATOM_MAX] = TVM_NODE_Max};
    if (atom->kind == TVM_ATOM_NODE) return tvm_cast(TVM_INDEX, atom->node);
    if (atom->kind != TVM_ATOM_PRODUCT) {
        TvmExpr *a = tvm_sum_expr(analyzer, atom->a);
        return tvm_binary(kinds[atom->kind], a, tvm_sum_expr(analyzer, atom->b));
    }
    /* The product of the older factors is invariant where the newest one varies. */
    TvmExpr *stride = tvm_atom_expr(analyzer, atom->factors[0]);
    for (int i = 1; i < atom->degree - 1; i++)
        stride = tvm_mul(stride, tvm_atom_expr(analyzer, atom->factors[i]));
    return tvm_mul(tvm_atom_expr(analyzer, atom->factors[atom->degree - 1]), stride);
}

TvmExpr *tvm_atom_expr(TvmAnalyzer *analyzer, TvmAtom *atom) {
    if (!atom->expr) atom->expr = tvm_analyzer_keep(analyzer, make_expr(analyzer, atom));
    return atom->expr;
}

/* A NULL atom stands for 1, and a NULL total for 0. */
static TvmExpr *append(TvmAnalyzer *analyzer, TvmExpr *total, TvmTerm term) {
    bool subtracts = total && term.coefficient < 0;
    int64_t scale = subtracts ? -term.coefficient : term.coefficient;
    TvmExpr *value = term.atom ? tvm_atom_expr(analyzer, term.atom) : tvm_int(scale);
    if (term.atom && scale != 1) value = tvm_mul(value, tvm_int(scale));
    if (!total) return value;
    return subtracts ? tvm_sub(total, value) : tvm_add(total, value);
}

TvmExpr *tvm_sum_expr(TvmAnalyzer *analyzer, TvmSum sum) {
    if (sum.count == 0) return tvm_int(sum.constant);
    int count = sum.count + (sum.constant != 0);
    TvmTerm constant = {NULL, sum.constant};
    /* y - x reads better than x * -1 + y, and leaves every longer prefix as it was. */
    bool swaps =
        sum.terms[0].coefficient < 0 && (sum.count > 1 ? sum.terms[1] : constant).coefficient > 0;
    TvmExpr *total = NULL;
    for (int i = 0; i < count; i++) {
        int position = swaps && i < 2 ? 1 - i : i;
        total = append(analyzer, total, position < sum.count ? sum.terms[position] : constant);
    }
    return total;
}

/* The terms whose coefficients have the given sign, made positive. */
static TvmSum side(TvmAnalyzer *analyzer, TvmSum sum, int sign) {
    TvmTerm *terms = tvm_analyzer_allocate(analyzer, (size_t)sum.count * sizeof(TvmTerm));
    int count = 0;
    for (int i = 0; i < sum.count; i++)
        if (sum.terms[i].coefficient * sign > 0)
            terms[count++] = (TvmTerm){sum.terms[i].atom, sum.terms[i].coefficient * sign};
    return (TvmSum){terms, count, 0};
}

TvmExpr *tvm_comparison_expr(TvmAnalyzer *analyzer, TvmNodeKind kind, TvmSum sum) {
    TvmSum left = side(analyzer, sum, -1), right = side(analyzer, sum, 1);
    int64_t offset = sum.constant;
    bool is_upper_limit = right.count == 0 || (left.count > 0 && offset != 0);
    if (kind == TVM_NODE_LE && is_upper_limit && offset != INT64_MAX) {
        kind = TVM_NODE_LT;
        offset++;
    }
    if (right.count == 0 || (left.count > 0 && offset > 0))
        right.constant = offset;
    else
        left.constant = -offset;
    if (!tvm_sum_is_exact(analyzer, left) || !tvm_sum_is_exact(analyzer, right)) return NULL;
    TvmExpr *a = tvm_sum_expr(analyzer, left);
    return tvm_binary(kind, a, tvm_sum_expr(analyzer, right));
}
