/* csrc/device/runner.c: find a call's device, and a course that fits its arguments. */
#include "device/runner.h"

#include "device/addresses.h"
#include "runtime/memory.h"

#include <string.h>

enum { WORDS_PER_PARAM = 2 };

/* ---- Its life ---- */

static TvmStatus settle(TvmRunner *runner) {
    TvmDevice *device = runner->space.device;
    if (!tvm_device_is_usable(device)) return TVM_OK;
    TvmStatus status = runner->has_loose_work ? tvm_device_settle(device) : TVM_OK;
    if (runner->awaits_event && device->driver->wait(device, runner->event, true)) {
        status = TVM_FAILED;
    }
    runner->awaits_event = runner->has_loose_work = false;
    return status;
}

static void drop_courses(TvmRunner *runner, int from) {
    (void)settle(runner); /* a device that is lost fails the next submission too */
    for (int i = from; i < TVM_KEPT_COURSES; i++) {
        tvm_course_free(runner->courses[i], runner->space.device);
        runner->courses[i] = NULL;
    }
}

static int64_t counted_bytes(const TvmWorkspace *space) {
    return space->work.bytes + space->staging.bytes;
}

static void delete_runner(void *self, int flags) {
    (void)flags;
    TvmRunner *runner = self;
    TvmDevice *device = runner->space.device;
    drop_courses(runner, 0);
    if (runner->event && tvm_device_is_usable(device)) {
        device->driver->free_event(device, runner->event);
    }
    tvm_memory_count(-counted_bytes(&runner->space));
    tvm_block_free(device, &runner->space.work);
    tvm_block_free(device, &runner->space.staging);
    tvm_free(runner->space.host);
    tvm_free(runner->key);
    tvm_free((void *)runner->given);
    tvm_object_release(runner->stream);
    tvm_object_release(runner->executable);
    tvm_free(self);
}

static TvmRunner *new_runner(TvmInstance *instance, TvmDevice *device) {
    const TvmProgram *program = instance->program;
    const TvmResident *resident = tvm_resident_find(instance->executable, device);
    if (!resident) return NULL;
    TvmRunner *runner = tvm_object_new(sizeof *runner, TVM_TYPE_FIRST_OBJECT, delete_runner);
    if (!runner) return NULL;
    runner->executable = tvm_object_retain(instance->executable);
    runner->space = (TvmWorkspace){.device = device, .resident = resident};
    size_t words = 1 + (size_t)program->value_count + (size_t)program->alias_count +
                   WORDS_PER_PARAM * (size_t)program->param_count;
    runner->key_bytes = words * sizeof(int64_t);
    runner->key = tvm_memory_allocate(1, runner->key_bytes);
    runner->given = (void **)tvm_memory_allocate(program->param_count, sizeof(void *));
    if (runner->key && runner->given) return runner;
    tvm_object_release(runner);
    return NULL;
}

/* That of the device tensors; or else the default one. */
static TvmDevice *device_for(const TvmInstance *instance) {
    const TvmProgram *program = instance->program;
    DLDevice name = {(DLDeviceType)program->device.api, -1};
    for (int32_t i = 0; i < program->param_count; i++) {
        if (!tvm_is_device_param(instance, i)) continue;
        if (name.device_id >= 0 && !tvm_device_equal(name, instance->homes[i])) {
            char own[TVM_DEVICE_TEXT_SIZE], other[TVM_DEVICE_TEXT_SIZE];
            tvm_fail("'%s' is on %s, but another tensor is on %s", program->params[i].name,
                     tvm_device_text(instance->homes[i], own), tvm_device_text(name, other));
            return NULL;
        }
        name = instance->homes[i];
    }
    return tvm_device_find(name);
}

/* ---- Courses ---- */

/* All that a course depends on. */
static void write_key(const TvmRunner *runner, const TvmInstance *instance, bool is_timed) {
    const TvmProgram *program = instance->program;
    void *const *addresses = instance->addresses;
    bool has_handles = runner->space.device->driver->has_handles;
    int64_t *key = runner->key;
    *key++ = is_timed;
    for (int32_t i = 0; i < program->param_count; i++) {
        bool is_there = tvm_is_device_param(instance, i);
        *key++ = is_there ? (intptr_t)addresses[i] : -1;
        *key++ = is_there && has_handles ? (int64_t)tvm_address_find(addresses[i]).serial : 0;
    }
    for (int32_t i = 0; i < program->alias_count; i++) {
        *key++ = addresses[program->aliases[i].input] == addresses[program->aliases[i].output];
    }
    memcpy(key, instance->values, (size_t)program->value_count * sizeof *key);
}

/* Sizes that creep upwards, as a cache's do, then seldom move it. */
static int64_t ample(int64_t needed, int64_t present) {
    if (needed <= present) return present;
    return tvm_round_up(needed < present + present / 4 ? present + present / 4 : needed, 256);
}

static TvmStatus reserve(TvmRunner *runner, const TvmCourse *course) {
    TvmWorkspace *space = &runner->space;
    if (course->host_bytes > space->host_bytes) {
        int64_t bytes = ample(course->host_bytes, space->host_bytes);
        tvm_free(space->host);
        space->host = tvm_memory_allocate_aligned((size_t)bytes);
        space->host_bytes = space->host ? bytes : 0;
        if (!space->host) return TVM_FAILED;
    }
    int64_t work = ample(course->work_bytes, space->work.bytes);
    int64_t staging = ample(course->staging_bytes, space->staging.bytes);
    int64_t before = counted_bytes(space);
    if (work + staging == before) return TVM_OK;
    drop_courses(runner, 0);
    bool fails = tvm_block_reserve(space->device, &space->work, work, false) ||
                 tvm_block_reserve(space->device, &space->staging, staging, true);
    tvm_memory_count(counted_bytes(space) - before);
    return fails ? TVM_FAILED : TVM_OK;
}

static TvmCourse *new_course(TvmRunner *runner, const TvmInstance *instance, bool is_timed) {
    TvmCourse *course = tvm_memory_allocate(1, sizeof *course);
    if (!course) return NULL;
    course->is_timed = is_timed;
    course->key = tvm_memory_allocate(1, runner->key_bytes);
    if (!course->key || tvm_course_place(course, instance, &runner->space) ||
        tvm_course_measure(course, instance, &runner->space) || reserve(runner, course) ||
        tvm_course_fill(course, instance, &runner->space)) {
        tvm_course_free(course, runner->space.device);
        return NULL;
    }
    memcpy(course->key, runner->key, runner->key_bytes);
    return course;
}

static TvmStatus choose_course(TvmRunner *runner, const TvmInstance *instance, bool is_timed) {
    TvmCourse **courses = runner->courses;
    write_key(runner, instance, is_timed);
    int place = 0;
    while (place < TVM_KEPT_COURSES && courses[place] &&
           memcmp(courses[place]->key, runner->key, runner->key_bytes) != 0) {
        place++;
    }
    TvmCourse *course = place < TVM_KEPT_COURSES ? courses[place] : NULL;
    if (!course) {
        /* Dropping one waits for the device, so half go at once. */
        if (place == TVM_KEPT_COURSES) drop_courses(runner, TVM_KEPT_COURSES / 2);
        course = new_course(runner, instance, is_timed);
        if (!course) return TVM_FAILED;
        place = TVM_KEPT_COURSES - 1;
    }
    memmove((void *)(courses + 1), (void *)courses, (size_t)place * sizeof(TvmCourse *));
    courses[0] = course;
    return TVM_OK;
}

TvmRunner *tvm_runner_prepare(TvmInstance *instance, bool is_timed) {
    TvmDevice *device = device_for(instance);
    if (!device) return NULL;
    TvmRunner *runner = (TvmRunner *)instance->device_run;
    if (!runner || runner->space.device != device) {
        tvm_object_release(runner);
        runner = new_runner(instance, device);
        instance->device_run = (TvmObject *)runner;
        if (!runner) return NULL;
    }
    /* A cancelled job may have left work, and another stream's is not in order with ours. */
    void *queue = tvm_device_queue(device);
    if ((runner->awaits_event || is_timed || queue != runner->queue) && settle(runner)) return NULL;
    if (queue != runner->queue) {
        tvm_object_release(runner->stream);
        runner->stream = queue == device->queue ? NULL : tvm_object_retain(tvm_get_stream());
        runner->queue = queue;
    }
    return choose_course(runner, instance, is_timed) == TVM_OK ? runner : NULL;
}
