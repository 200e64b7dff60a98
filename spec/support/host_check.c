/* A C host of the runtime, with its own allocator and job system, for spec/packaging/host_spec.lua.
 * It is C++ too.   host_check CHECK MODULE   exits with 0 if the check holds. */
#include <tvm/lua.h>
#include <tvm/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                                         \
    if (!(condition)) {                                                                            \
        printf("line %d: %s; %s\n", __LINE__, #condition, tvm_error_message());                    \
        exit(1);                                                                                   \
    }

enum { ROWS = 64, COLUMNS = 256, PITCH = COLUMNS + 7 };

static long allocations, live_blocks, parallel_calls, refused = -1;
static const char *module_path;
static float inputs[ROWS * PITCH], outputs[ROWS * PITCH];

static void *count_allocation(void *user, size_t size) {
    (void)user;
    if (__atomic_add_fetch(&allocations, 1, __ATOMIC_RELAXED) == refused) return NULL;
    __atomic_add_fetch(&live_blocks, 1, __ATOMIC_RELAXED);
    return malloc(size);
}

static void count_free(void *user, void *memory) {
    (void)user;
    __atomic_sub_fetch(&live_blocks, 1, __ATOMIC_RELAXED);
    free(memory);
}

static void run_backwards(void *user, void (*body)(void *, int32_t), void *data, int32_t count) {
    (void)user;
    parallel_calls++;
    while (count-- > 0) {
        body(data, count);
    }
}

/* Rows of floats, `pitch` apart. */
typedef struct Matrix {
    DLTensor dl;
    int64_t shape[2], strides[2];
} Matrix;

static DLTensor *describe(Matrix *matrix, float *data, int64_t rows, int64_t pitch) {
    memset(matrix, 0, sizeof *matrix);
    matrix->shape[0] = rows, matrix->shape[1] = COLUMNS;
    matrix->strides[0] = pitch, matrix->strides[1] = 1;
    matrix->dl.data = data;
    matrix->dl.device.device_type = kDLCPU;
    matrix->dl.ndim = 2;
    matrix->dl.shape = matrix->shape;
    matrix->dl.strides = matrix->strides;
    REQUIRE(tvm_dtype_parse("float32", &matrix->dl.dtype) == TVM_OK);
    return &matrix->dl;
}

static void require_multiple(int64_t rows, int64_t pitch, float times) {
    for (int64_t i = 0; i < rows * COLUMNS; i++) {
        int64_t at = i / COLUMNS * pitch + i % COLUMNS;
        REQUIRE(outputs[at] == times * inputs[at]);
    }
}

/* The model gives the sum of its inputs so far. */
static void run_once(TvmModel *model, int64_t rows, int64_t pitch, float times) {
    Matrix x, y;
    REQUIRE(tvm_model_run(model, describe(&x, inputs, rows, pitch),
                          describe(&y, outputs, rows, pitch)) == TVM_OK);
    require_multiple(rows, pitch, times);
}

static void check_signature(TvmModel *model) {
    TvmTensorInfo info;
    Matrix x, y;
    REQUIRE(tvm_model_get_input_count(model) == 1 && tvm_model_get_output_count(model) == 1);
    REQUIRE(tvm_model_get_input(model, 0, &info) == TVM_OK && strcmp(info.name, "x") == 0);
    REQUIRE(info.shape[0] == -1 && info.shape[1] == COLUMNS && !strcmp(info.dimensions[0], "n"));
    REQUIRE(tvm_model_get_output(model, 1, &info) == TVM_FAILED);
    REQUIRE(tvm_model_plan(model, describe(&x, inputs, 5, PITCH), &info) == TVM_OK);
    REQUIRE(info.rank == 2 && info.shape[0] == 5);
    REQUIRE(tvm_model_run(model, &x.dl, describe(&y, outputs, 4, PITCH)) == TVM_FAILED);
    REQUIRE(strstr(tvm_error_message(), "must have shape"));
    REQUIRE(tvm_model_run(model, describe(&x, NULL, 4, PITCH), &y.dl) == TVM_FAILED);
    REQUIRE(strstr(tvm_error_message(), "input 'x' is not valid"));
    REQUIRE(!tvm_model_load("absent.so") && !tvm_model_load_bytes("junk", 4));
}

/* The model takes a float and steps of 1/4 from -3, and gives steps of 3/8 from 9. */
static void check_scales(TvmModel *model) {
    TvmTensorInfo info;
    REQUIRE(tvm_model_get_input(model, 1, &info) == TVM_OK);
    REQUIRE(info.scale == 0.25 && info.zero_point == -3);
    REQUIRE(tvm_model_get_input(model, 0, &info) == TVM_OK);
    REQUIRE(info.scale == 0 && info.zero_point == 0);
    REQUIRE(tvm_model_get_output(model, 0, &info) == TVM_OK);
    REQUIRE(info.scale == 0.375 && info.zero_point == 9);
}

static void check_steady(TvmModel *model) {
    run_once(model, ROWS, PITCH, 1);
    run_once(model, ROWS, PITCH, 2);
    long before = allocations;
    for (int times = 3; times < 20; times++) {
        run_once(model, ROWS, PITCH, (float)times);
    }
    REQUIRE(allocations == before);
}

/* Not even the first run allocates, at any size or pitch. */
static void check_realtime(TvmModel *model) {
    long before = allocations;
    for (int rows = 1; rows <= ROWS; rows += 9) {
        REQUIRE(tvm_model_reset(model) == TVM_OK);
        for (int times = 1; times <= 3; times++) {
            run_once(model, rows, rows % 2 ? PITCH : COLUMNS, (float)times);
        }
    }
    REQUIRE(allocations == before);
}

static void check_state(TvmModel *model) {
    static char saved[2 * sizeof inputs];
    size_t size;
    run_once(model, ROWS, PITCH, 1);
    REQUIRE(tvm_model_get_state(model, saved, 10, &size) == TVM_FAILED);
    REQUIRE(tvm_model_get_state(model, saved, sizeof saved, &size) == TVM_OK);
    run_once(model, ROWS, PITCH, 2);
    TvmModel *clone = tvm_model_clone(model);
    REQUIRE(tvm_model_set_state(clone, saved, size - 1) == TVM_FAILED);
    REQUIRE(tvm_model_set_state(clone, saved, size) == TVM_OK);
    run_once(clone, ROWS, PITCH, 2);
    run_once(model, ROWS, PITCH, 3);
    tvm_model_free(clone);
}

static void check_jobs(TvmModel *original) {
    TvmModel *model = tvm_model_clone(original);
    Matrix x, y;
    describe(&x, inputs, ROWS, PITCH), describe(&y, outputs, ROWS, PITCH);
    float times = 0;
    for (int round = 0; round < 200; round++) {
        TvmJob *job = (round % 2 ? tvm_model_start : tvm_model_steps)(model, &x.dl, &y.dl);
        REQUIRE(job);
        if (round % 2 == 0) REQUIRE(tvm_job_advance(job, 0) == TVM_OK);
        if (round % 3 == 0) tvm_job_cancel(job);
        if (tvm_job_wait(job) == TVM_OK) require_multiple(ROWS, PITCH, ++times);
        REQUIRE(tvm_job_done(job));
        tvm_job_free(job);
    }
    REQUIRE(times >= 133);
    TvmJob *last = tvm_model_start(model, &x.dl, &y.dl);
    tvm_model_free(model);
    tvm_job_free(last);
}

static void check_parallel(TvmModel *model) {
    static const TvmParallel parallel = {run_backwards, NULL};
    tvm_set_parallel(&parallel);
    REQUIRE(tvm_set_threads(3) == TVM_OK);
    check_steady(model);
    REQUIRE(parallel_calls > 0);
}

/* The model gives the positions of the elements that are not zero. */
static void check_sized(TvmModel *model) {
    Matrix x, at;
    TvmTensorInfo info;
    int64_t found[COLUMNS][2];
    outputs[3] = outputs[200] = 1;
    REQUIRE(tvm_model_plan(model, describe(&x, outputs, 1, COLUMNS), &info) == TVM_OK);
    REQUIRE(info.is_sized_by_run && info.shape[0] == COLUMNS);
    describe(&at, NULL, 1, 2);
    at.dl.data = found, at.dl.dtype = info.dtype, at.shape[1] = 2;
    REQUIRE(tvm_model_run(model, &x.dl, &at.dl) == TVM_FAILED);
    REQUIRE(strstr(tvm_error_message(), "room for shape { 2, 2 }"));
    for (int round = 0; round < 2; round++) {
        at.shape[0] = COLUMNS;
        TvmJob *job = round ? tvm_model_start(model, &x.dl, &at.dl) : NULL;
        REQUIRE((job ? tvm_job_wait(job) : tvm_model_run(model, &x.dl, &at.dl)) == TVM_OK);
        REQUIRE(at.shape[0] == 2 && found[0][1] == 3 && found[1][1] == 200);
        tvm_job_free(job);
    }
}

static void check_kernel(TvmModel *model) {
    (void)model;
    REQUIRE(!tvm_model_load("triple.so") && strstr(tvm_error_message(), "tvm_kernel_load"));
    TvmFunction *kernel = tvm_kernel_load("triple.so");
    Matrix x, y;
    TvmValue args[] = {tvm_value_none(), tvm_value_none()}, result;
    args[0].type = args[1].type = TVM_TYPE_DLTENSOR;
    args[0].as_pointer = describe(&x, inputs, ROWS, PITCH);
    args[1].as_pointer = describe(&y, outputs, ROWS, PITCH);
    REQUIRE(kernel && tvm_function_call(kernel, args, 2, &result) == TVM_OK);
    require_multiple(ROWS, PITCH, 3);
    tvm_object_release(kernel);
}

static size_t read_file(const char *path, char *bytes, size_t room) {
    FILE *file = fopen(path, "rb");
    REQUIRE(file);
    size_t size = fread(bytes, 1, room, file);
    REQUIRE(fclose(file) == 0 && size < room);
    return size;
}

/* The weights in twice.weights double what the model sums. */
static void check_weights(TvmModel *model) {
    static char module[1 << 20], weights[1 << 20];
    size_t size = read_file("apart.so", module, sizeof module);
    size_t weights_size = read_file("twice.weights", weights, sizeof weights);
    REQUIRE(!tvm_model_load_bytes(module, size));
    REQUIRE(!tvm_model_load_bytes_with_weights(module, size, weights, weights_size - 1));
    REQUIRE(!tvm_model_load_with_weights("table.so", "twice.weights"));
    TvmModel *twice[] = {tvm_model_load_with_weights("apart.so", "twice.weights"),
                         tvm_model_load_bytes_with_weights(module, size, weights, weights_size)};
    run_once(model, ROWS, COLUMNS, 1);
    for (int i = 0; i < 2; i++) {
        REQUIRE(twice[i]);
        run_once(twice[i], ROWS, COLUMNS, 2);
        tvm_model_free(twice[i]);
    }
}

/* Whichever allocation is refused, its call says so, and works when it is made again. */
#define RETRY(succeeds)                                                                            \
    if (!(succeeds)) {                                                                             \
        REQUIRE(strstr(tvm_error_message(), "out of memory") && (succeeds));                       \
    }

static bool run_job(TvmModel *model, bool has_thread, const DLTensor *x, DLTensor *y) {
    TvmJob *job = (has_thread ? tvm_model_start : tvm_model_steps)(model, x, y);
    bool succeeds = job && tvm_job_wait(job) == TVM_OK;
    tvm_job_free(job);
    return succeeds;
}

static void check_starved(TvmModel *unused) {
    static char saved[2 * sizeof inputs];
    (void)unused;
    for (long turn = 1, before = live_blocks; allocations >= refused; turn++) {
        refused = allocations + turn;
        TvmModel *model, *clone;
        Matrix x, y;
        size_t size;
        describe(&x, inputs, ROWS, PITCH), describe(&y, outputs, ROWS, PITCH);
        RETRY((model = tvm_model_load(module_path)));
        RETRY(tvm_model_run(model, &x.dl, &y.dl) == TVM_OK);
        RETRY(tvm_model_get_state(model, saved, sizeof saved, &size) == TVM_OK);
        RETRY((clone = tvm_model_clone(model)));
        RETRY(tvm_model_set_state(clone, saved, size) == TVM_OK);
        RETRY(run_job(clone, true, &x.dl, &y.dl));
        RETRY(run_job(clone, false, &x.dl, &y.dl));
        require_multiple(ROWS, PITCH, 3);
        tvm_model_free(model);
        tvm_model_free(clone);
        REQUIRE(live_blocks == before);
    }
}

static const struct {
    const char *name;
    void (*check)(TvmModel *model);
} checks[] = {
    {"signature", check_signature}, {"steady", check_steady},  {"realtime", check_realtime},
    {"state", check_state},         {"jobs", check_jobs},      {"parallel", check_parallel},
    {"sized", check_sized},         {"kernel", check_kernel},  {"weights", check_weights},
    {"scales", check_scales},       {"starved", check_starved}};

int main(int count, char **words) {
    static const TvmAllocator allocator = {count_allocation, count_free, NULL};
    REQUIRE(count == 3);
    tvm_set_allocator(&allocator);
    for (int i = 0; i < ROWS * PITCH; i++) {
        inputs[i] = (float)(i % 97 + 1);
    }
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        if (strcmp(checks[i].name, words[1]) != 0) continue;
        TvmModel *model = tvm_model_load(module_path = words[2]);
        REQUIRE(model);
        checks[i].check(model);
        tvm_model_free(model);
        REQUIRE(allocations > 0 && live_blocks == 0);
        return 0;
    }
    return 2;
}
