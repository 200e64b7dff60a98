/* csrc/runtime/overlap.c: whether strided tensors share memory. */
#include "runtime/overlap.h"

#include "runtime/tensor.h"

#include <stdlib.h>

/* A tensor consists of unbroken runs of `run` bytes, whose distances are multiples of `pitch`
 * (0 if there is one run). */
typedef struct Pattern {
    int64_t run, pitch;
} Pattern;

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    while (b) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static Pattern pattern_of(const DLTensor *tensor) {
    int64_t element = tvm_element_size(tensor->dtype);
    Pattern pattern = {element, 0};
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] == 1) continue;
        int64_t stride = tensor->strides[axis] * element;
        if (pattern.pitch == 0 && stride == pattern.run) {
            pattern.run *= tensor->shape[axis];
        } else {
            pattern.pitch = greatest_common_divisor(pattern.pitch, llabs(stride));
        }
    }
    return pattern;
}

bool tvm_tensors_interleave(const DLTensor *a, const DLTensor *b) {
    Pattern first = pattern_of(a);
    Pattern second = pattern_of(b);
    int64_t pitch = greatest_common_divisor(first.pitch, second.pitch);
    if (pitch == 0) return false;
    int64_t distance = (((intptr_t)b->data - (intptr_t)a->data) % pitch + pitch) % pitch;
    return distance >= first.run && distance + second.run <= pitch;
}

bool tvm_tensor_begins(const DLTensor *part, const DLTensor *whole) {
    if (part->data != whole->data || part->ndim != whole->ndim) return false;
    for (int axis = 0; axis < part->ndim; axis++) {
        if (part->shape[axis] > whole->shape[axis]) return false;
        if (part->shape[axis] > 1 && part->strides[axis] != whole->strides[axis]) return false;
    }
    return part->dtype.bits == whole->dtype.bits;
}

bool tvm_tensors_coincide(const DLTensor *a, const DLTensor *b) {
    return tvm_tensor_begins(a, b) && tvm_tensor_begins(b, a);
}

/* Elements are distinct if each stride steps over all that the smaller strides can reach. */
bool tvm_tensor_may_overlap_itself(const DLTensor *tensor) {
    for (int axis = 0; axis < tensor->ndim; axis++) {
        if (tensor->shape[axis] == 1) continue;
        int64_t stride = llabs(tensor->strides[axis]);
        int64_t reach = 0;
        for (int other = 0; other < tensor->ndim; other++) {
            int64_t other_stride = llabs(tensor->strides[other]);
            if (other != axis && other_stride <= stride) {
                reach += (tensor->shape[other] - 1) * other_stride;
            }
        }
        if (stride <= reach) return true;
    }
    return false;
}
