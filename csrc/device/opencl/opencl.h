/* csrc/device/opencl/opencl.h: what the files of the OpenCL driver share. */
#ifndef TVM_DEVICE_OPENCL_OPENCL_H
#define TVM_DEVICE_OPENCL_OPENCL_H

#include "device/driver.h"
#include "device/opencl/api.h"

/* clang-format off */
#define TVM_OPENCL_FUNCTIONS(X)                                                                    \
    X(clGetPlatformIDs) X(clGetDeviceIDs) X(clGetDeviceInfo) X(clCreateContext)                    \
    X(clCreateCommandQueue) X(clCreateBuffer) X(clCreateSubBuffer) X(clCreateProgramWithSource)    \
    X(clBuildProgram) X(clGetProgramBuildInfo) X(clCreateKernel) X(clSetKernelArg)                 \
    X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer)                       \
    X(clEnqueueCopyBuffer) X(clEnqueueMarkerWithWaitList) X(clFlush) X(clWaitForEvents)            \
    X(clGetEventInfo) X(clReleaseContext) X(clReleaseCommandQueue) X(clReleaseMemObject)           \
    X(clReleaseProgram) X(clReleaseKernel) X(clReleaseEvent)
/* clang-format on */

extern struct TvmOpenclFunctions { TVM_OPENCL_FUNCTIONS(TVM_FUNCTION_MEMBER) } tvm_cl;

static inline TvmStatus tvm_opencl_check(int32_t code, const char *action) {
    return code == CL_SUCCESS ? TVM_OK : tvm_fail("OpenCL cannot %s: error %d", action, code);
}

/* ---- work.c. A device's `state` is its cl_device_id. ---- */

TvmStatus tvm_opencl_build(TvmDevice *device, TvmBuilt *built);
void tvm_opencl_unload(TvmDevice *device, TvmBuilt *built);
void *tvm_opencl_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                        int32_t count);
void tvm_opencl_forget(TvmDevice *device, void *self);
TvmStatus tvm_opencl_submit(TvmDevice *device, void *queue, void *self, void **event);

#endif
