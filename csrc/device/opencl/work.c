/* csrc/device/opencl/work.c: OpenCL's programs and launches.
 *
 * OpenCL 1.2 cannot record. The nearest thing is a kernel object for each launch, with its
 * arguments already set, and one flush after all are in the queue. */
#include "device/opencl/opencl.h"

#include "device/addresses.h"
#include "runtime/memory.h"

typedef struct Recording {
    const TvmBuilt *built;
    const TvmCommand *commands;
    int32_t count, view_count;
    cl_mem *views; /* for each range of each launch, the sub-buffer that was made; or NULL */
    cl_kernel kernels[];
} Recording;

/* ---- Programs ---- */

static TvmStatus fail_build(const TvmDevice *device, cl_program program, int32_t code) {
    size_t size = 0;
    tvm_cl.clGetProgramBuildInfo(program, device->state, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = tvm_memory_allocate(1, size + 1);
    if (!log) return TVM_FAILED;
    tvm_cl.clGetProgramBuildInfo(program, device->state, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    tvm_fail("OpenCL cannot build its code: error %d: %s", code, log);
    tvm_free(log);
    return TVM_FAILED;
}

TvmStatus tvm_opencl_build(TvmDevice *device, TvmBuilt *built) {
    cl_device_id id = device->state;
    uint64_t floats = 0;
    tvm_cl.clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
    const char *options = floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT
                              ? "-w -cl-fp32-correctly-rounded-divide-sqrt"
                              : "-w";
    for (int32_t i = 0; i < built->image_count; i++) {
        size_t size = (size_t)built->code->images[i].size;
        const char *text = size ? built->code->images[i].bytes : "";
        int32_t code = 0;
        built->images[i] =
            tvm_cl.clCreateProgramWithSource(device->context, 1, &text, &size, &code);
        if (tvm_opencl_check(code, "read its code")) return TVM_FAILED;
        code = tvm_cl.clBuildProgram(built->images[i], 1, &id, options, NULL, NULL);
        if (code != CL_SUCCESS) return fail_build(device, built->images[i], code);
    }
    return TVM_OK;
}

void tvm_opencl_unload(TvmDevice *device, TvmBuilt *built) {
    (void)device;
    for (int32_t i = 0; i < built->image_count; i++) {
        if (built->images[i]) tvm_cl.clReleaseProgram(built->images[i]);
    }
}

/* ---- Recordings ---- */

/* A kernel may not write through objects that overlap, such as a buffer and a part of it. So each
 * range is a sub-buffer, and equal ranges are the same one. */
static int32_t set_buffer(Recording *recording, cl_kernel kernel, const TvmRange *ranges,
                          uint32_t index) {
    cl_mem *views = recording->views + recording->view_count - index;
    TvmRange range = ranges[index];
    uint32_t first = 0;
    while (ranges[first].address != range.address || ranges[first].bytes != range.bytes)
        first++;
    int32_t code = CL_SUCCESS;
    TvmBuffer buffer = tvm_address_find(range.address);
    cl_buffer_region region = {(size_t)buffer.offset, (size_t)range.bytes};
    if (first == index) {
        views[index] = tvm_cl.clCreateSubBuffer(buffer.handle, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                                &region, &code);
    }
    recording->view_count++;
    /* A host's buffer may itself be a sub-buffer, which cannot be divided. */
    if (code != CL_SUCCESS && buffer.offset > 0) return code;
    cl_mem memory = views[first] ? views[first] : buffer.handle;
    return tvm_cl.clSetKernelArg(kernel, index, sizeof(cl_mem), (const void *)&memory);
}

static TvmStatus prepare_launch(Recording *recording, int32_t position) {
    const TvmCommand *command = &recording->commands[position];
    const TvmDeviceKernel *described = &recording->built->code->kernels[command->kernel];
    int32_t code = 0;
    cl_kernel kernel =
        tvm_cl.clCreateKernel(recording->built->images[described->image], described->entry, &code);
    recording->kernels[position] = kernel;
    uint32_t index = 0;
    for (int32_t i = 0; code == CL_SUCCESS && i < command->range_count; i++) {
        code = set_buffer(recording, kernel, command->ranges, index++);
    }
    for (int axis = 0; code == CL_SUCCESS && axis < 3; axis++) {
        code = tvm_cl.clSetKernelArg(kernel, index++, sizeof(int32_t), &command->first[axis]);
    }
    for (int32_t i = 0; code == CL_SUCCESS && i < command->scalar_count; i++) {
        size_t size = described->scalars[i] == 'f' ? sizeof(float) : sizeof(int64_t);
        code = tvm_cl.clSetKernelArg(kernel, index++, size, &command->scalars[i]);
    }
    if (code == CL_SUCCESS) return TVM_OK;
    return tvm_fail("OpenCL cannot prepare the kernel '%s': error %d", described->entry, code);
}

void tvm_opencl_forget(TvmDevice *device, void *self) {
    (void)device;
    Recording *recording = self;
    for (int32_t i = 0; i < recording->count; i++) {
        if (recording->kernels[i]) tvm_cl.clReleaseKernel(recording->kernels[i]);
    }
    for (int32_t i = 0; i < recording->view_count; i++) {
        if (recording->views[i]) tvm_cl.clReleaseMemObject(recording->views[i]);
    }
    tvm_free(recording);
}

void *tvm_opencl_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                        int32_t count) {
    size_t handles = (size_t)count;
    for (int32_t i = 0; i < count; i++) {
        handles += (size_t)commands[i].range_count;
    }
    Recording *recording = tvm_memory_allocate(1, sizeof(Recording) + handles * sizeof(void *));
    if (!recording) return NULL;
    *recording = (Recording){built, commands, count, 0, (cl_mem *)(recording->kernels + count)};
    for (int32_t i = 0; i < count; i++) {
        if (commands[i].kernel == TVM_COPY || prepare_launch(recording, i) == TVM_OK) continue;
        tvm_opencl_forget(device, recording);
        return NULL;
    }
    return recording;
}

/* ---- Submitting ---- */

static int32_t enqueue_copy(cl_command_queue queue, const TvmRange ranges[2]) {
    TvmBuffer to = tvm_address_find(ranges[0].address), from = tvm_address_find(ranges[1].address);
    size_t size = (size_t)ranges[0].bytes;
    if (!to.device) {
        return tvm_cl.clEnqueueReadBuffer(queue, from.handle, false, from.offset, size,
                                          ranges[0].address, 0, NULL, NULL);
    }
    if (!from.device) {
        return tvm_cl.clEnqueueWriteBuffer(queue, to.handle, false, to.offset, size,
                                           ranges[1].address, 0, NULL, NULL);
    }
    return tvm_cl.clEnqueueCopyBuffer(queue, from.handle, to.handle, from.offset, to.offset, size,
                                      0, NULL, NULL);
}

static TvmStatus enqueue(cl_command_queue queue, const Recording *recording, int32_t position) {
    const TvmCommand *command = &recording->commands[position];
    if (command->kernel == TVM_COPY) {
        return tvm_opencl_check(enqueue_copy(queue, command->ranges), "copy");
    }
    const TvmDeviceKernel *described = &recording->built->code->kernels[command->kernel];
    size_t block[3], grid[3];
    for (int axis = 0; axis < 3; axis++) {
        block[axis] = (size_t)described->threads[axis];
        grid[axis] = block[axis] * (size_t)command->blocks[axis];
    }
    int32_t code = tvm_cl.clEnqueueNDRangeKernel(queue, recording->kernels[position], 3, NULL, grid,
                                                 block, 0, NULL, NULL);
    if (code == CL_SUCCESS) return TVM_OK;
    return tvm_fail("OpenCL cannot launch the kernel '%s': error %d", described->entry, code);
}

TvmStatus tvm_opencl_submit(TvmDevice *device, void *queue, void *self, void **event) {
    (void)device;
    const Recording *recording = self;
    for (int32_t i = 0; recording && i < recording->count; i++) {
        if (enqueue(queue, recording, i)) return TVM_FAILED;
    }
    int32_t code = CL_SUCCESS;
    if (event) {
        cl_event marker = NULL;
        code = tvm_cl.clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker);
        if (*event) tvm_cl.clReleaseEvent(*event);
        *event = marker;
    }
    return tvm_opencl_check(code == CL_SUCCESS ? tvm_cl.clFlush(queue) : code, "submit its work");
}
