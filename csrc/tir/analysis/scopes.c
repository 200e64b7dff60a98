/* csrc/tir/analysis/scopes.c: checks what no single node can: that each variable and buffer is used
 * only inside its binding and never bound again there, and that each buffer can be laid out. */
#include <stdarg.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "tir/analysis/access.h"
#include "tir/facts.h"

typedef struct Checker {
    TvmTable *bound;
    TvmTable *on_entry; /* the arguments, and the sizes that they give */
    TvmTable *seen;     /* the heavy nodes that were checked in this very scope */
    const char *fault;  /* the first */
} Checker;

TVM_PRINTF(2) static void report(Checker *checker, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!checker->fault) checker->fault = tvm_format_list(format, arguments);
    va_end(arguments);
}

static const char *describe(const TvmNode *unique) {
    const TvmBufferNode *buffer = TVM_AS(Buffer, unique);
    return buffer ? tvm_format("buffer '%s'", buffer->name->data)
                  : tvm_format("variable '%s'", TVM_CAST(Var, unique)->name->data);
}

static void check_on_entry(Checker *checker, const TvmExpr *expr, const char *owner) {
    const TvmVector *vars = tvm_collect(expr, TVM_NODE_Var);
    bool is_known = tvm_is_pure(expr) && !tvm_holds_kind(expr, TVM_NODE_TeTensor);
    for (int64_t i = 0; i < vars->count; i++)
        is_known = is_known && tvm_table_get(checker->on_entry, vars->items[i]);
    if (is_known) return;
    report(checker, "%s depends on %s, but may use only sizes and scalar arguments", owner,
           tvm_node_text(expr));
}

static void check_layout(Checker *checker, const TvmBufferNode *buffer) {
    const char *owner = tvm_format("the shape of %s", describe(&buffer->header));
    for (int64_t axis = 0; axis < buffer->shape->count; axis++) {
        check_on_entry(checker, tvm_at(buffer->shape, axis), owner);
        if (buffer->strides->count > 0)
            check_on_entry(checker, tvm_at(buffer->strides, axis), owner);
    }
}

/* Its memory is the first extent times the first stride, which must hold every element. */
static void check_allocation(Checker *checker, const TvmBufferNode *buffer) {
    check_layout(checker, buffer);
    for (int64_t axis = buffer->strides->count - 1; axis >= 0; axis--) {
        TvmExpr *stride = tvm_at(buffer->strides, axis);
        bool is_last = axis == buffer->strides->count - 1;
        TvmExpr *fits = is_last ? tvm_eq(stride, tvm_int(1))
                                : tvm_le(tvm_mul(tvm_at(buffer->strides, axis + 1),
                                                 tvm_at(buffer->shape, axis + 1)),
                                         stride);
        if (tvm_prove(tvm_analyzer(), fits)) continue;
        report(checker, "the strides of %s may not hold its elements", describe(&buffer->header));
    }
}

static void bind(Checker *checker, const TvmNode *unique) {
    if (tvm_table_get(checker->bound, unique))
        report(checker, "%s is bound again inside its own binding", describe(unique));
    tvm_table_set(checker->bound, unique, unique);
}

/* The analyzer trusts the range that a size or an axis declares. */
static void bind_local(Checker *checker, const TvmNode *unique) {
    const TvmVarNode *var = TVM_AS(Var, unique);
    if (!var) check_allocation(checker, TVM_CAST(Buffer, unique));
    if (var && var->role != TVM_ROLE_SCALAR) {
        report(checker, "%s is a size or an axis; a loop or a Let binds one of role 'scalar'",
               describe(unique));
    }
    bind(checker, unique);
}

/* What lies between the rows of an argument is not the kernel's. */
static void check_access(Checker *checker, const TvmNode *node) {
    TvmAccess access;
    if (!tvm_as_access(node, &access)) return;
    const TvmBufferNode *buffer = TVM_CAST(Buffer, access.buffer);
    if (access.indices->count == buffer->shape->count || buffer->strides->count == 0) return;
    if (!tvm_table_get(checker->on_entry, buffer)) return;
    report(checker, "the argument '%s' has strides, so an access needs an index for each axis",
           buffer->name->data);
}

static void check(TvmNode *node, void *data);

static void check_fields(Checker *checker, const TvmNode *node) {
    TvmTable *outer_seen = checker->seen;
    const TvmNode *binder = NULL;
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        if (field->type == TVM_FIELD_binder) {
            binder = TVM_FIELD_OF(node, node, field);
            bind_local(checker, binder);
            checker->seen = tvm_table();
        } else if (field->type == TVM_FIELD_node && TVM_FIELD_OF(node, node, field)) {
            check(TVM_FIELD_OF(node, node, field), checker);
        } else if (field->type == TVM_FIELD_list) {
            const TvmArray *list = TVM_FIELD_OF(list, node, field);
            for (int64_t i = 0; i < list->count; i++)
                check(tvm_at(list, i), checker);
        }
    }
    if (binder) tvm_table_set(checker->bound, binder, NULL);
    checker->seen = outer_seen;
}

static void check_reducer(Checker *checker, const TvmReducerNode *reducer) {
    check(reducer->identity, checker);
    TvmTable *outer_seen = checker->seen;
    checker->seen = tvm_table();
    for (int64_t i = 0; i < reducer->lhs->count; i++) {
        bind_local(checker, tvm_at(reducer->lhs, i));
        bind_local(checker, tvm_at(reducer->rhs, i));
    }
    check(reducer->result, checker);
    for (int64_t i = 0; i < reducer->lhs->count; i++) {
        tvm_table_set(checker->bound, tvm_at(reducer->lhs, i), NULL);
        tvm_table_set(checker->bound, tvm_at(reducer->rhs, i), NULL);
    }
    checker->seen = outer_seen;
}

static void check(TvmNode *node, void *data) {
    Checker *checker = data;
    if (checker->fault || tvm_table_get(checker->seen, node)) return;
    tvm_check_depth();
    if (node->weight >= TVM_HEAVY) tvm_table_set(checker->seen, node, node);
    if (TVM_IS(Var, node) || TVM_IS(Buffer, node)) {
        if (tvm_table_get(checker->bound, node)) return;
        report(checker, "%s is used where it is not bound", describe(node));
    } else if (tvm_info(node)->is_unique || TVM_IS(Reduce, node)) {
        report(checker, "a %s belongs in a te.compute, not in loops",
               tvm_kind_name(tvm_kind(node)));
    } else if (TVM_IS(Reducer, node)) {
        check_reducer(checker, TVM_CAST(Reducer, node));
    } else {
        check_access(checker, node);
        check_fields(checker, node);
    }
}

static void bind_on_entry(Checker *checker, const TvmArray *candidates) {
    for (int64_t i = 0; i < candidates->count; i++) {
        const TvmVarNode *var = TVM_AS(Var, tvm_at(candidates, i));
        if (!var || var->extent) continue;
        tvm_table_set(checker->on_entry, var, var);
        tvm_table_set(checker->bound, var, var);
    }
}

static void bind_params(Checker *checker, const TvmArray *params) {
    for (int64_t i = 0; i < params->count; i++) {
        const TvmVarNode *var = TVM_AS(Var, tvm_at(params, i));
        if (var && var->extent) report(checker, "the axis '%s' is an argument", var->name->data);
        bind(checker, tvm_at(params, i));
    }
    bind_on_entry(checker, params);
    for (int64_t i = 0; i < params->count; i++) {
        const TvmBufferNode *buffer = TVM_AS(Buffer, tvm_at(params, i));
        if (!buffer) continue;
        tvm_table_set(checker->on_entry, buffer, buffer);
        bind_on_entry(checker, buffer->strides);
        for (int64_t axis = 0; axis < buffer->shape->count; axis++) {
            const TvmVector *sizes = tvm_collect(tvm_at(buffer->shape, axis), TVM_NODE_Var);
            bind_on_entry(checker, tvm_vector_to_list(sizes));
        }
    }
    for (int64_t i = 0; i < params->count; i++) {
        const TvmBufferNode *buffer = TVM_AS(Buffer, tvm_at(params, i));
        if (buffer) check_layout(checker, buffer);
    }
}

/* What is wrong with a PrimFunc, or none. */
TVM_REGISTER(find_scope_fault, "tir.find_scope_fault") {
    const TvmPrimFuncNode *func = TVM_CAST(PrimFunc, tvm_arg_node(args, 0, TVM_NODE_PrimFunc));
    Checker checker = {tvm_table(), tvm_table(), tvm_table(), NULL};
    bind_params(&checker, func->params);
    for (int64_t i = 0; i < func->requirements->count; i++) {
        const TvmExpr *condition = TVM_CAST(Requirement, tvm_at(func->requirements, i))->condition;
        check_on_entry(&checker, condition, "a requirement");
    }
    check(func->body, &checker);
    return tvm_value_object(checker.fault ? tvm_string(checker.fault) : NULL);
}
