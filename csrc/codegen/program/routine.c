/* csrc/codegen/program/routine.c: cut a function's body into kernels and packed calls.
 *
 *   before:  allocate T { for i in parallel(n) { T[i] = ... }  blas(T, B)  C[0] = 1  C[1] = 2 }
 *   after:   T in the arena
 *            kernel(n, T) with n tasks;  packed blas(T, B);  kernel(C) with one task
 *
 * A cut is made only to reach a parallel loop, a packed call or a large buffer, so serial
 * neighbours stay in one kernel. A Let on the way becomes a value of the plan, and an If leaves the
 * steps of its other branch with no tasks. For a GPU, each launch is a piece. */
#include "codegen/program/routine.h"

#include "codegen/codegen.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/visit.h"
#include "tir/gpu/gpu.h"
#include "tir/passes.h"

/* Up to this many elements, a buffer does better inside its kernel, on the stack. */
enum { SMALL_BUFFER_ELEMENTS = 256 };

typedef struct Cutter {
    TvmRoutine *routine;
    TvmTable *operands;    /* by buffer */
    TvmTable *definitions; /* of the Lets that were cut through */
    TvmExpr *condition;    /* under which the statement in hand runs */
} Cutter;

static TvmExpr *resolve(const Cutter *cutter, TvmExpr *expr) {
    return tvm_substitute(expr, cutter->definitions);
}

static TvmExpr *zero_unless_run(const Cutter *cutter, TvmExpr *count) {
    count = resolve(cutter, count);
    return tvm_is_int(cutter->condition, 1) ? count
                                            : tvm_select(cutter->condition, count, tvm_int(0));
}

/* ---- Where to cut ---- */

static bool belongs_in_arena(const TvmBufferNode *buffer) {
    int64_t elements;
    if (buffer->scope != TVM_SCOPE_GLOBAL) return false;
    return !tvm_int_value(tvm_product(buffer->shape), &elements) ||
           elements > SMALL_BUFFER_ELEMENTS;
}

static bool is_worth_cutting(const TvmStmt *statement) {
    if (!statement) return false;
    tvm_check_depth();
    switch (tvm_kind(statement)) {
    case TVM_NODE_CallPacked: return true;
    case TVM_NODE_For:
        if (tvm_is_launch_loop(statement)) return true;
        return tvm_is_loop(statement, TVM_LOOP_PARALLEL) &&
               tvm_is_plannable(TVM_CAST(For, statement)->extent);
    case TVM_NODE_Allocate: {
        const TvmAllocateNode *allocate = TVM_CAST(Allocate, statement);
        return belongs_in_arena(TVM_CAST(Buffer, allocate->buffer)) ||
               is_worth_cutting(allocate->body);
    }
    case TVM_NODE_Let: {
        const TvmLetNode *let = TVM_CAST(Let, statement);
        return is_worth_cutting(let->body) && tvm_is_plannable(let->value);
    }
    case TVM_NODE_If: {
        const TvmIfNode *branch = TVM_CAST(If, statement);
        return (is_worth_cutting(branch->if_true) || is_worth_cutting(branch->if_false)) &&
               tvm_is_plannable(branch->condition);
    }
    case TVM_NODE_Seq: {
        const TvmArray *statements = TVM_CAST(Seq, statement)->statements;
        for (int64_t i = 0; i < statements->count; i++) {
            if (is_worth_cutting(tvm_at(statements, i))) return true;
        }
        return false;
    }
    default: return false;
    }
}

/* ---- Pieces ---- */

static void add_operand(Cutter *cutter, TvmNode *buffer, TvmArray *shape, int64_t param) {
    TvmOperand *operand = TVM_ALLOCATE(TvmOperand, 1);
    *operand = (TvmOperand){buffer, shape, param, false};
    tvm_table_set(cutter->operands, buffer, operand);
}

static TvmPiece *add_piece(Cutter *cutter, TvmExpr *tasks) {
    TvmPiece *piece = TVM_ALLOCATE(TvmPiece, 1);
    *piece = (TvmPiece){.stage = cutter->routine->func->name->data,
                        .buffers = tvm_vector(),
                        .scalars = tvm_vector(),
                        .written = tvm_vector(),
                        .tasks = zero_unless_run(cutter, tasks),
                        .work = tvm_int(0),
                        .scratch_bytes = tvm_int(0)};
    tvm_vector_push(cutter->routine->pieces, piece);
    return piece;
}

static void add_argument(const Cutter *cutter, TvmPiece *piece, TvmNode *argument) {
    if (!TVM_IS(Buffer, argument)) {
        tvm_vector_push(piece->scalars, resolve(cutter, argument));
        return;
    }
    TvmOperand *operand = tvm_table_get(cutter->operands, argument);
    if (!operand) {
        tvm_raise("%s: buffer '%s' is used, but is neither an argument nor allocated",
                  cutter->routine->func->name->data, TVM_CAST(Buffer, argument)->name->data);
    }
    tvm_vector_push(piece->buffers, operand);
}

static void mark_written(TvmPiece *piece, TvmOperand *operand) {
    operand->is_written = true;
    if (tvm_vector_find(piece->written, operand) < 0) tvm_vector_push(piece->written, operand);
    piece->stage = TVM_CAST(Buffer, operand->buffer)->name->data;
}

static void add_packed_call(Cutter *cutter, TvmStmt *call) {
    TvmPiece *piece = add_piece(cutter, tvm_int(1));
    const TvmArray *args = TVM_CAST(CallPacked, call)->args;
    piece->code = call;
    for (int64_t i = 0; i < args->count; i++) {
        add_argument(cutter, piece, tvm_at(args, i));
    }
    /* An extern's output follows its inputs. */
    int64_t count = piece->buffers->count;
    if (count > 0) mark_written(piece, piece->buffers->items[count - 1]);
}

static TvmArray *in_place_among(const TvmArray *pairs, const TvmVector *buffers) {
    TvmVector *kept = tvm_vector();
    for (int64_t i = 0; i < pairs->count; i++) {
        const TvmInPlaceNode *pair = TVM_CAST(InPlace, tvm_at(pairs, i));
        if (tvm_vector_find(buffers, pair->input) < 0) continue;
        if (tvm_vector_find(buffers, pair->output) >= 0) tvm_vector_push(kept, pair);
    }
    return tvm_vector_to_list(kept);
}

static void inspect_statement(TvmNode *node, void *has_parallel_loop) {
    if (tvm_is_loop(node, TVM_LOOP_PARALLEL)) *(bool *)has_parallel_loop = true;
    if (!TVM_IS(CallPacked, node)) return;
    tvm_raise("the call of '%s' is inside a loop, or depends on a tensor's elements",
              TVM_CAST(CallPacked, node)->name->data);
}

static TvmPiece *add_kernel(Cutter *cutter, TvmStmt *body, TvmExpr *tasks) {
    const TvmPrimFuncNode *func = cutter->routine->func;
    TvmPiece *piece = add_piece(cutter, tasks);
    TvmCaptures captures = tvm_captures(body);
    TvmVector *params = captures.variables;
    for (int64_t i = 0; i < captures.buffers->count; i++) {
        tvm_vector_push(params, captures.buffers->items[i]);
    }
    for (int64_t i = 0; i < params->count; i++) {
        add_argument(cutter, piece, params->items[i]);
    }
    for (int64_t i = 0; i < captures.written->count; i++) {
        TvmNode *buffer = captures.written->items[i];
        if (tvm_vector_find(captures.buffers, buffer) < 0) continue;
        mark_written(piece, tvm_table_get(cutter->operands, buffer));
    }

    bool has_parallel_loop = false;
    tvm_walk(body, inspect_statement, &has_parallel_loop);
    if (has_parallel_loop) piece->work = resolve(cutter, tvm_estimate_work(body));
    piece->code =
        TVM_NEW(PrimFunc, .name = tvm_string(piece->stage), .params = tvm_vector_to_list(params),
                .in_place = in_place_among(func->in_place, captures.buffers), .body = body);
    if (!tvm_is_launch_loop(body))
        piece->scratch_bytes = resolve(cutter, tvm_kernel_scratch_bytes(piece->code));
    return piece;
}

static void add_launch(Cutter *cutter, TvmStmt *body) {
    TvmLaunch launch = tvm_launch_of(body);
    TvmPiece *piece = add_kernel(cutter, body, tvm_int(1));
    for (int axis = 0; axis < TVM_FIRST_THREAD_AXIS; axis++)
        piece->blocks[axis] = tvm_max(resolve(cutter, launch.extents[axis]), tvm_int(0));
}

static void add_single_task(Cutter *cutter, TvmStmt *body) {
    if (tvm_is_nothing(body)) return;
    /* The plan cannot count this loop's tasks, so it must not be the kernel's outermost node. */
    if (tvm_is_loop(body, TVM_LOOP_PARALLEL)) {
        TvmForNode loop = *TVM_CAST(For, body);
        TvmExpr *extent = loop.extent;
        loop.extent = tvm_var("tasks", extent->dtype);
        body = TVM_NEW(Let, .value = extent, .var = loop.extent,
                       .body = tvm_node_make(TVM_NODE_For, &loop));
    }
    add_kernel(cutter, body, tvm_int(1));
}

/* ---- Cutting ---- */

static void cut(Cutter *cutter, TvmStmt *statement);

static void cut_allocate(Cutter *cutter, const TvmAllocateNode *allocate) {
    const TvmArray *extents = TVM_CAST(Buffer, allocate->buffer)->shape;
    TvmVector *shape = tvm_vector();
    for (int64_t axis = 0; axis < extents->count; axis++) {
        tvm_vector_push(shape, zero_unless_run(cutter, tvm_at(extents, axis)));
    }
    add_operand(cutter, allocate->buffer, tvm_vector_to_list(shape), -1);
    cut(cutter, allocate->body);
}

static void cut_branches(Cutter *cutter, const TvmIfNode *branch) {
    TvmExpr *outer = cutter->condition;
    TvmExpr *condition = resolve(cutter, branch->condition);
    cutter->condition = tvm_and(outer, condition);
    cut(cutter, branch->if_true);
    cutter->condition = tvm_and(outer, tvm_not(condition));
    if (branch->if_false) cut(cutter, branch->if_false);
    cutter->condition = outer;
}

static void cut_sequence(Cutter *cutter, const TvmArray *statements) {
    TvmVector *serial = tvm_vector();
    for (int64_t i = 0; i < statements->count; i++) {
        TvmStmt *statement = tvm_at(statements, i);
        if (!is_worth_cutting(statement)) {
            tvm_vector_push(serial, statement);
            continue;
        }
        add_single_task(cutter, tvm_seq(tvm_vector_to_list(serial)));
        serial->count = 0;
        cut(cutter, statement);
    }
    add_single_task(cutter, tvm_seq(tvm_vector_to_list(serial)));
}

static void cut(Cutter *cutter, TvmStmt *statement) {
    if (!is_worth_cutting(statement)) {
        add_single_task(cutter, statement);
        return;
    }
    switch (tvm_kind(statement)) {
    case TVM_NODE_CallPacked: add_packed_call(cutter, statement); break;
    case TVM_NODE_Allocate: cut_allocate(cutter, TVM_CAST(Allocate, statement)); break;
    case TVM_NODE_If: cut_branches(cutter, TVM_CAST(If, statement)); break;
    case TVM_NODE_Seq: cut_sequence(cutter, TVM_CAST(Seq, statement)->statements); break;
    case TVM_NODE_Let: {
        const TvmLetNode *let = TVM_CAST(Let, statement);
        tvm_table_set(cutter->definitions, let->var, resolve(cutter, let->value));
        cut(cutter, let->body);
        break;
    }
    default:
        if (tvm_is_launch_loop(statement))
            add_launch(cutter, statement);
        else
            add_kernel(cutter, statement, tvm_cast(TVM_INDEX, TVM_CAST(For, statement)->extent));
    }
}

TvmRoutine *tvm_routine(TvmNode *func, const TvmTargetNode *target) {
    TvmRoutine *routine = TVM_ALLOCATE(TvmRoutine, 1);
    func = (target->gpu ? tvm_tir_finish_gpu : tvm_tir_finish)(func, target);
    *routine = (TvmRoutine){TVM_CAST(PrimFunc, func), tvm_vector()};
    Cutter cutter = {routine, tvm_table(), tvm_table(), tvm_bool(true)};
    const TvmArray *params = routine->func->params;
    for (int64_t i = 0; i < params->count; i++) {
        const TvmBufferNode *buffer = TVM_AS(Buffer, tvm_at(params, i));
        if (buffer) add_operand(&cutter, tvm_at(params, i), buffer->shape, i);
    }
    cut(&cutter, routine->func->body);
    return routine;
}
