/* csrc/device/streams.c: which queue a thread's work goes to, and waiting for that work. */
#include "device/device.h"

struct TvmStream {
    TvmObject object;
    TvmDevice *device;
    void *queue;
    bool owns_queue;
    _Atomic(TvmStream *) next;
};

static _Thread_local TvmStream *current;
static int32_t stream_type;

__attribute__((constructor)) static void register_stream_type(void) {
    static const TvmTypeInfo info = {.name = "Stream"};
    stream_type = tvm_type_register(-1, &info);
}

int32_t tvm_stream_type(void) {
    return stream_type;
}

void *tvm_device_queue(const TvmDevice *device) {
    return current && current->device == device ? current->queue : device->queue;
}

TvmStatus tvm_queue_finish(TvmDevice *device, void *queue, void *recording) {
    if (!tvm_device_is_usable(device)) return tvm_fail("the device stayed with the parent process");
    void *event = NULL;
    TvmStatus status = device->driver->submit(device, queue, recording, &event);
    if (status == TVM_OK) status = device->driver->wait(device, event, true);
    if (event) device->driver->free_event(device, event);
    return status;
}

TvmStatus tvm_device_settle(TvmDevice *device) {
    TvmStatus status = tvm_queue_finish(device, device->queue, NULL);
    tvm_lock(&device->streams_lock);
    for (const TvmStream *stream = device->streams; stream; stream = stream->next) {
        if (tvm_queue_finish(device, stream->queue, NULL)) status = TVM_FAILED;
    }
    tvm_unlock(&device->streams_lock);
    return status;
}

static void delete_stream(void *self, int flags) {
    (void)flags;
    TvmStream *stream = self;
    TvmDevice *device = stream->device;
    (void)tvm_stream_sync(stream); /* there is nobody to tell */
    tvm_lock(&device->streams_lock);
    _Atomic(TvmStream *) *link = &device->streams;
    while (*link != stream)
        link = &atomic_load(link)->next;
    *link = stream->next;
    tvm_unlock(&device->streams_lock);
    if (stream->owns_queue && tvm_device_is_usable(device)) {
        device->driver->free_queue(device, stream->queue);
    }
    tvm_object_release(device);
    tvm_free(self);
}

static TvmStream *new_stream(TvmDevice *device, void *queue, bool owns_queue) {
    TvmStream *stream = tvm_object_new(sizeof *stream, stream_type, delete_stream);
    if (!stream) return NULL;
    stream->device = tvm_object_retain(device);
    stream->queue = queue;
    stream->owns_queue = owns_queue;
    tvm_lock(&device->streams_lock);
    stream->next = device->streams;
    device->streams = stream;
    tvm_unlock(&device->streams_lock);
    return stream;
}

TvmStream *tvm_stream_new(DLDevice name) {
    TvmDevice *device = tvm_device_find(name);
    if (!device) return NULL;
    if (!device->driver->new_queue) return new_stream(device, device->queue, false);
    void *queue = device->driver->new_queue(device);
    TvmStream *stream = queue ? new_stream(device, queue, true) : NULL;
    if (queue && !stream) device->driver->free_queue(device, queue);
    return stream;
}

TvmStream *tvm_stream_wrap(DLDevice name, void *queue) {
    TvmDevice *device = tvm_device_find(name);
    if (!device) return NULL;
    if (device->driver->new_queue) return new_stream(device, queue, false);
    tvm_fail("a %s device has one queue%s", tvm_device_kind(name.device_type),
             name.device_type == kDLVulkan ? "; hand over your own with tvm_vulkan_adopt" : "");
    return NULL;
}

void tvm_set_stream(TvmStream *stream) {
    TvmStream *before = current;
    current = tvm_object_retain(stream);
    tvm_object_release(before);
}

TvmStream *tvm_get_stream(void) {
    return current;
}

TvmStatus tvm_stream_sync(TvmStream *stream) {
    if (!stream) return tvm_fail("the stream is NULL");
    return tvm_queue_finish(stream->device, stream->queue, NULL);
}
