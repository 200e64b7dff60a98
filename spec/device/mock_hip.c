/* spec/device/mock_hip.c: a libamdhip64.so.7 with no GPU behind it. It is linked with mock_cuda.c,
 * which does the work and holds it to the same rules.
 *
 * It loads only a code object for gfx90a, and takes a kernel's parameters from the metadata there,
 * as HIP does. */
#include "device/cuda/api.h"
#include "device/hip/api.h"

#include <assert.h>
#include <elf.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NO_BINARY_FOR_GPU = 209, TEXT_SIZE = 1024 };
enum { HSA_ABI = 64, HSA_ABI_VERSION_4 = 2, PROCESSOR_BITS = 0xff, GFX90A = 0x3f };
/* The device that the program chose for itself, and must get back. */
enum { HOSTS_DEVICE = 7 };

static int current_device = HOSTS_DEVICE;

/* NOLINTBEGIN(performance-no-int-to-ptr) */

/* ---- Devices ---- */

const char *hipGetErrorString(hipError_t code) {
    return code == NO_BINARY_FOR_GPU ? "hipErrorNoBinaryForGpu" : "hipErrorUnknown";
}

hipError_t hipGetDeviceCount(int *count) {
    return getenv("MOCK_HAS_NO_DEVICE") ? hipErrorNoDevice : cuDeviceGetCount(count);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device) {
    *properties = (hipDeviceProp_t){.sharedMemPerBlock = 32 << 10,
                                    .warpSize = 64,
                                    .maxThreadsPerBlock = 128,
                                    .maxThreadsDim = {128, 128, 128},
                                    .maxGridSize = {0, INT32_MAX, INT32_MAX},
                                    .gcnArchName = "gfx90a:sramecc+:xnack-"};
    cuDeviceGetAttribute(properties->maxGridSize, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, device);
    cuDeviceTotalMem(&properties->totalGlobalMem, device);
    return cuDeviceGetName(properties->name, sizeof properties->name, device);
}

hipError_t hipGetDevice(int *device) {
    *device = current_device;
    return hipSuccess;
}

hipError_t hipSetDevice(int device) {
    CUcontext context = NULL;
    cuDevicePrimaryCtxRetain(&context, device);
    current_device = device;
    return device == HOSTS_DEVICE ? cuCtxPopCurrent(&context) : cuCtxPushCurrent(context);
}

/* ---- Memory ---- */

hipError_t hipMalloc(void **block, size_t bytes) {
    CUdeviceptr pointer = 0;
    CUresult code = cuMemAlloc(&pointer, bytes);
    *block = (void *)(uintptr_t)pointer;
    return code;
}

hipError_t hipFree(void *block) {
    return cuMemFree((uintptr_t)block);
}

hipError_t hipHostMalloc(void **block, size_t bytes, unsigned flags) {
    return cuMemHostAlloc(block, bytes, flags);
}

hipError_t hipHostFree(void *block) {
    return cuMemFreeHost(block);
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
    assert(kind == hipMemcpyDefault);
    return cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, bytes, stream);
}

/* ---- Kernels ---- */

/* What follows a key of the metadata, which is MessagePack; or NULL. */
static const uint8_t *value_of(const char *key, const uint8_t *from, const uint8_t *end) {
    char packed[TEXT_SIZE];
    int size = snprintf(packed, sizeof packed, "%c%s", (int)(0xa0 | strlen(key)), key);
    const uint8_t *found = memmem(from, (size_t)(end - from), packed, (size_t)size);
    return found ? found + size : NULL;
}

/* The first kernel's name and parameters, as PTX would declare them. */
static void declare(const uint8_t *image, const uint8_t *end, FILE *text) {
    enum { LONG_STRING = 0xd9, SHORT_LENGTH = 0x1f };
    const uint8_t *arguments_end = value_of(".group_segment_fixed_size", image, end);
    const uint8_t *name = value_of(".name", arguments_end, end);
    int length = *name == LONG_STRING ? *++name : *name & SHORT_LENGTH;
    fprintf(text, ".entry %.*s(", length, (const char *)name + 1);
    for (const uint8_t *size = image; (size = value_of(".size", size, arguments_end));)
        fprintf(text, " .param .u%d", 8 * *size);
    fputs(")", text);
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    assert((uintptr_t)image % _Alignof(Elf64_Ehdr) == 0 && memcmp(image, ELFMAG, SELFMAG) == 0);
    const Elf64_Ehdr *header = image;
    assert(header->e_machine == EM_AMDGPU && header->e_type == ET_DYN);
    assert(header->e_ident[EI_OSABI] == HSA_ABI);
    assert(header->e_ident[EI_ABIVERSION] == HSA_ABI_VERSION_4);
    if ((header->e_flags & PROCESSOR_BITS) != GFX90A) return NO_BINARY_FOR_GPU;
    char declaration[TEXT_SIZE] = "";
    FILE *text = fmemopen(declaration, sizeof declaration, "w");
    declare(image, (const uint8_t *)image + header->e_shoff, text);
    fclose(text);
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    return cuModuleLoadDataEx((CUmodule *)module, declaration, 2, options, NULL);
}

hipError_t hipModuleUnload(hipModule_t module) {
    return cuModuleUnload(module);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    return cuModuleGetFunction((CUfunction *)function, module, name);
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned columns, unsigned rows,
                                 unsigned layers, unsigned x, unsigned y, unsigned z,
                                 unsigned shared, hipStream_t stream, void **arguments,
                                 void **extra) {
    return cuLaunchKernel(function, columns, rows, layers, x, y, z, shared, stream, arguments,
                          extra);
}

/* ---- Streams and events ---- */

hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags) {
    return cuStreamCreate((CUstream *)stream, flags);
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    return cuStreamDestroy(stream);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    return cuEventCreate((CUevent *)event, flags);
}

hipError_t hipEventDestroy(hipEvent_t event) {
    return cuEventDestroy(event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    return cuEventRecord(event, stream);
}

hipError_t hipEventQuery(hipEvent_t event) {
    return cuEventQuery(event);
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    return cuEventSynchronize(event);
}
/* NOLINTEND(performance-no-int-to-ptr) */
