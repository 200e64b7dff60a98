/* csrc/arith/modular.c: the progression that holds every value of an integer expression.
 *
 *   expression:  min(x * 12 + 2, y * 8 + 6)
 *   set:         4 * k + 2 */
#include "arith/form.h"
#include "ir/error.h"

/* Beyond this a coefficient is cut down to one of its divisors. */
static const int64_t largest_coefficient = INT64_C(1) << 62;

/* How many candidates are tried, to join two congruences of one variable. */
enum { MAX_SEARCH = 4096 };

static const TvmModularSet anything = {1, 0};

typedef struct Inquiry {
    TvmAnalyzer *analyzer;
    TvmTable *known; /* atom -> TvmModularSet *, from the facts and from earlier answers */
} Inquiry;

static TvmWide wide_gcd(TvmWide a, TvmWide b) {
    while (b != 0) {
        TvmWide rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

static TvmModularSet set_of(TvmWide coefficient, TvmWide base) {
    if (coefficient == 0 && base == (int64_t)base) return (TvmModularSet){0, (int64_t)base};
    if (coefficient == 0 || coefficient > largest_coefficient)
        coefficient = wide_gcd(coefficient, largest_coefficient);
    return (TvmModularSet){(int64_t)coefficient,
                           (int64_t)((base % coefficient + coefficient) % coefficient)};
}

static TvmModularSet add(TvmModularSet a, TvmModularSet b) {
    return set_of(wide_gcd(a.coefficient, b.coefficient), (TvmWide)a.base + b.base);
}

static TvmModularSet multiply(TvmModularSet a, TvmModularSet b) {
    TvmWide cross = wide_gcd((TvmWide)a.coefficient * b.base, (TvmWide)b.coefficient * a.base);
    return set_of(wide_gcd((TvmWide)a.coefficient * b.coefficient, cross),
                  (TvmWide)a.base * b.base);
}

static TvmModularSet either(TvmModularSet a, TvmModularSet b) {
    return set_of(wide_gcd(wide_gcd(a.coefficient, b.coefficient), (TvmWide)a.base - b.base),
                  a.base);
}

/* a less some multiple of b. A remainder by zero is zero. */
static TvmModularSet remainder_set(TvmModularSet a, TvmModularSet b) {
    TvmModularSet set = add(a, multiply(b, anything));
    return b.base == 0 ? either(set, set_of(0, 0)) : set;
}

static TvmModularSet quotient_set(TvmModularSet a, TvmModularSet b) {
    if (b.coefficient != 0 || b.base <= 0 || a.coefficient % b.base != 0) return anything;
    return set_of(a.coefficient / b.base, tvm_floor_quotient(a.base, b.base));
}

static TvmModularSet expr_set(Inquiry *inquiry, TvmExpr *expr);
static TvmModularSet sum_set(Inquiry *inquiry, TvmSum sum);
static TvmModularSet atom_set(Inquiry *inquiry, TvmAtom *atom);

/* Wrapping adds a multiple of a power of two. */
static TvmModularSet wrapped(TvmModularSet set, DLDataType dtype) {
    return add(set, set_of((TvmWide)1 << dtype.bits, 0));
}

static TvmModularSet node_set(Inquiry *inquiry, TvmExpr *node) {
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (select)
        return either(expr_set(inquiry, select->if_true), expr_set(inquiry, select->if_false));
    if (TVM_IS(Cast, node))
        return wrapped(expr_set(inquiry, TVM_CAST(Cast, node)->value), node->dtype);
    const TvmBinaryNode *binary = tvm_as_binary(node);
    if (!binary) return anything;
    TvmModularSet a = expr_set(inquiry, binary->a), b = expr_set(inquiry, binary->b);
    switch (tvm_kind(node)) {
    case TVM_NODE_Add: return wrapped(add(a, b), node->dtype);
    case TVM_NODE_Sub: return wrapped(add(a, multiply(b, set_of(0, -1))), node->dtype);
    case TVM_NODE_Mul: return wrapped(multiply(a, b), node->dtype);
    case TVM_NODE_Mod: return remainder_set(a, b);
    default: return anything;
    }
}

static TvmModularSet find_atom_set(Inquiry *inquiry, TvmAtom *atom) {
    if (atom->kind == TVM_ATOM_UNKNOWN) return anything;
    if (atom->kind == TVM_ATOM_NODE) return node_set(inquiry, atom->node);
    if (atom->kind == TVM_ATOM_PRODUCT) {
        TvmModularSet product = set_of(0, 1);
        for (int i = 0; i < atom->degree; i++)
            product = multiply(product, atom_set(inquiry, atom->factors[i]));
        return product;
    }
    TvmModularSet a = sum_set(inquiry, atom->a), b = sum_set(inquiry, atom->b);
    if (atom->kind == TVM_ATOM_DIV) return quotient_set(a, b);
    return atom->kind == TVM_ATOM_MOD ? remainder_set(a, b) : either(a, b);
}

static TvmModularSet remember(Inquiry *inquiry, const TvmAtom *atom, TvmModularSet set) {
    TvmModularSet *kept = TVM_ALLOCATE(TvmModularSet, 1);
    *kept = set;
    tvm_table_set(inquiry->known, atom, kept);
    return set;
}

static TvmModularSet atom_set(Inquiry *inquiry, TvmAtom *atom) {
    const TvmModularSet *known = tvm_table_get(inquiry->known, atom);
    if (known) return *known;
    tvm_check_depth();
    /* Simplifying an atom's parts may lead back to it. */
    remember(inquiry, atom, anything);
    return remember(inquiry, atom, find_atom_set(inquiry, atom));
}

static TvmModularSet sum_set(Inquiry *inquiry, TvmSum sum) {
    TvmModularSet set = set_of(0, sum.constant);
    for (int i = 0; i < sum.count; i++) {
        const TvmTerm *term = &sum.terms[i];
        set = add(set, multiply(atom_set(inquiry, term->atom), set_of(0, term->coefficient)));
    }
    return set;
}

static TvmModularSet expr_set(Inquiry *inquiry, TvmExpr *expr) {
    if (!tvm_has_sum(expr->dtype)) return anything;
    return sum_set(inquiry, tvm_expr_value(inquiry->analyzer, expr));
}

/* Takes a condition `x % c == r`, with either remainder, for a variable x. */
static void note_congruence(Inquiry *inquiry, TvmExpr *condition) {
    const TvmBinaryNode *sides = tvm_as_binary(condition);
    if (TVM_IS(And, condition)) {
        tvm_check_depth();
        note_congruence(inquiry, sides->a);
        note_congruence(inquiry, sides->b);
    }
    if (!TVM_IS(EQ, condition) || !tvm_has_sum(sides->a->dtype)) return;
    bool is_mirrored = TVM_IS(IntImm, sides->a);
    const TvmExpr *remainder = is_mirrored ? sides->b : sides->a;
    if (!TVM_IS(FloorMod, remainder) && !TVM_IS(Mod, remainder)) return;
    const TvmBinaryNode *operands = tvm_as_binary(remainder);
    int64_t divisor = 0, base = 0;
    if (!TVM_IS(Var, operands->a) || !tvm_int_value(operands->b, &divisor) || divisor <= 0 ||
        !tvm_int_value(is_mirrored ? sides->a : sides->b, &base))
        return;
    TvmAtom *atom = tvm_atom_of_node(inquiry->analyzer, operands->a);
    TvmModularSet old = atom_set(inquiry, atom), set = set_of(divisor, base);
    TvmWide period = (TvmWide)old.coefficient / wide_gcd(old.coefficient, divisor);
    for (TvmWide step = 0; step < period && step < MAX_SEARCH; step++) {
        TvmWide value = base + step * divisor;
        if ((value - old.base) % old.coefficient == 0) set = set_of(period * divisor, value);
    }
    remember(inquiry, atom, set);
}

TvmModularSet tvm_modular_set(TvmAnalyzer *analyzer, TvmExpr *expr, const TvmArray *facts) {
    size_t scope = tvm_query_begin(analyzer);
    Inquiry inquiry = {analyzer, tvm_table()};
    for (int64_t i = 0; i < facts->count; i++)
        note_congruence(&inquiry, tvm_at(facts, i));
    TvmModularSet set = expr_set(&inquiry, expr);
    tvm_analyzer_leave(analyzer, scope);
    return set;
}
