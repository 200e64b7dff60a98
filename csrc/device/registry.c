/* csrc/device/registry.c: which devices are open, and the default one of each type. */
#include "device/device.h"

#include "device/addresses.h"

/* A host's own devices are numbered from FIRST_ADOPTED. */
enum { FIRST_ADOPTED = 64, MOST_DEVICES = 80 };

typedef struct Family {
    DLDeviceType type;
    const TvmDriver *driver;
    _Atomic int preferred;
    _Atomic uint32_t forks; /* when the driver was first called; 0 before that */
    _Atomic(TvmDevice *) devices[MOST_DEVICES];
} Family;

static Family families[] = {{.type = kDLCUDA, .driver = &tvm_cuda_driver},
                            {.type = kDLROCM, .driver = &tvm_hip_driver},
                            {.type = kDLOpenCL, .driver = &tvm_opencl_driver},
                            {.type = kDLVulkan, .driver = &tvm_vulkan_driver},
                            {.type = TVM_DEVICE_WEBGPU, .driver = &tvm_webgpu_driver}};
enum { FAMILY_COUNT = sizeof families / sizeof *families };

static TvmLock lock; /* held to open or close a device */

static Family *family_of(DLDeviceType type) {
    for (Family *family = families; family < families + FAMILY_COUNT; family++) {
        if (family->type != type) continue;
        if (!family->forks) family->forks = tvm_platform_fork_count();
        if (family->forks == tvm_platform_fork_count()) return family;
        tvm_fail("%s was in use before this process forked, and its driver cannot go on",
                 tvm_device_kind(type));
        return NULL;
    }
    if (type == kDLMetal) {
        tvm_fail("there is no driver for Metal: tvm.launches gives the code to a host of your own");
    } else {
        tvm_fail("there is no driver for device type %d", (int)type);
    }
    return NULL;
}

static void delete_device(void *self, int flags) {
    (void)flags;
    TvmDevice *device = self;
    tvm_block_free(device, &device->staging);
    tvm_pool_close(device);
    device->driver->close(device);
    tvm_free(self);
}

static TvmDevice *open_device(Family *family, int number,
                              TvmStatus (*open)(TvmDevice *, const void *), const void *data) {
    TvmDevice *device = tvm_object_new(sizeof *device, TVM_TYPE_FIRST_OBJECT, delete_device);
    if (!device) return NULL;
    device->driver = family->driver;
    device->info.device = (DLDevice){family->type, number};
    device->forks = family->forks;
    if ((open ? open(device, data) : family->driver->open(device)) || tvm_pool_open(device)) {
        tvm_object_release(device);
        return NULL;
    }
    if (device->alignment < TVM_LAUNCH_ALIGNMENT) device->alignment = TVM_LAUNCH_ALIGNMENT;
    if (device->driver->has_handles && device->info.max_buffer_bytes > TVM_MAX_BUFFER_BYTES) {
        device->info.max_buffer_bytes = TVM_MAX_BUFFER_BYTES;
    }
    family->devices[number] = device;
    return device;
}

static int32_t count_devices(const Family *family) {
    int32_t count = family->driver->count();
    return count < FIRST_ADOPTED ? count : FIRST_ADOPTED;
}

static TvmDevice *open_numbered(Family *family, int number) {
    int32_t count = count_devices(family);
    if (count < 0) return NULL;
    if (number < 0 || number >= count) {
        const char *kind = tvm_device_kind(family->type);
        tvm_fail("there is no device %s:%d; the driver has %d", kind, number, count);
        return NULL;
    }
    TvmDevice *device = family->devices[number];
    return device ? device : open_device(family, number, NULL, NULL);
}

TvmDevice *tvm_device_find(DLDevice name) {
    Family *family = family_of(name.device_type);
    if (!family) return NULL;
    int number = name.device_id == -1 ? family->preferred : name.device_id;
    TvmDevice *device = number >= 0 && number < MOST_DEVICES ? family->devices[number] : NULL;
    if (device) return device;
    tvm_lock(&lock);
    device = open_numbered(family, number);
    tvm_unlock(&lock);
    return device;
}

TvmDevice *tvm_device_add(DLDeviceType type, TvmStatus (*open)(TvmDevice *, const void *),
                          const void *data) {
    Family *family = family_of(type);
    if (!family) return NULL;
    tvm_lock(&lock);
    int number = FIRST_ADOPTED;
    while (number < MOST_DEVICES && family->devices[number])
        number++;
    TvmDevice *device = number < MOST_DEVICES ? open_device(family, number, open, data) : NULL;
    if (number == MOST_DEVICES) tvm_fail("%d devices are adopted already", number - FIRST_ADOPTED);
    if (device) family->preferred = number;
    tvm_unlock(&lock);
    return device;
}

TvmStatus tvm_devices_sync_all(void) {
    for (const Family *family = families; family < families + FAMILY_COUNT; family++) {
        for (int number = 0; family->forks && number < MOST_DEVICES; number++) {
            TvmDevice *device = family->devices[number];
            if (!device || !tvm_device_is_usable(device)) continue;
            if (tvm_device_settle(device)) return TVM_FAILED;
        }
    }
    return TVM_OK;
}

/* ---- tvm/device.h ---- */

int32_t tvm_device_count(DLDeviceType type) {
    const Family *family = family_of(type);
    if (!family) return -1;
    tvm_lock(&lock);
    int32_t count = count_devices(family);
    tvm_unlock(&lock);
    return count;
}

TvmStatus tvm_device_get_info(DLDevice name, TvmDeviceInfo *info) {
    const TvmDevice *device = tvm_device_find(name);
    if (device) *info = device->info;
    return device ? TVM_OK : TVM_FAILED;
}

TvmStatus tvm_set_device(DLDevice name) {
    const TvmDevice *device = tvm_device_find(name);
    Family *family = device ? family_of(name.device_type) : NULL;
    if (family) family->preferred = device->info.device.device_id;
    return family ? TVM_OK : TVM_FAILED;
}

TvmStatus tvm_device_sync(DLDevice name) {
    TvmDevice *device = tvm_device_find(name);
    return device ? tvm_device_settle(device) : TVM_FAILED;
}

TvmStatus tvm_device_get_handles(DLDevice name, void **context, void **queue) {
    const TvmDevice *device = tvm_device_find(name);
    if (!device) return TVM_FAILED;
    *context = device->context;
    *queue = tvm_device_queue(device);
    return TVM_OK;
}

TvmStatus tvm_device_close(DLDevice name) {
    TvmDevice *device = tvm_device_find(name);
    Family *family = device ? family_of(name.device_type) : NULL;
    if (!family) return TVM_FAILED;
    if ((uint32_t)__atomic_load_n(&device->object.references, __ATOMIC_ACQUIRE) > 1) {
        char text[TVM_DEVICE_TEXT_SIZE];
        return tvm_fail("cannot close %s: a model, tensor or stream still uses it",
                        tvm_device_text(device->info.device, text));
    }
    (void)tvm_device_settle(device); /* a device that is lost is closed too */
    int number = device->info.device.device_id;
    tvm_lock(&lock);
    family->devices[number] = NULL;
    if (family->preferred == number) family->preferred = 0;
    tvm_unlock(&lock);
    tvm_object_release(device);
    return TVM_OK;
}
