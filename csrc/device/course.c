/* csrc/device/course.c: from a table of steps to legs of copies and launches.
 *
 *   before:  launch a(x) -> t;  on the CPU b(t) -> u;  launch c(u, x) -> y
 *   after:   [upload x, a, download t]  b  [upload u, c, download y]
 *
 * The steps are walked twice: first with no lists, only to count. */
#include "device/course.h"

#include "runtime/memory.h"

#include <inttypes.h>

enum { MOST_PIECES = 1 << 16 }; /* of one grid */

typedef struct Walk {
    TvmCourse *course;
    const TvmInstance *instance;
    const TvmWorkspace *space;
    TvmLeg leg; /* the open one */
    int64_t staged_bytes, failure_offset;
} Walk;

/* ---- Lists ---- */

static const TvmRange *add_range(const Walk *walk, char *address, int64_t bytes) {
    TvmCourse *course = walk->course;
    TvmRange *range = course->legs ? &course->ranges[course->range_count] : NULL;
    if (range) *range = (TvmRange){address, bytes};
    course->range_count++;
    return range;
}

static void add_command(Walk *walk, const TvmCommand *command) {
    TvmCourse *course = walk->course;
    if (course->legs) course->commands[course->command_count] = *command;
    course->command_count++;
    walk->leg.command_count++;
}

static void add_copy(Walk *walk, char *to, char *from, int64_t bytes) {
    if (bytes == 0) return;
    const TvmRange *ranges = add_range(walk, to, bytes);
    add_range(walk, from, bytes);
    add_command(walk, &(TvmCommand){.kernel = TVM_COPY, .range_count = 2, .ranges = ranges});
}

/* ---- Keeping each side up to date ---- */

static void transfer(Walk *walk, int32_t buffer, bool is_upload) {
    TvmCourse *course = walk->course;
    TvmPlacement *placement = &course->placements[buffer];
    placement->is_on_host = placement->is_on_device = true;
    if (placement->bytes == 0) return;
    char *there = tvm_placed_address(walk->space, placement), *staged = NULL;
    if (course->legs) {
        course->transfers[course->transfer_count] =
            (TvmTransfer){buffer, is_upload, walk->staged_bytes};
        staged = walk->space->staging.address + walk->staged_bytes;
    }
    course->transfer_count++;
    walk->leg.transfer_count++;
    add_copy(walk, is_upload ? there : staged, is_upload ? staged : there, placement->bytes);
    walk->staged_bytes += tvm_round_up(placement->bytes, TVM_ALIGNMENT);
    if (walk->staged_bytes > course->staging_bytes) course->staging_bytes = walk->staged_bytes;
}

/* A buffer that nothing has written yet is up to date on neither side, and needs no copy. */
static void bring(Walk *walk, int32_t buffer, bool to_device) {
    const TvmPlacement *placement = &walk->course->placements[buffer];
    if (placement->is_on_host == to_device && placement->is_on_device != to_device) {
        transfer(walk, buffer, to_device);
    }
}

static void bring_operands(Walk *walk, const TvmStep *step) {
    const TvmProgram *program = walk->instance->program;
    bool is_on_device = tvm_step_is_on_device(step);
    for (int32_t i = 0; i < tvm_use_count(step); i++) {
        TvmUse use = tvm_use_at(program, step, i);
        if (use.buffer >= 0 && use.reads) bring(walk, use.buffer, is_on_device);
    }
    for (int32_t i = 0; i < tvm_use_count(step); i++) {
        TvmUse use = tvm_use_at(program, step, i);
        if (!use.writes) continue;
        walk->course->placements[use.buffer].is_on_device = is_on_device;
        walk->course->placements[use.buffer].is_on_host = !is_on_device;
    }
}

static void end_leg(Walk *walk, int32_t step) {
    TvmCourse *course = walk->course;
    if (walk->leg.has_checks) transfer(walk, course->buffer_count, false);
    walk->leg.step = step;
    if (course->legs) course->legs[course->leg_count] = walk->leg;
    course->leg_count++;
    walk->leg =
        (TvmLeg){.first_command = course->command_count, .first_transfer = course->transfer_count};
    walk->staged_bytes = 0;
}

/* ---- Launches ---- */

static TvmStatus add_buffers(Walk *walk, const TvmStep *step) {
    const TvmWorkspace *space = walk->space;
    const TvmDeviceInfo *info = &space->device->info;
    for (int32_t i = 0; i < step->buffer_count; i++) {
        const TvmPlacement *placement = &walk->course->placements[step->buffers[i]];
        if (placement->bytes > info->max_buffer_bytes) {
            return tvm_fail("'%s' needs a buffer of %" PRId64 " bytes, and '%s' allows %" PRId64,
                            step->name, placement->bytes, info->name, info->max_buffer_bytes);
        }
        if (placement->bytes == 0) {
            add_range(walk, space->work.address, TVM_LAUNCH_ALIGNMENT);
        } else {
            add_range(walk, tvm_placed_address(space, placement),
                      tvm_round_up(placement->bytes, sizeof(int32_t)));
        }
    }
    return TVM_OK;
}

static const int64_t *add_scalars(const Walk *walk, const TvmStep *step) {
    TvmCourse *course = walk->course;
    course->scalar_count += step->scalar_count;
    if (!course->legs) return NULL;
    int64_t *words = course->scalars + course->scalar_count - step->scalar_count;
    tvm_read_slots(walk->instance, step->scalars, step->scalar_count, words);
    const char *letters = walk->instance->program->device.kernels[step->launch - 1].scalars;
    for (int32_t i = 0; i < step->scalar_count; i++)
        words[i] = tvm_launch_scalar(letters[i], words[i]);
    return words;
}

/* One command for each piece of the grid that the device can launch at once. */
static TvmStatus add_grid(Walk *walk, const TvmStep *step, TvmCommand command) {
    const int32_t *limits = walk->space->device->info.max_grid;
    int64_t blocks[3], pieces[3], count = 1;
    tvm_read_slots(walk->instance, step->blocks, 3, blocks);
    for (int axis = 0; axis < 3; axis++) {
        pieces[axis] = (blocks[axis] - 1) / limits[axis] + 1;
        if (blocks[axis] <= INT32_MAX) count *= pieces[axis];
        if (blocks[axis] <= INT32_MAX && count <= MOST_PIECES) continue;
        return tvm_fail("'%s' needs a grid of %" PRId64 " x %" PRId64 " x %" PRId64
                        " blocks, which is too large",
                        step->name, blocks[0], blocks[1], blocks[2]);
    }
    for (int64_t piece = 0; piece < count; piece++) {
        for (int64_t axis = 0, rest = piece; axis < 3; rest /= pieces[axis++]) {
            int64_t first = rest % pieces[axis] * limits[axis], left = blocks[axis] - first;
            command.first[axis] = (int32_t)first;
            command.blocks[axis] = (int32_t)(left < limits[axis] ? left : limits[axis]);
        }
        add_command(walk, &command);
    }
    return TVM_OK;
}

static TvmStatus add_launch(Walk *walk, const TvmStep *step) {
    TvmCourse *course = walk->course;
    bool has_checks = tvm_step_has_checks(walk->instance->program, step);
    if (has_checks) bring(walk, course->buffer_count, true);
    walk->leg.has_checks |= has_checks;
    TvmCommand command = {.kernel = step->launch - 1,
                          .range_count = step->buffer_count + has_checks,
                          .scalar_count = step->scalar_count,
                          .ranges = course->legs ? course->ranges + course->range_count : NULL,
                          .scalars = add_scalars(walk, step),
                          .access = step->access};
    if (add_buffers(walk, step)) return TVM_FAILED;
    if (has_checks) {
        char *failures = tvm_placed_address(walk->space, &course->placements[course->buffer_count]);
        add_range(walk, failures ? failures + walk->failure_offset : NULL,
                  sizeof(TvmLaunchFailure));
    }
    return add_grid(walk, step, command);
}

/* ---- The caller's tensors ---- */

/* A model's output does not, unless it is also an input. */
static bool starts_with_contents(const Walk *walk, int32_t param) {
    const TvmProgram *program = walk->instance->program;
    void *const *addresses = walk->instance->addresses;
    if (param < program->param_count - program->output_count) return true;
    for (const TvmAlias *alias = program->aliases; alias < program->aliases + program->alias_count;
         alias++) {
        if (alias->output == param && addresses[alias->input] == addresses[param]) return true;
    }
    return false;
}

static void begin_buffers(Walk *walk) {
    const TvmProgram *program = walk->instance->program;
    for (int32_t i = 0; i <= walk->course->buffer_count; i++) {
        TvmPlacement *placement = &walk->course->placements[i];
        bool is_param = i < program->param_count;
        bool is_weight = !is_param && i < program->param_count + program->weight_count;
        bool has_contents = is_param && starts_with_contents(walk, i);
        bool is_given = has_contents && tvm_is_device_param(walk->instance, i);
        placement->is_on_device = is_weight || is_given;
        placement->is_on_host =
            is_weight || (has_contents && !is_given) || i == walk->course->buffer_count;
        if (!is_given || placement->work_offset < 0) continue;
        add_copy(walk, tvm_placed_address(walk->space, placement), placement->given,
                 placement->bytes);
    }
}

/* run.c copies a device tensor with gaps back from the workspace. */
static void end_buffers(Walk *walk) {
    for (int32_t i = 0; i < walk->instance->program->param_count; i++) {
        const TvmPlacement *placement = &walk->course->placements[i];
        if (!placement->is_written) continue;
        bring(walk, i, placement->given != NULL);
        if (!placement->given || placement->work_offset < 0 || placement->has_gaps) continue;
        add_copy(walk, placement->given, tvm_placed_address(walk->space, placement),
                 placement->bytes);
    }
}

/* ---- The walk ---- */

TvmStatus tvm_course_measure(TvmCourse *course, const TvmInstance *instance,
                             const TvmWorkspace *space) {
    const TvmProgram *program = instance->program;
    Walk walk = {.course = course, .instance = instance, .space = space};
    course->leg_count = course->command_count = course->transfer_count = 0;
    course->range_count = course->scalar_count = 0;
    begin_buffers(&walk);
    for (int32_t i = 0; i < program->step_count; i++) {
        const TvmStep *step = &program->steps[i];
        if (!tvm_step_is_left_out(instance, step)) {
            bring_operands(&walk, step);
            if (step->launch && add_launch(&walk, step)) return TVM_FAILED;
            if (!step->launch || course->is_timed) end_leg(&walk, i);
        }
        if (tvm_step_has_checks(program, step)) {
            walk.failure_offset += tvm_failure_stride(space->device);
        }
    }
    end_buffers(&walk);
    end_leg(&walk, -1);
    return TVM_OK;
}

TvmStatus tvm_course_fill(TvmCourse *course, const TvmInstance *instance,
                          const TvmWorkspace *space) {
    course->commands = tvm_memory_allocate(course->command_count, sizeof(TvmCommand));
    course->transfers = tvm_memory_allocate(course->transfer_count, sizeof(TvmTransfer));
    course->ranges = tvm_memory_allocate(course->range_count, sizeof(TvmRange));
    course->scalars = tvm_memory_allocate(course->scalar_count, sizeof(int64_t));
    if (!course->commands || !course->transfers || !course->ranges || !course->scalars) {
        return TVM_FAILED;
    }
    course->legs = tvm_memory_allocate(course->leg_count, sizeof(TvmLeg));
    return course->legs ? tvm_course_measure(course, instance, space) : TVM_FAILED;
}

void tvm_course_free(TvmCourse *course, TvmDevice *device) {
    if (!course) return;
    for (int32_t i = 0; course->legs && i < course->leg_count; i++) {
        void *recording = course->legs[i].recording;
        if (recording && tvm_device_is_usable(device)) device->driver->forget(device, recording);
    }
    void *lists[] = {course->key,       course->placements, course->legs,    course->commands,
                     course->transfers, course->ranges,     course->scalars, course};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        tvm_free(lists[i]);
    }
}
