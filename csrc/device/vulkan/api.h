/* csrc/device/vulkan/api.h: the part of Vulkan that the driver uses, so that a build needs no SDK.
 * spec/device/headers_spec.lua holds it to the real header. */
#ifndef TVM_DEVICE_VULKAN_API_H
#define TVM_DEVICE_VULKAN_API_H

#include "device/vulkan/types.h"

#define TVM_ALLOCATOR const void *

VkResult vkCreateInstance(const VkInstanceCreateInfo *, TVM_ALLOCATOR, VkInstance *);
VkResult vkEnumeratePhysicalDevices(VkInstance, uint32_t *, VkPhysicalDevice *);
void vkGetPhysicalDeviceProperties(VkPhysicalDevice, VkPhysicalDeviceProperties *);
void vkGetPhysicalDeviceProperties2(VkPhysicalDevice, VkPhysicalDeviceProperties2 *);
void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice, VkPhysicalDeviceFeatures2 *);
void vkGetPhysicalDeviceMemoryProperties(VkPhysicalDevice, VkPhysicalDeviceMemoryProperties *);
void vkGetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice, uint32_t *,
                                              VkQueueFamilyProperties *);
VkResult vkCreateDevice(VkPhysicalDevice, const VkDeviceCreateInfo *, TVM_ALLOCATOR, VkDevice *);
void vkDestroyDevice(VkDevice, TVM_ALLOCATOR);
void vkGetDeviceQueue(VkDevice, uint32_t, uint32_t, VkQueue *);

VkResult vkCreateBuffer(VkDevice, const VkBufferCreateInfo *, TVM_ALLOCATOR, VkBuffer *);
void vkDestroyBuffer(VkDevice, VkBuffer, TVM_ALLOCATOR);
void vkGetBufferMemoryRequirements(VkDevice, VkBuffer, VkMemoryRequirements *);
VkResult vkAllocateMemory(VkDevice, const VkMemoryAllocateInfo *, TVM_ALLOCATOR, VkDeviceMemory *);
void vkFreeMemory(VkDevice, VkDeviceMemory, TVM_ALLOCATOR);
VkResult vkBindBufferMemory(VkDevice, VkBuffer, VkDeviceMemory, uint64_t);
VkResult vkMapMemory(VkDevice, VkDeviceMemory, uint64_t, uint64_t, uint32_t, void **);

VkResult vkCreateShaderModule(VkDevice, const VkShaderModuleCreateInfo *, TVM_ALLOCATOR,
                              VkShaderModule *);
void vkDestroyShaderModule(VkDevice, VkShaderModule, TVM_ALLOCATOR);
VkResult vkCreateDescriptorSetLayout(VkDevice, const VkDescriptorSetLayoutCreateInfo *,
                                     TVM_ALLOCATOR, VkDescriptorSetLayout *);
void vkDestroyDescriptorSetLayout(VkDevice, VkDescriptorSetLayout, TVM_ALLOCATOR);
VkResult vkCreatePipelineLayout(VkDevice, const VkPipelineLayoutCreateInfo *, TVM_ALLOCATOR,
                                VkPipelineLayout *);
void vkDestroyPipelineLayout(VkDevice, VkPipelineLayout, TVM_ALLOCATOR);
VkResult vkCreateComputePipelines(VkDevice, void *, uint32_t, const VkComputePipelineCreateInfo *,
                                  TVM_ALLOCATOR, VkPipeline *);
void vkDestroyPipeline(VkDevice, VkPipeline, TVM_ALLOCATOR);

VkResult vkCreateDescriptorPool(VkDevice, const VkDescriptorPoolCreateInfo *, TVM_ALLOCATOR,
                                VkDescriptorPool *);
void vkDestroyDescriptorPool(VkDevice, VkDescriptorPool, TVM_ALLOCATOR);
VkResult vkAllocateDescriptorSets(VkDevice, const VkDescriptorSetAllocateInfo *, VkDescriptorSet *);
void vkUpdateDescriptorSets(VkDevice, uint32_t, const VkWriteDescriptorSet *, uint32_t,
                            const void *);
VkResult vkCreateCommandPool(VkDevice, const VkCommandPoolCreateInfo *, TVM_ALLOCATOR,
                             VkCommandPool *);
void vkDestroyCommandPool(VkDevice, VkCommandPool, TVM_ALLOCATOR);
VkResult vkAllocateCommandBuffers(VkDevice, const VkCommandBufferAllocateInfo *, VkCommandBuffer *);
VkResult vkBeginCommandBuffer(VkCommandBuffer, const VkCommandBufferBeginInfo *);
VkResult vkEndCommandBuffer(VkCommandBuffer);
void vkCmdPipelineBarrier(VkCommandBuffer, uint32_t, uint32_t, uint32_t, uint32_t,
                          const VkMemoryBarrier *, uint32_t, const void *, uint32_t, const void *);
void vkCmdCopyBuffer(VkCommandBuffer, VkBuffer, VkBuffer, uint32_t, const VkBufferCopy *);
void vkCmdBindPipeline(VkCommandBuffer, uint32_t, VkPipeline);
void vkCmdBindDescriptorSets(VkCommandBuffer, uint32_t, VkPipelineLayout, uint32_t, uint32_t,
                             const VkDescriptorSet *, uint32_t, const uint32_t *);
void vkCmdDispatch(VkCommandBuffer, uint32_t, uint32_t, uint32_t);

VkResult vkQueueSubmit(VkQueue, uint32_t, const VkSubmitInfo *, VkFence);
VkResult vkCreateFence(VkDevice, const VkFenceCreateInfo *, TVM_ALLOCATOR, VkFence *);
void vkDestroyFence(VkDevice, VkFence, TVM_ALLOCATOR);
VkResult vkResetFences(VkDevice, uint32_t, const VkFence *);
VkResult vkWaitForFences(VkDevice, uint32_t, const VkFence *, uint32_t, uint64_t);

#endif
