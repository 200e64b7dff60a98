/* csrc/codegen/llvm/select.c: a Select, with a branch only where nothing cheaper is safe.
 *
 *   select(c, x + 1, y)    a select instruction: neither arm can fault
 *   select(c, A[i], 0)     *(c ? &A[i] : &zero), since padding is in the hottest loops
 *   select(c, A[i], B[i])  a branch */
#include "codegen/llvm/emitter.h"

static TvmExpr *unbroadcast(TvmExpr *expr) {
    return TVM_IS(Broadcast, expr) ? TVM_CAST(Broadcast, expr)->value : expr;
}

static bool is_constant(TvmExpr *expr) {
    return TVM_IS(IntImm, unbroadcast(expr)) || TVM_IS(FloatImm, unbroadcast(expr));
}

/* The load where the condition holds, and elsewhere the constant. */
typedef struct Padding {
    TvmExpr *condition;
    const TvmLoadNode *load;
    TvmExpr *constant; /* a scalar */
} Padding;

/* Also sees through selects that nest with one constant, as the padding of each axis may. */
static bool match_padding(TvmEmitter *emitter, const TvmSelectNode *select, Padding *padding) {
    enum { DEEPEST = TVM_MAX_RANK };
    *padding = (Padding){.condition = tvm_bool(true)};
    for (int depth = 0; select && depth < DEEPEST; depth++) {
        bool is_constant_first = !is_constant(select->if_false);
        TvmExpr *constant = unbroadcast(is_constant_first ? select->if_true : select->if_false);
        TvmExpr *other = unbroadcast(is_constant_first ? select->if_false : select->if_true);
        TvmExpr *condition = unbroadcast(select->condition);
        if (!is_constant(constant) || condition->dtype.lanes > 1) return false;
        if (depth > 0 &&
            (!tvm_node_equal(constant, padding->constant) || tvm_reads_memory(emitter, condition)))
            return false;
        padding->constant = constant;
        padding->condition =
            tvm_and(padding->condition, is_constant_first ? tvm_not(condition) : condition);
        padding->load = TVM_AS(Load, other);
        if (padding->load) return tvm_suits_load_if(emitter, padding->load);
        select = TVM_AS(Select, other);
    }
    return false;
}

static LLVMValueRef emit_padding(TvmEmitter *emitter, const Padding *padding) {
    LLVMValueRef condition = tvm_emit_expr(emitter, padding->condition);
    LLVMValueRef constant = tvm_llvm_splat(emitter, tvm_emit_expr(emitter, padding->constant),
                                           padding->load->header.dtype.lanes);
    return tvm_emit_load_if(emitter, padding->load, condition, constant);
}

static LLVMValueRef emit_branches(TvmEmitter *emitter, const TvmSelectNode *select,
                                  LLVMValueRef condition) {
    TvmExpr *arms[] = {select->if_true, select->if_false};
    LLVMBasicBlockRef blocks[] = {tvm_llvm_block(emitter, "then"), tvm_llvm_block(emitter, "else")};
    LLVMBasicBlockRef join = tvm_llvm_block(emitter, "join");
    LLVMValueRef values[2];
    LLVMBuildCondBr(emitter->builder, condition, blocks[0], blocks[1]);
    for (int arm = 0; arm < 2; arm++) {
        tvm_llvm_continue_in(emitter, blocks[arm]);
        values[arm] = tvm_emit_isolated(emitter, arms[arm]);
        blocks[arm] = LLVMGetInsertBlock(emitter->builder);
        LLVMBuildBr(emitter->builder, join);
    }
    tvm_llvm_continue_in(emitter, join);
    LLVMValueRef result = LLVMBuildPhi(emitter->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(result, values, blocks, 2);
    return result;
}

LLVMValueRef tvm_emit_select(TvmEmitter *emitter, const TvmSelectNode *select) {
    Padding padding;
    if (!emitter->gpu && match_padding(emitter, select, &padding))
        return tvm_llvm_splat(emitter, emit_padding(emitter, &padding), select->header.dtype.lanes);

    TvmExpr *test = unbroadcast(select->condition);
    LLVMValueRef condition = tvm_emit_expr(emitter, test);
    if (test->dtype.lanes == 1 &&
        (tvm_reads_memory(emitter, select->if_true) || tvm_reads_memory(emitter, select->if_false)))
        return emit_branches(emitter, select, condition);
    LLVMValueRef if_true = tvm_emit_expr(emitter, select->if_true);
    LLVMValueRef if_false = tvm_emit_expr(emitter, select->if_false);
    return LLVMBuildSelect(emitter->builder, condition, if_true, if_false, "");
}
