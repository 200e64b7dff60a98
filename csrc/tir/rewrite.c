/* csrc/tir/rewrite.c: walking and rewriting loops with a host's functions, one for each kind. */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/promote.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/verify.h"
#include "ir/visit.h"

typedef struct Rewriter {
    const TvmFunction *handlers[TVM_NODE_KIND_COUNT];
    uint64_t root_serial; /* a newer node is a copy that has new children */
    TvmTable *buffers;    /* what replaced each */
} Rewriter;

static Rewriter rewriter_from(TvmArgs args) {
    Rewriter rewriter = {.root_serial = tvm_arg_any_node(args, 0)->serial, .buffers = tvm_table()};
    if (tvm_arg(args, 1).type == TVM_TYPE_ARRAY) return rewriter; /* an empty table */
    const TvmMap *given = tvm_arg_object(args, 1, TVM_TYPE_MAP);
    for (TvmNodeKind kind = 0; kind < TVM_NODE_KIND_COUNT; kind++) {
        TvmValue handler = tvm_map_get(given, tvm_kind_name(kind));
        if (handler.type == TVM_TYPE_NONE)
            handler = tvm_map_get(given, tvm_kinds[kind].type.family);
        if (handler.type == TVM_TYPE_FUNCTION) rewriter.handlers[kind] = handler.as_pointer;
    }
    return rewriter;
}

/* None if the kind has no handler. */
static TvmValue handle(const Rewriter *rewriter, TvmNode *node) {
    const TvmFunction *handler = rewriter->handlers[tvm_kind(node)];
    TvmValue argument = tvm_value_object(node);
    return handler ? tvm_call_function(handler, &argument, 1) : tvm_value_none();
}

static bool can_stand_for(const TvmNode *node, const TvmNode *old) {
    if (tvm_is_stmt(old)) return tvm_is_stmt(node);
    bool is_alike = tvm_is_expr(old) ? tvm_is_expr(node) : tvm_node_as(node, tvm_kind(old)) != NULL;
    return is_alike && tvm_dtype_equal(node->dtype, old->dtype);
}

static TvmNode *replacement_for(TvmNode *old, TvmValue value) {
    /* `test and node` gives false to keep a node, which for a condition might mean the constant. */
    bool is_false = value.type == TVM_TYPE_BOOL && !value.as_int;
    if (value.type == TVM_TYPE_NONE || (is_false && old->dtype.code != TVM_DTYPE_BOOL)) return old;
    if (tvm_is_expr(old) && (value.type == TVM_TYPE_INT || value.type == TVM_TYPE_FLOAT))
        return tvm_convert("tir.rewrite", old->dtype, value);
    if (tvm_is_stmt(old) && value.type == TVM_TYPE_ARRAY)
        return tvm_seq(tvm_arg_list((TvmArgs){"tir.rewrite", &value, 1}, 0));
    if (can_stand_for(tvm_value_node(value), old)) return tvm_value_node(value);
    tvm_raise("tir.rewrite: %s cannot replace %s; return %s, or nil to keep it",
              tvm_value_describe(value), tvm_value_describe(tvm_value_object(old)),
              tvm_is_stmt(old)   ? "a statement or a list of them"
              : tvm_is_expr(old) ? "an expression of the same dtype (:astype and tir.const help)"
                                 : "a node of the same kind and dtype");
}

static TvmNode *replaced_buffer(TvmNode *node, void *buffers) {
    TvmNode *replacement = tvm_table_get(buffers, node);
    return replacement ? replacement : node;
}

/* A buffer's binder follows its uses, and the node must still suit its children. */
static TvmNode *settle_copy(const Rewriter *rewriter, const TvmNode *node) {
    if (TVM_IS(Seq, node)) return tvm_seq(TVM_CAST(Seq, node)->statements);
    TvmAnyNode copy;
    memcpy(&copy, node, tvm_info(node)->size);
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        if (field->type == TVM_FIELD_binder) {
            TvmNode **binder = &TVM_FIELD_OF(node, &copy, field);
            *binder = replaced_buffer(*binder, rewriter->buffers);
        } else if (field->type == TVM_FIELD_binders) {
            TvmArray **binders = &TVM_FIELD_OF(list, &copy, field);
            *binders = tvm_mutate_list(*binders, replaced_buffer, rewriter->buffers);
        }
    }
    return tvm_node_make_verified(tvm_kind(node), &copy);
}

static TvmNode *rewrite_node(TvmNode *node, void *data) {
    const Rewriter *rewriter = data;
    if (node->serial > rewriter->root_serial) node = settle_copy(rewriter, node);
    TvmNode *result = replacement_for(node, handle(rewriter, node));
    if (TVM_IS(Buffer, node)) tvm_table_set(rewriter->buffers, node, result);
    return result;
}

/* (root, handlers by kind or family) */
TVM_REGISTER(rewrite, "tir.rewrite") {
    TvmNode *root = tvm_arg_any_node(args, 0);
    if (!tvm_is_expr(root) && !tvm_is_stmt(root) && !TVM_IS(PrimFunc, root)) {
        tvm_raise("tir.rewrite takes an expression, a statement or a PrimFunc, not a %s",
                  tvm_kind_name(tvm_kind(root)));
    }
    Rewriter rewriter = rewriter_from(args);
    return tvm_value_object(tvm_rewrite(root, rewrite_node, &rewriter));
}

static void visit_node(TvmNode *node, void *rewriter) {
    handle(rewriter, node);
}

TVM_REGISTER(post_order_visit, "tir.post_order_visit") {
    Rewriter rewriter = rewriter_from(args);
    tvm_walk(tvm_arg_any_node(args, 0), visit_node, &rewriter);
    return tvm_value_none();
}
