/* csrc/codegen/source/dialect.h: all that the source emitter knows of one language.
 *
 * The emitter writes blocks, loops, branches and assignments, as the whole C family does. The rest
 * comes from templates, in which `$` and a letter stand for text that the emitter supplies. */
#ifndef TVM_CODEGEN_SOURCE_DIALECT_H
#define TVM_CODEGEN_SOURCE_DIALECT_H

#include "ir/node.h"

struct TvmApplication;
struct TvmTerm;

/* How tightly an expression holds together. It stands bare where its level or a looser one may. */
typedef enum TvmLevel {
    TVM_LEVEL_NONE,
    TVM_LEVEL_ATOM,
    TVM_LEVEL_UNARY,
    TVM_LEVEL_PRODUCT,
    TVM_LEVEL_SUM,
    TVM_LEVEL_COMPARISON,
    TVM_LEVEL_ANY
} TvmLevel;

/* How one operation is written. On vectors it is always a helper function. The slots are:
 *
 *   $a .. $e   the operands        $T   the result's type      $i   the lane
 *   $r         the result          $U   its unsigned twin      $L   the number of lanes
 *   $f         "f" for float32     $M   its signed twin        $W   the bits of an element
 *   $P         the lanes, rounded up to a power of two
 *
 * In `element` these are of one lane, and $U is no narrower than 32 bits. */
typedef struct TvmSpelling {
    const char *name;    /* how its helpers' names start */
    const char *element; /* an expression; for an operation without a result, a statement */
    const char *whole;   /* the same on all lanes at once, where the language can; may be NULL */
    const char *when;    /* when it can, if not as the dialect's `has_whole` says */
    const char *body;    /* statements on whole operands, in place of `element`; may be NULL */
    const char *needs;   /* a definition that it uses, or with `whole` its helpers; may be NULL */
    /* The level of `element`, and the loosest that its first and other operands may have. With
     * none, scalars get a helper too. */
    TvmLevel level, first, others;
} TvmSpelling;

/* A mask is a vector of bools, held as signed integers that are -1 or 0. */
typedef enum TvmOperation {
    TVM_OP_NOT,
    TVM_OP_XOR,         /* of bools */
    TVM_OP_CHOOSE,      /* (bool, a, b) */
    TVM_OP_BLEND,       /* (mask, a, b), all of one width */
    TVM_OP_CONVERT,     /* as a lowered Cast */
    TVM_OP_NARROW,      /* the same, from float64 to float32 */
    TVM_OP_REINTERPRET, /* keeps the bits */
    /* A dialect need not have these six. Without the first four, the general form serves. */
    TVM_OP_BITS_OF_FLOAT,
    TVM_OP_FLOAT_OF_BITS,
    TVM_OP_IS_NAN,
    TVM_OP_EXTEND_SIGN,  /* from int32 to an integer of 64 bits */
    TVM_OP_FROM_FLOAT16, /* to float32 */
    TVM_OP_TO_FLOAT16,
    /* Its operand, which all of a block's threads have, in a form that the language's own analysis
     * knows them to share. Only a language that has such an analysis has it. */
    TVM_OP_AGREE,
    TVM_OP_SPLAT,
    TVM_OP_RAMP,         /* (base, stride) */
    TVM_OP_MULTIPLY_ADD, /* for a target that cannot fuse them */
    /* Accesses take (buffer, place, [value], [mask]). The place is an offset; for a strided one, an
     * offset and a stride. The masked form of each comes next to it. */
    TVM_OP_LOAD,
    TVM_OP_LOAD_MASKED,
    TVM_OP_LOAD_STRIDED,
    TVM_OP_LOAD_STRIDED_MASKED,
    TVM_OP_GATHER,
    TVM_OP_GATHER_MASKED,
    TVM_OP_STORE,
    TVM_OP_STORE_MASKED,
    TVM_OP_STORE_STRIDED,
    TVM_OP_STORE_STRIDED_MASKED,
    TVM_OP_SCATTER,
    TVM_OP_SCATTER_MASKED,
    TVM_OP_ATOMIC_ADD_INTEGER, /* (buffer, offset, value) */
    TVM_OP_ATOMIC_ADD_FLOAT,
    TVM_OP_COUNT
} TvmOperation;

/* How a language for GPUs writes a kernel, whose arguments runtime/launch.h gives. Such a kernel
 * has no vectors, and of the accesses only TVM_OP_LOAD and TVM_OP_STORE. */
typedef struct TvmDeviceDialect {
    /* $N: its name; $x, $y, $z: its threads; $P: its buffers, and `failure`; $A: its scalars; $G:
     * its shared arrays; $B: its statements. It defines first_x, first_y and first_z. */
    const char *kernel;
    /* $T, $N; $i: its position, from 1; $Q: one of the next three; $R: `unique`, or nothing */
    const char *buffer, *read_only, *written, *fenced, *unique;
    const char *buffer_bits; /* the same, after a float buffer that has atomics; may be NULL */
    const char *aligned;     /* $T, $N: a statement that promises its alignment; may be NULL */
    const char *failure;     /* $i: its position */
    const char *scalar;      /* $T, $N */
    const char *scalar_use;  /* $N; NULL if the name is enough */
    /* The $T of a buffer or a shared array, if it is not the element's type; or else NULL.
     * `elements` is 0 for a buffer. */
    const char *(*array_type)(const struct TvmTerm *buffer, int64_t elements);
    /* $T, $N; $a: its elements; $b: its offset in bytes. The second, which may be NULL, serves a
     * kernel with over TVM_STATIC_SHARED_BYTES. */
    const char *shared_array, *dynamic_shared_array;
    const char *block_index, *thread_index; /* an int32; $a: x, y or z; $i: 0, 1 or 2 */
    const char *barrier, *global_barrier;
    /* A statement. $a: the check's number; $b, $c: int64s. `reporter`, if any, defines what it
     * calls. */
    const char *report, *reporter;
    /* A statement. $T: the element; $a: the buffer; $b and $c: the offset and the value, which may
     * be repeated; $Q: `global_space` or `shared_space`; $W: the bits. By whether it is a float,
     * and then by whether it has 64 bits. */
    const char *atomic_add[2][2], *global_space, *shared_space;
    /* These may be NULL. $a: a value of 32 bits, $b: a lane. The others take the addresses in the
     * order of their nodes; $T: f16 or bf16; $S: ".trans", or nothing. */
    const char *shuffle, *mma, *load_matrices;
} TvmDeviceDialect;

typedef struct TvmDialect {
    const char *name;
    const TvmDeviceDialect *device; /* NULL for a processor's language */
    /* By node kind, from Add to Or. `plain` serves floats, bools and integers that cannot overflow,
     * and `wrapping` the other integers, if it has the kind. */
    const TvmSpelling *plain, *wrapping;
    /* By TvmIntrinsic, up to TVM_CALL_CLZ. The second, if any, fills the first's gaps. */
    const TvmSpelling *intrinsics, *usual_intrinsics;
    const TvmSpelling *operations;
    /* What takes the place of a spelling from these tables, as for operands of some types; or that
     * spelling itself. May be NULL. */
    const TvmSpelling *(*respell)(const struct TvmApplication *application);
    bool refuses_constant_overflow; /* so an operation on literals alone goes through a helper */
    bool chooses_eagerly;           /* TVM_OP_CHOOSE evaluates both arms */
    const char *(*element_type)(DLDataType dtype); /* a 16-bit float is its bits */
    /* The text of a constant, given that in C; NULL if the two are the same. */
    const char *(*literal)(const TvmExpr *constant, const char *in_c);
    const char *float32_suffix;  /* of a function's name */
    const char *reserved_prefix; /* of names; may be NULL */
    int widest_whole;            /* the most lanes that `whole` serves */

    const char *preamble; /* $a to $d: the statuses other than success */
    /* $N: its name, $T: its element, $L: its lanes, $P: those rounded up to a power of two */
    const char *vector_type, *wide_vector_type;
    const char *whole_type, *whole, *lane; /* of the vector type or value $a; $i: the lane */
    const char *pointer, *const_pointer, *unique_pointer; /* to $T */

    const char *helper;      /* $T: result, $N: name, $P: parameters, $B: body */
    const char *parameter;   /* $T, $N */
    const char *with_result; /* $T: its type, $B: statements that set `r` */
    const char *each_lane;   /* $L: lanes, $B: a statement on lane `i` */
    const char *either;      /* $a: a statement on whole vectors, $b: one for when not $c */
    const char *has_whole;

    /* $N: the entry's name, $P: the body's inputs as parameters, and $A as arguments, each after a
     * comma. $B: its statements. $S: `internal` or `external`. */
    const char *function, *internal, *external;
    const char *stack_array, *scratch_array; /* $T, $N; $a: the elements, or the byte offset */
    const char *declaration;                 /* $T, $N; $a: its value, for good */
    const char *variable;                    /* $T, $N: one that is set later */
    /* Opens a loop. $T, $N: its variable; $a: the first value; $b: the test; $c: the next value. */
    const char *loop;
    const char *unused;   /* $a: a variable that nothing reads; may be NULL */
    const char *parallel; /* $N: an entry; $a, $b: its buffers and scalars; $c: the tasks */
    const char *report_label, *report_culprits; /* $a, $b: what the context is given */
    const char *address;                        /* $a: a buffer, $b: any offset */
    const char *prefetch;                       /* $a: an address, $b: the locality */

    const char *extern_function; /* $T, $N, $P as a helper's; $a: its symbol, as a string */
    const char *packed_value, *address_as_word; /* $a: a type, $b: an int64; $a: an address */
    /* $N: an array, $A: its values, $a: the callee, $b: how many of them are arguments */
    const char *packed_values, *packed_call, *packed_result;
} TvmDialect;

extern const TvmDialect tvm_c_dialect, tvm_cuda_dialect, tvm_opencl_dialect, tvm_glsl_dialect,
    tvm_metal_dialect, tvm_wgsl_dialect;

/* The kernels of codegen.h at first, first + step, ... as one file. The pool owns it. */
const char *tvm_source_text(const TvmDialect *dialect, const TvmArray *kernels, int64_t first,
                            int64_t step, const TvmTargetNode *target);
/* Likewise, of a vector of TvmGpuKernels. */
const char *tvm_device_source_text(const TvmDialect *dialect, const TvmVector *kernels,
                                   const TvmTargetNode *target);

#endif
