/* spec/device/host.c: DLPack, streams and closing a device, from C. It runs 2.so, which doubles. */
#include <tvm/device.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition))

enum { COUNT = 8, TRIPS = 20 };

static const DLDataType FLOAT32 = {kDLFloat, 32, 1};
static atomic_int blocks;

static void fail(const char *condition) {
    printf("not %s: %s\n", condition, tvm_error_message());
    exit(1);
}

static void *allocate(void *user, size_t size) {
    (void)user;
    blocks++;
    return malloc(size);
}

static void release(void *user, void *memory) {
    (void)user;
    blocks--;
    free(memory);
}

/* The second half of `whole`, by way of its API's own handle. Releases `whole`. */
static TvmTensor *second_half(TvmTensor *whole) {
    static int64_t half[] = {COUNT / 2};
    DLManagedTensor *managed = tvm_tensor_to_dlpack(whole);
    CHECK(managed);
    tvm_object_release(whole);
    managed->dl_tensor.shape = half;
    managed->dl_tensor.byte_offset += COUNT / 2 * sizeof(float);
    TvmTensor *lent = tvm_tensor_from_dlpack(managed);
    CHECK(lent);
    TvmTensor *view = tvm_tensor_view_new(&lent->dl, lent);
    tvm_object_release(lent);
    return view;
}

static void use_and_close(DLDevice device) {
    float numbers[COUNT] = {0, 1, 2, 3, 4, 5, 6, 7};
    DLTensor host = {numbers, {kDLCPU, 0}, 1, FLOAT32, (int64_t[]){COUNT}, NULL, 0};
    TvmTensor *x = tvm_tensor_new_on(device, 1, host.shape, FLOAT32);
    CHECK(x && tvm_tensor_copy(&x->dl, &host) == TVM_OK);
    x = second_half(x);
    host.shape[0] = COUNT / 2;
    TvmTensor *y = tvm_tensor_new_on(device, 1, host.shape, FLOAT32);
    TvmModel *model = tvm_model_load("2.so");
    TvmStream *stream = tvm_stream_new(device);
    CHECK(x && y && model && stream);

    tvm_set_stream(stream);
    for (int trip = 0; trip < TRIPS; trip++)
        CHECK(tvm_model_run(model, &x->dl, &y->dl) == TVM_OK);
    CHECK(tvm_tensor_copy(&host, &y->dl) == TVM_OK && numbers[0] == 8 && numbers[3] == 14);
    tvm_set_stream(NULL);

    DLTensor stray = host;
    stray.device = x->dl.device;
    CHECK(device.device_type == kDLCUDA || tvm_model_run(model, &stray, &y->dl) == TVM_FAILED);
    tvm_object_release(stream);
    tvm_object_release(x);
    tvm_object_release(y);
    CHECK(tvm_device_close(device) == TVM_FAILED && strstr(tvm_error_message(), "still uses"));
    tvm_model_free(model);
    CHECK(tvm_device_close(device) == TVM_OK);
}

int main(int count, char **words) {
    static const TvmAllocator counting = {allocate, release, NULL};
    CHECK(count == 2);
    static const DLDeviceType by_initial[] = {['c'] = kDLCUDA,
                                              ['o'] = kDLOpenCL,
                                              ['r'] = kDLROCM,
                                              ['v'] = kDLVulkan,
                                              ['w'] = TVM_DEVICE_WEBGPU};
    DLDevice device = {by_initial[(int)*words[1]], -1};
    tvm_use_devices();
    use_and_close(device); /* the table of addresses stays */
    tvm_set_allocator(&counting);
    use_and_close(device);
    CHECK(blocks == 0);
    puts("all is well");
    return 0;
}
