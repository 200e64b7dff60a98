/* csrc/tir/interpreter.h: what the reference interpreter's files share.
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
} TvmStep;

typedef struct TvmInterpreter {
    TvmTable *steps;
    int64_t epoch; /* within one, no variable and no element changes */
    int64_t epoch_count;
} TvmInterpreter;

TvmInterpreter *tvm_interpreter(void); /* the pool owns it */
TvmStep *tvm_interpreter_prepare(TvmInterpreter *interpreter, const TvmNode *node);
TvmScalar tvm_interpreter_evaluate(TvmInterpreter *interpreter, TvmStep *expr);
void tvm_interpreter_execute(TvmInterpreter *interpreter, TvmStep *statement);

#endif
