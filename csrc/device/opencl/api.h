/* csrc/device/opencl/api.h: the part of OpenCL 1.2 that the driver uses, so that a build needs no
 * SDK. spec/device/headers_spec.lua holds it to the real header. */
#ifndef TVM_DEVICE_OPENCL_API_H
#define TVM_DEVICE_OPENCL_API_H

#include <stddef.h>
#include <stdint.h>

typedef void *cl_platform_id, *cl_device_id, *cl_context, *cl_command_queue, *cl_mem, *cl_program,
    *cl_kernel, *cl_event;

typedef struct {
    size_t origin, size;
} cl_buffer_region;

enum {
    CL_SUCCESS = 0,
    CL_COMPLETE = 0,
    CL_MEM_READ_WRITE = 1,
    CL_DEVICE_TYPE_GPU = 4,
    CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128,
    CL_DEVICE_TYPE = 0x1000,
    CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
    CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
    CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
    CL_DEVICE_MAX_MEM_ALLOC_SIZE = 0x1010,
    CL_DEVICE_MAX_PARAMETER_SIZE = 0x1017,
    CL_DEVICE_MEM_BASE_ADDR_ALIGN = 0x1019,
    CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
    CL_DEVICE_GLOBAL_MEM_SIZE = 0x101F,
    CL_DEVICE_LOCAL_MEM_SIZE = 0x1023,
    CL_DEVICE_NAME = 0x102B,
    CL_DEVICE_PROFILE = 0x102E,
    CL_DEVICE_VERSION = 0x102F,
    CL_DEVICE_EXTENSIONS = 0x1030,
    CL_PROGRAM_BUILD_LOG = 0x1183,
    CL_EVENT_COMMAND_EXECUTION_STATUS = 0x11D3,
    CL_BUFFER_CREATE_TYPE_REGION = 0x1220
};

#define CL_DEVICE_TYPE_ALL 0xFFFFFFFF

/* What ends each call that adds to a queue: the events to wait for, and the new one. */
#define TVM_EVENTS uint32_t, const cl_event *, cl_event *

int32_t clGetPlatformIDs(uint32_t, cl_platform_id *, uint32_t *);
int32_t clGetDeviceIDs(cl_platform_id, uint64_t, uint32_t, cl_device_id *, uint32_t *);
int32_t clGetDeviceInfo(cl_device_id, uint32_t, size_t, void *, size_t *);
cl_context clCreateContext(const intptr_t *, uint32_t, const cl_device_id *, void *, void *,
                           int32_t *);
cl_command_queue clCreateCommandQueue(cl_context, cl_device_id, uint64_t, int32_t *);
cl_mem clCreateBuffer(cl_context, uint64_t, size_t, void *, int32_t *);
cl_mem clCreateSubBuffer(cl_mem, uint64_t, uint32_t, const void *, int32_t *);
cl_program clCreateProgramWithSource(cl_context, uint32_t, const char **, const size_t *,
                                     int32_t *);
int32_t clBuildProgram(cl_program, uint32_t, const cl_device_id *, const char *, void *, void *);
int32_t clGetProgramBuildInfo(cl_program, cl_device_id, uint32_t, size_t, void *, size_t *);
cl_kernel clCreateKernel(cl_program, const char *, int32_t *);
int32_t clSetKernelArg(cl_kernel, uint32_t, size_t, const void *);
int32_t clEnqueueNDRangeKernel(cl_command_queue, cl_kernel, uint32_t, const size_t *,
                               const size_t *, const size_t *, TVM_EVENTS);
int32_t clEnqueueReadBuffer(cl_command_queue, cl_mem, uint32_t, size_t, size_t, void *, TVM_EVENTS);
int32_t clEnqueueWriteBuffer(cl_command_queue, cl_mem, uint32_t, size_t, size_t, const void *,
                             TVM_EVENTS);
int32_t clEnqueueCopyBuffer(cl_command_queue, cl_mem, cl_mem, size_t, size_t, size_t, TVM_EVENTS);
int32_t clEnqueueMarkerWithWaitList(cl_command_queue, TVM_EVENTS);
int32_t clFlush(cl_command_queue);
int32_t clWaitForEvents(uint32_t, const cl_event *);
int32_t clGetEventInfo(cl_event, uint32_t, size_t, void *, size_t *);
int32_t clReleaseContext(cl_context);
int32_t clReleaseCommandQueue(cl_command_queue);
int32_t clReleaseMemObject(cl_mem);
int32_t clReleaseProgram(cl_program);
int32_t clReleaseKernel(cl_kernel);
int32_t clReleaseEvent(cl_event);

#endif
