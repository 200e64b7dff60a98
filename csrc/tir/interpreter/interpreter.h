/* csrc/tir/interpreter/interpreter.h: what the reference interpreter's files share.
 *
 * The function is first mirrored as steps, one for each distinct node. A step holds the state of
 * its variable or buffer, so running looks nothing up. */
#ifndef TVM_TIR_INTERPRETER_H
#define TVM_TIR_INTERPRETER_H

#include "ir/scalar.h"

typedef struct TvmStep {
    const TvmNode *node;
    struct TvmStep **children; /* in the order of visit.h; for a buffer, its extents */
    int64_t child_count;
    struct TvmStep *binder;
    TvmScalar value;   /* of a constant or variable, or the latest of a heavy expression */
    int64_t epoch;     /* in which a heavy expression had that value */
    bool is_bound;     /* of a variable */
    TvmTensor *tensor; /* of a buffer; NULL outside its scope */
    bool is_joint;     /* of a statement: a GPU's threads cooperate in it */
} TvmStep;

typedef struct TvmWatch TvmWatch;

typedef struct TvmInterpreter {
    TvmTable *steps;
    int64_t epoch; /* within one, no variable and no element changes */
    int64_t epoch_count;
    TvmWatch *watch;       /* NULL outside a GPU kernel */
    int64_t block, thread; /* which is running there; blocks count from 1 */
} TvmInterpreter;

TvmInterpreter *tvm_interpreter(void); /* the pool owns it */
TvmStep *tvm_interpreter_prepare(TvmInterpreter *interpreter, const TvmNode *node);
TvmScalar tvm_interpreter_evaluate(TvmInterpreter *interpreter, TvmStep *expr);
void tvm_interpreter_execute(TvmInterpreter *interpreter, TvmStep *statement);
/* A new tensor for the buffer, which the pool owns. */
TvmTensor *tvm_interpreter_allocate(TvmInterpreter *interpreter, TvmStep *buffer);
/* Where `count` elements are, from that of a Load or a Shuffle on. It counts as reading them. */
void *tvm_interpreter_elements(TvmInterpreter *interpreter, const TvmStep *access, int64_t count);

void tvm_interpreter_launch(TvmInterpreter *interpreter, TvmStep *kernel);
/* Starts to look for races among the kernel's threads. */
void tvm_interpreter_watch(TvmInterpreter *interpreter, const TvmStmt *kernel);
void tvm_interpreter_note_barrier(TvmInterpreter *interpreter, bool fences_global);
/* Raises if the access races. `stored` is NULL for a read. */
void tvm_interpreter_note_access(TvmInterpreter *interpreter, const TvmStep *buffer,
                                 const void *address, const TvmScalar *stored);

#endif
