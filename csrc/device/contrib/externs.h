/* csrc/device/contrib/externs.h: NVIDIA's libraries as packed functions on CUDA's tensors.
 *
 * Each library is loaded on first use. Its few declarations are written out, so that building needs
 * none of its headers. */
#ifndef TVM_DEVICE_CONTRIB_EXTERNS_H
#define TVM_DEVICE_CONTRIB_EXTERNS_H

#include "device/device.h"

enum { TVM_EXTERN_TENSORS = 3, TVM_EXTERN_MOST_NUMBERS = 6 };

/* Two inputs and an output that is not empty: compact, of one float dtype, with extents that fit an
 * int. The device's context is current, and no other thread is using the handle. */
typedef struct TvmExternCall {
    const char *name;
    DLDevice device;
    const DLTensor *tensors[TVM_EXTERN_TENSORS];
    void *elements[TVM_EXTERN_TENSORS];
    int numbers[TVM_EXTERN_MOST_NUMBERS];
    void *handle, *stream;
    const void *one, *zero; /* float64 for float64 tensors, and otherwise float32 */
} TvmExternCall;

typedef struct TvmExternLibrary {
    TvmLibrary *versions; /* the newest first, up to one with no file */
    int (**create)(void **handle);
    int (**set_stream)(void *handle, void *stream);
    struct TvmExternHandle *handles; /* one for each device, which it keeps open */
    TvmLock lock;
} TvmExternLibrary;

typedef struct TvmCudaExtern {
    const char *name;
    TvmExternLibrary *library;
    int rank, number_count;
    TvmStatus (*check)(const TvmExternCall *call); /* before the library is needed */
    TvmStatus (*body)(const TvmExternCall *call);
} TvmCudaExtern;

extern const TvmCudaExtern tvm_cublas_matmul, tvm_cublas_batch_matmul, tvm_cudnn_conv2d;

/* The body of the packed function whose `data` is a TvmCudaExtern. */
TvmStatus tvm_cuda_extern_call(void *data, const TvmValue *args, int32_t count, TvmValue *result);
/* Turns a library's status into ours. */
TvmStatus tvm_extern_check(const TvmExternCall *call, int status);

#endif
