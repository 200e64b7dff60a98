/* csrc/device/webgpu/types.h: the types and constants that api.h needs. */
#ifndef TVM_DEVICE_WEBGPU_TYPES_H
#define TVM_DEVICE_WEBGPU_TYPES_H

#include <stddef.h>
#include <stdint.h>

typedef void *WGPUInstance, *WGPUAdapter, *WGPUDevice, *WGPUQueue, *WGPUBuffer, *WGPUShaderModule,
    *WGPUBindGroupLayout, *WGPUPipelineLayout, *WGPUComputePipeline, *WGPUBindGroup,
    *WGPUCommandEncoder, *WGPUComputePassEncoder, *WGPUCommandBuffer;
typedef uint32_t WGPUSType, WGPURequestDeviceStatus, WGPUDeviceLostReason, WGPUErrorType,
    WGPUMapAsyncStatus, WGPUQueueWorkDoneStatus;

enum {
    WGPUAdapterType_DiscreteGPU = 1,
    WGPUAdapterType_CPU = 3,
    WGPUBufferBindingType_Uniform = 2,
    WGPUBufferBindingType_Storage = 3,
    WGPUBufferUsage_MapRead = 0x01,
    WGPUBufferUsage_CopySrc = 0x04,
    WGPUBufferUsage_CopyDst = 0x08,
    WGPUBufferUsage_Uniform = 0x40,
    WGPUBufferUsage_Storage = 0x80,
    WGPUCallbackMode_AllowSpontaneous = 3,
    WGPUInstanceBackend_Primary = 0x2d,
    WGPUMapAsyncStatus_Success = 1,
    WGPUMapMode_Read = 1,
    WGPUQueueWorkDoneStatus_Success = 1,
    WGPUShaderStage_Compute = 4,
    WGPUSType_ShaderSourceWGSL = 2,
    WGPUSType_InstanceExtras = 0x30004
};

typedef struct {
    const char *data;
    size_t length;
} WGPUStringView;

typedef struct {
    void *next;
    WGPUSType sType;
} WGPUChainedStruct;

typedef struct {
    uint64_t id;
} WGPUFuture;

/* ---- Callbacks. Each takes two pointers of the user's after these parameters. ---- */

#define TVM_CALLBACK_INFO(...)                                                                     \
    struct {                                                                                       \
        void *nextInChain;                                                                         \
        uint32_t mode;                                                                             \
        void (*callback)(__VA_ARGS__, void *, void *);                                             \
        void *userdata1, *userdata2;                                                               \
    }

typedef TVM_CALLBACK_INFO(WGPURequestDeviceStatus, WGPUDevice,
                          WGPUStringView) WGPURequestDeviceCallbackInfo;
typedef TVM_CALLBACK_INFO(WGPUMapAsyncStatus, WGPUStringView) WGPUBufferMapCallbackInfo;
typedef TVM_CALLBACK_INFO(WGPUQueueWorkDoneStatus, WGPUStringView) WGPUQueueWorkDoneCallbackInfo;

/* ---- Devices ---- */

typedef struct {
    WGPUChainedStruct chain;
    uint64_t backends, others[11];
} WGPUInstanceExtras;

typedef struct {
    WGPUChainedStruct *nextInChain;
    uint64_t others[3];
} WGPUInstanceDescriptor;

typedef struct {
    void *nextInChain;
    WGPUStringView vendor, architecture, device, description;
    uint32_t backendType, adapterType, others[4];
} WGPUAdapterInfo;

typedef struct {
    void *nextInChain;
    uint32_t of_textures_and_groups[11], maxStorageBuffersPerShaderStage, of_stages[2];
    uint64_t maxUniformBufferBindingSize, maxStorageBufferBindingSize;
    uint32_t minUniformBufferOffsetAlignment, minStorageBufferOffsetAlignment, maxVertexBuffers;
    uint64_t maxBufferSize;
    uint32_t of_drawing[5], maxComputeWorkgroupStorageSize, maxComputeInvocationsPerWorkgroup;
    uint32_t maxComputeWorkgroupSizeX, maxComputeWorkgroupSizeY, maxComputeWorkgroupSizeZ;
    uint32_t maxComputeWorkgroupsPerDimension, maxImmediateSize;
} WGPULimits;

typedef struct {
    uint64_t others[5];
    const WGPULimits *requiredLimits;
    uint64_t defaultQueue[3];
    TVM_CALLBACK_INFO(const WGPUDevice *, WGPUDeviceLostReason, WGPUStringView)
    deviceLostCallbackInfo;
    struct {
        void *nextInChain;
        void (*callback)(const WGPUDevice *, WGPUErrorType, WGPUStringView, void *, void *);
        void *userdata1, *userdata2;
    } uncapturedErrorCallbackInfo;
} WGPUDeviceDescriptor;

/* ---- What a device makes ---- */

#define TVM_DESCRIPTOR_START                                                                       \
    WGPUChainedStruct *nextInChain;                                                                \
    WGPUStringView label

typedef struct {
    TVM_DESCRIPTOR_START;
    uint64_t usage, size;
    uint32_t mappedAtCreation;
} WGPUBufferDescriptor;

typedef struct {
    WGPUChainedStruct chain;
    WGPUStringView code;
} WGPUShaderSourceWGSL;

typedef struct {
    TVM_DESCRIPTOR_START;
} WGPUShaderModuleDescriptor;

typedef struct {
    void *nextInChain;
    uint32_t binding;
    uint64_t visibility;
    uint32_t bindingArraySize;
    struct {
        void *nextInChain;
        uint32_t type, hasDynamicOffset;
        uint64_t minBindingSize;
    } buffer;
    uint64_t of_textures[8];
} WGPUBindGroupLayoutEntry;

typedef struct {
    TVM_DESCRIPTOR_START;
    size_t entryCount;
    const WGPUBindGroupLayoutEntry *entries;
} WGPUBindGroupLayoutDescriptor;

typedef struct {
    TVM_DESCRIPTOR_START;
    size_t bindGroupLayoutCount;
    const WGPUBindGroupLayout *bindGroupLayouts;
    uint32_t immediateSize;
} WGPUPipelineLayoutDescriptor;

typedef struct {
    TVM_DESCRIPTOR_START;
    WGPUPipelineLayout layout;
    struct {
        void *nextInChain;
        WGPUShaderModule module;
        WGPUStringView entryPoint;
        size_t constantCount;
        const void *constants;
    } compute;
} WGPUComputePipelineDescriptor;

typedef struct {
    void *nextInChain;
    uint32_t binding;
    WGPUBuffer buffer;
    uint64_t offset, size;
    void *sampler, *textureView;
} WGPUBindGroupEntry;

typedef struct {
    TVM_DESCRIPTOR_START;
    WGPUBindGroupLayout layout;
    size_t entryCount;
    const WGPUBindGroupEntry *entries;
} WGPUBindGroupDescriptor;

#endif
