/* csrc/device/webgpu/api.h: the part of webgpu.h that the driver uses, so that a build needs no
 * SDK. spec/device/headers_spec.lua holds it to the real header. */
#ifndef TVM_DEVICE_WEBGPU_API_H
#define TVM_DEVICE_WEBGPU_API_H

#include "device/webgpu/types.h"

WGPUInstance wgpuCreateInstance(const WGPUInstanceDescriptor *);
uint32_t wgpuGetInstanceLimits(void *);
uint32_t wgpuAdapterGetInfo(WGPUAdapter, WGPUAdapterInfo *);
void wgpuAdapterInfoFreeMembers(WGPUAdapterInfo);
uint32_t wgpuAdapterGetLimits(WGPUAdapter, WGPULimits *);
WGPUFuture wgpuAdapterRequestDevice(WGPUAdapter, const WGPUDeviceDescriptor *,
                                    WGPURequestDeviceCallbackInfo);
WGPUQueue wgpuDeviceGetQueue(WGPUDevice);

/* These two are from wgpu-native's wgpu.h. The standard cannot list adapters, and wgpu-native lacks
 * its way to wait. */
size_t wgpuInstanceEnumerateAdapters(WGPUInstance, const void *, WGPUAdapter *);
uint32_t wgpuDevicePoll(WGPUDevice, uint32_t, const uint64_t *);

WGPUBuffer wgpuDeviceCreateBuffer(WGPUDevice, const WGPUBufferDescriptor *);
WGPUFuture wgpuBufferMapAsync(WGPUBuffer, uint64_t, size_t, size_t, WGPUBufferMapCallbackInfo);
const void *wgpuBufferGetConstMappedRange(WGPUBuffer, size_t, size_t);
void wgpuBufferUnmap(WGPUBuffer);

WGPUShaderModule wgpuDeviceCreateShaderModule(WGPUDevice, const WGPUShaderModuleDescriptor *);
WGPUBindGroupLayout wgpuDeviceCreateBindGroupLayout(WGPUDevice,
                                                    const WGPUBindGroupLayoutDescriptor *);
WGPUPipelineLayout wgpuDeviceCreatePipelineLayout(WGPUDevice, const WGPUPipelineLayoutDescriptor *);
WGPUComputePipeline wgpuDeviceCreateComputePipeline(WGPUDevice,
                                                    const WGPUComputePipelineDescriptor *);
WGPUBindGroup wgpuDeviceCreateBindGroup(WGPUDevice, const WGPUBindGroupDescriptor *);

WGPUCommandEncoder wgpuDeviceCreateCommandEncoder(WGPUDevice, const void *);
void wgpuCommandEncoderCopyBufferToBuffer(WGPUCommandEncoder, WGPUBuffer, uint64_t, WGPUBuffer,
                                          uint64_t, uint64_t);
WGPUComputePassEncoder wgpuCommandEncoderBeginComputePass(WGPUCommandEncoder, const void *);
void wgpuComputePassEncoderSetPipeline(WGPUComputePassEncoder, WGPUComputePipeline);
void wgpuComputePassEncoderSetBindGroup(WGPUComputePassEncoder, uint32_t, WGPUBindGroup, size_t,
                                        const uint32_t *);
void wgpuComputePassEncoderDispatchWorkgroups(WGPUComputePassEncoder, uint32_t, uint32_t, uint32_t);
void wgpuComputePassEncoderEnd(WGPUComputePassEncoder);
WGPUCommandBuffer wgpuCommandEncoderFinish(WGPUCommandEncoder, const void *);

void wgpuQueueWriteBuffer(WGPUQueue, WGPUBuffer, uint64_t, const void *, size_t);
void wgpuQueueSubmit(WGPUQueue, size_t, const WGPUCommandBuffer *);
WGPUFuture wgpuQueueOnSubmittedWorkDone(WGPUQueue, WGPUQueueWorkDoneCallbackInfo);

void wgpuDeviceRelease(WGPUDevice);
void wgpuQueueRelease(WGPUQueue);
void wgpuBufferRelease(WGPUBuffer);
void wgpuShaderModuleRelease(WGPUShaderModule);
void wgpuBindGroupLayoutRelease(WGPUBindGroupLayout);
void wgpuPipelineLayoutRelease(WGPUPipelineLayout);
void wgpuComputePipelineRelease(WGPUComputePipeline);
void wgpuBindGroupRelease(WGPUBindGroup);
void wgpuCommandEncoderRelease(WGPUCommandEncoder);
void wgpuComputePassEncoderRelease(WGPUComputePassEncoder);
void wgpuCommandBufferRelease(WGPUCommandBuffer);

#endif
