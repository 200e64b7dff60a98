/* csrc/runtime/executable.h: a compiled kernel or model, as plain read-only data.
 *
 * Every number that may depend on a call's shapes is a slot in one table of int64 values:
 *
 *   [0, bound_count)   bound by the arguments: open dimensions, strides and scalars
 *   the rest           constants, and values that the plan kernel derives from the bound ones
 *
 * A float is held as the bits of a double. Buffers are numbered too: the params (whether tensors
 * or not), then the weights, then the arena's tensors. An instance (instance.h) runs it. */
#ifndef TVM_RUNTIME_EXECUTABLE_H
#define TVM_RUNTIME_EXECUTABLE_H

#include "runtime/kernel.h"
#include "runtime/launch.h"
#include "tvm/runtime.h"

#include <string.h>

enum { TVM_EXECUTABLE_VERSION = 1 };

/* The largest extent that generated code is compiled for. */
#define TVM_MAX_EXTENT (INT64_C(1) << 48)

/* A step gets one thread for each so much work. A unit is about one vector multiply-add, so this
 * is two or three microseconds: less is not worth moving to another core's cache. */
enum { TVM_WORK_PER_THREAD = 20000 };

typedef int32_t TvmSlot;

typedef struct TvmLayout {
    DLDataType dtype;
    int32_t rank;
    const TvmSlot *shape;
    const TvmSlot *strides; /* NULL if compact */
} TvmLayout;

typedef struct TvmParam {
    const char *name;
    TvmLayout layout; /* a scalar has only the dtype */
    bool is_scalar;
    bool is_written;
    bool is_planned; /* a scalar that shapes or derived values depend on */
    bool is_size;    /* a scalar that must be a valid extent */
    TvmSlot slot;    /* a scalar's */
} TvmParam;

/* Where a bound value comes from. */
typedef struct TvmBinding {
    enum { TVM_BIND_SCALAR, TVM_BIND_EXTENT, TVM_BIND_STRIDE } kind;
    int32_t param;
    int32_t axis;
} TvmBinding;

/* A call fails unless the slot is non-zero. */
typedef struct TvmRequirement {
    TvmSlot slot;
    const char *message;
} TvmRequirement;

/* Two params that may be the very same memory. With a `copy_step`, the input may be the start of
 * the output along one axis, and that step, which would copy it there, is then skipped. */
typedef struct TvmAlias {
    int32_t input, output;
    int32_t copy_step; /* or -1 */
} TvmAlias;

typedef struct TvmArenaTensor {
    const char *name;
    TvmLayout layout;
    int32_t first_step, last_step;
} TvmArenaTensor;

/* An argument of a packed step: a tensor, or a scalar of the layout's dtype. */
typedef struct TvmPackedOperand {
    TvmLayout layout;
    int32_t buffer; /* -1 for a scalar */
    TvmSlot slot;
} TvmPackedOperand;

/* Calls a kernel or the packed function `callee`, or launches a kernel on the device (launch.h).
 * It is skipped when it has no tasks, or no blocks. */
typedef struct TvmStep {
    int32_t kernel; /* a position in `kernels`; -1 for a packed step or a launch */
    int32_t buffer_count, scalar_count, operand_count;
    const int32_t *buffers;
    const TvmSlot *scalars;
    TvmSlot tasks, work, scratch_bytes;
    const char *name;
    const char *callee;
    const TvmPackedOperand *operands;

    int32_t launch;    /* a position in `device.kernels`, plus 1; 0 for a step on the CPU */
    TvmSlot blocks[3]; /* a launch's, along x, y and z */
    /* In a program with device code, a letter for each buffer, or for each operand of a packed
     * step: 'r' if the step only reads it, 'o' if it reads none of it and writes all, and otherwise
     * 'w'. NULL stands for all 'w'. */
    const char *access;
} TvmStep;

/* In a program with device code, a packed function whose name starts so gets tensors on the device,
 * and adds its work to the thread's stream. */
#define TVM_DEVICE_CALLEE_PREFIX "gpu."

static inline bool tvm_step_is_on_device(const TvmStep *step) {
    enum { LENGTH = sizeof TVM_DEVICE_CALLEE_PREFIX - 1 };
    return step->callee ? strncmp(step->callee, TVM_DEVICE_CALLEE_PREFIX, LENGTH) == 0
                        : step->launch;
}

/* An output that becomes an input of the next run. Both are places among a table's params, or
 * among a VM's ports. */
typedef struct TvmFeedback {
    int32_t input, output;
    int32_t growing_axes; /* a bit for each axis of the input that starts empty */
    int32_t is_shown;     /* the caller gets the output too */
} TvmFeedback;

/* The integer q of the input or output of this name stands for (q - zero_point) * scale. */
typedef struct TvmScale {
    const char *name;
    double scale;
    int64_t zero_point;
} TvmScale;

/* What the options `state`, `dims` and `realtime` ask of a model. A VM's is its entry table's. */
typedef struct TvmUsage {
    int32_t is_realtime;
    int32_t feedback_count;
    int32_t limit_count; /* 0, or the program's bound_count */
    const TvmFeedback *feedbacks;
    const int64_t *limits; /* the most that each bound value may be; 0 if it has no limit */
    int32_t scale_count;
    const TvmScale *scales;
} TvmUsage;

typedef struct TvmProgram {
    int32_t version;
    const char *name;
    int32_t threads; /* 0 to follow the runtime's setting */

    int32_t param_count, output_count, alias_count; /* the outputs are the last params */
    const TvmParam *params;
    const TvmAlias *aliases;

    int32_t value_count, bound_count, requirement_count;
    const int64_t *values;          /* the constants, with 0 in every other slot */
    const char *const *value_names; /* of bound values and open extents; otherwise NULL */
    const TvmBinding *bindings;
    const TvmRequirement *requirements;
    /* Takes the table both as its one buffer and as its scalars. -1 if nothing is derived. */
    int32_t plan_kernel;

    int32_t weight_count;
    const int64_t *weight_offsets; /* each a multiple of TVM_ALIGNMENT */
    const char *weights;
    int64_t weight_bytes;

    int32_t tensor_count;
    const TvmArenaTensor *tensors; /* in order of their first steps */
    const int32_t *release_order;  /* their positions, in order of their last steps */

    int32_t kernel_count, step_count;
    const TvmKernelEntry *kernels;
    const TvmStep *steps;

    TvmUsage usage;
    TvmDeviceCode device;
} TvmProgram;

/* A program, and the owner of all that it points to. Any number of threads may share one. */
typedef struct TvmExecutable {
    TvmObject object;
    TvmProgram program;
    TvmObject *code;      /* keeps the kernels' entries alive */
    TvmObject *source;    /* what the compiler needs to print the kernels */
    const char *obstacle; /* why this machine cannot run it, if so; then it has no entries */
    struct TvmStorage *storage;
    TvmObject *resident; /* its kernels and weights on each device that has run it */
} TvmExecutable;

TVM_API int32_t tvm_executable_type(void);
/* An empty one, for the caller to fill before sharing it. */
TVM_API TvmExecutable *tvm_executable_new(void);
/* Zeroed bytes, aligned to TVM_ALIGNMENT, that live as long as the executable. NULL on failure. */
TVM_API void *tvm_executable_allocate(TvmExecutable *executable, size_t size);

#endif
