/* csrc/ir/query.c: comparing, searching and substituting, as registered functions. */
#include <string.h>

#include "ir/error.h"
#include "ir/promote.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"

/* A shape's constant extents reach Lua as integers, so a number serves as a node. */
static TvmNode *arg_root(TvmArgs args, int index) {
    TvmExpr *expr = tvm_value_to_expr(tvm_arg(args, index));
    return expr ? expr : tvm_arg_any_node(args, index);
}

static TvmNode *checked_unique(const char *what, TvmNode *node) {
    if (tvm_info(node)->is_unique) return node;
    tvm_raise("%s looks for variables, buffers and tensors, but got %s", what,
              tvm_value_describe(tvm_value_object(node)));
}

TVM_REGISTER(text, "ir.text") {
    return tvm_value_object(tvm_string(tvm_node_text(arg_root(args, 0))));
}

TVM_REGISTER(structural_equal, "ir.structural_equal") {
    return tvm_value_bool(tvm_node_equal(arg_root(args, 0), arg_root(args, 1)));
}

TVM_REGISTER(structural_hash, "ir.structural_hash") {
    return tvm_value_int((int64_t)tvm_node_hash(arg_root(args, 0)));
}

TVM_REGISTER(collect, "ir.collect") {
    const TvmVector *found = tvm_collect(arg_root(args, 0), tvm_arg_kind(args, 1));
    return tvm_value_object(tvm_vector_to_list(found));
}

TVM_REGISTER(mentions, "ir.mentions") {
    const TvmNode *unique = checked_unique("ir.mentions", tvm_arg_any_node(args, 1));
    return tvm_value_bool(tvm_mentions(arg_root(args, 0), unique));
}

static int64_t rank_of(const TvmNode *node) {
    const TvmField *shape = tvm_find_field(tvm_kind(node), "shape");
    return shape ? TVM_FIELD_OF(list, node, shape)->count : 0;
}

/* Its parents are copied without being verified, so it must fit wherever the old node did. */
static TvmNode *replacement_for(const TvmNode *old, TvmValue value) {
    TvmNode *node = tvm_value_node(value);
    if (!node && tvm_is_expr(old)) return tvm_convert("ir.substitute", old->dtype, value);
    bool fits = node && strcmp(tvm_info(node)->type.family, tvm_info(old)->type.family) == 0 &&
                tvm_dtype_equal(node->dtype, old->dtype) && rank_of(node) == rank_of(old);
    if (fits) return node;
    tvm_raise("ir.substitute: %s cannot replace %s: their kinds, dtypes or ranks differ",
              tvm_value_describe(value), tvm_value_describe(tvm_value_object(old)));
}

/* (root, old nodes, their replacements) */
TVM_REGISTER(substitute, "ir.substitute") {
    const TvmArray *keys = tvm_arg_list(args, 1);
    const TvmArray *values = tvm_arg_object(args, 2, TVM_TYPE_ARRAY);
    if (keys->count != values->count) tvm_raise("ir.substitute: each node needs one replacement");
    TvmTable *replacements = tvm_table();
    for (int64_t i = 0; i < keys->count; i++) {
        const TvmNode *old = checked_unique("ir.substitute", tvm_at(keys, i));
        tvm_table_set(replacements, old, replacement_for(old, values->items[i]));
    }
    return tvm_value_object(tvm_substitute(arg_root(args, 0), replacements));
}

TVM_REGISTER(is_node, "ir.is_node") {
    return tvm_value_bool(tvm_value_node(tvm_arg(args, 0)) != NULL);
}

TVM_REGISTER(serial, "ir.serial") {
    return tvm_value_int((int64_t)tvm_arg_any_node(args, 0)->serial);
}

TVM_REGISTER(kinds_and_families, "ir.kinds_and_families") {
    TvmVector *names = tvm_vector();
    for (TvmNodeKind kind = 0; kind < TVM_NODE_KIND_COUNT; kind++) {
        tvm_vector_push(names, tvm_string(tvm_kind_name(kind)));
        tvm_vector_push(names, tvm_string(tvm_kinds[kind].type.family));
    }
    return tvm_value_object(tvm_vector_to_list(names));
}
