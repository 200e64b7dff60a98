/* csrc/runtime/model/feedback.c: the state that one run of a model hands on to the next. */
#include "runtime/complaints.h"
#include "runtime/model/inside.h"

#include <string.h>

/* ---- Within a run ---- */

/* An open extent is that of a caller's input with the same dimension, or else `otherwise`. */
static int64_t first_extent(const TvmModel *model, TvmSlot slot, int64_t otherwise) {
    const TvmProgram *program = model->face.program;
    if (!program->value_names[slot]) return program->values[slot];
    for (int32_t i = 0; i < model->face.input_count; i++) {
        const TvmLayout *layout = tvm_model_layout(model, model->face.ports[i]);
        TvmValue given = model->all[model->face.ports[i]];
        if (!layout || given.type != TVM_TYPE_TENSOR) continue;
        for (int axis = 0; axis < layout->rank && axis < tvm_tensor_of(given)->ndim; axis++) {
            if (layout->shape[axis] == slot) return tvm_tensor_of(given)->shape[axis];
        }
    }
    return otherwise;
}

static TvmStatus fill_with_zeros(const TvmModel *model, const TvmFeedback *feedback,
                                 TvmItem *item) {
    const TvmLayout *layout = tvm_model_layout(model, feedback->input);
    int64_t shape[TVM_MAX_RANK];
    for (int axis = 0; axis < layout->rank; axis++) {
        bool grows = feedback->growing_axes >> axis & 1;
        shape[axis] = first_extent(model, layout->shape[axis], grows ? 0 : 1);
    }
    if (tvm_item_prepare(item, layout->dtype, layout->rank, shape)) return TVM_FAILED;
    if (item->block) return tvm_tensor_fill(tvm_item_tensor(item), &(int64_t){0});
    memset(item->storage, 0, (size_t)item->bytes);
    return TVM_OK;
}

TvmStatus tvm_feedback_lend(TvmModel *model) {
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        const TvmFeedback *feedback = &model->usage->feedbacks[i];
        const TvmKept *kept = &model->kept[i];
        if (!kept->has_value && fill_with_zeros(model, feedback, kept->value)) return TVM_FAILED;
        model->all[feedback->input] = tvm_item_value(kept->value);
    }
    return TVM_OK;
}

/* The axis along which the table can extend the state where it lies; or -1. */
static int cache_axis(const TvmModel *model, const TvmFeedback *feedback) {
    const TvmAlias *alias =
        tvm_arguments_find_alias(model->face.program, feedback->input, feedback->output);
    bool is_cache = alias && alias->copy_step >= 0 && feedback->growing_axes != 0;
    return is_cache ? __builtin_ctz((unsigned)feedback->growing_axes) : -1;
}

/* All the storage that the item has if that is enough, so that a realtime model allocates none. */
static int64_t room_for(const TvmItem *item, const DLTensor *wanted, int axis) {
    int64_t length = wanted->shape[axis];
    int64_t bytes = tvm_tensor_element_count(wanted) * tvm_element_size(wanted->dtype);
    if (bytes == 0) return length;
    return bytes <= item->capacity ? item->capacity / (bytes / length) : length + length / 2;
}

static void set_length(TvmItem *item, int axis, int64_t length) {
    item->shape[axis] = length;
    tvm_tensor_renumber(&item->tensor);
}

static TvmStatus prepare_cache(const TvmModel *model, TvmKept *kept, int32_t port, int axis) {
    const TvmLayout *layout = tvm_model_layout(model, port);
    int64_t shape[TVM_MAX_RANK];
    tvm_read_slots(model->instance, layout->shape, layout->rank, shape);
    DLTensor wanted = {.ndim = layout->rank, .dtype = layout->dtype, .shape = shape};
    if (tvm_tensor_check_shape(&wanted)) return TVM_FAILED;
    int64_t length = shape[axis];
    if (kept->has_value && length <= kept->room && kept->room > 0) {
        tvm_item_share(kept->next, kept->value);
        kept->next_room = kept->room;
    } else {
        kept->next_room = shape[axis] = room_for(kept->next, &wanted, axis);
        if (tvm_item_lay_out(kept->next, &wanted)) return TVM_FAILED;
    }
    set_length(kept->next, axis, length);
    return TVM_OK;
}

TvmStatus tvm_feedback_prepare(TvmModel *model, int32_t index) {
    const TvmFeedback *feedback = &model->usage->feedbacks[index];
    TvmKept *kept = &model->kept[index];
    int axis = cache_axis(model, feedback);
    return axis < 0 ? tvm_model_prepare_item(model, feedback->output, kept->next)
                    : prepare_cache(model, kept, feedback->output, axis);
}

static const DLTensor *result_at(const TvmModel *model, int32_t port) {
    if (!model->vm) return tvm_tensor_of(model->all[port]);
    int32_t register_number = model->face.bytecode->ports[port].register_number;
    return tvm_item_tensor(tvm_vm_tensor(model->vm, register_number));
}

TvmStatus tvm_feedback_collect(TvmModel *model) {
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        const DLTensor *result = result_at(model, model->usage->feedbacks[i].output);
        TvmItem *next = model->kept[i].next;
        if (result == tvm_item_tensor(next)) continue;
        model->kept[i].next_room = 0;
        if (tvm_item_copy(next, result)) return TVM_FAILED;
    }
    return TVM_OK;
}

void tvm_feedback_commit(TvmModel *model) {
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        TvmKept *kept = &model->kept[i];
        if (kept->next_room > 0 && tvm_item_tensor(kept->next)->data == kept->value->storage) {
            int axis = cache_axis(model, &model->usage->feedbacks[i]);
            set_length(kept->value, axis, kept->next->shape[axis]);
        } else {
            *kept = (TvmKept){kept->next, kept->value, true, kept->next_room, 0};
        }
    }
}

/* ---- Between runs ---- */

TvmStatus tvm_model_check_idle(const TvmModel *model) {
    if (!atomic_load_explicit(&model->instance->is_running, memory_order_acquire)) return TVM_OK;
    return tvm_fail_running(model->face.program);
}

void tvm_model_hold_state(TvmModel *model, bool is_held) {
    model->holds_state = is_held;
}

const DLTensor *tvm_model_peek_state(const TvmModel *model, int32_t index) {
    return model->kept[index].has_value ? tvm_item_tensor(model->kept[index].value) : NULL;
}

uint64_t tvm_model_get_seed(const TvmModel *model) {
    return *model->instance->generator;
}

TvmStatus tvm_model_seed(TvmModel *model, uint64_t seed) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    *model->instance->generator = seed;
    return tvm_model_leave(model, TVM_OK);
}

TvmStatus tvm_model_reset(TvmModel *model) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        model->kept[i].has_value = false;
    }
    return tvm_model_leave(model, TVM_OK);
}

TvmStatus tvm_feedback_check_fits(const TvmModel *model, int32_t port, const DLTensor *tensor) {
    const TvmProgram *program = model->face.program;
    const TvmLayout *layout = tvm_model_layout(model, port);
    bool fits = tvm_dtype_equal(tensor->dtype, layout->dtype) && tensor->ndim == layout->rank;
    for (int axis = 0; fits && axis < layout->rank; axis++) {
        TvmSlot slot = layout->shape[axis];
        fits = program->value_names[slot] || tensor->shape[axis] == program->values[slot];
    }
    if (fits) return TVM_OK;
    char dtype[TVM_DTYPE_NAME_SIZE], shape[TVM_PHRASE_SIZE];
    return tvm_fail("%s: the state must hold %s: %s %s", program->name,
                    tvm_model_port_name(&model->face, port), tvm_dtype_name(layout->dtype, dtype),
                    tvm_layout_text(program, layout, shape));
}

static TvmStatus replace_state(TvmModel *model, const DLTensor *const *tensors, uint64_t seed) {
    const TvmUsage *usage = model->usage;
    for (int32_t i = 0; i < usage->feedback_count; i++) {
        model->kept[i].next_room = 0;
        if (!tensors[i]) continue;
        if (tvm_feedback_check_fits(model, usage->feedbacks[i].input, tensors[i]) ||
            tvm_item_copy(model->kept[i].next, tensors[i])) {
            return TVM_FAILED;
        }
    }
    tvm_feedback_commit(model);
    for (int32_t i = 0; i < usage->feedback_count; i++) {
        model->kept[i].has_value = tensors[i] != NULL;
    }
    *model->instance->generator = seed;
    return TVM_OK;
}

TvmStatus tvm_model_replace_state(TvmModel *model, const DLTensor *const *tensors, uint64_t seed) {
    if (tvm_model_enter(model)) return TVM_FAILED;
    return tvm_model_leave(model, replace_state(model, tensors, seed));
}
