/* csrc/ir/equal.c: structural equality.
 *
 * Light nodes are compared by recursion, which allocates nothing. Heavy ones and binders go on a
 * stack of tasks. A binder pushes the task that undoes its pairing before the tasks of its later
 * fields, so the pairing holds for exactly those. */
#include <string.h>

#include "ir/error.h"
#include "ir/reflect.h"

typedef struct Task {
    const TvmNode *a, *b;
    int64_t scope; /* the binder that it lies under, numbered from 1 */
    bool unpairs;  /* otherwise it compares the fields of a and b */
    const TvmNode *shadowed_by_a, *shadowed_by_b;
} Task;

typedef struct Comparison {
    size_t mark;
    TvmVector *tasks; /* NULL, as are the tables, until the first task */
    TvmTable *started, *a_to_b, *b_to_a;
    int64_t scope, scope_count;
    int64_t renamed; /* the pairings in force that join two different nodes */
    bool maps_sizes; /* no binder defines a module's sizes, so they are paired as they are met */
} Comparison;

static bool same_fields(Comparison *comparison, const TvmNode *a, const TvmNode *b);

static uint64_t hash_task(const void *key) {
    const Task *task = key;
    return tvm_hash_mix(tvm_hash_mix(task->a->serial, task->b->serial), (uint64_t)task->scope);
}

static bool equal_tasks(const void *first, const void *second) {
    const Task *x = first, *y = second;
    return x->a == y->a && x->b == y->b && x->scope == y->scope;
}

static Task *push_task(Comparison *comparison, const TvmNode *a, const TvmNode *b) {
    if (!comparison->tasks) {
        comparison->mark = tvm_pool_mark();
        comparison->tasks = tvm_vector();
        comparison->started = tvm_table_keyed(hash_task, equal_tasks);
        comparison->a_to_b = tvm_table();
        comparison->b_to_a = tvm_table();
    }
    Task *task = TVM_ALLOCATE(Task, 1);
    *task = (Task){.a = a, .b = b, .scope = comparison->scope};
    tvm_vector_push(comparison->tasks, task);
    return task;
}

static void pair(Comparison *comparison, const TvmNode *a, const TvmNode *b) {
    Task *undo = push_task(comparison, a, b);
    undo->unpairs = true;
    undo->shadowed_by_a = tvm_table_get(comparison->a_to_b, a);
    undo->shadowed_by_b = tvm_table_get(comparison->b_to_a, b);
    tvm_table_set(comparison->a_to_b, a, b);
    tvm_table_set(comparison->b_to_a, b, a);
    comparison->renamed += a != b;
    comparison->scope = ++comparison->scope_count;
}

static void unpair(Comparison *comparison, const Task *undo) {
    tvm_table_set(comparison->a_to_b, undo->a, undo->shadowed_by_a);
    tvm_table_set(comparison->b_to_a, undo->b, undo->shadowed_by_b);
    comparison->renamed -= undo->a != undo->b;
}

static bool is_size(const TvmNode *node) {
    return TVM_IS(Var, node) && TVM_CAST(Var, node)->role == TVM_ROLE_SIZE;
}

static bool are_read_alike(const TvmNode *a, const TvmNode *b) {
    const TvmNode *first = tvm_value_node(TVM_CAST(Var, a)->origin);
    const TvmNode *second = tvm_value_node(TVM_CAST(Var, b)->origin);
    if (!first || !second || !TVM_IS(Size, first) || !TVM_IS(Size, second)) return first == second;
    return TVM_CAST(Size, first)->is_extent == TVM_CAST(Size, second)->is_extent &&
           TVM_CAST(Size, first)->index == TVM_CAST(Size, second)->index;
}

static bool are_counterparts(const Comparison *comparison, const TvmNode *a, const TvmNode *b) {
    if (!comparison->renamed) return a == b;
    const TvmNode *for_a = tvm_table_get(comparison->a_to_b, a);
    const TvmNode *for_b = tvm_table_get(comparison->b_to_a, b);
    if (for_a || for_b) return for_a == b && for_b == a;
    if (!comparison->maps_sizes || !is_size(a) || !is_size(b)) return a == b;
    tvm_table_set(comparison->a_to_b, a, b);
    tvm_table_set(comparison->b_to_a, b, a);
    return are_read_alike(a, b);
}

static bool same_header(const TvmNode *a, const TvmNode *b) {
    return a->outline == b->outline && tvm_kind(a) == tvm_kind(b) &&
           tvm_dtype_equal(a->dtype, b->dtype);
}

/* True also if the answer is left to a task. */
static bool same_node(Comparison *comparison, const TvmNode *a, const TvmNode *b) {
    if (!a || !b) return a == b;
    if (!comparison->renamed && (a == b || a->hash != b->hash)) return a == b;
    if (!same_header(a, b)) return false;
    if (tvm_info(a)->is_unique) return are_counterparts(comparison, a, b);
    if (a->weight < TVM_HEAVY && !tvm_info(a)->has_binder) return same_fields(comparison, a, b);
    push_task(comparison, a, b);
    return true;
}

static bool same_definition(Comparison *comparison, const TvmNode *a, const TvmNode *b) {
    if (!a || !b) return a == b;
    return same_header(a, b) && same_fields(comparison, a, b);
}

static bool same_binders(Comparison *comparison, const TvmArray *a, const TvmArray *b) {
    if (a->count != b->count) return false;
    /* A buffer's shape may mention a scalar that comes after it. */
    for (int64_t i = 0; i < a->count; i++)
        pair(comparison, tvm_at(a, i), tvm_at(b, i));
    for (int64_t i = 0; i < a->count; i++) {
        if (!same_definition(comparison, tvm_at(a, i), tvm_at(b, i))) return false;
    }
    return true;
}

static bool same_tensor(const DLTensor *a, const DLTensor *b) {
    if (a == b) return true;
    if (!tvm_dtype_equal(a->dtype, b->dtype) || a->ndim != b->ndim) return false;
    for (int axis = 0; axis < a->ndim; axis++) {
        if (a->shape[axis] != b->shape[axis]) return false;
    }
    int64_t count = tvm_tensor_element_count(a);
    int64_t run = tvm_tensor_is_compact(a) && tvm_tensor_is_compact(b) ? count : 1;
    size_t run_bytes = (size_t)run * (a->dtype.bits / 8);
    for (int64_t i = 0; i < count; i += run) {
        if (memcmp(tvm_tensor_element_at(a, i), tvm_tensor_element_at(b, i), run_bytes) != 0) {
            return false;
        }
    }
    return true;
}

static bool same_value(Comparison *comparison, TvmValue a, TvmValue b);

static bool same_array(Comparison *comparison, const TvmArray *a, const TvmArray *b) {
    if (a->count != b->count) return false;
    for (int64_t i = 0; i < a->count; i++) {
        if (!same_value(comparison, a->items[i], b->items[i])) return false;
    }
    return true;
}

static bool same_map(Comparison *comparison, const TvmMap *a, const TvmMap *b) {
    if (a->count != b->count) return false;
    for (int64_t i = 0; i < a->count; i++) {
        if (tvm_string_compare(a->keys[i], b->keys[i]) != 0) return false;
        if (!same_value(comparison, a->values[i], b->values[i])) return false;
    }
    return true;
}

static bool same_value(Comparison *comparison, TvmValue a, TvmValue b) {
    if (a.type != b.type) return false;
    if (tvm_value_node(a)) return same_node(comparison, a.as_pointer, b.as_pointer);
    tvm_check_depth();
    switch (a.type) {
    case TVM_TYPE_NONE: return true;
    case TVM_TYPE_DTYPE: return tvm_dtype_equal(a.as_dtype, b.as_dtype);
    case TVM_TYPE_STRING: return tvm_string_compare(a.as_pointer, b.as_pointer) == 0;
    case TVM_TYPE_ARRAY: return same_array(comparison, a.as_pointer, b.as_pointer);
    case TVM_TYPE_MAP: return same_map(comparison, a.as_pointer, b.as_pointer);
    case TVM_TYPE_TENSOR:
        return same_tensor(&((TvmTensor *)a.as_pointer)->dl, &((TvmTensor *)b.as_pointer)->dl);
    default: return a.as_int == b.as_int;
    }
}

static bool same_field(Comparison *comparison, const TvmNode *a, const TvmNode *b,
                       const TvmField *field) {
#define BOTH(type) TVM_FIELD_OF(type, a, field), TVM_FIELD_OF(type, b, field)
#define SAME_BITS(type)                                                                            \
    (memcmp((const char *)a + field->offset, (const char *)b + field->offset,                      \
            sizeof(TvmField_##type)) == 0)
    switch (field->type) {
    case TVM_FIELD_node: return same_node(comparison, BOTH(node));
    case TVM_FIELD_list: return same_array(comparison, BOTH(list));
    case TVM_FIELD_binder:
        pair(comparison, BOTH(node));
        return same_definition(comparison, BOTH(node));
    case TVM_FIELD_binders: return same_binders(comparison, BOTH(list));
    case TVM_FIELD_integer: return SAME_BITS(integer);
    case TVM_FIELD_real: return SAME_BITS(real);
    case TVM_FIELD_flag: return SAME_BITS(flag);
    case TVM_FIELD_string: return field->is_label || tvm_string_compare(BOTH(string)) == 0;
    case TVM_FIELD_value: return same_value(comparison, BOTH(value));
    default: return SAME_BITS(member);
    }
#undef SAME_BITS
#undef BOTH
}

static bool same_fields(Comparison *comparison, const TvmNode *a, const TvmNode *b) {
    for (const TvmField *field = tvm_info(a)->fields; field->name; field++) {
        if (!same_field(comparison, a, b, field)) return false;
    }
    return true;
}

static bool run_tasks(Comparison *comparison) {
    while (comparison->tasks->count > 0) {
        const Task *task = comparison->tasks->items[--comparison->tasks->count];
        comparison->scope = task->scope;
        if (task->unpairs) {
            unpair(comparison, task);
        } else if (!tvm_table_get(comparison->started, task)) {
            tvm_table_set(comparison->started, task, task);
            if (!same_fields(comparison, task->a, task->b)) return false;
        }
    }
    return true;
}

bool tvm_node_equal(const TvmNode *a, const TvmNode *b) {
    if (a == b || tvm_node_hash(a) != tvm_node_hash(b)) return a == b;
    Comparison comparison = {0};
    bool same = true;
    if (TVM_IS(Module, a) && TVM_IS(Module, b)) {
        comparison = (Comparison){.renamed = 1, .maps_sizes = true};
        push_task(&comparison, a, b);
    } else {
        same = same_node(&comparison, a, b);
    }
    if (comparison.tasks) {
        same = same && run_tasks(&comparison);
        tvm_pool_drain(comparison.mark);
    }
    return same;
}
