/* csrc/runtime/tensor.c: making tensors and views, and exchanging them through DLPack. */
#include "runtime/tensor.h"

#include "runtime/memory.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

/* So few elements share the tensor's own allocation. */
enum { SMALL_BYTES = 256 };

/* Other elements are kept alive by `storage`, or else by `owner` and `producer`. */
typedef struct Tensor {
    TvmNumberedTensor numbered;
    void *storage;
    int64_t own_bytes; /* the room for elements, if they are its own */
    bool is_pointer;
    const TvmObject *owner;
    DLManagedTensor *producer;
    int64_t shape_and_strides[];
} Tensor;

/* ---- Layout ---- */

const char *tvm_shape_text(int32_t rank, const int64_t *shape, char buffer[TVM_SHAPE_TEXT_SIZE]) {
    size_t length = 0;
    for (int32_t axis = 0; axis < rank; axis++) {
        length += (size_t)snprintf(buffer + length, TVM_SHAPE_TEXT_SIZE - length, "%s %" PRId64,
                                   axis == 0 ? "{" : ",", shape[axis]);
    }
    snprintf(buffer + length, TVM_SHAPE_TEXT_SIZE - length, "%s", rank == 0 ? "{}" : " }");
    return buffer;
}

int64_t tvm_tensor_element_count(const DLTensor *tensor) {
    int64_t count = 1;
    for (int axis = 0; axis < tensor->ndim; axis++) {
        count *= tensor->shape[axis];
    }
    return count;
}

void tvm_tensor_get_strides(const DLTensor *tensor, int64_t *strides) {
    int64_t compact = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        strides[axis] = tensor->strides ? tensor->strides[axis] : compact;
        if (tensor->shape[axis] > 0) compact *= tensor->shape[axis];
    }
}

bool tvm_tensor_is_compact(const DLTensor *tensor) {
    if (!tensor->strides) return true;
    bool is_compact = true;
    int64_t expected = 1;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] != 1 && tensor->strides[axis] != expected) is_compact = false;
        expected *= tensor->shape[axis];
    }
    return is_compact || expected == 0;
}

TvmSpan tvm_tensor_span(const DLTensor *tensor) {
    uintptr_t first = (uintptr_t)tensor->data + tensor->byte_offset;
    int64_t count = tvm_tensor_element_count(tensor);
    if (count == 0) return (TvmSpan){first, first};
    int64_t size = tvm_element_size(tensor->dtype);
    if (!tensor->strides) return (TvmSpan){first, first + (uintptr_t)(count * size)};
    TvmSpan span = {first, first + (uintptr_t)size};
    for (int axis = 0; axis < tensor->ndim; axis++) {
        int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis] * size;
        *(reach < 0 ? &span.begin : &span.end) += (uintptr_t)reach;
    }
    return span;
}

/* ---- Checks: once they pass, no size or offset in bytes overflows ---- */

TvmStatus tvm_tensor_check_shape(const DLTensor *tensor) {
    if (tensor->ndim < 0 || tensor->ndim > TVM_MAX_RANK) {
        return tvm_fail("a tensor has 0 to %d axes, not %d", TVM_MAX_RANK, tensor->ndim);
    }
    if (tvm_dtype_check_element(tensor->dtype) != TVM_OK) return TVM_FAILED;
    char text[TVM_SHAPE_TEXT_SIZE];
    ptrdiff_t bytes = tvm_element_size(tensor->dtype);
    for (int axis = 0; axis < tensor->ndim; axis++) {
        int64_t extent = tensor->shape[axis];
        if (extent < 0 || (extent > 0 && __builtin_mul_overflow(bytes, extent, &bytes))) {
            return tvm_fail("shape %s %s", tvm_shape_text(tensor->ndim, tensor->shape, text),
                            extent < 0 ? "has a negative extent" : "is too large");
        }
    }
    return TVM_OK;
}

static TvmStatus check_strides(const DLTensor *tensor) {
    ptrdiff_t total = 0;
    for (int axis = 0; tensor->strides && axis < tensor->ndim; axis++) {
        int64_t size = tvm_element_size(tensor->dtype);
        ptrdiff_t step, reach;
        if (__builtin_mul_overflow(tensor->strides[axis], tensor->strides[axis] < 0 ? -size : size,
                                   &step) ||
            __builtin_mul_overflow(step, tensor->shape[axis] - 1, &reach) ||
            __builtin_add_overflow(total, reach, &total) || total > PTRDIFF_MAX - step) {
            char text[TVM_SHAPE_TEXT_SIZE];
            return tvm_fail("strides %s are too large",
                            tvm_shape_text(tensor->ndim, tensor->strides, text));
        }
    }
    return TVM_OK;
}

static TvmStatus check_device(const DLTensor *tensor) {
    if (tvm_device_kind((int32_t)tensor->device.device_type)) {
        return tvm_devices() ? TVM_OK : TVM_FAILED;
    }
    return tvm_fail("the tensor is on device type %d, which is not supported",
                    (int)tensor->device.device_type);
}

TvmStatus tvm_tensor_check(const DLTensor *tensor) {
    if (tvm_tensor_check_shape(tensor) != TVM_OK || check_strides(tensor) != TVM_OK)
        return TVM_FAILED;
    if (!tvm_is_on_host(tensor) && (check_device(tensor) || tvm_devices()->check(tensor))) {
        return TVM_FAILED;
    }
    if (!tensor->data && tvm_tensor_element_count(tensor) > 0) {
        return tvm_fail("the tensor's data is a null pointer");
    }
    uint64_t size = (uint64_t)tvm_element_size(tensor->dtype);
    if (((uintptr_t)tensor->data + tensor->byte_offset) % size != 0) {
        return tvm_fail("the tensor's data is not aligned to its %" PRIu64 "-byte elements", size);
    }
    return TVM_OK;
}

/* ---- Making tensors ---- */

static void delete_tensor(void *self, int flags) {
    (void)flags;
    Tensor *tensor = self;
    tvm_free(tensor->storage);
    tvm_object_release(tensor->owner);
    if (tensor->producer) tensor->producer->deleter(tensor->producer);
    tvm_free(self);
}

void tvm_tensor_renumber(TvmNumberedTensor *tensor) {
    static _Atomic uint64_t next_serial = 1;
    tensor->serial = atomic_fetch_add_explicit(&next_serial, 1, memory_order_relaxed);
}

static void set_description(Tensor *tensor, const DLTensor *description) {
    int rank = description->ndim;
    tvm_tensor_renumber(&tensor->numbered);
    DLTensor *dl = &tensor->numbered.header.dl;
    *dl = *description;
    if (dl->data) dl->data = (char *)dl->data + dl->byte_offset;
    dl->byte_offset = 0;
    dl->shape = tensor->shape_and_strides;
    dl->strides = tensor->shape_and_strides + rank;
    for (int axis = 0; axis < rank; axis++) {
        dl->shape[axis] = description->shape[axis];
    }
    tvm_tensor_get_strides(description, dl->strides);
}

/* `spare` bytes follow the strides. */
static Tensor *describe(const DLTensor *description, size_t spare) {
    size_t size = sizeof(Tensor) + 2 * (size_t)description->ndim * sizeof(int64_t) + spare;
    Tensor *tensor = tvm_object_new(size, TVM_TYPE_TENSOR, delete_tensor);
    if (tensor) set_description(tensor, description);
    return tensor;
}

TvmTensor *tvm_tensor_new(int32_t rank, const int64_t *shape, DLDataType dtype) {
    DLTensor description = {
        .device = {kDLCPU, 0}, .ndim = rank, .dtype = dtype, .shape = (int64_t *)shape};
    if (tvm_tensor_check_shape(&description) != TVM_OK) return NULL;
    int64_t bytes = tvm_tensor_element_count(&description) * tvm_element_size(dtype);
    bool is_small = bytes <= SMALL_BYTES;
    Tensor *tensor = describe(&description, is_small ? (size_t)bytes + TVM_ALIGNMENT : 0);
    if (!tensor) return NULL;
    tensor->own_bytes = bytes;
    if (is_small) {
        char *spare = (char *)(tensor->numbered.header.dl.strides + rank);
        tensor->numbered.header.dl.data = spare + (-(uintptr_t)spare & (TVM_ALIGNMENT - 1));
        return &tensor->numbered.header;
    }
    tensor->storage = tvm_memory_allocate_aligned((size_t)bytes);
    if (!tensor->storage) {
        tvm_object_release(tensor);
        return NULL;
    }
    tensor->numbered.header.dl.data = tensor->storage;
    return &tensor->numbered.header;
}

/* Takes over the caller's reference to the owner, which is NULL after a failure. */
static TvmTensor *view_with_new_owner(const DLTensor *description, TvmObject *owner) {
    TvmTensor *tensor = owner ? tvm_tensor_view_new(description, owner) : NULL;
    tvm_object_release(owner);
    return tensor;
}

TvmTensor *tvm_tensor_new_on(DLDevice device, int32_t rank, const int64_t *shape,
                             DLDataType dtype) {
    if (device.device_type == kDLCPU) return tvm_tensor_new(rank, shape, dtype);
    DLTensor wanted = {.device = device, .ndim = rank, .dtype = dtype, .shape = (int64_t *)shape};
    if (tvm_tensor_check_shape(&wanted) || check_device(&wanted)) return NULL;
    int64_t bytes = tvm_tensor_element_count(&wanted) * tvm_element_size(dtype);
    return view_with_new_owner(&wanted, tvm_devices()->allocate(&wanted, bytes));
}

bool tvm_tensor_set_shape(TvmTensor *tensor, const int64_t *shape) {
    if (tensor->object.deleter != delete_tensor) return false;
    Tensor *own = (Tensor *)tensor;
    DLTensor *dl = &tensor->dl;
    DLTensor wanted = {.ndim = dl->ndim, .shape = (int64_t *)shape};
    int64_t bytes = tvm_tensor_element_count(&wanted) * tvm_element_size(dl->dtype);
    if (own->own_bytes == 0 || bytes > own->own_bytes) return false;
    for (int axis = 0; axis < dl->ndim; axis++) {
        dl->shape[axis] = shape[axis];
    }
    tvm_tensor_get_strides(&wanted, dl->strides);
    tvm_tensor_renumber(&own->numbered);
    return true;
}

/* A view of a view holds the first owner, so that repeated slicing builds no chain. */
static const TvmObject *first_owner(const TvmObject *owner) {
    if (!owner || owner->deleter != delete_tensor) return owner;
    const Tensor *tensor = (const Tensor *)owner;
    return tensor->owner && !tensor->producer ? tensor->owner : owner;
}

TvmTensor *tvm_tensor_view_new(const DLTensor *description, const void *owner) {
    Tensor *tensor = tvm_tensor_check(description) == TVM_OK ? describe(description, 0) : NULL;
    if (!tensor) return NULL;
    tensor->owner = tvm_object_retain(first_owner(owner));
    return &tensor->numbered.header;
}

/* ---- DLPack ---- */

TvmTensor *tvm_tensor_pointer_new(void) {
    Tensor *tensor = describe(&(DLTensor){0}, sizeof(int64_t[2][TVM_MAX_RANK]));
    if (!tensor) return NULL;
    tensor->is_pointer = true;
    return &tensor->numbered.header;
}

bool tvm_tensor_is_pointer(const TvmTensor *tensor) {
    return tensor->object.deleter == delete_tensor && ((const Tensor *)tensor)->is_pointer;
}

static bool describes_the_same(const DLTensor *own, const DLTensor *given) {
    if ((uintptr_t)own->data != (uintptr_t)given->data + given->byte_offset ||
        own->ndim != given->ndim || !tvm_dtype_equal(own->dtype, given->dtype) ||
        !tvm_is_on_host(given) || !tvm_is_on_host(own) || !own->data) {
        return false;
    }
    for (int axis = 0; axis < own->ndim; axis++) {
        if (own->shape[axis] != given->shape[axis]) return false;
        if (given->strides && own->strides[axis] != given->strides[axis]) return false;
    }
    return given->strides || tvm_tensor_is_compact(own);
}

TvmStatus tvm_tensor_point(TvmTensor *pointer, const DLTensor *description) {
    Tensor *tensor = (Tensor *)pointer;
    if (!describes_the_same(&pointer->dl, description)) {
        if (tvm_tensor_check(description) != TVM_OK) return TVM_FAILED;
        set_description(tensor, description);
    }
    int64_t bytes = tvm_tensor_element_count(description) * tvm_element_size(description->dtype);
    tensor->own_bytes = tvm_tensor_is_compact(description) ? bytes : 0;
    return TVM_OK;
}

static TvmTensor *view_of_foreign(DLTensor given) {
    if (tvm_is_on_host(&given)) return tvm_tensor_view_new(&given, NULL);
    if (tvm_tensor_check_shape(&given) || check_strides(&given) || check_device(&given)) {
        return NULL;
    }
    return view_with_new_owner(&given, tvm_devices()->adopt(&given));
}

TvmTensor *tvm_tensor_from_dlpack(DLManagedTensor *managed) {
    TvmTensor *tensor = view_of_foreign(managed->dl_tensor);
    /* With no deleter, nothing says that `managed` itself lasts. */
    if (tensor && managed->deleter) ((Tensor *)tensor)->producer = managed;
    return tensor;
}

static void delete_managed(DLManagedTensor *managed) {
    tvm_object_release(managed->manager_ctx);
    tvm_free(managed);
}

DLManagedTensor *tvm_tensor_to_dlpack(TvmTensor *tensor) {
    DLManagedTensor *managed = tvm_memory_allocate(1, sizeof(DLManagedTensor));
    if (!managed) return NULL;
    managed->dl_tensor = tensor->dl;
    if (!tvm_is_on_host(&tensor->dl)) tvm_devices()->expose(&managed->dl_tensor);
    managed->manager_ctx = tvm_object_retain(tensor);
    managed->deleter = delete_managed;
    return managed;
}
