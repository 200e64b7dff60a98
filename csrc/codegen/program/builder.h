/* csrc/codegen/program/builder.h: the state of turning a Program node into an executable.
 *
 *   params.c    the signature, and which argument binds each open dimension
 *   values.c    the table of values, requirements, and the plan kernel
 *   buffers.c   the weights' blob, and the arena's tensors with their lifetimes
 *   invokes.c   steps, from each invoked function's routine (routine.h)
 *   device.c    the code of the steps that a GPU runs
 *   compile.c   the order of all that
 *   tables.c    the memory that the executable owns
 *   bundle.c    machine code, afterwards */
#ifndef TVM_CODEGEN_PROGRAM_BUILDER_H
#define TVM_CODEGEN_PROGRAM_BUILDER_H

#include "codegen/program/routine.h"
#include "runtime/executable.h"

/* A buffer of the Program, or one temporary of one Invoke. */
typedef struct TvmPlace {
    enum { TVM_PLACE_PARAM, TVM_PLACE_WEIGHT, TVM_PLACE_ARENA } kind;
    int32_t number;         /* as executable.h numbers buffers; -1 until a step uses it */
    TvmArenaTensor *tensor; /* for one in the arena */
} TvmPlace;

typedef struct TvmBuilder {
    const TvmProgramNode *source;
    const TvmTargetNode *target;
    TvmExecutable *executable;
    const TvmExecutable *lender; /* of the blob, if the weights are views of it; may be NULL */
    TvmProgram *program;
    char *spare; /* the rest of the executable's latest block */
    size_t spare_bytes;

    TvmParam *params;
    TvmVector *values;       /* the expression in each slot */
    TvmTable *slots;         /* the reverse */
    TvmTable *extents;       /* those that are extents of a tensor */
    TvmVector *requirements; /* of TvmRequirement */
    TvmTable *required;      /* their conditions */
    TvmTable *places;        /* by buffer */
    TvmVector *tensors;      /* of TvmArenaTensor */
    TvmVector *aliases;      /* of TvmAlias */
    TvmVector *kernels;
    TvmTable *kernel_numbers;
    TvmVector *launches; /* the same two, of the kernels for a GPU */
    TvmTable *launch_numbers;
    TvmVector *steps; /* of TvmStep */
} TvmBuilder;

/* ---- tables.c: memory that the executable owns ---- */

void *tvm_builder_allocate(TvmBuilder *builder, int64_t count, size_t size); /* zeroed */
#define TVM_KEEP(builder, Type, count) ((Type *)tvm_builder_allocate(builder, count, sizeof(Type)))
const char *tvm_builder_keep_text(TvmBuilder *builder, const char *text);
/* Copies the structs that a vector points to into one array. */
void *tvm_builder_keep_all(TvmBuilder *builder, const TvmVector *items, size_t size);
/* The item's position in `items`, to which it is added if `positions` lacks it. */
int32_t tvm_intern(TvmVector *items, TvmTable *positions, const void *item);

/* ---- params.c ---- */

/* Comes first, since the bound values take the first slots. */
void tvm_builder_add_params(TvmBuilder *builder);

/* ---- values.c ---- */

/* Raises if the expression mentions a variable that no argument binds. */
TvmSlot tvm_builder_slot(TvmBuilder *builder, TvmExpr *expr);
/* The same, for a size: a change in it redoes the plan, and its overflow fails the call. */
TvmSlot tvm_builder_extent_slot(TvmBuilder *builder, TvmExpr *extent);
/* `strides` may be NULL or empty. */
TvmLayout tvm_builder_layout(TvmBuilder *builder, const TvmNode *buffer, const TvmArray *shape,
                             const TvmArray *strides);
void tvm_builder_require(TvmBuilder *builder, TvmExpr *condition, const char *message);
void tvm_builder_require_all(TvmBuilder *builder, const TvmArray *requirements);
/* Comes after the last slot. Adds the plan kernel. */
void tvm_builder_finish_values(TvmBuilder *builder);

/* ---- buffers.c ---- */

void tvm_builder_add_place(TvmBuilder *builder, const TvmNode *buffer, TvmPlace place);
void tvm_builder_add_weights(TvmBuilder *builder);
/* A place in the arena, not yet used by any step. */
TvmPlace *tvm_builder_arena_place(TvmBuilder *builder, const TvmNode *buffer,
                                  const TvmArray *shape);
/* The place's number. A tensor in the arena now lives through the step that is being added. */
int32_t tvm_builder_use(TvmBuilder *builder, TvmPlace *place);
void tvm_builder_finish_arena(TvmBuilder *builder);

/* ---- invokes.c ---- */

void tvm_builder_add_invokes(TvmBuilder *builder);

/* ---- device.c ---- */

/* As TvmStep.access. */
const char *tvm_builder_access(TvmBuilder *builder, const TvmPiece *piece);
void tvm_builder_finish_device(TvmBuilder *builder);

#endif
