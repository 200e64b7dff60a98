/* csrc/device/hip/api.h: the part of HIP's API that we use, so that a build needs no ROCm.
 * It is as in HIP 5, whose symbols 6 and 7 keep. spec/device/headers_spec.lua holds it to the real
 * header. */
#ifndef TVM_DEVICE_HIP_API_H
#define TVM_DEVICE_HIP_API_H

#include <stddef.h>

typedef void *hipModule_t, *hipFunction_t, *hipStream_t, *hipEvent_t;
typedef unsigned hipError_t, hipMemcpyKind;

enum {
    hipSuccess = 0,
    hipErrorNoDevice = 100,
    hipErrorNotReady = 600,
    hipMemcpyDefault = 4,
    hipStreamNonBlocking = 1,
    hipEventDisableTiming = 2
};

/* From 6 on the header calls this hipDeviceProp_tR0000, and has a macro lead to another. */
typedef struct hipDeviceProp_t {
    char name[256];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize, maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3];
    int unread_of_clocks[7];
    int multiProcessorCount;
    int unread_of_features[14];
    char gcnArchName[256]; /* like "gfx90a:sramecc+:xnack-" */
    int unread_rest[35];
} hipDeviceProp_t;

const char *hipGetErrorString(hipError_t);
hipError_t hipGetDeviceCount(int *);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *, int);
hipError_t hipGetDevice(int *);
hipError_t hipSetDevice(int);

hipError_t hipMalloc(void **, size_t);
hipError_t hipFree(void *);
hipError_t hipHostMalloc(void **, size_t, unsigned);
hipError_t hipHostFree(void *);
hipError_t hipMemcpyAsync(void *, const void *, size_t, hipMemcpyKind, hipStream_t);

hipError_t hipModuleLoadData(hipModule_t *, const void *);
hipError_t hipModuleUnload(hipModule_t);
hipError_t hipModuleGetFunction(hipFunction_t *, hipModule_t, const char *);
hipError_t hipModuleLaunchKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                 unsigned, unsigned, hipStream_t, void **, void **);

hipError_t hipStreamCreateWithFlags(hipStream_t *, unsigned);
hipError_t hipStreamDestroy(hipStream_t);

hipError_t hipEventCreateWithFlags(hipEvent_t *, unsigned);
hipError_t hipEventDestroy(hipEvent_t);
hipError_t hipEventRecord(hipEvent_t, hipStream_t);
hipError_t hipEventQuery(hipEvent_t);
hipError_t hipEventSynchronize(hipEvent_t);

#endif
