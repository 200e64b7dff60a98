/* csrc/server/hosted/calls.c: calling, timing and profiling a model, a kernel or a function. */
#include "runtime/instance.h"
#include "runtime/memory.h"
#include "runtime/model/model.h"
#include "server/hosted/session.h"
#include "server/sampling.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_PROFILED_RUNS = 100 };

typedef struct Call {
    TvmValue callee, result;
    TvmArray *args; /* a model's are followed by its outputs */
    TvmModel *model;
    double *step_seconds; /* borrowed; NULL unless it is profiled */
} Call;

static TvmStatus prepare_model(Call *call, const TvmArray *inputs) {
    const TvmModelFace *face = tvm_model_get_face(call->model);
    call->args = tvm_array_new(NULL, face->input_count + face->output_count);
    if (!call->args) return TVM_FAILED;
    if (inputs->count != face->input_count)
        return tvm_fail("%s: takes %d inputs, got %" PRId64, face->program->name, face->input_count,
                        inputs->count);
    for (int32_t i = 0; i < face->input_count; i++)
        call->args->items[i] = tvm_value_retain(inputs->items[i]);
    return face->bytecode ? TVM_OK
                          : tvm_model_allocate_outputs(call->model, call->args->items, true);
}

/* From (callee, arguments). Whatever it gives, `finish` must follow. */
static TvmStatus prepare(Call *call, const TvmValue *args) {
    *call = (Call){.callee = args[0]};
    if (args[0].type == tvm_model_type()) {
        call->model = args[0].as_pointer;
        return prepare_model(call, args[1].as_pointer);
    }
    call->args = tvm_object_retain(args[1].as_object);
    if (args[0].type == tvm_instance_type() || args[0].type == TVM_TYPE_FUNCTION) return TVM_OK;
    return tvm_fail("a value of type %s cannot be called", tvm_type_name(args[0].type));
}

static TvmStatus finish(Call *call, TvmStatus status) {
    if (call->model) tvm_model_hold_state(call->model, false);
    tvm_value_release(call->result);
    tvm_object_release(call->args);
    return status;
}

static bool succeeds(void *data) {
    Call *call = data;
    TvmValue *args = call->args->items;
    int32_t count = (int32_t)call->args->count;
    if (call->model) return tvm_model_call(call->model, args, call->step_seconds, NULL) == TVM_OK;
    if (call->callee.type != TVM_TYPE_FUNCTION)
        return tvm_instance_call_staged(call->callee.as_pointer, args, count, NULL) == TVM_OK;
    tvm_value_release(call->result);
    return tvm_function_call(call->callee.as_pointer, args, count, &call->result) == TVM_OK;
}

/* A tensor that the client keeps here stays here. A function may have written any other. */
static bool goes_back(const TvmSession *session, const Call *call, int64_t place) {
    TvmValue argument = call->args->items[place];
    if (argument.type != TVM_TYPE_TENSOR) return false;
    for (int64_t i = 0; session->kept && i < session->kept->count; i++)
        if (session->kept->items[i].as_object == argument.as_object) return false;
    return call->callee.type == TVM_TYPE_FUNCTION ||
           tvm_instance_get_program(call->callee.as_pointer)->params[place].is_written;
}

/* A model's outputs; or the result, and then each argument or none. */
static TvmStatus write_results(TvmSession *session, const Call *call) {
    int64_t first = call->model ? tvm_model_get_input_count(call->model) : 0;
    tvm_wire_put(&session->reply, TVM_WIRE_LIST, call->args->count - first + !call->model);
    TvmStatus status = call->model ? TVM_OK : tvm_session_write(session, call->result);
    for (int64_t i = first; status == TVM_OK && i < call->args->count; i++) {
        bool is_sent = call->model || goes_back(session, call, i);
        status = tvm_session_write(session, is_sent ? call->args->items[i] : tvm_value_none());
    }
    return status;
}

TvmStatus tvm_session_call(TvmSession *session, const TvmValue *args) {
    Call call;
    bool has_run = prepare(&call, args) == TVM_OK && succeeds(&call);
    return finish(&call, has_run ? write_results(session, &call) : TVM_FAILED);
}

/* Replies with what one call gave, unless it is a model's, and the samples. */
TvmStatus tvm_session_time(TvmSession *session, const TvmValue *args) {
    Call call;
    if (prepare(&call, args)) return finish(&call, TVM_FAILED);
    tvm_wire_put(&session->reply, TVM_WIRE_LIST, 2);
    if (call.model) {
        tvm_model_hold_state(call.model, true);
        tvm_wire_put(&session->reply, TVM_WIRE_NONE, 0);
    } else if (!succeeds(&call) || write_results(session, &call)) {
        return finish(&call, TVM_FAILED);
    }
    bool has_run =
        tvm_sample_calls(session->line, succeeds, &call, args[2].as_float, &session->reply);
    return finish(&call, has_run ? TVM_OK : TVM_FAILED);
}

/* Replies with the seconds of one call among so many. Something else may have had the caches, so a
 * first call is not counted, unless calls are so long that there is only one. */
TvmStatus tvm_session_repeat(TvmSession *session, const TvmValue *args) {
    int64_t repeats = args[2].as_int;
    if (repeats < 1 || repeats > INT32_MAX)
        return tvm_fail("the repeats must be from 1 to 2^31 - 1");
    Call call;
    if (prepare(&call, args)) return finish(&call, TVM_FAILED);
    if (call.model) tvm_model_hold_state(call.model, true);
    if (repeats > 1 && !succeeds(&call)) return finish(&call, TVM_FAILED);
    double seconds = tvm_time_repeats(session->line, succeeds, &call, (int)repeats);
    tvm_wire_put_float(&session->reply, seconds / (double)repeats);
    return finish(&call, seconds < 0 ? TVM_FAILED : TVM_OK);
}

/* Replies with a tensor of seconds, with a row for each run. A step that was skipped has -1. */
TvmStatus tvm_session_profile(TvmSession *session, const TvmValue *args) {
    Call call;
    if (prepare(&call, args)) return finish(&call, TVM_FAILED);
    tvm_model_hold_state(call.model, true);
    int64_t shape[] = {MOST_PROFILED_RUNS, tvm_model_get_face(call.model)->step_count};
    TvmTensor *all = tvm_tensor_new(2, shape, (DLDataType){kDLFloat, 64, 1});
    bool has_run = all && succeeds(&call);
    const TvmLine *line = session->line;
    double start = line->seconds(line->user);
    for (shape[0] = 0;
         has_run && shape[0] < MOST_PROFILED_RUNS &&
         tvm_wants_sample((int)shape[0], line->seconds(line->user) - start, args[2].as_float);
         shape[0]++) {
        call.step_seconds = (double *)all->dl.data + shape[0] * shape[1];
        has_run = succeeds(&call);
    }
    size_t size = (size_t)(shape[0] * shape[1]) * sizeof(double);
    void *place = has_run ? tvm_wire_put_tensor(&session->reply, "float64", 2, shape, size) : NULL;
    if (place && size > 0) memcpy(place, all->dl.data, size);
    tvm_object_release(all);
    return finish(&call, has_run ? TVM_OK : TVM_FAILED);
}
