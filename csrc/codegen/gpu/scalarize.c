/* csrc/codegen/gpu/scalarize.c: spell out the lanes of vectors, and turn predicates into branches.
 *
 *   before:  B[ramp(i, 1, 2)] = A[ramp(i, 1, 2)] * 2 where mask
 *   after:   local v = A[i] * 2  local w = A[i + 1] * 2
 *            if mask0 then B[i] = v end  if mask1 then B[i + 1] = w end
 *
 * A GPU's thread computes on scalars. The loads of a statement all come before its stores, so the
 * device's compiler can join adjacent ones again. */
#include "codegen/gpu/kernel.h"

#include "ir/error.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "tir/facts.h"

#include <string.h>

typedef struct Lane {
    TvmVector *all; /* of Lane */
    int64_t number;
    TvmTable *results;
} Lane;

static Lane *lane_numbered(TvmVector *lanes, int64_t number) {
    while (lanes->count <= number) {
        Lane *lane = TVM_ALLOCATE(Lane, 1);
        *lane = (Lane){lanes, lanes->count, tvm_table()};
        tvm_vector_push(lanes, lane);
    }
    return lanes->items[number];
}

static TvmNode *in_lane(TvmNode *expr, void *data);

/* Such an access is never made, and GLSL refuses it even so. */
static bool is_outside(const TvmNode *buffer, const TvmExpr *offset) {
    int64_t constant = 0;
    if (!tvm_int_value(offset, &constant)) return false;
    bool is_global = TVM_CAST(Buffer, buffer)->scope == TVM_SCOPE_GLOBAL;
    return constant < 0 || (!is_global && constant >= tvm_gpu_elements(buffer));
}

static TvmExpr *load_in_lane(const TvmLoadNode *load, Lane *lane) {
    TvmExpr *offset = in_lane(tvm_access_offset(load->buffer, load->indices), lane);
    if (is_outside(load->buffer, offset)) return tvm_int_of(load->buffer->dtype, 0);
    TvmExpr *value = tvm_load(load->buffer, TVM_LIST(offset), NULL);
    if (!load->predicate) return value;
    return tvm_select(in_lane(load->predicate, lane), value, tvm_int_of(value->dtype, 0));
}

/* Much of a lane is constant, and the makers of expressions fold that. */
static TvmExpr *compound_in_lane(TvmExpr *expr, Lane *lane) {
    tvm_check_depth();
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (binary)
        return tvm_binary(tvm_kind(expr), in_lane(binary->a, lane), in_lane(binary->b, lane));
    switch (tvm_kind(expr)) {
    case TVM_NODE_Address: return expr;
    case TVM_NODE_Not: return tvm_not(in_lane(TVM_CAST(Not, expr)->a, lane));
    case TVM_NODE_Cast: return tvm_cast(expr->dtype, in_lane(TVM_CAST(Cast, expr)->value, lane));
    case TVM_NODE_Select: {
        const TvmSelectNode *select = TVM_CAST(Select, expr);
        return tvm_select(in_lane(select->condition, lane), in_lane(select->if_true, lane),
                          in_lane(select->if_false, lane));
    }
    case TVM_NODE_Var:
        return tvm_var(TVM_CAST(Var, expr)->name->data, tvm_with_lanes(expr->dtype, 1));
    case TVM_NODE_Broadcast: return in_lane(TVM_CAST(Broadcast, expr)->value, lane);
    case TVM_NODE_Load: return load_in_lane(TVM_CAST(Load, expr), lane);
    case TVM_NODE_Ramp: {
        TvmExpr *stride = in_lane(TVM_CAST(Ramp, expr)->stride, lane);
        return tvm_add(in_lane(TVM_CAST(Ramp, expr)->base, lane),
                       tvm_mul(stride, tvm_integer_like(stride, lane->number)));
    }
    case TVM_NODE_Bind: {
        const TvmBindNode *bind = TVM_CAST(Bind, expr);
        return tvm_bind(in_lane(bind->var, lane), in_lane(bind->value, lane),
                        in_lane(bind->body, lane));
    }
    default: break;
    }
    TvmExpr *result = tvm_mutate_children(expr, in_lane, lane);
    if (expr->dtype.lanes <= 1) return result;
    TvmAnyNode scalar;
    memcpy(&scalar, result, tvm_info(result)->size);
    scalar.header.dtype.lanes = 1;
    return tvm_node_make(tvm_kind(result), &scalar);
}

/* A scalar is the same in every lane. */
static TvmNode *in_lane(TvmNode *expr, void *data) {
    Lane *lane = data;
    if (expr->dtype.lanes <= 1 && expr->weight <= 1) return expr;
    if (expr->dtype.lanes <= 1) lane = lane->all->items[0];
    TvmExpr *result = tvm_table_get(lane->results, expr);
    if (!result) result = compound_in_lane(expr, lane);
    tvm_table_set(lane->results, expr, result);
    return result;
}

static TvmStmt *inside_lets(const TvmFormula *lets, TvmStmt *body) {
    for (int64_t i = lets->vars->count - 1; i >= 0; i--)
        body = tvm_let(lets->vars->items[i], lets->values->items[i], body);
    return body;
}

static TvmExpr *read_early(TvmFormula *lets, int lanes, TvmExpr *expr) {
    return lanes == 1 || tvm_is_pure(expr) ? expr : tvm_step(lets, "lane", expr);
}

static TvmStmt *scalar_stores(TvmVector *lanes, const TvmStoreNode *store) {
    TvmExpr *offset = tvm_access_offset(store->buffer, store->indices);
    int count = offset->dtype.lanes;
    TvmFormula lets = tvm_formula();
    TvmVector *stores = tvm_vector();
    for (int i = 0; i < count; i++) {
        Lane *lane = lane_numbered(lanes, i);
        TvmExpr *value = read_early(&lets, count, in_lane(store->value, lane));
        TvmExpr *place = read_early(&lets, count, in_lane(offset, lane));
        if (is_outside(store->buffer, place)) continue;
        TvmExpr *is_on = store->predicate ? in_lane(store->predicate, lane) : tvm_bool(true);
        tvm_vector_push(stores,
                        tvm_if(read_early(&lets, count, is_on),
                               tvm_store(store->buffer, TVM_LIST(place), value, NULL), NULL));
    }
    return inside_lets(&lets, tvm_seq(tvm_vector_to_list(stores)));
}

/* A branch for each lane would keep the loads of padded rows apart. */
static TvmStmt *split_store(TvmVector *lanes, const TvmStoreNode *store) {
    const TvmSelectNode *select = TVM_AS(Select, store->value);
    if (!select || store->value->dtype.lanes == 1) return scalar_stores(lanes, store);
    if (select->condition->dtype.lanes > 1 && !TVM_IS(Broadcast, select->condition))
        return scalar_stores(lanes, store);
    TvmStoreNode if_true = *store, if_false = *store;
    if_true.value = select->if_true;
    if_false.value = select->if_false;
    return tvm_if(in_lane(select->condition, lanes->items[0]), scalar_stores(lanes, &if_true),
                  scalar_stores(lanes, &if_false));
}

static TvmStmt *each_lane(TvmVector *lanes, TvmStmt *statement, int count) {
    TvmVector *copies = tvm_vector();
    for (int i = 0; i < count; i++)
        tvm_vector_push(copies, tvm_mutate_children(statement, in_lane, lane_numbered(lanes, i)));
    return tvm_seq(tvm_vector_to_list(copies));
}

/* No other thread sees a private buffer, and no device has atomics for one. */
static TvmStmt *plain_if_private(TvmStmt *statement) {
    const TvmAtomicAddNode *add = TVM_CAST(AtomicAdd, statement);
    TvmScope scope = TVM_CAST(Buffer, add->buffer)->scope;
    if (scope == TVM_SCOPE_GLOBAL || scope == TVM_SCOPE_SHARED) return statement;
    TvmExpr *sum = tvm_add(tvm_load(add->buffer, add->indices, NULL), add->value);
    return tvm_store(add->buffer, add->indices, sum, NULL);
}

static TvmNode *scalarize(TvmNode *node, void *data) {
    tvm_check_depth();
    TvmVector *lanes = data;
    switch (tvm_kind(node)) {
    case TVM_NODE_Prefetch: return tvm_nothing();
    case TVM_NODE_Store: return split_store(lanes, TVM_CAST(Store, node));
    case TVM_NODE_AtomicAdd: return plain_if_private(each_lane(lanes, node, 1));
    case TVM_NODE_Assert:
        return each_lane(lanes, node, TVM_CAST(Assert, node)->condition->dtype.lanes);
    case TVM_NODE_Evaluate:
        return each_lane(lanes, node, TVM_CAST(Evaluate, node)->value->dtype.lanes);
    case TVM_NODE_Let: {
        const TvmLetNode *let = TVM_CAST(Let, node);
        TvmStmt *body = scalarize(let->body, lanes);
        for (int i = let->var->dtype.lanes - 1; i >= 0; i--) {
            Lane *lane = lane_numbered(lanes, i);
            body = tvm_let(in_lane(let->var, lane), in_lane(let->value, lane), body);
        }
        return body;
    }
    default:
        return tvm_is_stmt(node) ? tvm_mutate_children(node, scalarize, lanes)
                                 : in_lane(node, lanes->items[0]);
    }
}

TvmStmt *tvm_gpu_scalarize(TvmStmt *body) {
    TvmVector *lanes = tvm_vector();
    lane_numbered(lanes, 0);
    return scalarize(body, lanes);
}
