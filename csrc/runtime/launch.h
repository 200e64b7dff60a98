/* csrc/runtime/launch.h: how a program holds code for a GPU, and how the runtime launches it.
 *
 * The compiler only marks each step as a launch or as work for the CPU, and says which buffers it
 * writes (TvmStep). The runtime derives where each buffer lives, and every copy between the two.
 * The plan kernel always runs on the CPU.
 *
 * A kernel's arguments, in order:
 *
 *   buffers      the step's. Each starts at its first element, at a multiple of
 *                TVM_LAUNCH_ALIGNMENT bytes, so a kernel takes no offsets and may use aligned
 *                vectors; the runtime copies a view that starts elsewhere. Strides are never
 *                negative. Elements are packed as on the CPU, and a bool is a byte. Two buffers
 *                are the same memory only where the CPU's may be (kernel.h).
 *   failure      a TvmLaunchFailure, only if the kernel has checks
 *   first block  three int32, for x, y and z, which the kernel adds to its block indices. The
 *                runtime cuts a grid that is past the device's limit into several launches, so a
 *                kernel never asks for the size of its grid. An axis has under 2^31 blocks.
 *   scalars      the step's, each an int64 or a float32, as TvmDeviceKernel.scalars says
 *
 * With two buffers, checks, and the scalars "lf":
 *
 *   OpenCL C   __kernel void f(__global const float *a, __global float *b, __global int *failure,
 *                              int first_x, int first_y, int first_z, long n, float scale)
 *   CUDA, PTX  the same, with 64-bit pointers to global memory
 *   AMDGPU     likewise, and with none of HSA's hidden arguments
 *   SPIR-V     for Vulkan 1.1, with the thread counts as its local size, and all in set 0:
 *                layout(std140, binding = 0) uniform Scalars {
 *                    int first_x, first_y, first_z;  int64_t n;  float scale; };
 *                layout(std430, binding = 1) readonly buffer A { float a[]; };
 *                layout(std430, binding = 2) buffer B { float b[]; };
 *                layout(std430, binding = 3) buffer Failure { int failure[]; };
 *              Each scalar follows the last at its own alignment. Several blocks may share a
 *              binding, to see it as other types, and it reaches to the end of its last 32-bit
 *              word. A kernel with more bindings than the device's `max_buffers`, or a buffer over
 *              its `max_buffer_bytes`, fails the call with that reason.
 *   WGSL       the same bindings, in group 0, with every buffer read_write. Binding 0 has the first
 *              block and an int32 0, and then 8 bytes for each scalar.
 *   Metal      as WGSL, with [[buffer(n)]] for binding n */
#ifndef TVM_RUNTIME_LAUNCH_H
#define TVM_RUNTIME_LAUNCH_H

#include "tvm/device.h"

enum { TVM_LAUNCH_ALIGNMENT = 16 };

/* The numbers are DLPack's device types. */
enum {
    TVM_API_NONE = 0,
    TVM_API_CUDA = 2,
    TVM_API_OPENCL = 4,
    TVM_API_VULKAN = 7,
    TVM_API_METAL = 8,
    TVM_API_ROCM = 10,
    TVM_API_WEBGPU = 15
};

/* Six 32-bit words, which start as zeros; each step has its own. A thread whose check fails tries
 * an atomic compare-and-swap of `check` from 0, and fills in the rest if it wins. It then leaves
 * out the access, but must still reach every barrier. Later launches may run before the call
 * fails. A language whose compare-and-swap may fail for no reason exchanges `claim` instead. */
typedef struct TvmLaunchFailure {
    int32_t check; /* a position in the kernel's `checks`, plus 1 */
    int32_t claim;
    int64_t bad_index, bad_extent; /* the low word first */
} TvmLaunchFailure;

typedef struct TvmLaunchCheck {
    int32_t status;    /* TVM_KERNEL_BAD_INDEX, _ASSERT_FAILED or _ASSERT_BAD_INDEX */
    const char *label; /* as a context's `bad_label`; only the first kind may have none */
} TvmLaunchCheck;

/* What a driver builds at once: OpenCL C 1.2, one SPIR-V module, PTX, an HSA code object, WGSL or
 * Metal. Text needs no NUL. Each build has a fixed cost, so text should hold many kernels. */
typedef struct TvmDeviceImage {
    const char *bytes;
    int64_t size;
} TvmDeviceImage;

typedef struct TvmDeviceKernel {
    int32_t image;
    const char *entry;  /* its name there: "main", from glslang */
    int32_t threads[3]; /* of a block, each at least 1 */
    /* A letter for each scalar: 'l' is the slot's 64 bits as they are, and 'f' is a float32, which
     * the runtime rounds from the slot's double. */
    const char *scalars;
    int32_t shared_bytes;         /* that the code declares, to compare with the device's limit */
    int32_t dynamic_shared_bytes; /* CUDA's `extern __shared__`, which may pass 48 KB */
    int32_t check_count;
    const TvmLaunchCheck *checks;
} TvmDeviceKernel;

/* What a kernel gets for a slot's value. A float32 is in the first four bytes. */
static inline int64_t tvm_launch_scalar(char letter, int64_t value) {
    union {
        int64_t word;
        float narrow;
    } scalar = {value};
    if (letter == 'f') scalar.narrow = (float)tvm_value_int(value).as_float;
    return scalar.word;
}

/* All zeros in a program for the CPU alone. */
typedef struct TvmDeviceCode {
    int32_t api;
    int32_t features;  /* TVM_FEATURE_ bits */
    int32_t warp_size; /* a divisor of the device's; 0 if the code assumes none */
    int32_t image_count, kernel_count;
    const TvmDeviceImage *images;
    const TvmDeviceKernel *kernels;
} TvmDeviceCode;

#endif
