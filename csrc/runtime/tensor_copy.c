/* csrc/runtime/tensor_copy.c: copying and converting between tensors of any strides. */
#include "runtime/tensor.h"

#include <string.h>

/* Steps are in bytes. */
typedef struct Loop {
    int64_t extent, destination_step, source_step;
} Loop;

/* A nest of at least two loops, innermost first. */
typedef struct Copy {
    DLDataType to, from;
    int loop_count;
    Loop loops[TVM_MAX_RANK];
} Copy;

/* Axes that are contiguous in both tensors merge, so a compact copy is a single row. */
static Copy plan_copy(const DLTensor *destination, const DLTensor *source) {
    int64_t destination_strides[TVM_MAX_RANK], source_strides[TVM_MAX_RANK];
    tvm_tensor_get_strides(destination, destination_strides);
    tvm_tensor_get_strides(source, source_strides);
    Copy copy = {.to = destination->dtype, .from = source->dtype};
    for (int axis = source->ndim - 1; axis >= 0; axis--) {
        if (source->shape[axis] == 1) continue;
        Loop loop = {source->shape[axis], destination_strides[axis] * tvm_element_size(copy.to),
                     source_strides[axis] * tvm_element_size(copy.from)};
        Loop *inner = copy.loop_count > 0 ? &copy.loops[copy.loop_count - 1] : NULL;
        if (inner && loop.destination_step == inner->destination_step * inner->extent &&
            loop.source_step == inner->source_step * inner->extent) {
            inner->extent *= loop.extent;
        } else {
            copy.loops[copy.loop_count++] = loop;
        }
    }
    while (copy.loop_count < 2) {
        copy.loops[copy.loop_count++] = (Loop){.extent = 1};
    }
    return copy;
}

static inline void move_elements(char *destination, const char *source, Loop row, size_t size) {
    for (int64_t i = 0; i < row.extent; i++) {
        memcpy(destination + i * row.destination_step, source + i * row.source_step, size);
    }
}

static void copy_row(const Copy *copy, char *destination, const char *source, Loop row) {
    int64_t size = tvm_element_size(copy->to);
    if (!tvm_dtype_equal(copy->to, copy->from)) {
        for (int64_t i = 0; i < row.extent; i++) {
            tvm_element_convert(copy->to, destination + i * row.destination_step, copy->from,
                                source + i * row.source_step);
        }
    } else if (row.destination_step == size && row.source_step == size) {
        memcpy(destination, source, (size_t)(row.extent * size));
    } else {
        switch (size) { /* a constant size makes each element one move */
        case 1: move_elements(destination, source, row, 1); break;
        case 2: move_elements(destination, source, row, 2); break;
        case 4: move_elements(destination, source, row, 4); break;
        default: move_elements(destination, source, row, 8); break;
        }
    }
}

/* When each element of a row is in a cache line of its own, as in a transpose, the plane goes by
 * narrow strips, so that the next row finds those lines still cached. */
static void copy_plane(const Copy *copy, char *destination, const char *source) {
    enum { CACHE_LINE = 64, STRIP_WIDTH = 16 };
    Loop row = copy->loops[0], column = copy->loops[1];
    bool is_scattered = row.source_step >= CACHE_LINE || row.destination_step >= CACHE_LINE;
    int64_t width = is_scattered ? STRIP_WIDTH : row.extent;
    for (int64_t start = 0; start < row.extent; start += width) {
        Loop strip = row;
        strip.extent = row.extent - start < width ? row.extent - start : width;
        for (int64_t i = 0; i < column.extent; i++) {
            copy_row(copy, destination + start * row.destination_step + i * column.destination_step,
                     source + start * row.source_step + i * column.source_step, strip);
        }
    }
}

static void run_loops(const Copy *copy, int level, char *destination, const char *source) {
    if (level == 1) {
        copy_plane(copy, destination, source);
        return;
    }
    Loop loop = copy->loops[level];
    for (int64_t i = 0; i < loop.extent; i++) {
        run_loops(copy, level - 1, destination + i * loop.destination_step,
                  source + i * loop.source_step);
    }
}

static void copy_disjoint(const DLTensor *destination, const DLTensor *source) {
    if (tvm_tensor_element_count(source) == 0) return;
    Copy copy = plan_copy(destination, source);
    run_loops(&copy, copy.loop_count - 1, tvm_tensor_get_first(destination),
              tvm_tensor_get_first(source));
}

TvmTensor *tvm_tensor_copy_new(const DLTensor *source, DLDataType dtype) {
    if (tvm_tensor_check(source) != TVM_OK) return NULL;
    TvmTensor *copy = tvm_tensor_new(source->ndim, source->shape, dtype);
    if (!copy) return NULL;
    if (tvm_is_on_host(source)) {
        copy_disjoint(&copy->dl, source);
    } else if (tvm_devices()->convert(&copy->dl, source)) {
        tvm_object_release(copy);
        return NULL;
    }
    return copy;
}

static TvmStatus check_same_shape(const DLTensor *destination, const DLTensor *source) {
    bool is_same = destination->ndim == source->ndim;
    for (int axis = 0; is_same && axis < source->ndim; axis++) {
        is_same = destination->shape[axis] == source->shape[axis];
    }
    if (is_same) return TVM_OK;
    char from[TVM_SHAPE_TEXT_SIZE], to[TVM_SHAPE_TEXT_SIZE];
    return tvm_fail("cannot copy a tensor of shape %s into one of shape %s",
                    tvm_shape_text(source->ndim, source->shape, from),
                    tvm_shape_text(destination->ndim, destination->shape, to));
}

TvmStatus tvm_tensor_convert(const DLTensor *destination, const DLTensor *source) {
    if (tvm_tensor_check(destination) != TVM_OK || tvm_tensor_check(source) != TVM_OK ||
        check_same_shape(destination, source) != TVM_OK) {
        return TVM_FAILED;
    }
    if (!tvm_is_on_host(destination) || !tvm_is_on_host(source)) {
        return tvm_devices()->convert(destination, source);
    }
    TvmSpan written = tvm_tensor_span(destination), read = tvm_tensor_span(source);
    if (written.end <= read.begin || read.end <= written.begin) {
        copy_disjoint(destination, source);
        return TVM_OK;
    }
    TvmTensor *snapshot = tvm_tensor_copy_new(source, destination->dtype);
    if (!snapshot) return TVM_FAILED;
    copy_disjoint(destination, &snapshot->dl);
    tvm_object_release(snapshot);
    return TVM_OK;
}

TvmStatus tvm_tensor_fill(const DLTensor *tensor, const void *element) {
    int64_t no_strides[TVM_MAX_RANK] = {0};
    DLTensor repeated = {.data = (void *)element,
                         .device = {kDLCPU, 0},
                         .ndim = tensor->ndim,
                         .dtype = tensor->dtype,
                         .shape = tensor->shape,
                         .strides = no_strides};
    return tvm_tensor_convert(tensor, &repeated);
}

TvmStatus tvm_tensor_copy(const DLTensor *destination, const DLTensor *source) {
    if (tvm_dtype_equal(destination->dtype, source->dtype)) {
        return tvm_tensor_convert(destination, source);
    }
    char from[TVM_DTYPE_NAME_SIZE], to[TVM_DTYPE_NAME_SIZE];
    return tvm_fail("cannot copy a tensor of dtype %s into one of dtype %s",
                    tvm_dtype_name(source->dtype, from), tvm_dtype_name(destination->dtype, to));
}
