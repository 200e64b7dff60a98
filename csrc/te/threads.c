/* csrc/te/threads.c: what lowering must know of the stages that run on a GPU's threads. */
#include "te/threads.h"

#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/visit.h"
#include "tir/bindings.h"

TvmLoopKind tvm_thread_axis_kind(const TvmExpr *axis) {
    const char *const *texts = tvm_enum_texts(TVM_FIELD_LoopKind);
    for (int kind = TVM_LOOP_BLOCK_X; texts[kind]; kind++) {
        if (strcmp(tvm_te_axis_name(axis), texts[kind]) == 0) return (TvmLoopKind)kind;
    }
    return TVM_LOOP_SERIAL;
}

const TvmLoopNode *tvm_stage_loop_of_kind(const TvmStageNode *stage, TvmLoopKind kind) {
    for (int64_t i = 0; i < stage->loops->count; i++) {
        if (tvm_stage_loop(stage, i)->kind == kind) return tvm_stage_loop(stage, i);
    }
    return NULL;
}

bool tvm_schedule_uses_threads(const TvmSchedule *schedule) {
    for (int64_t i = 0; i < schedule->stages->count; i++) {
        const TvmStageNode *stage = tvm_schedule_stage(schedule, i);
        if (stage->is_inlined) continue;
        if (stage->scope >= TVM_SCOPE_SHARED || stage->env_threads->count > 0) return true;
        for (int64_t j = 0; j < stage->loops->count; j++) {
            if (tvm_stage_loop(stage, j)->thread) return true;
        }
    }
    return false;
}

TvmScope tvm_stage_inner_scope(const TvmStageNode *stage) {
    const char *name = tvm_te_name(stage->tensor);
    if (stage->env_threads->count > 0)
        tvm_raise("env_threads: stage '%s' is inside another's kernel, and cannot start one", name);
    bool is_divided = stage->store_predicate != NULL;
    for (int64_t i = 0; i < stage->loops->count; i++) {
        const TvmLoopNode *loop = tvm_stage_loop(stage, i);
        if (!tvm_is_launch_kind(loop->kind) || tvm_te_is_reduce_axis(loop->axis)) continue;
        bool is_reached = stage->scope == TVM_SCOPE_WARP
                              ? loop->kind == TVM_LOOP_THREAD_X
                              : tvm_is_thread_kind(loop->kind) && stage->scope != TVM_SCOPE_LOCAL;
        if (!is_reached) {
            tvm_raise(
                "bind: stage '%s' shares out its loop '%s' by %s, but each keeps its own part "
                "of the result; %s",
                name, tvm_te_axis_name(loop->axis), tvm_te_axis_name(loop->thread),
                tvm_is_thread_kind(loop->kind) ? "give it the scope \"shared\""
                                               : "compute it at the root");
        }
        is_divided = true;
    }
    if (stage->store_predicate && stage->scope == TVM_SCOPE_LOCAL) {
        tvm_raise("set_store_predicate: stage '%s' is local, so every thread must store it", name);
    }
    if (stage->scope != TVM_SCOPE_GLOBAL) return stage->scope;
    return is_divided ? TVM_SCOPE_SHARED : TVM_SCOPE_LOCAL;
}

static bool is_shared_across(TvmScope scope, TvmLoopKind kind) {
    if (scope == TVM_SCOPE_WARP) return kind == TVM_LOOP_THREAD_X;
    return scope == TVM_SCOPE_SHARED && (tvm_is_thread_kind(kind) || kind == TVM_LOOP_VIRTUAL);
}

TvmStmt *tvm_readers_of_scope(TvmScope scope, const TvmVector *around, TvmStmt *reader) {
    for (int64_t i = around->count - 1; scope >= TVM_SCOPE_SHARED && i >= 0; i--) {
        const TvmForNode *loop = TVM_AS(For, around->items[i]);
        const TvmLetNode *let = TVM_AS(Let, around->items[i]);
        if (loop && is_shared_across(scope, loop->kind))
            reader = tvm_for(loop->var, loop->min, loop->extent, loop->kind, reader);
        if (let) reader = tvm_substitute_one(reader, let->var, let->value);
    }
    return reader;
}

static bool moves_with(const TvmSpan *spans, int64_t rank, const TvmVector *around, int64_t level) {
    for (int64_t axis = 0; axis < rank; axis++) {
        TvmExpr *ends[] = {spans[axis].start, spans[axis].needed.min, spans[axis].needed.max};
        for (int end = 0; end < 3; end++) {
            if (!ends[end]) continue;
            TvmExpr *expanded = tvm_expand_lets(around, level + 1, ends[end]);
            if (tvm_mentions(expanded, TVM_CAST(For, around->items[level])->var)) return true;
        }
    }
    return false;
}

void tvm_stage_check_threads_agree(const TvmStageNode *stage, const TvmSpan *spans,
                                   const TvmVector *around) {
    for (int64_t i = 0; i < around->count; i++) {
        const TvmForNode *outer = TVM_AS(For, around->items[i]);
        if (!outer || !tvm_is_launch_kind(outer->kind)) continue;
        const TvmLoopNode *own = tvm_stage_loop_of_kind(stage, outer->kind);
        if (!own || !moves_with(spans, stage->axis->count, around, i)) continue;
        tvm_raise("bind: stage '%s' shares out its loop '%s' by %s, but each of those threads "
                  "needs another part of it, in '%s'; compute it outside that loop, or give it the "
                  "scope \"shared\"",
                  tvm_te_name(stage->tensor), tvm_te_axis_name(own->axis),
                  tvm_te_axis_name(own->thread), tvm_te_axis_name(outer->var));
    }
}

TvmStmt *tvm_stage_add_env_threads(const TvmStageNode *stage, TvmStmt *body) {
    for (int64_t i = stage->env_threads->count - 1; i >= 0; i--) {
        const TvmVarNode *axis = TVM_CAST(Var, tvm_at(stage->env_threads, i));
        if (!axis->extent) continue;
        body = tvm_for(tvm_var("thread", TVM_INDEX), tvm_int(0), axis->extent,
                       tvm_thread_axis_kind(&axis->header), body);
    }
    return body;
}

TvmStmt *tvm_nest_predicate_store(const TvmNest *nest, TvmStmt *store) {
    const TvmStageNode *stage = nest->storage->stage;
    if (!stage->store_predicate) return store;
    store = tvm_if(stage->store_predicate, store, NULL);
    const TvmVector *axes = tvm_collect(stage->store_predicate, TVM_NODE_Var);
    for (int64_t i = 0; i < axes->count; i++) {
        TvmLoopKind kind = tvm_thread_axis_kind(axes->items[i]);
        const TvmLoopNode *plan = tvm_stage_loop_of_kind(stage, kind);
        if (!plan) {
            tvm_raise("set_store_predicate: stage '%s' has no loop that is bound to %s",
                      tvm_te_name(stage->tensor), tvm_te_axis_name(axes->items[i]));
        }
        const TvmNestLoop *loop = &nest->loops[tvm_stage_find_loop(stage, plan->axis)];
        store = tvm_substitute_one(store, axes->items[i], loop->var);
        if (loop->is_reduce) store = tvm_for(loop->var, tvm_int(0), loop->extent, kind, store);
    }
    return store;
}
