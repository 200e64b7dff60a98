/* csrc/tir/order_calls.c: gives each impure call a statement of its own.
 *
 *   before:  B[i] = select(A[i] < 0, f(i), 0) * 0
 *   after:   allocate result[1] { if A[i] < 0 { result[0] = f(i) }
 *                                 B[i] = select(A[i] < 0, result[0], 0) * 0 }
 *
 * Passes may drop or repeat an expression, but they run each store exactly as often as before. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/memo.h"
#include "tir/passes.h"

/* One call of a statement, which may occur in it several times. */
typedef struct Site {
    TvmNode *result;  /* a buffer; NULL for a void call */
    TvmNode *is_made; /* a buffer; NULL unless it first occurs in the arm of a Select */
} Site;

typedef struct Orderer {
    TvmTable *sites;
    TvmVector *buffers;    /* to allocate around the statement */
    TvmVector *resets;     /* the stores that clear each `is_made` */
    TvmVector *statements; /* of the current scope */
    TvmMemo memo;
    bool is_in_arm;
} Orderer;

static TvmNode *extract(TvmNode *node, void *data);

static TvmNode *new_cell(Orderer *orderer, const char *name, DLDataType dtype) {
    TvmNode *buffer =
        tvm_buffer(name, tvm_with_lanes(dtype, 1), TVM_LIST(tvm_int(dtype.lanes)), TVM_SCOPE_LOCAL);
    tvm_vector_push(orderer->buffers, buffer);
    return buffer;
}

static TvmArray *whole(const TvmNode *cell) {
    int64_t lanes = 1;
    tvm_int_value(tvm_at(TVM_CAST(Buffer, cell)->shape, 0), &lanes);
    return TVM_LIST(tvm_ramp(tvm_int(0), tvm_int(1), lanes));
}

static TvmStmt *assign(TvmNode *cell, TvmExpr *value) {
    return cell ? tvm_store(cell, whole(cell), value, NULL) : TVM_NEW(Evaluate, .value = value);
}

/* The call with its arguments' calls extracted. A statement needs no site to tell it apart. */
static TvmExpr *bare_call(Orderer *orderer, TvmExpr *expr) {
    TvmForeignNode call = *TVM_CAST(Foreign, tvm_mutate_children(expr, extract, orderer));
    call.site = 0;
    return tvm_node_make(TVM_NODE_Foreign, &call);
}

static Site *new_site(Orderer *orderer, const TvmForeignNode *call) {
    Site *site = TVM_ALLOCATE(Site, 1);
    if (!call->is_void) site->result = new_cell(orderer, "result", call->header.dtype);
    if (orderer->is_in_arm) {
        site->is_made = new_cell(orderer, "is_made", TVM_BOOL);
        tvm_vector_push(orderer->resets, assign(site->is_made, tvm_bool(false)));
    }
    return site;
}

static TvmExpr *extract_call(Orderer *orderer, TvmExpr *expr) {
    const TvmForeignNode *call = TVM_CAST(Foreign, expr);
    TvmExpr *key = tvm_int(call->site ? call->site : -(int64_t)expr->serial);
    Site *known = tvm_table_get(orderer->sites, key);
    Site *site = known ? known : new_site(orderer, call);
    tvm_table_set(orderer->sites, key, site);
    if (!known || site->is_made) {
        TvmStmt *making = assign(site->result, bare_call(orderer, expr));
        if (site->is_made) {
            making = tvm_if(tvm_not(tvm_load(site->is_made, whole(site->is_made), NULL)),
                            tvm_seq(TVM_LIST(making, assign(site->is_made, tvm_bool(true)))), NULL);
        }
        tvm_vector_push(orderer->statements, making);
    }
    return site->result ? tvm_load(site->result, whole(site->result), NULL)
                        : tvm_int_of(expr->dtype, 0);
}

/* Replaces `*expr`, and returns the statements that must run before it. */
static TvmStmt *extract_scope(const Orderer *outer, TvmExpr **expr, bool is_arm) {
    Orderer inner = *outer;
    inner.statements = tvm_vector();
    inner.memo = tvm_memo_inside(&outer->memo);
    inner.is_in_arm |= is_arm;
    *expr = extract(*expr, &inner);
    return tvm_seq(tvm_vector_to_list(inner.statements));
}

static TvmExpr *extract_select(Orderer *orderer, TvmSelectNode select) {
    TvmExpr *condition = extract(select.condition, orderer);
    if (select.if_true->has_effects || select.if_false->has_effects) {
        /* The calls may write what the condition reads. */
        TvmNode *chosen = new_cell(orderer, "chosen", TVM_BOOL);
        tvm_vector_push(orderer->statements, assign(chosen, condition));
        condition = tvm_load(chosen, whole(chosen), NULL);
        TvmStmt *if_true = extract_scope(orderer, &select.if_true, true);
        TvmStmt *if_false = extract_scope(orderer, &select.if_false, true);
        tvm_vector_push(orderer->statements, tvm_if(condition, if_true, if_false));
    }
    return tvm_select(condition, select.if_true, select.if_false);
}

static TvmExpr *extract_bind(Orderer *orderer, TvmBindNode bind) {
    TvmExpr *value = extract(bind.value, orderer);
    TvmStmt *calls = extract_scope(orderer, &bind.body, false);
    if (!tvm_is_nothing(calls))
        tvm_vector_push(orderer->statements, tvm_let(bind.var, value, calls));
    return tvm_bind(bind.var, value, bind.body);
}

static TvmNode *extract(TvmNode *node, void *data) {
    Orderer *orderer = data;
    if (!node->has_effects || tvm_is_stmt(node)) return node;
    TvmNode *result = tvm_memo_find(&orderer->memo, node);
    if (result) return result;
    tvm_check_depth();
    const TvmSelectNode *select = TVM_AS(Select, node);
    if (TVM_IS(Foreign, node) && !TVM_CAST(Foreign, node)->is_pure) {
        result = extract_call(orderer, node);
    } else if (select && select->condition->dtype.lanes == 1) {
        result = extract_select(orderer, *select);
    } else if (TVM_IS(Bind, node)) {
        result = extract_bind(orderer, *TVM_CAST(Bind, node));
    } else {
        result = tvm_mutate_children(node, extract, orderer);
    }
    tvm_table_set(orderer->memo.results, node, result);
    return result;
}

static void count_effect(TvmNode *node, void *count) {
    *(int *)count += node->has_effects;
}

/* The impure call that is the statement's whole value, if it has no other. */
static TvmExpr *sole_call(const TvmStmt *statement) {
    const TvmStoreNode *store = TVM_AS(Store, statement);
    TvmExpr *value = store && !store->predicate ? store->value : NULL;
    if (TVM_IS(Evaluate, statement)) value = TVM_CAST(Evaluate, statement)->value;
    if (!TVM_IS(Foreign, value) || TVM_CAST(Foreign, value)->is_pure) return NULL;
    int count = 0;
    tvm_visit_children(statement, count_effect, &count);
    tvm_visit_children(value, count_effect, &count);
    return count == 1 ? value : NULL;
}

static TvmNode *order_statement(TvmNode *statement, void *data);

/* A condition's calls are made again before each trip. */
static TvmStmt *order_while(const TvmWhileNode *loop) {
    TvmNode *goes_on = tvm_buffer("goes_on", TVM_BOOL, TVM_LIST(tvm_int(1)), TVM_SCOPE_LOCAL);
    TvmStmt *test = order_statement(assign(goes_on, loop->condition), NULL);
    TvmStmt *trips = TVM_NEW(While, .condition = tvm_load(goes_on, whole(goes_on), NULL),
                             .body = tvm_seq(TVM_LIST(loop->body, test)));
    return TVM_NEW(Allocate, .buffer = goes_on, .body = tvm_seq(TVM_LIST(test, trips)));
}

static TvmNode *order_statement(TvmNode *statement, void *data) {
    (void)data;
    if (!statement->has_effects || !tvm_is_stmt(statement)) return statement;
    const TvmWhileNode *loop = TVM_AS(While, statement);
    if (loop && loop->condition->has_effects) return order_while(loop);
    Orderer orderer = {tvm_table_structural(), tvm_vector(),          tvm_vector(),
                       tvm_vector(),           tvm_memo_inside(NULL), false};
    TvmExpr *call = sole_call(statement);
    if (call) tvm_table_set(orderer.memo.results, call, bare_call(&orderer, call));
    statement = tvm_mutate_children(statement, extract, &orderer);
    TvmStmt *body = tvm_seq(TVM_LIST(tvm_seq(tvm_vector_to_list(orderer.resets)),
                                     tvm_seq(tvm_vector_to_list(orderer.statements)), statement));
    return tvm_allocate_all(orderer.buffers, body);
}

TvmNode *tvm_tir_order_calls(TvmNode *func) {
    return func->has_effects ? tvm_rewrite(func, order_statement, NULL) : func;
}
