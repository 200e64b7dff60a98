/* csrc/codegen/llvm/emitter.h: the state that the files which turn loops into LLVM IR share.
 *
 * A bool is an i1, and a byte in memory. A float16 or bfloat16 is its bits, as an i16, so that
 * LLVM never asks for a helper routine that the process may lack. */
#ifndef TVM_CODEGEN_LLVM_EMITTER_H
#define TVM_CODEGEN_LLVM_EMITTER_H

#include "codegen/gpu/kernel.h"
#include "codegen/llvm/compile.h"
#include "codegen/scratch.h"
#include "codegen/sharing.h"
#include "ir/error.h"
#include "ir/expr.h"

/* The LLVM function being written. */
typedef struct TvmFrame {
    LLVMValueRef function;
    LLVMValueRef kernel_context, scratch;
    TvmTable *bindings; /* each variable's value, and each buffer's address */
    TvmSharing *sharing;
    bool is_parallel; /* it runs the tasks of a parallel loop */
} TvmFrame;

typedef struct TvmLines TvmLines;
typedef struct TvmGpuIsa TvmGpuIsa;

typedef struct TvmEmitter {
    const TvmTargetNode *target;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;
    TvmLines *lines;         /* NULL unless there are to be line tables */
    TvmTable *constants;     /* the private global that holds each constant */
    int8_t converts_float16; /* whether the target has instructions for it; -1 until asked */

    const TvmPrimFuncNode *kernel; /* lowered */
    const TvmGpuKernel *gpu;       /* NULL unless it is a GPU's: see gpu.h */
    const TvmGpuIsa *isa;          /* likewise */
    TvmFootprint footprint;
    TvmFrame frame;
    int64_t multiply_adds; /* since the latest loop began or ended */
} TvmEmitter;

/* In compile.c. It adds to the compilation's module. */
TvmEmitter tvm_llvm_emitter(const TvmCompilation *compilation, const TvmTargetNode *target);

/* ---- builder.c: LLVM's builder, in our terms ---- */

LLVMTypeRef tvm_llvm_type(const TvmEmitter *emitter, DLDataType dtype);
LLVMTypeRef tvm_llvm_memory_type(const TvmEmitter *emitter, DLDataType dtype);
LLVMTypeRef tvm_llvm_pointer_type(const TvmEmitter *emitter);
LLVMValueRef tvm_llvm_int32(const TvmEmitter *emitter, int64_t value);
LLVMValueRef tvm_llvm_int64(const TvmEmitter *emitter, int64_t value);
/* A constant of `type`, in every lane if that is a vector. */
LLVMValueRef tvm_llvm_integer(LLVMTypeRef type, int64_t value);
/* A vector, or anything with 1 lane, is returned as it is. */
LLVMValueRef tvm_llvm_splat(TvmEmitter *emitter, LLVMValueRef value, int lanes);
/* These three take a scalar as a vector of one lane. */
LLVMValueRef tvm_llvm_lane(TvmEmitter *emitter, LLVMValueRef value, int lane);
LLVMValueRef tvm_llvm_with_lane(TvmEmitter *emitter, LLVMValueRef value, int lane,
                                LLVMValueRef element);
LLVMValueRef tvm_llvm_any_lane(TvmEmitter *emitter, LLVMValueRef mask);
/* Lane i of the result is lane picks[i] of `a` followed by `b`. */
LLVMValueRef tvm_llvm_shuffle(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b, const int *picks,
                              int lanes);
/* `count` of a value's `lanes`, from `first` on; any past the end repeat the last. And the value
 * with those replaced. */
LLVMValueRef tvm_llvm_part(TvmEmitter *emitter, LLVMValueRef value, int lanes, int first,
                           int count);
LLVMValueRef tvm_llvm_with_part(TvmEmitter *emitter, LLVMValueRef whole, int lanes, int first,
                                LLVMValueRef part, int count);
LLVMValueRef tvm_llvm_reverse(TvmEmitter *emitter, LLVMValueRef vector);
/* The vector 0, step, 2 * step, ... */
LLVMValueRef tvm_llvm_multiples(TvmEmitter *emitter, LLVMValueRef step, int lanes);

/* `overloads` are the types that go into the intrinsic's name. Both lists end with NULL. */
LLVMValueRef tvm_llvm_intrinsic(TvmEmitter *emitter, const char *name, LLVMTypeRef *overloads,
                                LLVMValueRef *args);
#define TVM_TYPES(...) ((LLVMTypeRef[]){__VA_ARGS__, NULL})
#define TVM_VALUES(...) ((LLVMValueRef[]){__VA_ARGS__, NULL})
/* For an intrinsic that is overloaded on its first argument's type alone. */
LLVMValueRef tvm_llvm_operation(TvmEmitter *emitter, const char *name, LLVMValueRef *args);

void tvm_llvm_add_attribute(TvmEmitter *emitter, LLVMValueRef function, LLVMAttributeIndex index,
                            const char *name);
void tvm_llvm_set_metadata(TvmEmitter *emitter, LLVMValueRef instruction, const char *kind,
                           LLVMMetadataRef node);
/* Replaces any earlier hint on that branch of the loop. */
void tvm_llvm_hint_loop(TvmEmitter *emitter, LLVMValueRef branch, const char *key, int value);
LLVMBasicBlockRef tvm_llvm_block(TvmEmitter *emitter, const char *name);
/* Goes on writing in `block`, which moves to follow the current one. */
void tvm_llvm_continue_in(TvmEmitter *emitter, LLVMBasicBlockRef block);
/* In the function's entry block, wherever the builder is. */
LLVMValueRef tvm_llvm_stack_array(TvmEmitter *emitter, LLVMTypeRef element, int64_t count);
/* The address of the member at `offset` in the TvmKernelContext. */
LLVMValueRef tvm_llvm_context_member(TvmEmitter *emitter, size_t offset);

/* ---- expr.c ---- */

LLVMValueRef tvm_emit_expr(TvmEmitter *emitter, TvmExpr *expr);
/* The same in a region of its own, since what follows may change memory or be reached otherwise. */
LLVMValueRef tvm_emit_isolated(TvmEmitter *emitter, TvmExpr *expr);
void tvm_open_region(TvmEmitter *emitter);
void tvm_close_region(TvmEmitter *emitter);
/* The value of a variable, or the address of a buffer. */
LLVMValueRef tvm_binding(const TvmEmitter *emitter, const TvmNode *unique);
bool tvm_reads_memory(TvmEmitter *emitter, TvmExpr *expr);

/* ---- A file for each ---- */

LLVMValueRef tvm_emit_binary(TvmEmitter *emitter, const TvmBinaryNode *binary);
LLVMValueRef tvm_emit_select(TvmEmitter *emitter, const TvmSelectNode *select);
LLVMValueRef tvm_emit_call(TvmEmitter *emitter, const TvmCallNode *call);
LLVMValueRef tvm_emit_foreign(TvmEmitter *emitter, const TvmForeignNode *call);
/* Raises unless LLVM has an intrinsic of that name and type, which takes these arguments. */
LLVMValueRef tvm_llvm_declare_intrinsic(TvmEmitter *emitter, const char *name, LLVMTypeRef type,
                                        const LLVMValueRef *args);
LLVMValueRef tvm_emit_cast(TvmEmitter *emitter, const TvmCastNode *cast);
TvmAbilities tvm_llvm_abilities(TvmEmitter *emitter);
/* NULL, with nothing emitted, unless the expression is one that idioms.c knows. */
LLVMValueRef tvm_emit_idiom(TvmEmitter *emitter, TvmExpr *expr);
/* `addend + term`, or likewise NULL unless byte_dot.c knows the term. `addend` may be NULL. */
LLVMValueRef tvm_emit_narrow_product(TvmEmitter *emitter, TvmExpr *term, TvmExpr *addend);
/* Frees the vector registers, if a tile of so many bytes needs many of them. */
void tvm_emit_room_for_tile(TvmEmitter *emitter, int64_t tile_bytes);

/* ---- load.c and store.c ---- */

LLVMValueRef tvm_emit_load(TvmEmitter *emitter, const TvmLoadNode *load);
/* The load where the scalar `condition` holds, and elsewhere the constant `otherwise`, with no
 * branch. The load's index and predicate are evaluated either way. */
LLVMValueRef tvm_emit_load_if(TvmEmitter *emitter, const TvmLoadNode *load, LLVMValueRef condition,
                              LLVMValueRef otherwise);
/* Whether tvm_emit_load_if is safe, and cheaper than a branch. */
bool tvm_suits_load_if(TvmEmitter *emitter, const TvmLoadNode *load);
void tvm_emit_store(TvmEmitter *emitter, const TvmStoreNode *store);
void tvm_emit_atomic_add(TvmEmitter *emitter, const TvmAtomicAddNode *add);

/* ---- failure.c ---- */

/* `args` are those of checked_index. Gives the index. */
LLVMValueRef tvm_emit_index_check(TvmEmitter *emitter, const TvmCallNode *check,
                                  const LLVMValueRef *args);
void tvm_emit_assert(TvmEmitter *emitter, const TvmAssertNode *check);

/* ---- stmt.c ---- */

void tvm_emit_statement(TvmEmitter *emitter, TvmStmt *statement);
/* Runs the loop's body for each value of its variable in [begin, end). */
void tvm_emit_iterations(TvmEmitter *emitter, const TvmForNode *loop, LLVMValueRef begin,
                         LLVMValueRef end);

/* ---- lines.c: after no tvm_lines_begin, the others do nothing ---- */

void tvm_lines_begin(TvmEmitter *emitter);
void tvm_lines_end(TvmEmitter *emitter);
void tvm_lines_enter_kernel(TvmEmitter *emitter, const char *symbol);
/* These two set the builder's location. */
void tvm_lines_enter_function(TvmEmitter *emitter, LLVMValueRef function);
void tvm_lines_enter_statement(TvmEmitter *emitter, const TvmStmt *statement);

/* ---- entry.c ---- */

/* The scalar that the int64 `word` carries. */
LLVMValueRef tvm_emit_unpacked(TvmEmitter *emitter, DLDataType dtype, LLVMValueRef word);
/* The type of a function that could take these arguments. */
LLVMTypeRef tvm_llvm_function_type(LLVMTypeRef result, const LLVMValueRef *args, unsigned count);
/* Calls the function at `offset` in the context. If it fails, the kernel returns its status. */
void tvm_emit_context_call(TvmEmitter *emitter, size_t offset, LLVMValueRef *args, unsigned count);
/* Defines `symbol`, the kernel's TvmKernelEntry. */
void tvm_emit_kernel(TvmEmitter *emitter, const TvmNode *kernel, const char *symbol);
/* Runs the loop through the context's `parallel`. False, with nothing emitted, if it cannot. */
bool tvm_emit_parallel_loop(TvmEmitter *emitter, const TvmForNode *loop);

#endif
