/* csrc/codegen/program/buffers.c: where each buffer lives: an argument, the blob, or the arena. */
#include "codegen/program/builder.h"

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/register.h"

#include <stdlib.h>

static TvmPlace *new_place(TvmPlace place) {
    TvmPlace *kept = TVM_ALLOCATE(TvmPlace, 1);
    *kept = place;
    return kept;
}

void tvm_builder_add_place(TvmBuilder *builder, const TvmNode *buffer, TvmPlace place) {
    tvm_table_set(builder->places, buffer, new_place(place));
}

/* ---- Weights ---- */

static const TvmTensor *weight_tensor(const TvmBuilder *builder, const TvmNode *node) {
    const TvmWeightNode *weight = TVM_CAST(Weight, node);
    const TvmBufferNode *buffer = TVM_CAST(Buffer, weight->buffer);
    const TvmTensor *tensor = (const TvmTensor *)weight->data.as_object;
    if (!tvm_dtype_equal(tensor->dl.dtype, weight->buffer->dtype) ||
        !tvm_is_int(tvm_product(buffer->shape), tvm_tensor_element_count(&tensor->dl))) {
        tvm_raise("%s: the data of weight '%s' has another dtype or size than its buffer",
                  builder->program->name, buffer->name->data);
    }
    return tensor;
}

static int64_t aligned_bytes(const DLTensor *tensor) {
    int64_t bytes = tvm_tensor_element_count(tensor) * (tensor->dtype.bits / 8);
    return (bytes + TVM_ALIGNMENT - 1) / TVM_ALIGNMENT * TVM_ALIGNMENT;
}

static const DLTensor *tensor_at(const TvmVector *tensors, int64_t index) {
    return &((const TvmTensor *)tensors->items[index])->dl;
}

static bool can_borrow_blob(const TvmBuilder *builder, const TvmVector *tensors) {
    const TvmProgram *program = builder->program;
    const TvmProgram *other = builder->lender ? &builder->lender->program : NULL;
    bool is_same = other && other->weight_bytes == program->weight_bytes;
    for (int64_t i = 0; is_same && i < tensors->count; i++)
        is_same = tensor_at(tensors, i)->data == other->weights + program->weight_offsets[i];
    return is_same;
}

static const char *copy_blob(TvmBuilder *builder, const TvmVector *tensors) {
    const TvmProgram *program = builder->program;
    char *blob = tvm_executable_allocate(builder->executable, (size_t)program->weight_bytes);
    if (!blob) tvm_check(TVM_FAILED);
    for (int64_t i = 0; i < tensors->count; i++) {
        DLTensor compact = *tensor_at(tensors, i);
        compact.data = blob + program->weight_offsets[i];
        compact.strides = NULL;
        tvm_check(tvm_tensor_copy(&compact, tensor_at(tensors, i)));
    }
    return blob;
}

static void fill_blob(TvmBuilder *builder, const TvmVector *tensors) {
    TvmProgram *program = builder->program;
    int64_t *offsets = TVM_KEEP(builder, int64_t, tensors->count);
    for (int64_t i = 0; i < tensors->count; i++) {
        offsets[i] = program->weight_bytes;
        program->weight_bytes += aligned_bytes(tensor_at(tensors, i));
    }
    program->weight_count = (int32_t)tensors->count;
    program->weight_offsets = offsets;
    program->weights = can_borrow_blob(builder, tensors) ? builder->lender->program.weights
                                                         : copy_blob(builder, tensors);
}

/* (program, the executable that was planned from it): each weight as a view of the blob. */
TVM_REGISTER(weight_views, "codegen.weight_views") {
    const TvmArray *weights = TVM_CAST(Program, tvm_arg_node(args, 0, TVM_NODE_Program))->weights;
    const TvmExecutable *executable = tvm_arg_object(args, 1, tvm_executable_type());
    const TvmProgram *program = &executable->program;
    TvmVector *tensors = tvm_vector(), *views = tvm_vector();
    TvmTable *positions = tvm_table();
    for (int64_t i = 0; i < weights->count; i++) {
        const TvmTensor *tensor = TVM_CAST(Weight, tvm_at(weights, i))->data.as_pointer;
        int32_t position = tvm_intern(tensors, positions, tensor);
        if (position >= program->weight_count) tvm_raise("the executable is another program's");
        DLTensor view = tensor->dl;
        view.data = (char *)program->weights + program->weight_offsets[position];
        view.strides = NULL;
        tvm_vector_push(views, tvm_pool_adopt(tvm_tensor_view_new(&view, executable)));
    }
    return tvm_value_object(tvm_vector_to_list(views));
}

void tvm_builder_add_weights(TvmBuilder *builder) {
    const TvmArray *weights = builder->source->weights;
    TvmVector *tensors = tvm_vector();
    TvmTable *positions = tvm_table();
    for (int64_t i = 0; i < weights->count; i++) {
        const TvmTensor *tensor = weight_tensor(builder, tvm_at(weights, i));
        int32_t number = builder->program->param_count + tvm_intern(tensors, positions, tensor);
        tvm_builder_add_place(builder, TVM_CAST(Weight, tvm_at(weights, i))->buffer,
                              (TvmPlace){TVM_PLACE_WEIGHT, number, NULL});
    }
    fill_blob(builder, tensors);
}

/* ---- The arena ---- */

TvmPlace *tvm_builder_arena_place(TvmBuilder *builder, const TvmNode *buffer,
                                  const TvmArray *shape) {
    const char *name = TVM_CAST(Buffer, buffer)->name->data;
    if (TVM_CAST(Buffer, buffer)->strides->count > 0) {
        tvm_raise("%s: '%s' has strides, but is not an argument", builder->program->name, name);
    }
    TvmArenaTensor *tensor = TVM_ALLOCATE(TvmArenaTensor, 1);
    tensor->name = tvm_builder_keep_text(builder, name);
    tensor->layout = tvm_builder_layout(builder, buffer, shape, NULL);
    return new_place((TvmPlace){TVM_PLACE_ARENA, -1, tensor});
}

int32_t tvm_builder_use(TvmBuilder *builder, TvmPlace *place) {
    if (place->kind != TVM_PLACE_ARENA) return place->number;
    const TvmProgram *program = builder->program;
    place->tensor->last_step = (int32_t)builder->steps->count;
    if (place->number < 0) {
        place->tensor->first_step = place->tensor->last_step;
        place->number =
            program->param_count + program->weight_count + (int32_t)builder->tensors->count;
        tvm_vector_push(builder->tensors, place->tensor);
    }
    return place->number;
}

typedef struct Death {
    int32_t step, tensor;
} Death;

static int compare_deaths(const void *left, const void *right) {
    const Death *a = left, *b = right;
    return a->step != b->step ? a->step - b->step : a->tensor - b->tensor;
}

void tvm_builder_finish_arena(TvmBuilder *builder) {
    TvmProgram *program = builder->program;
    int32_t count = (int32_t)builder->tensors->count;
    program->tensor_count = count;
    program->tensors = tvm_builder_keep_all(builder, builder->tensors, sizeof(TvmArenaTensor));

    Death *deaths = TVM_ALLOCATE(Death, count);
    for (int32_t i = 0; i < count; i++) {
        deaths[i] = (Death){program->tensors[i].last_step, i};
    }
    qsort(deaths, (size_t)count, sizeof(Death), compare_deaths);
    int32_t *order = TVM_KEEP(builder, int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        order[i] = deaths[i].tensor;
    }
    program->release_order = order;
}
