/* csrc/codegen/source/writer.h: the state that the files which turn loops into source share. */
#ifndef TVM_CODEGEN_SOURCE_WRITER_H
#define TVM_CODEGEN_SOURCE_WRITER_H

#include "codegen/gpu/kernel.h"
#include "codegen/scratch.h"
#include "codegen/sharing.h"
#include "codegen/source/dialect.h"
#include "ir/error.h"

typedef enum TvmTermKind {
    TVM_TERM_FORMULA,
    TVM_TERM_NAME,
    TVM_TERM_LITERAL,
    TVM_TERM_BUFFER
} TvmTermKind;

/* What a GPU's threads do with a buffer that they have in common. */
typedef enum TvmTraffic {
    TVM_TRAFFIC_NONE,
    TVM_TRAFFIC_READS,
    TVM_TRAFFIC_WRITES,
    TVM_TRAFFIC_ATOMICS
} TvmTraffic;

/* An expression of the source. Evaluating it has no effect: checks and calls are statements. */
typedef struct TvmTerm {
    const char *text;
    DLDataType dtype; /* how it is held: a vector of bools is a mask, of any width */
    TvmLevel level;
    TvmTermKind kind;
    TvmTraffic traffic;
    bool is_used; /* for the term of a variable or buffer: whether anything has read it */
} TvmTerm;

static inline TvmTerm tvm_name_term(const char *name, DLDataType dtype) {
    return (TvmTerm){.text = name, .dtype = dtype, .level = TVM_LEVEL_ATOM, .kind = TVM_TERM_NAME};
}

/* The function being written. */
typedef struct TvmRoutineText {
    const char *symbol;
    const TvmVector *buffers; /* those among its parameters */
    TvmVector *lines;
    int depth;
    TvmTable *bindings; /* the term of each variable and buffer */
    TvmTable *names;    /* for each name in use, how many numbers have been tried on it */
    TvmSharing *sharing;
    int64_t temporaries;
    bool is_parallel; /* it runs the tasks of a parallel loop */
} TvmRoutineText;

typedef struct TvmWriter {
    const TvmDialect *dialect;
    const TvmTargetNode *target;
    TvmVector *definitions, *functions; /* the texts of the file's two halves */
    TvmTable *defined;                  /* the names of the types and helpers so far */
    int64_t extern_calls;

    const TvmPrimFuncNode *kernel; /* lowered */
    const TvmGpuKernel *gpu;       /* NULL in a processor's language */
    TvmAnalyzer *analyzer;
    TvmFootprint footprint;
    int64_t inner_entries;
    TvmRoutineText routine;
    TvmTable *uses; /* whether each expression of the current statement has several parents */
} TvmWriter;

/* ---- text.c. The pool owns every text. ---- */

enum { TVM_SLOT_COUNT = 128 };
/* TVM_FILL("$a + $b", ['a'] = "x", ['b'] = "1"). What is put in is not searched for slots. */
#define TVM_FILL(template, ...) tvm_fill(template, (const char *[TVM_SLOT_COUNT]){__VA_ARGS__})
const char *tvm_fill(const char *template, const char *const *slots);
const char *tvm_join(const TvmVector *texts, const char *separator);
const char *tvm_decimal(int64_t value);
const char *tvm_string_literal(const char *text);
TvmTerm tvm_literal(const TvmWriter *writer, const TvmExpr *constant);
/* The term's text, in brackets if it is looser than `level`. */
const char *tvm_term_at(TvmTerm term, TvmLevel level);

void tvm_write_line(TvmWriter *writer, const char *format, ...) TVM_PRINTF(2);
/* Takes back the lines from `count` on. */
void tvm_unwrite_lines(TvmWriter *writer, int64_t count);
/* The user's name for a variable or buffer, made harmless, and unique in the function. */
const char *tvm_fresh_name(TvmWriter *writer, const TvmNode *unique);
const char *tvm_fresh_temporary(TvmWriter *writer);

/* ---- operation.c ---- */

/* Defines a vector type on its first use. */
const char *tvm_source_type(TvmWriter *writer, DLDataType dtype);
/* Adds `text` to the definitions, unless it is there under `name` already. */
void tvm_define_once(TvmWriter *writer, const char *name, const char *text);

typedef struct TvmApplication {
    const TvmSpelling *spelling;
    DLDataType dtype;    /* of the result as it is held; without one, of what is stored */
    const char *subject; /* what tells its helper from others; by default, the dtype */
    bool gives_mask, gives_nothing;
    TvmTerm operands[5]; /* up to the first with no text */
} TvmApplication;

TvmTerm tvm_write_operation(TvmWriter *writer, TvmApplication application);
#define TVM_OPERATE(writer, operation, result, ...)                                                \
    tvm_write_operation(writer,                                                                    \
                        (TvmApplication){.spelling = &(writer)->dialect->operations[operation],    \
                                         .dtype = (result),                                        \
                                         .operands = {__VA_ARGS__}})

/* ---- expr.c ---- */

static inline DLDataType tvm_mask_for(DLDataType dtype) {
    return (DLDataType){kDLInt, dtype.bits, dtype.lanes};
}

/* Surround the writing of a statement's own expressions. */
void tvm_begin_expressions(TvmWriter *writer, const TvmNode *root);
void tvm_end_expressions(TvmWriter *writer);
TvmTerm tvm_write_expr(TvmWriter *writer, TvmExpr *expr);
/* The same as a statement's only expression. */
TvmTerm tvm_write_isolated(TvmWriter *writer, TvmExpr *expr);
/* Evaluates it here and now, into a term that may be repeated. */
TvmTerm tvm_write_held(TvmWriter *writer, TvmExpr *expr);
TvmTerm tvm_declare(TvmWriter *writer, const char *name, TvmTerm value);
/* Converts a number, or changes a mask's width. */
TvmTerm tvm_write_conversion(TvmWriter *writer, TvmTerm term, DLDataType to);
TvmTerm tvm_write_select(TvmWriter *writer, const TvmSelectNode *select);
TvmTerm tvm_write_foreign(TvmWriter *writer, const TvmForeignNode *call);

void tvm_bind_term(TvmWriter *writer, const TvmNode *unique, TvmTerm term);
/* A new int64 variable that is bound to what the source calls `name`. */
TvmExpr *tvm_index_named(TvmWriter *writer, const char *name);
/* Says that the value is not needed, if the language would warn. */
void tvm_write_unused(TvmWriter *writer, const char *value);
void tvm_unbind_term(TvmWriter *writer, const TvmNode *unique);
TvmTerm tvm_bound_term(const TvmWriter *writer, const TvmNode *unique);

/* ---- access.c ---- */

/* How a buffer's elements are stored: a bool is a byte. */
DLDataType tvm_stored_dtype(DLDataType dtype);
TvmTerm tvm_buffer_term(const TvmNode *buffer, const char *name);
/* An index whose outer sums and products are known not to overflow. */
TvmTerm tvm_write_index(TvmWriter *writer, TvmExpr *index);
TvmTerm tvm_write_load(TvmWriter *writer, const TvmLoadNode *load);
void tvm_write_store(TvmWriter *writer, const TvmStoreNode *store);
void tvm_write_atomic_add(TvmWriter *writer, const TvmAtomicAddNode *add);
/* The address of one element, which may lie outside the buffer. */
const char *tvm_write_address(TvmWriter *writer, const TvmNode *buffer, const TvmArray *indices);
void tvm_write_prefetch(TvmWriter *writer, const TvmPrefetchNode *prefetch);

/* ---- failure.c ---- */

TvmTerm tvm_write_checked_index(TvmWriter *writer, const TvmCallNode *check);
void tvm_write_assert(TvmWriter *writer, const TvmAssertNode *check);
/* Evaluates `status`, and returns it from the function unless it is success. */
void tvm_write_return_if_failed(TvmWriter *writer, const char *status);

/* ---- stmt.c ---- */

void tvm_write_statement(TvmWriter *writer, TvmStmt *statement);
/* Runs the loop's body for each value of its variable in [begin, end). */
void tvm_write_iterations(TvmWriter *writer, const TvmForNode *loop, TvmExpr *begin, TvmExpr *end);

/* ---- device.c ---- */

/* False, with nothing written, unless it is one that a GPU has a form of its own for. */
bool tvm_write_device_statement(TvmWriter *writer, TvmStmt *statement);
/* `term`, which is a condition or a bound of the statement, as a barrier inside that needs it. */
TvmTerm tvm_write_steering(TvmWriter *writer, const TvmStmt *statement, TvmTerm term);

/* ---- entry.c ---- */

TvmWriter tvm_writer(const TvmDialect *dialect, const TvmTargetNode *target);
TvmRoutineText tvm_routine_text(const char *symbol, const TvmVector *buffers);
/* Its definitions, and then its functions. */
const char *tvm_writer_text(const TvmWriter *writer);

/* Runs the loop through the context's `parallel`. False, with nothing written, if it cannot. */
bool tvm_write_parallel_loop(TvmWriter *writer, const TvmForNode *loop);

#endif
