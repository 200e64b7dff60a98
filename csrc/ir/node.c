/* csrc/ir/node.c: making and freeing a node of any kind. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "ir/reflect.h"

static atomic_uint_fast64_t last_serial;

/* The object that the field holds a reference to, or NULL. */
static const void *held_object(const TvmNode *node, const TvmField *field) {
    switch (field->type) {
    case TVM_FIELD_node:
    case TVM_FIELD_binder: return TVM_FIELD_OF(node, node, field);
    case TVM_FIELD_list:
    case TVM_FIELD_binders: return TVM_FIELD_OF(list, node, field);
    case TVM_FIELD_string: return TVM_FIELD_OF(string, node, field);
    case TVM_FIELD_value: {
        TvmValue value = TVM_FIELD_OF(value, node, field);
        return value.type >= TVM_TYPE_FIRST_OBJECT ? value.as_object : NULL;
    }
    default: return NULL;
    }
}

static void delete_node(void *self, int flags) {
    (void)flags;
    for (const TvmField *field = tvm_info(self)->fields; field->name; field++) {
        tvm_object_release(held_object(self, field));
    }
    tvm_free(self);
}

static void fill_if_absent(TvmNode *node, const TvmField *field) {
    bool is_list = field->type == TVM_FIELD_list || field->type == TVM_FIELD_binders;
    if (is_list && !TVM_FIELD_OF(list, node, field)) {
        TVM_FIELD_OF(list, node, field) = tvm_object_retain(tvm_list(NULL, 0));
    } else if (field->type == TVM_FIELD_string && !TVM_FIELD_OF(string, node, field)) {
        TVM_FIELD_OF(string, node, field) = tvm_object_retain(tvm_string(""));
    }
}

TvmNode *tvm_node_make(TvmNodeKind kind, const void *prototype) {
    const TvmKindInfo *info = &tvm_kinds[kind];
    int32_t type = TVM_TYPE_FIRST_NODE + (int32_t)kind;
    TvmNode *node = tvm_pool_adopt(tvm_object_new(info->size, type, delete_node));
    const TvmNode *header = prototype;
    node->dtype = header->dtype;
    node->serial = atomic_fetch_add_explicit(&last_serial, 1, memory_order_relaxed) + 1;
    memcpy(node + 1, header + 1, info->size - sizeof(TvmNode));
    for (const TvmField *field = info->fields; field->name; field++) {
        tvm_object_retain(held_object(node, field));
    }
    /* Only now may anything unwind, since the deleter releases every field. */
    for (const TvmField *field = info->fields; field->name; field++)
        fill_if_absent(node, field);
    tvm_node_summarize(node);
    return node;
}

const char *tvm_kind_name(TvmNodeKind kind) {
    return tvm_kinds[kind].type.name;
}

TvmNodeKind tvm_kind_named(const char *name) {
    TvmNodeKind kind = 0;
    while (kind < TVM_NODE_KIND_COUNT && strcmp(tvm_kind_name(kind), name) != 0)
        kind++;
    return kind;
}

bool tvm_is_expr(const TvmNode *node) {
    return node && tvm_info(node)->is_expr;
}

bool tvm_is_stmt(const TvmNode *node) {
    return node && tvm_info(node)->is_stmt;
}

static int compare_age(const void *a, const void *b) {
    uint64_t first = (*(TvmNode *const *)a)->serial, second = (*(TvmNode *const *)b)->serial;
    return (first > second) - (first < second);
}

void tvm_sort_by_age(TvmVector *nodes) {
    if (nodes->count > 1) qsort(nodes->items, (size_t)nodes->count, sizeof(void *), compare_age);
}
