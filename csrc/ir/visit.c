/* csrc/ir/visit.c: walking and rewriting any node.
 *
 * Whole traversals first put the distinct nodes in order, children first, and then loop over
 * them. A light root is ordered on the C stack, and a heavy one with a stack in the pool. */
#include "ir/visit.h"

#include <string.h>

#include "ir/error.h"
#include "ir/reflect.h"

/* ---- One level ---- */

static inline void each_child(const TvmNode *node, TvmVisitor visitor, void *data) {
    if (tvm_info(node)->is_unique) return;
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        if (field->type == TVM_FIELD_node) {
            TvmNode *child = TVM_FIELD_OF(node, node, field);
            if (child) visitor(child, data);
        } else if (field->type == TVM_FIELD_list) {
            const TvmArray *list = TVM_FIELD_OF(list, node, field);
            for (int64_t i = 0; i < list->count; i++)
                visitor(tvm_at(list, i), data);
        }
    }
}

void tvm_visit_children(const TvmNode *node, TvmVisitor visitor, void *data) {
    tvm_check_depth();
    each_child(node, visitor, data);
}

static void push_child(TvmNode *child, void *children) {
    tvm_vector_push(children, child);
}

TvmVector *tvm_children(const TvmNode *node) {
    TvmVector *children = tvm_vector();
    tvm_visit_children(node, push_child, children);
    return children;
}

TvmNode *tvm_binder(const TvmNode *node) {
    switch (tvm_kind(node)) {
    case TVM_NODE_For: return TVM_CAST(For, node)->var;
    case TVM_NODE_Let: return TVM_CAST(Let, node)->var;
    case TVM_NODE_Bind: return TVM_CAST(Bind, node)->var;
    case TVM_NODE_Allocate: return TVM_CAST(Allocate, node)->buffer;
    default: return NULL;
    }
}

TvmArray *tvm_mutate_list(TvmArray *list, TvmMutator mutator, void *data) {
    TvmArray *result = list;
    for (int64_t i = 0; i < list->count; i++) {
        TvmNode *item = mutator(tvm_at(list, i), data);
        if (item == tvm_at(list, i)) continue;
        if (result == list) result = tvm_array_of(list->items, list->count);
        tvm_value_release(result->items[i]);
        result->items[i] = tvm_value_retain(tvm_value_object(item));
    }
    return result;
}

/* Apart from its caller, so that the prototype is not in each frame of a deep recursion. */
__attribute__((noinline)) static TvmNode *with_children(const TvmNode *node,
                                                        void *const *children) {
    TvmAnyNode copy;
    memcpy(&copy, node, tvm_info(node)->size);
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        if (field->type == TVM_FIELD_node) TVM_FIELD_OF(node, &copy, field) = *children++;
        if (field->type == TVM_FIELD_list) TVM_FIELD_OF(list, &copy, field) = *children++;
    }
    return tvm_node_make(tvm_kind(node), &copy);
}

TvmNode *tvm_mutate_children(TvmNode *node, TvmMutator mutator, void *data) {
    if (tvm_info(node)->is_unique) return node;
    tvm_check_depth();
    void *children[(sizeof(TvmAnyNode) - sizeof(TvmNode)) / sizeof(void *)] = {0};
    int count = 0;
    bool changed = false;
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        if (field->type == TVM_FIELD_node) {
            TvmNode *child = TVM_FIELD_OF(node, node, field);
            children[count] = child ? mutator(child, data) : NULL;
            changed |= children[count++] != child;
        } else if (field->type == TVM_FIELD_list) {
            TvmArray *list = TVM_FIELD_OF(list, node, field);
            children[count] = tvm_mutate_list(list, mutator, data);
            changed |= children[count++] != list;
        }
    }
    return changed ? with_children(node, children) : node;
}

/* ---- Ordering ---- */

typedef struct Order {
    uint64_t wanted; /* if not 0, nodes whose `uniques` have none of these bits are left out */
    TvmVector *nodes;
    TvmTable *results; /* what each ordered node has become; NULL if the root is light */
    TvmVector *stack;
    TvmVector light_nodes;
    void *light_items[TVM_HEAVY];
    TvmNode *light_results[TVM_HEAVY];
} Order;

static bool is_wanted(const Order *order, const TvmNode *node) {
    return !order->wanted || (node->uniques & order->wanted);
}

static void order_light(TvmNode *node, void *data) {
    Order *order = data;
    if (!is_wanted(order, node) || tvm_vector_find(order->nodes, node) >= 0) return;
    each_child(node, order_light, order);
    order->light_items[order->nodes->count++] = node;
}

static void push_unordered(TvmNode *node, void *data) {
    Order *order = data;
    if (is_wanted(order, node) && !tvm_table_get(order->results, node)) {
        tvm_vector_push(order->stack, node);
    }
}

static void reverse_from(TvmVector *vector, int64_t first) {
    for (int64_t last = vector->count - 1; first < last; first++, last--) {
        void *item = vector->items[first];
        vector->items[first] = vector->items[last];
        vector->items[last] = item;
    }
}

/* A node stays on the stack until none of its children is left to order. */
static void order_heavy(TvmNode *root, Order *order) {
    TvmVector *stack = order->stack;
    push_unordered(root, order);
    while (stack->count > 0) {
        int64_t height = stack->count;
        TvmNode *node = stack->items[height - 1];
        if (!tvm_table_get(order->results, node)) {
            each_child(node, push_unordered, order);
            reverse_from(stack, height);
            if (stack->count > height) continue;
            tvm_table_set(order->results, node, node);
            tvm_vector_push(order->nodes, node);
        }
        stack->count--;
    }
}

static void order_begin(Order *order, const TvmNode *root, uint64_t wanted) {
    order->wanted = wanted;
    if (root && root->weight >= TVM_HEAVY) {
        order->nodes = tvm_vector();
        order->results = tvm_table();
        order->stack = tvm_vector();
        order_heavy((TvmNode *)root, order);
        return;
    }
    order->light_nodes = (TvmVector){.items = order->light_items, .capacity = TVM_HEAVY};
    order->nodes = &order->light_nodes;
    order->results = NULL;
    if (root) order_light((TvmNode *)root, order);
}

/* No mark can free the order, since what its visitor made must survive. */
static void order_end(Order *order) {
    if (!order->results) return;
    tvm_table_clear(order->results);
    tvm_vector_clear(order->nodes);
    tvm_vector_clear(order->stack);
}

/* ---- Whole traversals ---- */

void tvm_walk(const TvmNode *root, TvmVisitor visitor, void *data) {
    Order order;
    order_begin(&order, root, 0);
    for (int64_t i = 0; i < order.nodes->count; i++)
        visitor(order.nodes->items[i], data);
    order_end(&order);
}

static TvmNode *rewritten(TvmNode *node, void *data) {
    const Order *order = data;
    if (!is_wanted(order, node)) return node;
    if (order->results) return tvm_table_get(order->results, node);
    return order->light_results[tvm_vector_find(order->nodes, node)];
}

static TvmNode *rewrite_wanted(TvmNode *root, uint64_t wanted, TvmMutator mutator, void *data) {
    if (!root) return NULL;
    Order order;
    order_begin(&order, root, wanted);
    for (int64_t i = 0; i < order.nodes->count; i++) {
        TvmNode *node = order.nodes->items[i];
        TvmNode *result = mutator(tvm_mutate_children(node, rewritten, &order), data);
        if (!order.results) {
            order.light_results[i] = result;
        } else if (result != node) {
            tvm_table_set(order.results, node, result);
        }
    }
    TvmNode *result = rewritten(root, &order);
    order_end(&order);
    return result;
}

TvmNode *tvm_rewrite(TvmNode *root, TvmMutator mutator, void *data) {
    return rewrite_wanted(root, 0, mutator, data);
}

static TvmNode *replace_from_table(TvmNode *node, void *replacements) {
    TvmNode *replacement = tvm_info(node)->is_unique ? tvm_table_get(replacements, node) : NULL;
    return replacement ? replacement : node;
}

TvmNode *tvm_substitute(TvmNode *root, const TvmTable *replacements) {
    return rewrite_wanted(root, UINT64_MAX, replace_from_table, (void *)replacements);
}

typedef struct Replacement {
    const TvmNode *from;
    TvmNode *to;
} Replacement;

static TvmNode *replace_one(TvmNode *node, void *data) {
    const Replacement *replacement = data;
    return node == replacement->from ? replacement->to : node;
}

TvmNode *tvm_substitute_one(TvmNode *root, const TvmNode *from, TvmNode *to) {
    return rewrite_wanted(root, from->uniques, replace_one, &(Replacement){from, to});
}

bool tvm_mentions(const TvmNode *root, const TvmNode *unique) {
    if (!root || root == unique) return root != NULL;
    if ((root->uniques & unique->uniques) != unique->uniques) return false;
    size_t mark = tvm_pool_mark();
    Order order;
    order_begin(&order, root, unique->uniques);
    bool found = tvm_vector_find(order.nodes, unique) >= 0;
    tvm_pool_drain(mark);
    return found;
}

bool tvm_holds(const TvmNode *root, bool (*test)(const TvmNode *node)) {
    Order order;
    order_begin(&order, root, 0);
    bool is_found = false;
    for (int64_t i = 0; !is_found && i < order.nodes->count; i++)
        is_found = test(order.nodes->items[i]);
    order_end(&order);
    return is_found;
}

typedef struct Collection {
    TvmNodeKind kind;
    TvmVector *found;
} Collection;

static void collect_node(TvmNode *node, void *data) {
    const Collection *collection = data;
    if (tvm_kind(node) == collection->kind) tvm_vector_push(collection->found, node);
}

TvmVector *tvm_collect(const TvmNode *root, TvmNodeKind kind) {
    Collection collection = {kind, tvm_vector()};
    tvm_walk(root, collect_node, &collection);
    return collection.found;
}

bool tvm_holds_kind(const TvmNode *root, TvmNodeKind kind) {
    return tvm_collect(root, kind)->count > 0;
}
