/* csrc/device/webgpu/submit.c: hand a recording to the queue, and wait for what it downloads. */
#include "device/webgpu/webgpu.h"

#include <string.h>

/* Each callback that is still to come retains it. Those run on any thread that polls. */
typedef struct Event {
    TvmObject object;
    _Atomic int32_t awaited;
    _Atomic bool has_failed;
    const TvmWebgpuAction *actions; /* whose downloads are not yet delivered */
} Event;

/* ---- Command buffers ---- */

/* Gives the first action after the launches. Each sees what those before it wrote. */
static const TvmWebgpuAction *encode_launches(WGPUCommandEncoder encoder,
                                              const TvmWebgpuAction *action) {
    WGPUComputePassEncoder pass = tvm_wgpu.wgpuCommandEncoderBeginComputePass(encoder, NULL);
    for (; action && action->kind == TVM_WEBGPU_LAUNCH; action = action->next) {
        tvm_wgpu.wgpuComputePassEncoderSetPipeline(pass, action->pipeline);
        tvm_wgpu.wgpuComputePassEncoderSetBindGroup(pass, 0, action->group, 0, NULL);
        tvm_wgpu.wgpuComputePassEncoderDispatchWorkgroups(pass, (uint32_t)action->blocks[0],
                                                          (uint32_t)action->blocks[1],
                                                          (uint32_t)action->blocks[2]);
    }
    tvm_wgpu.wgpuComputePassEncoderEnd(pass);
    tvm_wgpu.wgpuComputePassEncoderRelease(pass);
    return action;
}

static const TvmWebgpuAction *encode_copy(WGPUQueue queue, WGPUCommandEncoder encoder,
                                          const TvmWebgpuAction *action) {
    if (action->kind == TVM_WEBGPU_UPLOAD) {
        tvm_wgpu.wgpuQueueWriteBuffer(queue, action->own.buffer, 0, action->host,
                                      (size_t)action->own.bytes);
    } else if (action->kind == TVM_WEBGPU_COPY) {
        tvm_wgpu.wgpuCommandEncoderCopyBufferToBuffer(
            encoder, action->from.buffer, (uint64_t)action->from.offset, action->to.buffer,
            (uint64_t)action->to.offset, (uint64_t)action->to.bytes);
    }
    return action->next;
}

static TvmStatus submit_actions(const TvmDevice *device, const TvmWebgpuAction *action) {
    WGPUCommandEncoder encoder = tvm_wgpu.wgpuDeviceCreateCommandEncoder(device->context, NULL);
    while (action) {
        action = action->kind == TVM_WEBGPU_LAUNCH ? encode_launches(encoder, action)
                                                   : encode_copy(device->queue, encoder, action);
    }
    WGPUCommandBuffer commands = tvm_wgpu.wgpuCommandEncoderFinish(encoder, NULL);
    TvmStatus status = tvm_webgpu_check(device, "submit its work");
    if (status == TVM_OK) tvm_wgpu.wgpuQueueSubmit(device->queue, 1, &commands);
    tvm_wgpu.wgpuCommandBufferRelease(commands);
    tvm_wgpu.wgpuCommandEncoderRelease(encoder);
    return status;
}

/* ---- Events ---- */

static void delete_event(void *self, int flags) {
    (void)flags;
    tvm_free(self);
}

static void *expect_callback(Event *event) {
    event->awaited++;
    return tvm_object_retain(event);
}

static void note_callback(Event *event, bool succeeds) {
    if (!succeeds) event->has_failed = true;
    event->awaited--;
    tvm_object_release(event);
}

static void note_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *event,
                        void *unused) {
    (void)message, (void)unused;
    note_callback(event, status == WGPUMapAsyncStatus_Success);
}

static void note_done(WGPUQueueWorkDoneStatus status, WGPUStringView message, void *event,
                      void *unused) {
    (void)message, (void)unused;
    note_callback(event, status == WGPUQueueWorkDoneStatus_Success);
}

static void watch(const TvmDevice *device, Event *event, const TvmWebgpuAction *actions) {
    event->has_failed = false;
    event->actions = actions;
    for (const TvmWebgpuAction *action = actions; action; action = action->next) {
        if (action->kind != TVM_WEBGPU_DOWNLOAD) continue;
        WGPUBufferMapCallbackInfo mapped = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                            .callback = note_mapped,
                                            .userdata1 = expect_callback(event)};
        tvm_wgpu.wgpuBufferMapAsync(action->own.buffer, WGPUMapMode_Read, 0,
                                    (size_t)action->own.bytes, mapped);
    }
    WGPUQueueWorkDoneCallbackInfo done = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                          .callback = note_done,
                                          .userdata1 = expect_callback(event)};
    tvm_wgpu.wgpuQueueOnSubmittedWorkDone(device->queue, done);
}

TvmStatus tvm_webgpu_submit(TvmDevice *device, void *queue, void *self, void **event) {
    (void)queue;
    const TvmWebgpuAction *actions = self ? ((const TvmWebgpuRecording *)self)->first : NULL;
    if (event && !*event)
        *event = tvm_object_new(sizeof(Event), TVM_TYPE_FIRST_OBJECT, delete_event);
    if (event && !*event) return TVM_FAILED;
    if (actions && submit_actions(device, actions)) return TVM_FAILED;
    if (event) watch(device, *event, actions);
    return TVM_OK;
}

/* No buffer stays mapped, since submitting one that is would end the process. */
static void deliver(Event *event) {
    for (const TvmWebgpuAction *action = event->actions; action; action = action->next) {
        if (action->kind != TVM_WEBGPU_DOWNLOAD) continue;
        if (!event->has_failed) {
            const char *words = tvm_wgpu.wgpuBufferGetConstMappedRange(action->own.buffer, 0,
                                                                       (size_t)action->own.bytes);
            memcpy(action->host, words + action->from.offset, (size_t)action->from.bytes);
        }
        tvm_wgpu.wgpuBufferUnmap(action->own.buffer);
    }
    event->actions = NULL;
}

TvmStatus tvm_webgpu_wait(TvmDevice *device, void *event, bool blocks) {
    const TvmWebgpu *state = device->state;
    Event *own = event;
    while (own->awaited > 0 && !state->is_lost) {
        tvm_wgpu.wgpuDevicePoll(device->context, blocks, NULL);
        if (!blocks && own->awaited > 0) return TVM_PAUSED;
    }
    if (!state->is_lost) deliver(own);
    if (tvm_webgpu_check(device, "finish its work")) return TVM_FAILED;
    return own->has_failed ? tvm_fail("WebGPU cannot finish its work") : TVM_OK;
}
