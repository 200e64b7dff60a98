/* csrc/runtime/instance.c: the life of an instance, and the order of a call's stages. */
#include "runtime/complaints.h"
#include "runtime/instance_state.h"
#include "runtime/memory.h"

#include <string.h>

static int32_t instance_type;

__attribute__((constructor)) static void register_instance_type(void) {
    static const TvmTypeInfo info = {.name = "Instance"};
    instance_type = tvm_type_register(-1, &info);
}

int32_t tvm_instance_type(void) {
    return instance_type;
}

const TvmProgram *tvm_instance_get_program(const TvmInstance *instance) {
    return instance->program;
}

int64_t tvm_instance_get_arena_bytes(const TvmInstance *instance) {
    return instance->is_planned ? instance->arena_bytes : -1;
}

/* ---- Making one ---- */

static void delete_instance(void *self, int flags) {
    (void)flags;
    TvmInstance *instance = self;
    tvm_object_release(instance->device_run);
    tvm_free(instance->tables);
    tvm_free(instance->own_arena.memory);
    tvm_free(instance->thread_memory);
    tvm_object_release(instance->executable);
    tvm_free(self);
}

/* Cuts tables from one block. With no block, it only adds up their sizes. */
typedef struct Carver {
    char *block;
    size_t used;
} Carver;

static void *carve(Carver *carver, size_t count, size_t size) {
    void *table = carver->block ? carver->block + carver->used : NULL;
    carver->used += count * size; /* every size is a multiple of 8 */
    return table;
}

static void carve_step_tables(TvmInstance *instance, Carver *carver) {
    const TvmProgram *program = instance->program;
    int32_t buffers = 0, scalars = 0, operands = 0;
    for (int32_t i = 0; i < program->step_count; i++) {
        const TvmStep *step = &program->steps[i];
        if (step->buffer_count > buffers) buffers = step->buffer_count;
        if (step->scalar_count > scalars) scalars = step->scalar_count;
        if (step->operand_count > operands) operands = step->operand_count;
    }
    instance->step_buffers = carve(carver, buffers, sizeof(void *));
    instance->step_scalars = carve(carver, scalars, sizeof(int64_t));
    instance->step_operands = carve(carver, operands, sizeof(TvmValue));
    instance->step_tensors = carve(carver, operands, sizeof(TvmOperandTensor));
    instance->callees = carve(carver, program->step_count, sizeof(void *));
}

static size_t carve_tables(TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    Carver carver = {instance->tables, 0};
    size_t axes = 0;
    for (int32_t i = 0; i < program->param_count; i++) {
        axes += program->params[i].layout.rank;
    }
    int32_t buffers = program->param_count + program->weight_count + program->tensor_count;
    instance->values = carve(&carver, program->value_count, sizeof(int64_t));
    instance->addresses = carve(&carver, buffers, sizeof(void *));
    instance->homes = carve(&carver, program->param_count, sizeof(DLDevice));
    instance->accepted = carve(&carver, 2 * axes, sizeof(int64_t));
    instance->serials = carve(&carver, program->param_count, sizeof(uint64_t));
    instance->spans = carve(&carver, program->param_count, sizeof(TvmSpan));
    carve_step_tables(instance, &carver);
    instance->regions = carve(&carver, program->tensor_count, sizeof(TvmArenaRegion));
    instance->planner_workspace = carve(&carver, 1, tvm_arena_workspace_bytes(program));
    return carver.used;
}

static TvmStatus set_up(TvmInstance *instance, TvmInstance *first) {
    const TvmProgram *program = instance->program;
    instance->tables = tvm_memory_allocate(1, carve_tables(instance));
    if (!instance->tables) return TVM_FAILED;
    carve_tables(instance);
    memcpy(instance->values, program->values, program->value_count * sizeof(int64_t));
    for (int32_t i = 0; i < program->weight_count; i++) {
        const char *weight = program->weights + program->weight_offsets[i];
        instance->addresses[program->param_count + i] = (void *)weight;
    }
    instance->accepted_count = -1;
    instance->arena = &first->own_arena;
    instance->generator = &first->own_generator;
    return program->bound_count == 0 ? tvm_plan_update(instance) : TVM_OK;
}

TvmInstance *tvm_instance_new_beside(TvmExecutable *executable, TvmInstance *first) {
    if (executable->program.version != TVM_EXECUTABLE_VERSION) {
        tvm_fail("the executable has format version %d, but this runtime reads version %d",
                 executable->program.version, TVM_EXECUTABLE_VERSION);
        return NULL;
    }
    TvmInstance *instance = tvm_object_new(sizeof(TvmInstance), instance_type, delete_instance);
    if (!instance) return NULL;
    instance->executable = tvm_object_retain(executable);
    instance->program = &executable->program;
    if (set_up(instance, first ? first : instance) == TVM_OK) return instance;
    tvm_object_release(instance);
    return NULL;
}

TvmInstance *tvm_instance_new(TvmExecutable *executable) {
    return tvm_instance_new_beside(executable, NULL);
}

/* ---- Calls ---- */

static TvmStatus enter(TvmInstance *instance) {
    return tvm_call_enter(&instance->is_running, instance->program);
}

static TvmStatus leave(TvmInstance *instance, TvmStatus status) {
    return tvm_call_leave(&instance->is_running, status);
}

static TvmStatus check_and_run(TvmInstance *instance, const TvmValue *args, int32_t count,
                               double *seconds) {
    if (tvm_arguments_accept(instance, args, count)) return TVM_FAILED;
    if (!instance->is_disjoint && tvm_arguments_check_overlap(instance, args)) return TVM_FAILED;
    if (instance->is_strided) return TVM_CALL_STRIDED;
    return tvm_steps_run(instance, seconds);
}

TvmStatus tvm_instance_call(TvmInstance *instance, const TvmValue *args, int32_t count,
                            double *seconds) {
    const TvmProgram *program = instance->program;
    if (count != program->param_count) return tvm_fail_count(program, program->param_count, count);
    if (enter(instance)) return TVM_FAILED;
    return leave(instance, check_and_run(instance, args, count, seconds));
}
