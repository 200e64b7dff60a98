/* csrc/codegen/program/routine.h: a PrimFunc cut into the steps that the runtime walks. */
#ifndef TVM_CODEGEN_PROGRAM_ROUTINE_H
#define TVM_CODEGEN_PROGRAM_ROUTINE_H

#include "ir/node.h"

/* A buffer that the pieces share: a param, or a temporary that lives in the arena. */
typedef struct TvmOperand {
    TvmNode *buffer;
    TvmArray *shape; /* a temporary is empty when its branch is not taken */
    int64_t param;   /* its position among the function's params; -1 for a temporary */
    bool is_written;
} TvmOperand;

/* One step. Its expressions mention only the function's sizes and scalar params. */
typedef struct TvmPiece {
    const char *stage;  /* the name of the buffer that it makes */
    TvmNode *code;      /* a kernel (codegen.h), or a CallPacked */
    TvmVector *buffers; /* the TvmOperand for each of the code's buffers, in order */
    TvmVector *scalars; /* the value of each of its scalars, in order */
    TvmExpr *tasks, *work, *scratch_bytes;
    TvmExpr *blocks[3]; /* along x, y and z if the kernel is a GPU's, and otherwise NULL */
    TvmVector *written; /* those of `buffers` that this piece writes */
} TvmPiece;

typedef struct TvmRoutine {
    const TvmPrimFuncNode *func; /* finished */
    TvmVector *pieces;
} TvmRoutine;

/* Finishes the function for the target, and cuts it up. The pool owns the result. */
TvmRoutine *tvm_routine(TvmNode *func, const TvmTargetNode *target);

/* ---- Its parts ---- */

/* What a piece of code takes from outside, in order of first use. The variables include those of
 * its buffers' shapes. */
typedef struct TvmCaptures {
    TvmVector *variables, *buffers;
    TvmVector *written; /* the buffer of each store, its own among them */
} TvmCaptures;

TvmCaptures tvm_captures(const TvmNode *code);
/* Whether the plan kernel can compute the expression: a scalar that reads nothing, and cannot
 * fail. */
bool tvm_is_plannable(const TvmExpr *expr);
/* Roughly how long the statement takes, in the units of TVM_WORK_PER_THREAD. It is plannable. */
TvmExpr *tvm_estimate_work(TvmStmt *statement);

#endif
