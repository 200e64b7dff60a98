/* csrc/codegen/gpu/kernel.h: a GPU kernel as every emitter takes it: the code of one thread.
 *
 *   kernel.c      the order of these, and the kernel's arguments
 *   scalarize.c   no vectors and no predicates
 *   failures.c    a thread that has failed still reaches every barrier
 *   trips.c       loops that a driver has cut short are an error
 *   narrow.c      indices of 32 bits, where they fit
 *   steering.c    the loops and branches round a barrier that data steers
 *   needs.c       what it asks of a device, and whether the target has that
 *   images.c      what a driver builds, by way of glslang.c and spirv.c for Vulkan */
#ifndef TVM_CODEGEN_GPU_KERNEL_H
#define TVM_CODEGEN_GPU_KERNEL_H

#include "codegen/inputs.h"
#include "runtime/launch.h"
#include "tir/gpu/gpu.h"

/* Past this, CUDA's shared memory must be asked for at the launch. */
enum { TVM_STATIC_SHARED_BYTES = 48 << 10 };

typedef struct TvmGpuKernel {
    const char *symbol;
    /* Lowered (lower.h) and scalar. An offset or a loop's variable is an int32 or an int64. */
    const TvmPrimFuncNode *func;
    TvmInputs inputs;                  /* each scalar is an int64 or a float32 */
    TvmTable *written, *accumulated;   /* its buffers with any write; with an AtomicAdd */
    TvmExpr *indices[TVM_LAUNCH_AXES]; /* int32 variables; NULL for an axis with no loop */
    int32_t threads[3];
    TvmVector *shared; /* its shared buffers, for which the body has no Allocate */
    int64_t shared_bytes;
    bool has_checks, fences_global;
    /* NULL if a thread whose check fails may return. Otherwise it sets element 0 of this int32
     * buffer, takes 0 for the index, and goes on. */
    TvmNode *failed;
    TvmVector *checks;         /* of TvmLaunchCheck, as an emitter meets them */
    TvmTable *exact;           /* int32 sums and products that are known not to overflow */
    TvmTable *steered_by_data; /* statements; see steering.c */
} TvmGpuKernel;

/* `func` is a PrimFunc whose body is one launch (tir/gpu/gpu.h). The pool owns the result. */
TvmGpuKernel *tvm_gpu_kernel(const TvmNode *func, const char *symbol, const TvmTargetNode *target);
/* The number with which the kernel reports such a failure. `label` may be NULL. */
int32_t tvm_gpu_check_number(const TvmGpuKernel *kernel, int32_t status, const char *label);
/* Of a shared or private buffer: at least 1. */
int64_t tvm_gpu_elements(const TvmNode *buffer);
/* Rounded up to TVM_LAUNCH_ALIGNMENT. */
int64_t tvm_gpu_bytes(const TvmNode *buffer);

TvmStmt *tvm_gpu_scalarize(TvmStmt *body);
/* Sets the kernel's `failed`. */
TvmStmt *tvm_gpu_outlive_failures(TvmGpuKernel *kernel, TvmStmt *body);
/* Gives the launch's body, with a check if it may take more trips than that; 0 is no limit. */
TvmStmt *tvm_gpu_check_trips(const TvmLaunch *launch, int64_t most_trips);
/* Gives the launch's body, and sets the kernel's `indices` and `exact`. */
TvmStmt *tvm_gpu_narrow(TvmGpuKernel *kernel, const TvmLaunch *launch, bool has_short_offsets);
TvmTable *tvm_gpu_steered_by_data(const TvmGpuKernel *kernel);

/* ---- needs.c ---- */

/* TVM_FEATURE bits. */
int32_t tvm_gpu_features(const TvmGpuKernel *kernel);
/* Why the target cannot run it, like "it needs float64, which ..."; or NULL. The pool owns it. */
const char *tvm_gpu_obstacle(const TvmGpuKernel *kernel, const TvmTargetNode *target);

/* ---- images.c ---- */

typedef struct TvmGpuApi {
    const char *kind;   /* a Target's */
    int32_t number;     /* a TVM_API */
    const char *format; /* of get_source, by default */
    bool has_libm;      /* fmod, and the functions that expand_maths leaves */
    TvmAbilities abilities;
    /* A TvmString for each kernel, or one for them all. */
    TvmVector *(*images)(const TvmVector *kernels, const TvmTargetNode *target);
    bool has_short_offsets; /* no buffer has 2^31 elements, and integers wrap */
    bool lacks_wide_atomics;
} TvmGpuApi;

const TvmGpuApi *tvm_gpu_api(const TvmTargetNode *target);
/* tvm_gpu_kernel of each. Raises for one that the target cannot run. */
TvmVector *tvm_gpu_kernels(const TvmArray *kernels, const TvmTargetNode *target);
/* The formats of device code, as "'ptx', 'nvvm', ...". The pool owns it. */
const char *tvm_gpu_formats(void);
/* NULL if the format is not one of device code. The pool owns it. */
const char *tvm_gpu_source(const TvmArray *kernels, const TvmTargetNode *target,
                           const char *format);

/* A SPIR-V module, as a TvmString, for each text of GLSL. */
TvmVector *tvm_glslang_compile(const TvmVector *texts);
TvmString *tvm_spirv_keep_fused(const TvmString *module);
/* The kernels through LLVM's NVPTX: as PTX, or else as LLVM IR. */
const char *tvm_nvptx_text(const TvmVector *kernels, const TvmTargetNode *target, bool is_ptx);
/* Through LLVM's AMDGPU: as assembly or else as LLVM IR; and linked, as an HSA code object. */
const char *tvm_amdgpu_text(const TvmVector *kernels, const TvmTargetNode *target,
                            bool is_assembly);
TvmString *tvm_amdgpu_code_object(const TvmVector *kernels, const TvmTargetNode *target);

#endif
