/* csrc/tir/storage_rewrite.c: lets buffers whose lives do not overlap share memory.
 *
 *   before:  allocate S, T, U, V { S = ..; T = f(S); U = g(T); B = U;  V = ..; C = V }
 *   after:   allocate S, T { S = ..; T = f(S); S = g(T); B = S }  allocate V { V = ..; C = V }
 *
 * It chooses no addresses: the arena and the scratch overlay whatever is not nested. Lives that
 * form a chain cannot stand side by side, so there a dead buffer of the same type is used again. */
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/passes.h"

typedef struct Life {
    TvmNode *buffer;
    int64_t first, last; /* the statements that use it; -1 if none does */
} Life;

/* The lives of the buffers that are keys of `lives`, by their first statement. */
static TvmVector *measure_lives(const TvmArray *statements, const TvmTable *lives) {
    TvmVector *ordered = tvm_vector();
    for (int64_t position = 0; position < statements->count; position++) {
        const TvmVector *buffers = tvm_collect(tvm_at(statements, position), TVM_NODE_Buffer);
        for (int64_t i = 0; i < buffers->count; i++) {
            Life *life = tvm_table_get(lives, buffers->items[i]);
            if (!life) continue;
            if (life->first < 0) {
                life->first = position;
                tvm_vector_push(ordered, life);
            }
            life->last = position;
        }
    }
    return ordered;
}

/* Equal for buffers that can stand for each other, since a binder's identity is not compared. */
static TvmNode *type_of(TvmNode *buffer) {
    return TVM_NEW(Allocate, .buffer = buffer, .body = tvm_nothing());
}

/* Statements whose buffers' lives overlap one with the next. */
typedef struct Stretch {
    TvmVector *statements;
    TvmVector *kept;        /* the Life of each buffer that is still allocated */
    TvmTable *replacements; /* for the others */
    int64_t last;
} Stretch;

static Stretch new_stretch(void) {
    return (Stretch){tvm_vector(), tvm_vector(), tvm_table(), -1};
}

static void admit(Stretch *stretch, Life *life) {
    if (life->last > stretch->last) stretch->last = life->last;
    for (int64_t i = 0; i < stretch->kept->count; i++) {
        Life *earlier = stretch->kept->items[i];
        if (earlier->last >= life->first) continue;
        if (!tvm_node_equal(type_of(earlier->buffer), type_of(life->buffer))) continue;
        earlier->last = life->last;
        tvm_table_set(stretch->replacements, life->buffer, earlier->buffer);
        return;
    }
    tvm_vector_push(stretch->kept, life);
}

static TvmStmt *close_stretch(const Stretch *stretch) {
    TvmStmt *body = tvm_seq(tvm_vector_to_list(stretch->statements));
    body = tvm_substitute(body, stretch->replacements);
    for (int64_t i = stretch->kept->count - 1; i >= 0; i--) {
        const Life *life = stretch->kept->items[i];
        body = TVM_NEW(Allocate, .buffer = life->buffer, .body = body);
    }
    return body;
}

static TvmStmt *allocate_by_stretch(const TvmArray *statements, const TvmVector *lives) {
    TvmVector *results = tvm_vector();
    Stretch stretch = new_stretch();
    for (int64_t position = 0, next = 0; position < statements->count; position++) {
        while (next < lives->count && ((Life *)lives->items[next])->first == position)
            admit(&stretch, lives->items[next++]);
        tvm_vector_push(stretch.statements, tvm_at(statements, position));
        if (position < stretch.last) continue;
        tvm_vector_push(results, close_stretch(&stretch));
        stretch = new_stretch();
    }
    return tvm_seq(tvm_vector_to_list(results));
}

static TvmNode *rewrite(TvmNode *node, void *data) {
    if (!tvm_is_stmt(node)) return node;
    const TvmSeqNode *seq = TVM_AS(Seq, node);
    if (seq) return tvm_seq(tvm_mutate_list(seq->statements, rewrite, data));
    if (!TVM_IS(Allocate, node)) return tvm_mutate_children(node, rewrite, data);
    TvmTable *lives = tvm_table();
    for (; TVM_IS(Allocate, node); node = TVM_CAST(Allocate, node)->body) {
        Life *life = TVM_ALLOCATE(Life, 1);
        *life = (Life){TVM_CAST(Allocate, node)->buffer, -1, -1};
        tvm_table_set(lives, life->buffer, life);
    }
    node = rewrite(node, data);
    TvmArray *statements = TVM_IS(Seq, node) ? TVM_CAST(Seq, node)->statements : TVM_LIST(node);
    return allocate_by_stretch(statements, measure_lives(statements, lives));
}

static TvmNode *storage_rewrite(TvmNode *func) {
    return tvm_func_with_body(func, rewrite(TVM_CAST(PrimFunc, func)->body, NULL));
}

TVM_REGISTER_PASS(storage_rewrite, storage_rewrite)
