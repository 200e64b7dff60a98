/* csrc/runtime/model/model.c: the life of a model, and the memory that it plans ahead. */
#include "runtime/memory.h"
#include "runtime/model/inside.h"

#include <string.h>

static int32_t model_type;

__attribute__((constructor)) static void register_model_type(void) {
    static const TvmTypeInfo info = {.name = "Model"};
    model_type = tvm_type_register(-1, &info);
}

int32_t tvm_model_type(void) {
    return model_type;
}

const TvmModelFace *tvm_model_get_face(const TvmModel *model) {
    return &model->face;
}

const char *tvm_model_port_name(const TvmModelFace *face, int32_t port) {
    return face->bytecode ? face->bytecode->ports[port].name : face->program->params[port].name;
}

int64_t tvm_model_get_arena_bytes(const TvmModel *model) {
    if (!model->vm) return tvm_instance_get_arena_bytes(model->instance);
    int64_t bytes = tvm_vm_get_bytes(model->vm);
    return bytes > 0 ? bytes : -1;
}

const TvmLayout *tvm_model_layout(const TvmModel *model, int32_t port) {
    int32_t param = model->vm ? model->face.bytecode->ports[port].param : port;
    return param < 0 ? NULL : &model->face.program->params[param].layout;
}

TvmStatus tvm_model_prepare_item(const TvmModel *model, int32_t port, TvmItem *item) {
    const TvmLayout *layout = tvm_model_layout(model, port);
    int64_t shape[TVM_MAX_RANK];
    tvm_read_slots(model->instance, layout->shape, layout->rank, shape);
    return tvm_item_prepare(item, layout->dtype, layout->rank, shape);
}

/* ---- Planning ahead ---- */

/* Plans the first table with each open dimension at its limit. */
static TvmStatus plan_at_limits(TvmModel *model) {
    TvmInstance *instance = model->instance;
    const TvmProgram *program = instance->program;
    for (TvmSlot slot = 0; slot < program->bound_count; slot++) {
        if (program->bindings[slot].kind == TVM_BIND_STRIDE) continue;
        int64_t limit = model->usage->limit_count ? model->usage->limits[slot] : 0;
        if (limit == 0) {
            return tvm_fail("the dimension '%s' is open; bound it with `dims`, or fix it with "
                            "`shapes`",
                            program->value_names[slot]);
        }
        instance->values[slot] = limit;
    }
    return tvm_plan_update(instance);
}

/* Touched now, so that no run waits for the system to supply a page. */
static TvmStatus reserve_item(TvmModel *model, int32_t port, TvmItem *item) {
    if (tvm_model_prepare_item(model, port, item)) return TVM_FAILED;
    memset(item->storage, 0, (size_t)item->capacity);
    return TVM_OK;
}

static TvmStatus reserve_state(TvmModel *model) {
    for (int32_t i = 0; i < model->usage->feedback_count; i++) {
        const TvmFeedback *feedback = &model->usage->feedbacks[i];
        TvmItem *items[] = {model->kept[i].value, model->kept[i].next};
        for (int which = 0; which < 2; which++) {
            if (reserve_item(model, feedback->input, items[which]) ||
                reserve_item(model, feedback->output, items[which])) {
                return TVM_FAILED;
            }
        }
    }
    return TVM_OK;
}

/* Allocates all that any run can need. */
static TvmStatus seal(TvmModel *model) {
    if (plan_at_limits(model)) return TVM_FAILED;
    if (model->instance->executable->obstacle) return TVM_OK;
    if (model->vm ? tvm_vm_seal(model->vm) : tvm_steps_seal(model->instance)) return TVM_FAILED;
    for (int32_t port = 0; !model->vm && port < model->port_count; port++) {
        if (tvm_model_prepare_item(model, port, model->stand_ins.items[port])) return TVM_FAILED;
    }
    if (reserve_state(model) || tvm_model_reserve_views(model)) return TVM_FAILED;
    TvmArena *arena = model->instance->arena;
    memset(arena->memory, 0, (size_t)arena->capacity);
    arena->is_sealed = true;
    return TVM_OK;
}

static TvmStatus plan_ahead(TvmModel *model) {
    if (!model->usage->is_realtime && !model->usage->limit_count) return TVM_OK;
    model->instance->keeps_layout = true;
    if (!model->usage->is_realtime) {
        /* The limits together may be sizes that the model refuses. Its memory then grows. */
        if (plan_at_limits(model) == TVM_OK && model->vm) tvm_vm_reserve(model->vm);
        return TVM_OK;
    }
    if (seal(model) == TVM_OK) return TVM_OK;
    return tvm_fail("%s cannot be realtime: %s", model->face.program->name, tvm_error_message());
}

/* ---- Making one ---- */

static void delete_model(void *self, int flags) {
    (void)flags;
    TvmModel *model = self;
    tvm_worker_free(model->worker);
    tvm_register_free(&model->stand_ins);
    tvm_free((void *)model->face.ports);
    tvm_free(model->all);
    tvm_free(model->kept);
    tvm_object_release(model->views);
    tvm_object_release(model->vm ? (void *)model->vm : model->instance);
    tvm_free(self);
}

static TvmStatus set_up_engine(TvmModel *model) {
    TvmModelFace *face = &model->face;
    if (model->compiled->type == tvm_bytecode_type()) {
        model->vm = tvm_vm_new((TvmBytecode *)model->compiled);
        if (!model->vm) return TVM_FAILED;
        model->instance = model->vm->tables[0].instance;
        face->bytecode = model->vm->bytecode;
        face->step_count = model->vm->step_count;
        model->input_port_count = face->bytecode->input_count;
        model->port_count = face->bytecode->input_count + face->bytecode->output_count;
    } else {
        model->instance = tvm_instance_new((TvmExecutable *)model->compiled);
        if (!model->instance) return TVM_FAILED;
        const TvmProgram *program = model->instance->program;
        face->step_count = program->step_count;
        model->input_port_count = program->param_count - program->output_count;
        model->port_count = program->param_count;
    }
    face->program = model->instance->program;
    model->usage = &face->program->usage;
    model->is_plain = !model->vm && !model->usage->feedback_count && !model->usage->is_realtime;
    return TVM_OK;
}

static TvmStatus check_usage(const TvmModel *model) {
    const TvmUsage *usage = model->usage;
    bool is_valid = !usage->limit_count || usage->limit_count == model->face.program->bound_count;
    for (int32_t i = 0; is_valid && i < usage->feedback_count; i++) {
        int32_t input = usage->feedbacks[i].input, output = usage->feedbacks[i].output;
        is_valid = input >= 0 && input < model->input_port_count &&
                   output >= model->input_port_count && output < model->port_count &&
                   tvm_model_layout(model, input) && tvm_model_layout(model, output);
    }
    if (is_valid) return TVM_OK;
    return tvm_fail("%s: its state or its limits do not fit its inputs and outputs",
                    model->face.program->name);
}

static bool is_hidden(const TvmUsage *usage, int32_t port) {
    for (int32_t i = 0; i < usage->feedback_count; i++) {
        const TvmFeedback *feedback = &usage->feedbacks[i];
        if (feedback->input == port || (feedback->output == port && !feedback->is_shown)) {
            return true;
        }
    }
    return false;
}

static TvmStatus set_up_ports(TvmModel *model) {
    TvmModelFace *face = &model->face;
    int32_t feedbacks = model->usage->feedback_count;
    int32_t *ports = tvm_memory_allocate(model->port_count, sizeof(int32_t));
    face->ports = ports;
    model->all = tvm_memory_allocate(model->port_count, sizeof(TvmValue));
    model->kept = tvm_memory_allocate(feedbacks, sizeof(TvmKept));
    if (!ports || !model->all || !model->kept ||
        tvm_register_resize(&model->stand_ins, model->port_count + 2 * (int64_t)feedbacks)) {
        return TVM_FAILED;
    }
    for (int32_t port = 0; port < model->port_count; port++) {
        if (is_hidden(model->usage, port)) continue;
        *ports++ = port;
        ++*(port < model->input_port_count ? &face->input_count : &face->output_count);
    }
    TvmItem **items = model->stand_ins.items + model->port_count;
    for (int32_t i = 0; i < feedbacks; i++, items += 2) {
        model->kept[i] = (TvmKept){items[0], items[1], false, 0, 0};
        if (model->vm || face->program->device.kernel_count == 0) continue;
        DLDevice device = {(DLDeviceType)face->program->device.api, -1};
        items[0]->tensor.header.dl.device = items[1]->tensor.header.dl.device = device;
    }
    return TVM_OK;
}

TvmModel *tvm_model_new(const TvmObject *compiled) {
    if (compiled->type != tvm_bytecode_type() && compiled->type != tvm_executable_type()) {
        tvm_fail("a model is made from an Executable, not %s", tvm_type_name(compiled->type));
        return NULL;
    }
    TvmModel *model = tvm_object_new(sizeof(TvmModel), model_type, delete_model);
    if (!model) return NULL;
    model->compiled = compiled; /* its instance or VM retains it */
    if (set_up_engine(model) || check_usage(model) || set_up_ports(model) || plan_ahead(model)) {
        tvm_object_release(model);
        return NULL;
    }
    return model;
}

TvmModel *tvm_model_clone(const TvmModel *model) {
    return tvm_model_expect(model) ? NULL : tvm_model_new(model->compiled);
}

void tvm_model_free(TvmModel *model) {
    tvm_object_release(model);
}
