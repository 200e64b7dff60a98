/* bench/gpu/measure.c: the bundle's one program. It reads standard input and writes the output.
 *
 *   numbers START COUNT EXPONENT     floats from the seed
 *   layout; fill                     a file of weights as its layout; the reverse
 *   expect MODULE                    samples of its output, from the CPU
 *   time KIND MODULE WEIGHTS         seconds for a run, and the error against such samples
 *   copy KIND BYTES                  seconds for a copy within the device, and the device's name */
#include "seeded.h"

#include <tvm/device.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* peers.py has the first two too. */
enum { INPUT_SPACING = 1000003, TOKENS = 1000, MOST_INPUTS = 8, MOST_SAMPLES = 4099, BATCHES = 9 };

static const double BATCH_SECONDS = 0.02;

static void expect(bool is_fine, const char *cause) {
    if (is_fine) return;
    fprintf(stderr, "measure: %s\n", cause ? cause : tvm_error_message());
    exit(1);
}

static DLDevice device_named(const char *kind) {
    DLDeviceType type = strcmp(kind, "cuda") == 0     ? kDLCUDA
                        : strcmp(kind, "rocm") == 0   ? kDLROCM
                        : strcmp(kind, "vulkan") == 0 ? kDLVulkan
                        : strcmp(kind, "webgpu") == 0 ? TVM_DEVICE_WEBGPU
                                                      : kDLOpenCL;
    return (DLDevice){type, -1};
}

/* ---- A model with its tensors ---- */

typedef struct Work {
    DLDevice device;
    TvmModel *model; /* NULL to copy the first input */
    DLTensor inputs[MOST_INPUTS], output;
} Work;

/* The process ends after one command, so no tensor is released. */
static DLTensor new_tensor(DLDevice device, int32_t rank, const int64_t *shape, DLDataType dtype) {
    const TvmTensor *tensor = tvm_tensor_new_on(device, rank, shape, dtype);
    expect(tensor, NULL);
    return tensor->dl;
}

static DLTensor moved(const DLTensor *tensor, DLDevice device) {
    DLTensor copy = new_tensor(device, tensor->ndim, tensor->shape, tensor->dtype);
    expect(tvm_tensor_copy(&copy, tensor) == TVM_OK, NULL);
    return copy;
}

static char *element_at(const DLTensor *tensor, int64_t position) {
    return (char *)tensor->data + position * (tensor->dtype.bits / 8);
}

static DLTensor seeded_input(const TvmTensorInfo *info, int32_t index) {
    DLTensor input = new_tensor((DLDevice){kDLCPU, 0}, info->rank, info->shape, info->dtype);
    for (int64_t i = 0, count = tvm_tensor_element_count(&input); i < count; i++) {
        double number = seeded_number((uint32_t)((index + 1) * (int64_t)INPUT_SPACING + i), -1);
        if (info->dtype.code == kDLInt) number = fabs(number) * TOKENS;
        tvm_element_store(info->dtype, element_at(&input, i), tvm_value_float(number));
    }
    return input;
}

static Work prepare(TvmModel *model, DLDevice device) {
    expect(model, NULL);
    expect(tvm_model_get_input_count(model) <= MOST_INPUTS, "the model has too many inputs");
    Work work = {.device = device, .model = model};
    TvmTensorInfo info;
    for (int32_t i = 0; tvm_model_get_input(model, i, &info) == TVM_OK; i++) {
        DLTensor input = seeded_input(&info, i);
        work.inputs[i] = moved(&input, device);
    }
    expect(tvm_model_get_output(model, 0, &info) == TVM_OK, NULL);
    work.output = new_tensor(device, info.rank, info.shape, info.dtype);
    return work;
}

static void run(Work *work) {
    TvmStatus status = work->model ? tvm_model_run(work->model, work->inputs, &work->output)
                                   : tvm_tensor_copy(&work->output, work->inputs);
    expect(status == TVM_OK, NULL);
}

/* Evenly spread from the first element to the last. Gives their number. */
static size_t sample(const Work *work, float samples[MOST_SAMPLES]) {
    DLTensor output = moved(&work->output, (DLDevice){kDLCPU, 0});
    int64_t size = tvm_tensor_element_count(&output);
    int64_t count = size < MOST_SAMPLES ? size : MOST_SAMPLES;
    for (int64_t i = 0; i < count; i++) {
        const char *element = element_at(&output, count > 1 ? i * (size - 1) / (count - 1) : 0);
        samples[i] = (float)tvm_element_load(output.dtype, element).as_float;
    }
    return (size_t)count;
}

/* As a part of the largest expected magnitude. A NaN counts as 1. */
static double error_of(const Work *work, FILE *reference) {
    static float actual[MOST_SAMPLES], expected[MOST_SAMPLES];
    size_t count = sample(work, actual);
    expect(fread(expected, sizeof(float), MOST_SAMPLES, reference) == count, "the samples differ");
    double worst = 0, largest = 0;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(actual[i] - expected[i])) return 1;
        worst = fmax(worst, fabsf(actual[i] - expected[i]));
        largest = fmax(largest, fabsf(expected[i]));
    }
    return largest > 0 ? worst / largest : 1;
}

/* ---- Timing ---- */

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double time_batch(Work *work, int repeats) {
    double start = now();
    for (int i = 0; i < repeats; i++)
        run(work);
    expect(tvm_device_sync(work->device) == TVM_OK, NULL);
    return now() - start;
}

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The first runs build the code and record it. */
static double median_seconds(Work *work) {
    int repeats = 1;
    time_batch(work, 2);
    while (time_batch(work, repeats) < BATCH_SECONDS)
        repeats *= 2;
    double seconds[BATCHES];
    for (int i = 0; i < BATCHES; i++)
        seconds[i] = time_batch(work, repeats) / repeats;
    qsort(seconds, BATCHES, sizeof *seconds, compare);
    return seconds[BATCHES / 2];
}

/* ---- Commands ---- */

static int64_t whole(const char *word) {
    return strtoll(word, NULL, 10);
}

static void write_numbers(char **words) {
    int64_t start = whole(words[0]), count = whole(words[1]);
    int exponent = (int)whole(words[2]);
    for (int64_t i = start; i < start + count; i++)
        fwrite(&(float){seeded_number((uint32_t)i, exponent)}, sizeof(float), 1, stdout);
}

static void write_layout(char **words) {
    (void)words;
    expect(seeded_write_layout(stdin, stdout), "cannot write the layout");
}

static void write_weights(char **words) {
    (void)words;
    expect(seeded_fill(stdin, stdout), "cannot write the weights");
}

static void write_expected(char **words) {
    static float samples[MOST_SAMPLES];
    Work work = prepare(tvm_model_load(words[0]), (DLDevice){kDLCPU, 0});
    run(&work);
    fwrite(samples, sizeof(float), sample(&work, samples), stdout);
}

static void time_model(char **words) {
    Work work = prepare(tvm_model_load_with_weights(words[1], words[2]), device_named(words[0]));
    double seconds = median_seconds(&work);
    printf("%.4g %.2g\n", seconds, error_of(&work, stdin));
}

static void time_copy(char **words) {
    Work work = {.device = device_named(words[0])};
    int64_t bytes = whole(words[1]);
    work.inputs[0] = new_tensor(work.device, 1, &bytes, (DLDataType){kDLUInt, 8, 1});
    work.output = moved(work.inputs, work.device);
    TvmDeviceInfo info;
    expect(tvm_device_get_info(work.device, &info) == TVM_OK, NULL);
    printf("%.4g %s\n", median_seconds(&work), info.name);
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        int word_count;
        void (*run)(char **words);
    } commands[] = {{"numbers", 3, write_numbers}, {"layout", 0, write_layout},
                    {"fill", 0, write_weights},    {"expect", 1, write_expected},
                    {"time", 3, time_model},       {"copy", 2, time_copy}};
    tvm_use_devices();
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (count != 2 + commands[i].word_count || strcmp(words[1], commands[i].name) != 0)
            continue;
        commands[i].run(words + 2);
        return fflush(stdout) != 0 || ferror(stdout);
    }
    fprintf(stderr, "measure: this is for the script `run` beside it\n");
    return 2;
}
