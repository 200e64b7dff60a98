/* csrc/device/webgpu/record.c: from copies and launches to actions that WebGPU allows.
 *
 *   a copy within one buffer               goes through another
 *   a copy that is not of whole words      is a launch of a kernel of our own
 *   a launch whose buffers overlap         reads a copy of the one that it does not write */
#include "device/webgpu/webgpu.h"

#include "device/addresses.h"
#include "runtime/memory.h"

typedef struct Recorder {
    TvmDevice *device;
    TvmWebgpuAction **end;
} Recorder;

/* It gets a buffer of its own if that is to have any bytes. NULL is a failure. */
static TvmWebgpuAction *add_action(Recorder *recorder, TvmWebgpuActionKind kind, int64_t bytes,
                                   uint64_t usage) {
    TvmWebgpuAction *action = tvm_memory_allocate(1, sizeof *action);
    if (!action) return NULL;
    action->kind = kind;
    *recorder->end = action;
    recorder->end = &action->next;
    if (bytes == 0) return action;
    action->own = tvm_webgpu_buffer_new(recorder->device, bytes, usage);
    return action->own.buffer ? action : NULL;
}

static TvmWebgpuRange located(TvmRange range) {
    TvmBuffer buffer = tvm_address_find(range.address);
    return (TvmWebgpuRange){buffer.handle, buffer.offset, range.bytes};
}

/* The least that holds it, starts at a multiple of `step`, and ends with a word. */
static TvmWebgpuRange around(TvmWebgpuRange range, int64_t step) {
    int64_t lead = range.offset % step;
    return (TvmWebgpuRange){range.buffer, range.offset - lead,
                            tvm_round_up(lead + range.bytes, TVM_WEBGPU_WORD)};
}

/* Copies whole words into a new buffer, which then takes the range's place. */
static TvmStatus set_aside(Recorder *recorder, TvmWebgpuRange *range, uint64_t usage) {
    TvmWebgpuAction *copy = add_action(recorder, TVM_WEBGPU_COPY, range->bytes, usage);
    if (!copy) return TVM_FAILED;
    copy->from = *range;
    *range = copy->to = copy->own;
    return TVM_OK;
}

/* ---- Launches ---- */

static bool overlaps_another(const TvmWebgpuRange *ranges, int32_t count, int32_t index) {
    const TvmWebgpuRange *own = &ranges[index];
    for (const TvmWebgpuRange *other = ranges; other < ranges + count; other++) {
        if (other != own && other->buffer == own->buffer &&
            other->offset < own->offset + own->bytes && own->offset < other->offset + other->bytes)
            return true;
    }
    return false;
}

static TvmStatus bind_ranges(const TvmDevice *device, TvmWebgpuAction *launch,
                             WGPUBindGroupLayout layout, const TvmWebgpuRange *ranges,
                             uint32_t count) {
    WGPUBindGroupEntry *entries = tvm_memory_allocate(count + 1, sizeof *entries);
    if (!entries) return TVM_FAILED;
    for (uint32_t i = 0; i <= count; i++) {
        const TvmWebgpuRange *range = i == 0 ? &launch->own : &ranges[i - 1];
        entries[i].binding = i;
        entries[i].buffer = range->buffer;
        entries[i].offset = (uint64_t)range->offset;
        entries[i].size = (uint64_t)range->bytes;
    }
    WGPUBindGroupDescriptor wanted = {
        .layout = layout, .entryCount = count + 1, .entries = entries};
    launch->group = tvm_wgpu.wgpuDeviceCreateBindGroup(device->context, &wanted);
    tvm_free(entries);
    return tvm_webgpu_check(device, "bind a kernel's buffers");
}

/* `ranges` stands for the command's own. */
static TvmStatus add_launch(Recorder *recorder, const TvmWebgpuKernel *kernel,
                            const TvmCommand *command, TvmWebgpuRange *ranges) {
    for (int32_t i = 0; command->access && i < command->range_count; i++) {
        if (command->access[i] != 'r' || !overlaps_another(ranges, command->range_count, i))
            continue;
        if (set_aside(recorder, &ranges[i], TVM_WEBGPU_STORAGE)) return TVM_FAILED;
    }
    const int32_t header[] = {command->first[0], command->first[1], command->first[2], 0};
    size_t scalar_bytes = (size_t)command->scalar_count * sizeof(int64_t);
    int64_t bytes = tvm_round_up((int64_t)(sizeof header + scalar_bytes), TVM_LAUNCH_ALIGNMENT);
    TvmWebgpuAction *launch = add_action(recorder, TVM_WEBGPU_LAUNCH, bytes,
                                         WGPUBufferUsage_Uniform | WGPUBufferUsage_CopyDst);
    if (!launch) return TVM_FAILED;
    launch->pipeline = kernel->pipeline;
    for (int axis = 0; axis < 3; axis++)
        launch->blocks[axis] = command->blocks[axis];
    const TvmDevice *device = recorder->device;
    tvm_wgpu.wgpuQueueWriteBuffer(device->queue, launch->own.buffer, 0, header, sizeof header);
    if (scalar_bytes > 0) {
        tvm_wgpu.wgpuQueueWriteBuffer(device->queue, launch->own.buffer, sizeof header,
                                      command->scalars, scalar_bytes);
    }
    return bind_ranges(device, launch, kernel->bindings, ranges, (uint32_t)command->range_count);
}

static TvmStatus add_kernel(Recorder *recorder, const TvmBuilt *built, const TvmCommand *command) {
    TvmWebgpuRange *ranges = tvm_memory_allocate(command->range_count, sizeof *ranges);
    if (!ranges) return TVM_FAILED;
    for (int32_t i = 0; i < command->range_count; i++)
        ranges[i] = located(command->ranges[i]);
    TvmStatus status = add_launch(recorder, built->kernels[command->kernel], command, ranges);
    tvm_free(ranges);
    return status;
}

/* ---- Copies ---- */

enum { COPIER_THREADS = 128, COPIER_BYTES = 16 << 20 };

/* Each thread has one word of the destination. */
static const char copier_source[] =
    "struct Span { to_lead: u32, from_lead: u32, bytes: u32 }\n"
    "@group(0) @binding(0) var<uniform> span: Span;\n"
    "@group(0) @binding(1) var<storage, read_write> destination: array<u32>;\n"
    "@group(0) @binding(2) var<storage, read_write> source: array<u32>;\n"
    "@compute @workgroup_size(128) fn copy(@builtin(global_invocation_id) id: vec3u) {\n"
    "    if (arrayLength(&destination) <= id.x) { return; }\n"
    "    for (var lane = 0u; lane < 4u; lane++) {\n"
    "        let done = id.x * 4u + lane - span.to_lead;\n"
    "        if (span.bytes <= done) { continue; }\n"
    "        let place = span.from_lead + done;\n"
    "        let value = extractBits(source[place / 4u], place % 4u * 8u, 8u);\n"
    "        destination[id.x] = insertBits(destination[id.x], value, lane * 8u, 8u);\n"
    "    }\n"
    "}\n";

static const TvmWebgpuKernel *copier_of(const TvmDevice *device) {
    TvmWebgpu *own = device->state;
    TvmDeviceImage source = {copier_source, sizeof copier_source - 1};
    tvm_lock(&own->copier_lock);
    if (!own->copier) own->copier = tvm_webgpu_kernel_new(device, source, "copy", 2);
    const TvmWebgpuKernel *copier = own->copier;
    tvm_unlock(&own->copier_lock);
    return copier;
}

/* Its span goes where another kernel's first block does. */
static TvmStatus add_copy_of_bytes(Recorder *recorder, TvmWebgpuRange to, TvmWebgpuRange from) {
    const TvmWebgpuKernel *copier = copier_of(recorder->device);
    int64_t step = recorder->device->alignment;
    for (int64_t left = to.bytes; copier && left > 0; left -= to.bytes) {
        to.bytes = from.bytes = left < COPIER_BYTES ? left : COPIER_BYTES;
        TvmWebgpuRange ranges[] = {around(to, step), around(from, step)};
        int32_t words = (int32_t)(ranges[0].bytes / TVM_WEBGPU_WORD);
        TvmCommand command = {.range_count = 2,
                              .access = "wr",
                              .first = {(int32_t)(to.offset % step), (int32_t)(from.offset % step),
                                        (int32_t)to.bytes},
                              .blocks = {(words - 1) / COPIER_THREADS + 1, 1, 1}};
        if (add_launch(recorder, copier, &command, ranges)) return TVM_FAILED;
        to.offset += to.bytes;
        from.offset += to.bytes;
    }
    return copier ? TVM_OK : TVM_FAILED;
}

static TvmStatus add_device_copy(Recorder *recorder, TvmWebgpuRange to, TvmWebgpuRange from) {
    if ((to.offset | from.offset | to.bytes) % TVM_WEBGPU_WORD != 0)
        return add_copy_of_bytes(recorder, to, from);
    if (to.buffer == from.buffer && set_aside(recorder, &from, TVM_WEBGPU_STORAGE))
        return TVM_FAILED;
    TvmWebgpuAction *copy = add_action(recorder, TVM_WEBGPU_COPY, 0, 0);
    if (!copy) return TVM_FAILED;
    copy->to = to;
    copy->from = from;
    return TVM_OK;
}

/* The queue's writes come before all of a submission, when the destination may still be in use. */
static TvmStatus add_upload(Recorder *recorder, TvmWebgpuRange to, char *host) {
    TvmWebgpuAction *upload = add_action(recorder, TVM_WEBGPU_UPLOAD, to.bytes, TVM_WEBGPU_STORAGE);
    if (!upload) return TVM_FAILED;
    upload->host = host;
    return add_device_copy(recorder, to, upload->own);
}

static TvmStatus add_download(Recorder *recorder, char *host, TvmWebgpuRange from) {
    TvmWebgpuRange words = around(from, TVM_WEBGPU_WORD);
    TvmWebgpuAction *download = add_action(recorder, TVM_WEBGPU_DOWNLOAD, words.bytes,
                                           WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst);
    if (!download) return TVM_FAILED;
    download->host = host;
    download->from = (TvmWebgpuRange){download->own.buffer, from.offset - words.offset, from.bytes};
    return add_device_copy(recorder, download->own, words);
}

/* Staging memory is in no buffer. */
static TvmStatus add_copy(Recorder *recorder, const TvmRange ranges[2]) {
    TvmWebgpuRange to = located(ranges[0]), from = located(ranges[1]);
    if (!from.buffer) return add_upload(recorder, to, ranges[1].address);
    if (!to.buffer) return add_download(recorder, ranges[0].address, from);
    return add_device_copy(recorder, to, from);
}

/* ---- A recording ---- */

void *tvm_webgpu_record(TvmDevice *device, const TvmBuilt *built, const TvmCommand *commands,
                        int32_t count) {
    TvmWebgpuRecording *recording = tvm_memory_allocate(1, sizeof *recording);
    if (!recording) return NULL;
    Recorder recorder = {device, &recording->first};
    for (const TvmCommand *command = commands; command < commands + count; command++) {
        if (command->kernel == TVM_COPY ? add_copy(&recorder, command->ranges)
                                        : add_kernel(&recorder, built, command)) {
            tvm_webgpu_forget(device, recording);
            return NULL;
        }
    }
    return recording;
}

void tvm_webgpu_forget(TvmDevice *device, void *self) {
    (void)device;
    TvmWebgpuRecording *recording = self;
    for (TvmWebgpuAction *action = recording->first, *next; action; action = next) {
        next = action->next;
        if (action->group) tvm_wgpu.wgpuBindGroupRelease(action->group);
        if (action->own.buffer) tvm_wgpu.wgpuBufferRelease(action->own.buffer);
        tvm_free(action);
    }
    tvm_free(recording);
}
