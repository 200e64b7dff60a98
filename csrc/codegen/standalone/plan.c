/* csrc/codegen/standalone/plan.c: an executable's tables as plain values, with its memory planned
 * now, for a driver that has no runtime to do so later. */
#include "codegen/callees.h"
#include "codegen/inputs.h"
#include "codegen/program/compiled.h"
#include "ir/error.h"
#include "ir/register.h"
#include "ir/visit.h"
#include "runtime/arena.h"

typedef struct Field {
    const char *key;
    TvmValue value;
} Field;

static TvmValue record(const Field *fields, int count) {
    TvmString **keys = TVM_ALLOCATE(TvmString *, count);
    TvmValue *values = TVM_ALLOCATE(TvmValue, count);
    for (int i = 0; i < count; i++) {
        keys[i] = tvm_string(fields[i].key);
        values[i] = fields[i].value;
    }
    return tvm_value_object(tvm_map_of(keys, values, count));
}

#define RECORD(...) record((Field[]){__VA_ARGS__}, sizeof((Field[]){__VA_ARGS__}) / sizeof(Field))

static TvmValue text(const char *string) {
    return string ? tvm_value_object(tvm_string(string)) : tvm_value_bool(false);
}

typedef struct Plan {
    const TvmProgram *program;
    const TvmArray *kernels;
    bool *is_open; /* for each slot: only a run can tell its value */
    TvmArenaRegion *regions;
} Plan;

static TvmValue list(const Plan *plan, int64_t count, TvmValue (*item)(const Plan *, int32_t)) {
    TvmValue *items = TVM_ALLOCATE(TvmValue, count);
    for (int32_t i = 0; i < count; i++)
        items[i] = item(plan, i);
    return tvm_value_object(tvm_array_of(items, count));
}

static TvmValue numbers(const int32_t *given, int32_t count) {
    TvmValue *items = TVM_ALLOCATE(TvmValue, count);
    for (int32_t i = 0; i < count; i++)
        items[i] = tvm_value_int(given[i]);
    return tvm_value_object(tvm_array_of(items, count));
}

static void find_open_slots(Plan *plan) {
    const TvmProgram *program = plan->program;
    plan->is_open = TVM_ALLOCATE(bool, program->value_count);
    for (TvmSlot slot = 0; slot < program->bound_count; slot++)
        plan->is_open[slot] = true;
    if (program->plan_kernel < 0) return;
    TvmVector *stores = tvm_collect(tvm_at(plan->kernels, program->plan_kernel), TVM_NODE_Store);
    for (int64_t i = 0; i < stores->count; i++) {
        const TvmStoreNode *store = stores->items[i];
        plan->is_open[TVM_CAST(IntImm, tvm_at(store->indices, 0))->value] = true;
    }
}

/* -1 if an extent is open. */
static int64_t room_for(const Plan *plan, const TvmLayout *layout) {
    int64_t bytes = (int64_t)layout->dtype.bits / 8 * layout->dtype.lanes;
    for (int axis = 0; axis < layout->rank; axis++) {
        if (plan->is_open[layout->shape[axis]]) return -1;
        if (__builtin_mul_overflow(bytes, plan->program->values[layout->shape[axis]], &bytes) ||
            bytes < 0 || bytes > TVM_MAX_EXTENT / 16)
            tvm_raise("%s: one of its tensors is too large", plan->program->name);
    }
    return (bytes + TVM_ALIGNMENT - 1) / TVM_ALIGNMENT * TVM_ALIGNMENT;
}

/* The arena's size, or false if that is open. */
static TvmValue plan_arena(Plan *plan) {
    const TvmProgram *program = plan->program;
    plan->regions = TVM_ALLOCATE(TvmArenaRegion, program->tensor_count);
    for (int32_t i = 0; i < program->tensor_count; i++) {
        plan->regions[i].size = room_for(plan, &program->tensors[i].layout);
        if (plan->regions[i].size < 0) return tvm_value_bool(false);
    }
    void *workspace = TVM_ALLOCATE(char, tvm_arena_workspace_bytes(program));
    return tvm_value_int(tvm_arena_plan(program, plan->regions, workspace, false));
}

static TvmValue describe_value(const Plan *plan, TvmSlot slot) {
    return plan->is_open[slot] ? tvm_value_bool(false) : tvm_value_int(plan->program->values[slot]);
}

static TvmValue describe_param(const Plan *plan, int32_t index) {
    const TvmParam *param = &plan->program->params[index];
    return RECORD({"is_written", tvm_value_bool(param->is_written)},
                  {"is_size", tvm_value_bool(param->is_size)},
                  {"has_strides", tvm_value_bool(param->layout.strides != NULL)},
                  {"slot", tvm_value_int(param->slot)});
}

static TvmValue describe_binding(const Plan *plan, TvmSlot slot) {
    bool is_extent = plan->program->bindings[slot].kind == TVM_BIND_EXTENT;
    return RECORD({"name", text(plan->program->value_names[slot])},
                  {"is_extent", tvm_value_bool(is_extent)});
}

static TvmValue describe_requirement(const Plan *plan, int32_t index) {
    const TvmRequirement *requirement = &plan->program->requirements[index];
    return RECORD({"slot", tvm_value_int(requirement->slot)},
                  {"message", text(requirement->message)});
}

static TvmValue describe_buffer(const Plan *plan, int32_t number) {
    const TvmProgram *program = plan->program;
    if (number < program->param_count) return RECORD({"param", tvm_value_int(number)});
    number -= program->param_count;
    if (number < program->weight_count)
        return RECORD({"weight", tvm_value_int(program->weight_offsets[number])});
    return RECORD({"arena", tvm_value_int(plan->regions[number - program->weight_count].offset)});
}

static TvmValue describe_kernel(const Plan *plan, int32_t index) {
    const TvmVector *callees = tvm_callees(tvm_at(plan->kernels, index), TVM_LINK_PACKED);
    return RECORD({"symbol", text(tvm_kernel_symbol(plan->kernels, index))},
                  {"callee", text(callees->count ? callees->items[0] : NULL)});
}

static TvmValue describe_step(const Plan *plan, int32_t index) {
    const TvmStep *step = &plan->program->steps[index];
    TvmValue buffers = step->operand_count ? numbers(&step->operands->buffer, 1)
                                           : numbers(step->buffers, step->buffer_count);
    return RECORD({"name", text(step->name)}, {"callee", text(step->callee)},
                  {"kernel", tvm_value_int(step->kernel)}, {"buffers", buffers},
                  {"scalars", numbers(step->scalars, step->scalar_count)},
                  {"tasks", tvm_value_int(step->tasks)},
                  {"scratch_bytes", tvm_value_int(step->scratch_bytes)});
}

/* (executable). lua/tvm/standalone/driver.lua describes the result. */
TVM_REGISTER(standalone_plan, "codegen.standalone_plan") {
    const TvmExecutable *executable = tvm_arg_object(args, 0, tvm_executable_type());
    const TvmProgram *program = &executable->program;
    Plan plan = {.program = program, .kernels = tvm_compiled_kernels(executable)};
    find_open_slots(&plan);
    TvmValue arena_bytes = plan_arena(&plan);
    int32_t buffer_count = program->param_count + program->weight_count + program->tensor_count;
    return RECORD({"target", tvm_value_object(tvm_compiled_target(executable))},
                  {"arena_bytes", arena_bytes},
                  {"plan_kernel", tvm_value_int(program->plan_kernel)},
                  {"values", list(&plan, program->value_count, describe_value)},
                  {"params", list(&plan, program->param_count, describe_param)},
                  {"bindings", list(&plan, program->bound_count, describe_binding)},
                  {"requirements", list(&plan, program->requirement_count, describe_requirement)},
                  {"buffers", list(&plan, buffer_count, describe_buffer)},
                  {"kernels", list(&plan, program->kernel_count, describe_kernel)},
                  {"steps", list(&plan, program->step_count, describe_step)});
}
