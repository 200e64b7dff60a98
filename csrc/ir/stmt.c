/* csrc/ir/stmt.c: making control flow, with sequences kept flat and constant branches taken. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/verify.h"

TvmStmt *tvm_for(TvmExpr *var, TvmExpr *min, TvmExpr *extent, TvmLoopKind kind, TvmStmt *body) {
    return TVM_NEW_VERIFIED(For, .var = var, .min = min, .extent = extent, .kind = kind,
                            .body = body);
}

TvmStmt *tvm_let(TvmExpr *var, TvmExpr *value, TvmStmt *body) {
    return TVM_NEW_VERIFIED(Let, .var = var, .value = value, .body = body);
}

TvmStmt *tvm_if(TvmExpr *condition, TvmStmt *if_true, TvmStmt *if_false) {
    TvmIfNode node = {.condition = condition, .if_true = if_true};
    node.if_false = tvm_is_nothing(if_false) ? NULL : if_false;
    tvm_verify(TVM_NODE_If, &node);
    if (tvm_is_int(condition, 1)) return if_true;
    if (tvm_is_int(condition, 0)) return if_false ? if_false : tvm_nothing();
    return tvm_node_make(TVM_NODE_If, &node);
}

static void append_flat(TvmVector *flat, const TvmArray *statements) {
    tvm_check_depth();
    for (int64_t i = 0; i < statements->count; i++) {
        TvmStmt *statement = tvm_at(statements, i);
        if (TVM_IS(Seq, statement)) {
            append_flat(flat, TVM_CAST(Seq, statement)->statements);
        } else if (statement) {
            tvm_vector_push(flat, statement);
        }
    }
}

TvmStmt *tvm_seq(TvmArray *statements) {
    TvmVector *flat = tvm_vector();
    append_flat(flat, statements);
    if (flat->count == 1 && tvm_is_stmt(flat->items[0])) return flat->items[0];
    return TVM_NEW_VERIFIED(Seq, .statements = tvm_vector_to_list(flat));
}

TvmStmt *tvm_allocate_all(const TvmVector *buffers, TvmStmt *body) {
    for (int64_t i = buffers->count - 1; i >= 0; i--)
        body = TVM_NEW(Allocate, .buffer = buffers->items[i], .body = body);
    return body;
}

TvmStmt *tvm_nothing(void) {
    return TVM_NEW(Seq, .statements = NULL);
}

bool tvm_is_nothing(const TvmStmt *statement) {
    const TvmSeqNode *sequence = TVM_AS(Seq, statement);
    return !statement || (sequence && sequence->statements->count == 0);
}

TvmNode *tvm_func_with_body(const TvmNode *func, TvmStmt *body) {
    TvmPrimFuncNode copy = *TVM_CAST(PrimFunc, func);
    copy.body = body;
    return tvm_node_make_verified(TVM_NODE_PrimFunc, &copy);
}
