/* csrc/runtime/vm/registers.c: tensors and sequences in memory that only grows. */
#include "runtime/vm/registers.h"

#include "runtime/memory.h"

#include <string.h>

/* ---- Items ---- */

/* The elements are lost. */
static TvmStatus reserve_on_device(TvmItem *item, int64_t bytes) {
    DLTensor *dl = &item->tensor.header.dl;
    if (!item->block || bytes > item->capacity) {
        int64_t capacity = item->block ? bytes + bytes / 2 : bytes;
        TvmTensor *block = tvm_tensor_new_on(dl->device, 1, &capacity, (DLDataType){kDLUInt, 8, 1});
        if (!block) return TVM_FAILED;
        tvm_object_release(item->block);
        item->block = block;
        item->capacity = capacity;
    }
    dl->data = item->storage = item->block->dl.data;
    dl->device = item->block->dl.device;
    return TVM_OK;
}

/* Makes room for `bytes`, and keeps the first `kept` bytes of the elements. */
static TvmStatus reserve(TvmItem *item, int64_t bytes, int64_t kept) {
    if (!tvm_is_on_host(&item->tensor.header.dl)) return reserve_on_device(item, bytes);
    char *storage = item->storage;
    if (!storage || bytes > item->capacity) {
        /* A value that grows a little on each trip of a loop is then seldom moved. */
        int64_t ample = item->capacity + item->capacity / 2;
        int64_t capacity = bytes > ample ? bytes : ample;
        storage = tvm_memory_allocate_aligned((size_t)capacity);
        if (!storage) return TVM_FAILED;
        item->capacity = capacity;
    }
    if (kept > 0 && item->tensor.header.dl.data != storage)
        memcpy(storage, item->tensor.header.dl.data, kept);
    if (storage != item->storage) tvm_free(item->storage);
    item->tensor.header.dl.data = item->storage = storage;
    return TVM_OK;
}

TvmStatus tvm_item_match_room(TvmItem *item, const TvmItem *other) {
    if (!other->storage || (item->storage && item->capacity >= other->capacity)) return TVM_OK;
    char *storage = tvm_memory_allocate_aligned((size_t)other->capacity);
    if (!storage) return TVM_FAILED;
    if (item->storage && item->tensor.header.dl.data == item->storage) {
        item->tensor.header.dl.data = memcpy(storage, item->storage, (size_t)item->bytes);
        tvm_tensor_renumber(&item->tensor);
    }
    tvm_free(item->storage);
    item->storage = storage;
    item->capacity = other->capacity;
    return TVM_OK;
}

static void describe(TvmItem *item, const DLTensor *layout) {
    DLTensor *dl = &item->tensor.header.dl;
    dl->dtype = layout->dtype;
    dl->ndim = layout->ndim;
    for (int axis = 0; axis < layout->ndim; axis++) {
        item->shape[axis] = layout->shape[axis];
    }
    dl->strides = NULL;
    tvm_tensor_get_strides(dl, item->strides);
    dl->strides = item->strides;
    item->bytes = tvm_tensor_element_count(dl) * tvm_element_size(dl->dtype);
    tvm_tensor_renumber(&item->tensor);
}

static TvmStatus reshape(TvmItem *item, const DLTensor *layout, int64_t kept) {
    if (tvm_tensor_check_shape(layout)) return TVM_FAILED;
    int64_t bytes = tvm_tensor_element_count(layout) * tvm_element_size(layout->dtype);
    if (reserve(item, bytes, kept)) return TVM_FAILED;
    describe(item, layout);
    return TVM_OK;
}

static bool have_same_extents(const int64_t *a, const int64_t *b, int32_t count) {
    for (int32_t axis = 0; axis < count; axis++) {
        if (a[axis] != b[axis]) return false;
    }
    return true;
}

TvmStatus tvm_item_prepare(TvmItem *item, DLDataType dtype, int32_t rank, const int64_t *shape) {
    const DLTensor *dl = &item->tensor.header.dl;
    bool is_ready = item->storage && dl->data == item->storage && dl->ndim == rank &&
                    tvm_dtype_equal(dl->dtype, dtype) && have_same_extents(dl->shape, shape, rank);
    if (is_ready) return TVM_OK;
    return reshape(item, &(DLTensor){.ndim = rank, .dtype = dtype, .shape = (int64_t *)shape}, 0);
}

TvmStatus tvm_item_lay_out(TvmItem *item, const DLTensor *layout) {
    return reshape(item, layout, 0);
}

void tvm_item_share(TvmItem *item, const TvmItem *other) {
    describe(item, &other->tensor.header.dl);
    memcpy(item->strides, other->strides, sizeof item->strides);
    item->tensor.header.dl.data = other->storage;
    item->tensor.header.dl.device = other->tensor.header.dl.device;
}

TvmStatus tvm_item_copy(TvmItem *item, const DLTensor *source) {
    if (tvm_item_prepare(item, source->dtype, source->ndim, source->shape)) return TVM_FAILED;
    return tvm_tensor_copy(&item->tensor.header.dl, source);
}

TvmStatus tvm_item_borrow(TvmItem *item, const DLTensor *source) {
    if (!tvm_tensor_is_compact(source) || !tvm_is_on_host(source))
        return tvm_item_copy(item, source);
    describe(item, source);
    item->tensor.header.dl.data = source->data;
    return TVM_OK;
}

static TvmStatus fail_shapes(const char *what, int32_t rank, const int64_t *shape,
                             const DLTensor *other) {
    char first[TVM_SHAPE_TEXT_SIZE], second[TVM_SHAPE_TEXT_SIZE];
    return tvm_fail("cannot %s tensors of shapes %s and %s", what,
                    tvm_shape_text(rank, shape, first),
                    tvm_shape_text(other->ndim, other->shape, second));
}

TvmStatus tvm_item_append(TvmItem *item, const TvmItem *row) {
    const DLTensor *added = &row->tensor.header.dl;
    int64_t shape[TVM_MAX_RANK + 1] = {item->shape[0] + 1};
    if (item->shape[0] > 0 && (item->tensor.header.dl.ndim != added->ndim + 1 ||
                               !have_same_extents(item->shape + 1, added->shape, added->ndim))) {
        return fail_shapes("stack", item->tensor.header.dl.ndim - 1, item->shape + 1, added);
    }
    memcpy(shape + 1, added->shape, added->ndim * sizeof(int64_t));
    int64_t kept = item->bytes;
    DLTensor layout = {.ndim = added->ndim + 1, .dtype = added->dtype, .shape = shape};
    if (reshape(item, &layout, kept)) return TVM_FAILED;
    if (row->bytes > 0) memcpy(item->storage + kept, added->data, row->bytes);
    return TVM_OK;
}

TvmTensor *tvm_item_to_tensor(const TvmItem *item) {
    const DLTensor *source = &item->tensor.header.dl;
    TvmTensor *tensor = tvm_tensor_new(source->ndim, source->shape, source->dtype);
    if (tensor && item->bytes > 0) memcpy(tensor->dl.data, source->data, item->bytes);
    return tensor;
}

/* ---- Registers ---- */

static TvmItem *new_item(void) {
    TvmItem *item = tvm_memory_allocate(1, sizeof(TvmItem));
    if (!item) return NULL;
    item->tensor.header.object.type = TVM_TYPE_TENSOR;
    item->tensor.header.dl = (DLTensor){.device = {kDLCPU, 0},
                                        .ndim = 1,
                                        .dtype = {kDLUInt, 8, 1},
                                        .shape = item->shape,
                                        .strides = item->strides};
    tvm_tensor_renumber(&item->tensor);
    return item;
}

static TvmStatus grow(TvmRegister *reg, int64_t count) {
    int64_t capacity = count > 2 * reg->capacity ? count : 2 * reg->capacity;
    TvmItem **items = tvm_memory_allocate((size_t)capacity, sizeof(TvmItem *));
    if (!items) return TVM_FAILED;
    if (reg->items) memcpy((void *)items, (void *)reg->items, reg->capacity * sizeof(TvmItem *));
    tvm_free((void *)reg->items);
    reg->items = items;
    for (; reg->capacity < capacity; reg->capacity++) {
        items[reg->capacity] = new_item();
        if (!items[reg->capacity]) return TVM_FAILED;
    }
    return TVM_OK;
}

TvmStatus tvm_register_resize(TvmRegister *reg, int64_t count) {
    if (count > reg->capacity && grow(reg, count)) return TVM_FAILED;
    reg->count = count;
    reg->is_absent = false;
    return TVM_OK;
}

void tvm_register_free(TvmRegister *reg) {
    for (int64_t i = 0; i < reg->capacity; i++) {
        if (!reg->items[i]->block) tvm_free(reg->items[i]->storage);
        tvm_object_release(reg->items[i]->block);
        tvm_free(reg->items[i]);
    }
    tvm_free((void *)reg->items);
}

int64_t tvm_register_bytes(const TvmRegister *reg) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < reg->capacity; i++) {
        bytes += reg->items[i]->capacity;
    }
    return bytes;
}

TvmStatus tvm_register_copy(TvmRegister *reg, const TvmRegister *source) {
    if (tvm_register_resize(reg, source->count)) return TVM_FAILED;
    reg->is_absent = source->is_absent;
    for (int64_t i = 0; i < source->count; i++) {
        if (tvm_item_copy(reg->items[i], &source->items[i]->tensor.header.dl)) return TVM_FAILED;
    }
    return TVM_OK;
}

static void move_item(TvmRegister *reg, int64_t from, int64_t to) {
    TvmItem *moved = reg->items[from];
    int step = to > from ? 1 : -1;
    for (; from != to; from += step) {
        reg->items[from] = reg->items[from + step];
    }
    reg->items[to] = moved;
}

TvmStatus tvm_register_insert(TvmRegister *reg, int64_t position, const DLTensor *tensor) {
    if (tvm_register_resize(reg, reg->count + 1)) return TVM_FAILED;
    move_item(reg, reg->count - 1, position);
    return tvm_item_copy(reg->items[position], tensor);
}

void tvm_register_erase(TvmRegister *reg, int64_t position) {
    move_item(reg, position, --reg->count);
}

/* ---- Joining ---- */

static TvmStatus prepare_joined(const TvmRegister *reg, int32_t axis, bool is_new,
                                TvmItem *result) {
    const DLTensor *first = &reg->items[0]->tensor.header.dl;
    int32_t after = is_new ? axis : axis + 1, trailing = first->ndim - after;
    if (trailing < 0) return tvm_fail("its tensors have no axis %d", axis);
    int64_t shape[TVM_MAX_RANK + 1] = {0};
    memcpy(shape, first->shape, axis * sizeof(int64_t));
    memcpy(shape + axis + 1, first->shape + after, trailing * sizeof(int64_t));
    for (int64_t i = 0; i < reg->count; i++) {
        const DLTensor *part = &reg->items[i]->tensor.header.dl;
        if (part->ndim != first->ndim || !have_same_extents(part->shape, first->shape, axis) ||
            !have_same_extents(part->shape + after, first->shape + after, trailing)) {
            return fail_shapes(is_new ? "stack" : "concatenate", first->ndim, first->shape, part);
        }
        if (__builtin_add_overflow(shape[axis], is_new ? 1 : part->shape[axis], &shape[axis])) {
            return tvm_fail("the result is too large");
        }
    }
    return tvm_item_prepare(result, first->dtype, axis + 1 + trailing, shape);
}

TvmStatus tvm_register_join(const TvmRegister *reg, int32_t axis, bool is_new, TvmItem *result) {
    if (reg->count == 0) return tvm_fail("the sequence is empty");
    if (prepare_joined(reg, axis, is_new, result)) return TVM_FAILED;
    if (result->bytes == 0) return TVM_OK;
    int64_t rows = tvm_tensor_element_count(&(DLTensor){.ndim = axis, .shape = result->shape});
    char *end = result->storage;
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t i = 0; i < reg->count; i++) {
            int64_t bytes = reg->items[i]->bytes / rows;
            if (bytes > 0)
                memcpy(end, (char *)reg->items[i]->tensor.header.dl.data + row * bytes, bytes);
            end += bytes;
        }
    }
    return TVM_OK;
}
