/* csrc/arith/atom.c: making atoms, each only once, and putting them in order. */
#include <string.h>

#include "arith/state.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"

enum { FIRST_BUCKET_COUNT = 32, MAX_WEIGHT = 1 << 20 };

static const int64_t MAX_SIZE = INT64_C(1) << 48;
static const double MODERATE_SIZE = 256;

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static void include(TvmSummary *whole, TvmSummary part) {
    if (part.age > whole->age) whole->age = part.age;
    whole->weight = (int)tvm_least(whole->weight + part.weight, MAX_WEIGHT);
    whole->traits |= part.traits;
}

TvmSummary tvm_sum_summary(TvmSum sum) {
    TvmSummary summary = {0};
    for (int i = 0; i < sum.count; i++)
        include(&summary, sum.terms[i].atom->summary);
    return summary;
}

typedef struct Summarizer {
    TvmAnalyzer *analyzer;
    TvmSummary summary;
} Summarizer;

static void include_child(TvmNode *child, void *data) {
    Summarizer *parent = data;
    include(&parent->summary, tvm_node_summary(parent->analyzer, child));
}

static unsigned own_traits(const TvmNode *node) {
    if (TVM_IS(Load, node)) return TVM_TRAIT_LOADS | TVM_TRAIT_READS;
    if (TVM_IS(Foreign, node)) return TVM_TRAIT_LOADS | TVM_TRAIT_READS | TVM_TRAIT_CHECKS;
    if (TVM_IS(Read, node)) return TVM_TRAIT_READS;
    return tvm_is_call(node, TVM_CALL_CHECKED_INDEX) ? TVM_TRAIT_CHECKS : 0;
}

TvmSummary tvm_node_summary(TvmAnalyzer *analyzer, TvmNode *node) {
    if (tvm_kind(node) == TVM_NODE_Var) return (TvmSummary){.age = node->serial, .weight = 1};
    TvmSummary *summary = tvm_table_get(analyzer->summaries, node);
    if (summary) return *summary;
    Summarizer summarizer = {analyzer, {.weight = 1, .traits = own_traits(node)}};
    tvm_visit_children(node, include_child, &summarizer);
    summary = tvm_analyzer_allocate(analyzer, sizeof(TvmSummary));
    *summary = summarizer.summary;
    tvm_table_set(analyzer->summaries, tvm_analyzer_keep(analyzer, node), summary);
    return *summary;
}

static TvmAtom *new_atom(TvmAnalyzer *analyzer, const TvmAtom *prototype) {
    TvmAtom *atom = tvm_analyzer_allocate(analyzer, sizeof(TvmAtom));
    *atom = *prototype;
    atom->id = analyzer->atom_count++;
    atom->unit = (TvmTerm){atom, 1};
    atom->known = tvm_range(INT64_MIN, INT64_MAX);
    if (atom->kind == TVM_ATOM_PRODUCT) {
        size_t size = (size_t)atom->degree * sizeof(TvmAtom *);
        atom->factors = memcpy(tvm_analyzer_allocate(analyzer, size), atom->factors, size);
    } else {
        atom->factors = &atom->unit.atom;
        atom->degree = 1;
    }
    return atom;
}

TvmAtom *tvm_atom_unknown(TvmAnalyzer *analyzer) {
    TvmSummary summary = {.weight = MAX_WEIGHT, .traits = TVM_TRAIT_UNKNOWN};
    return new_atom(analyzer, &(TvmAtom){.kind = TVM_ATOM_UNKNOWN, .summary = summary});
}

TvmAtom *tvm_atom_of_node(TvmAnalyzer *analyzer, TvmExpr *node) {
    const TvmVarNode *var = TVM_AS(Var, node);
    TvmSummary summary = tvm_node_summary(analyzer, node);
    /* Comparing each level of a huge expression with a copy would take quadratic time. */
    bool is_unique = var || summary.weight == MAX_WEIGHT;
    TvmTable *table = is_unique ? analyzer->atoms_by_address : analyzer->atoms_by_structure;
    TvmAtom *atom = tvm_table_get(table, node);
    if (atom) return atom;
    atom = new_atom(analyzer, &(TvmAtom){.kind = TVM_ATOM_NODE, .summary = summary});
    atom->node = tvm_analyzer_keep(analyzer, node);
    bool is_size = var && var->role == TVM_ROLE_SIZE;
    atom->known =
        is_size ? (TvmRange){0, MAX_SIZE, MODERATE_SIZE} : tvm_range_of_dtype(node->dtype);
    tvm_table_set(table, node, atom);
    return atom;
}

static uint64_t mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9E3779B97F4A7C15);
    return hash ^ (hash >> 32);
}

uint64_t tvm_sum_hash(TvmSum sum) {
    uint64_t hash = 1;
    for (int i = 0; i < sum.count; i++)
        hash = mix(mix(hash, sum.terms[i].atom->id), (uint64_t)sum.terms[i].coefficient);
    return mix(hash, (uint64_t)sum.constant);
}

/* For two composite atoms of one kind. */
static int compare_parts(const TvmAtom *a, const TvmAtom *b) {
    if (a->kind != TVM_ATOM_PRODUCT) {
        int order = tvm_sum_compare(a->a, b->a);
        return order ? order : tvm_sum_compare(a->b, b->b);
    }
    if (a->degree != b->degree) return ORDER(a->degree, b->degree);
    for (int i = 0; i < a->degree; i++)
        if (a->factors[i] != b->factors[i]) return tvm_atom_compare(a->factors[i], b->factors[i]);
    return 0;
}

/* By their shapes, and then by the ages of the first variables or buffers that differ. A hash would
 * not do: it holds serials, so the code would depend on how many nodes the process had made. */
static int compare_nodes(const TvmNode *a, const TvmNode *b) {
    while (a->hash != b->hash) {
        if (a->outline != b->outline) return ORDER(a->outline, b->outline);
        if (tvm_info(a)->is_unique) return ORDER(a->serial, b->serial);
        const TvmVector *of_a = tvm_children(a), *of_b = tvm_children(b);
        int64_t at = 0, count = tvm_least(of_a->count, of_b->count);
        while (at < count && tvm_node_hash(of_a->items[at]) == tvm_node_hash(of_b->items[at]))
            at++;
        if (at == count) break;
        a = of_a->items[at];
        b = of_b->items[at];
    }
    return 0;
}

int tvm_atom_compare(const TvmAtom *a, const TvmAtom *b) {
    if (a == b) return 0;
    if (a->summary.age != b->summary.age) return ORDER(a->summary.age, b->summary.age);
    if (a->summary.weight != b->summary.weight) return ORDER(a->summary.weight, b->summary.weight);
    if (a->kind != b->kind) return ORDER(a->kind, b->kind);
    if (a->kind != TVM_ATOM_NODE && a->kind != TVM_ATOM_UNKNOWN) return compare_parts(a, b);
    int order = a->node ? compare_nodes(a->node, b->node) : 0;
    return order ? order : ORDER(a->id, b->id);
}

static void link_atom(TvmAnalyzer *analyzer, TvmAtom *atom) {
    TvmAtom **bucket = &analyzer->buckets[atom->hash % analyzer->bucket_count];
    atom->next_in_bucket = *bucket;
    *bucket = atom;
}

static void grow_buckets(TvmAnalyzer *analyzer) {
    TvmAtom **old_buckets = analyzer->buckets;
    uint64_t old_count = analyzer->bucket_count;
    analyzer->bucket_count = FIRST_BUCKET_COUNT + 2 * analyzer->atom_count;
    size_t size = analyzer->bucket_count * sizeof(TvmAtom *);
    analyzer->buckets = memset(tvm_analyzer_allocate(analyzer, size), 0, size);
    for (uint64_t i = 0; i < old_count; i++) {
        for (TvmAtom *atom = old_buckets[i], *next; atom; atom = next) {
            next = atom->next_in_bucket;
            link_atom(analyzer, atom);
        }
    }
}

static TvmAtom *intern(TvmAnalyzer *analyzer, const TvmAtom *wanted) {
    if (analyzer->atom_count >= analyzer->bucket_count) grow_buckets(analyzer);
    TvmAtom *atom = analyzer->buckets[wanted->hash % analyzer->bucket_count];
    for (; atom; atom = atom->next_in_bucket) {
        bool is_alike = atom->hash == wanted->hash && atom->kind == wanted->kind;
        if (is_alike && compare_parts(atom, wanted) == 0) return atom;
    }
    atom = new_atom(analyzer, wanted);
    link_atom(analyzer, atom);
    return atom;
}

TvmAtom *tvm_atom_binary(TvmAnalyzer *analyzer, TvmAtomKind kind, TvmSum a, TvmSum b) {
    TvmAtom wanted = {.kind = kind, .a = a, .b = b, .summary.weight = 1};
    wanted.hash = mix(mix(kind, tvm_sum_hash(a)), tvm_sum_hash(b));
    include(&wanted.summary, tvm_sum_summary(a));
    include(&wanted.summary, tvm_sum_summary(b));
    return intern(analyzer, &wanted);
}

static TvmAtom *product_of(TvmAnalyzer *analyzer, TvmAtom *const *factors, int degree) {
    if (degree <= 1) return degree == 1 ? factors[0] : NULL;
    TvmAtom wanted = {.kind = TVM_ATOM_PRODUCT, .factors = factors, .degree = degree};
    for (int i = 0; i < degree; i++) {
        wanted.hash = mix(wanted.hash, factors[i]->id + 1);
        include(&wanted.summary, factors[i]->summary);
    }
    return intern(analyzer, &wanted);
}

TvmAtom *tvm_atom_multiply(TvmAnalyzer *analyzer, TvmAtom *a, TvmAtom *b) {
    if (!a || !b) return a ? a : b;
    int degree = a->degree + b->degree;
    if (degree > TVM_MAX_DEGREE) return tvm_atom_unknown(analyzer);
    TvmAtom *factors[TVM_MAX_DEGREE];
    for (int i = 0, j = 0; i + j < degree;) {
        bool takes_a =
            j == b->degree || (i < a->degree && tvm_atom_compare(a->factors[i], b->factors[j]) < 0);
        TvmAtom **slot = &factors[i + j];
        *slot = takes_a ? a->factors[i++] : b->factors[j++];
    }
    return product_of(analyzer, factors, degree);
}

bool tvm_atom_divide(TvmAnalyzer *analyzer, const TvmAtom *atom, const TvmAtom *divisor,
                     TvmAtom **quotient) {
    *quotient = NULL;
    if (atom->degree <= divisor->degree) return atom == divisor;
    TvmAtom *rest[TVM_MAX_DEGREE];
    int matched = 0, degree = 0;
    for (int i = 0; i < atom->degree; i++) {
        if (matched < divisor->degree && atom->factors[i] == divisor->factors[matched])
            matched++;
        else
            rest[degree++] = atom->factors[i];
    }
    if (matched < divisor->degree) return false;
    *quotient = product_of(analyzer, rest, degree);
    return true;
}
