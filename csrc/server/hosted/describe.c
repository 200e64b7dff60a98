/* csrc/server/hosted/describe.c: telling the client of the processor, and of what it has loaded. */
#include "runtime/instance.h"
#include "runtime/model/model.h"
#include "runtime/module/processor.h"
#include "server/hosted/session.h"

#include <string.h>
#include <unistd.h>
#if defined(__aarch64__) && defined(__linux__)
#include <sched.h>
#include <sys/auxv.h>
#endif

/* ---- The machine ---- */

/* Arm's main ID register, or 0. Where cores differ the last is a big one, so that one is asked. */
static int64_t processor_id(void) {
    int64_t id = 0;
#if defined(__aarch64__) && defined(__linux__)
    cpu_set_t allowed, last;
    if (!(getauxval(AT_HWCAP) & HWCAP_CPUID) || sched_getaffinity(0, sizeof allowed, &allowed))
        return 0;
    int core = CPU_SETSIZE - 1;
    while (core > 0 && !CPU_ISSET(core, &allowed))
        core--;
    CPU_ZERO(&last);
    CPU_SET(core, &last);
    sched_setaffinity(0, sizeof last, &last);
    __asm__ volatile("mrs %0, midr_el1" : "=r"(id));
    sched_setaffinity(0, sizeof allowed, &allowed);
#endif
    return id;
}

#ifdef _SC_LEVEL1_DCACHE_SIZE
#define CACHE_BYTES(name) sysconf(name)
#else
#define CACHE_BYTES(name) 0
#endif

void tvm_session_describe_machine(TvmSession *session) {
    static const struct {
        const char *architecture, *name;
    } features[] = {
#define X86(name, ...) {"x86_64", name},
#define HWCAP(architecture, name, ...) {architecture, name},
#include "runtime/module/features.def"
    };
    enum { FEATURE_COUNT = sizeof features / sizeof *features };
    TvmWireWriter *reply = &session->reply;
    tvm_wire_put(reply, TVM_WIRE_MAP, 7);
    tvm_wire_put_text_field(reply, "architecture", TVM_THIS_ARCHITECTURE);
    tvm_wire_put_text_field(reply, "system", TVM_THIS_SYSTEM);
    tvm_wire_put_field(reply, "processor_id", TVM_WIRE_INT, processor_id());
    tvm_wire_put_field(reply, "threads", TVM_WIRE_INT, tvm_get_threads());
    tvm_wire_put_field(reply, "l1_bytes", TVM_WIRE_INT, CACHE_BYTES(_SC_LEVEL1_DCACHE_SIZE));
    tvm_wire_put_field(reply, "l2_bytes", TVM_WIRE_INT, CACHE_BYTES(_SC_LEVEL2_CACHE_SIZE));
    int count = 0;
    for (int i = 0; i < FEATURE_COUNT; i++)
        count += strcmp(features[i].architecture, TVM_THIS_ARCHITECTURE) == 0;
    tvm_wire_put_field(reply, "features", TVM_WIRE_MAP, count);
    for (int i = 0; i < FEATURE_COUNT; i++)
        if (strcmp(features[i].architecture, TVM_THIS_ARCHITECTURE) == 0)
            tvm_wire_put_field(reply, features[i].name, TVM_WIRE_BOOL,
                               tvm_processor_has(features[i].name));
}

/* ---- Models and kernels ---- */

static void put_param(TvmWireWriter *reply, const TvmProgram *program, const TvmParam *param) {
    char dtype[TVM_DTYPE_NAME_SIZE];
    tvm_wire_put(reply, TVM_WIRE_MAP, param->is_scalar ? 2 : 3);
    tvm_wire_put_text_field(reply, "name", param->name);
    tvm_wire_put_text_field(reply, "dtype", tvm_dtype_name(param->layout.dtype, dtype));
    if (param->is_scalar) return;
    tvm_wire_put_field(reply, "shape", TVM_WIRE_LIST, param->layout.rank);
    for (int32_t axis = 0; axis < param->layout.rank; axis++) {
        TvmSlot slot = param->layout.shape[axis];
        if (program->value_names[slot])
            tvm_wire_put_text(reply, program->value_names[slot]);
        else
            tvm_wire_put(reply, TVM_WIRE_INT, program->values[slot]);
    }
}

static void put_params(TvmWireWriter *reply, const TvmProgram *program) {
    tvm_wire_put(reply, TVM_WIRE_LIST, program->param_count);
    for (int32_t i = 0; i < program->param_count; i++)
        put_param(reply, program, &program->params[i]);
}

static void put_places(TvmWireWriter *reply, const char *key, const int32_t *places, int count) {
    tvm_wire_put_field(reply, key, TVM_WIRE_LIST, count);
    for (int i = 0; i < count; i++)
        tvm_wire_put(reply, TVM_WIRE_INT, places[i]);
}

static void put_step_names(TvmWireWriter *reply, const TvmModelFace *face) {
    tvm_wire_put_field(reply, "step_names", TVM_WIRE_LIST, face->step_count);
    for (int32_t i = 0; i < (face->bytecode ? face->bytecode->table_count : 1); i++) {
        const TvmProgram *table =
            face->bytecode ? &face->bytecode->tables[i]->program : face->program;
        for (int32_t step = 0; step < table->step_count; step++)
            tvm_wire_put_text(reply, table->steps[step].name);
    }
}

static void put_usage(TvmWireWriter *reply, const TvmUsage *usage) {
    tvm_wire_put_field(reply, "state", TVM_WIRE_LIST, usage->feedback_count);
    for (int32_t i = 0; i < usage->feedback_count; i++)
        tvm_wire_put(reply, TVM_WIRE_INT, usage->feedbacks[i].input);
    tvm_wire_put_field(reply, "scales", TVM_WIRE_MAP, usage->scale_count);
    for (int32_t i = 0; i < usage->scale_count; i++) {
        tvm_wire_put_field(reply, usage->scales[i].name, TVM_WIRE_LIST, 2);
        tvm_wire_put_float(reply, usage->scales[i].scale);
        tvm_wire_put(reply, TVM_WIRE_INT, usage->scales[i].zero_point);
    }
}

TvmStatus tvm_session_describe(TvmSession *session, const TvmModule *module, int64_t handle,
                               TvmValue loaded) {
    TvmWireWriter *reply = &session->reply;
    bool is_model = loaded.type == tvm_model_type();
    const TvmModelFace *face = is_model ? tvm_model_get_face(loaded.as_pointer) : NULL;
    const TvmProgram *program = face ? face->program : tvm_instance_get_program(loaded.as_pointer);
    tvm_wire_put(reply, TVM_WIRE_MAP, face ? 11 : 6);
    tvm_wire_put_field(reply, "handle", TVM_WIRE_INT, handle);
    tvm_wire_put_text_field(reply, "kind", face ? "model" : "kernel");
    tvm_wire_put_text_field(reply, "name", program->name);
    tvm_wire_put_text_field(reply, "variant", module->variant);
    tvm_wire_put_text(reply, "results");
    if (tvm_session_write(session, tvm_map_get(module->notes, "results"))) return TVM_FAILED;
    if (face) {
        put_places(reply, "inputs", face->ports, face->input_count);
        put_places(reply, "outputs", face->ports + face->input_count, face->output_count);
        put_step_names(reply, face);
        put_usage(reply, &program->usage);
    }
    tvm_wire_put_text(reply, "params");
    if (face && face->bytecode)
        return tvm_session_write(session, tvm_value_object(face->bytecode->signature));
    put_params(reply, program);
    return TVM_OK;
}
