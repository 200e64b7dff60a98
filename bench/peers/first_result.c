/* bench/peers/first_result.c: a process that loads a model and runs it once, from C.
 *
 *   first_result MODEL THREADS OUTPUTS INPUT...
 *
 * OUTPUTS is a count, and their names follow it. Each input is its name, the path of its elements,
 * their bits, DLPack's code for them, its rank and its extents. It prints the seconds from the load
 * to the result, and the most bytes that it has had in memory. Built with ONNXRUNTIME it is the
 * peer, whose environment is made before the clock starts. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_TENSORS = 64, MOST_AXES = 16, LINE_SIZE = 256 };

typedef struct Input {
    const char *name;
    void *data;
    size_t bytes;
    int bits, code, rank;
    int64_t shape[MOST_AXES];
} Input;

typedef struct Job {
    const char *path;
    int threads, input_count, output_count;
    char **output_names;
    Input inputs[MOST_TENSORS];
} Job;

static _Noreturn void fail(const char *message) {
    (void)fprintf(stderr, "first_result: %s\n", message);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

#ifdef ONNXRUNTIME

#include <onnxruntime_c_api.h>

static const OrtApi *api;

static void check(OrtStatus *status) {
    if (status) fail(api->GetErrorMessage(status));
}

static ONNXTensorElementDataType type_of(const Input *input) {
    enum { INT, UINT, FLOAT };
    if (input->code == FLOAT && input->bits == 32) return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    if (input->code == FLOAT && input->bits == 16) return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
    if (input->code == INT && input->bits == 64) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
    if (input->code == INT && input->bits == 32) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32;
    if (input->code == UINT && input->bits == 8) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
    fail("an input has a type that this program lacks");
}

static double run(Job *job) {
    api = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    OrtEnv *environment = NULL;
    check(api->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "bench", &environment));

    double start = now();
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    OrtMemoryInfo *memory = NULL;
    check(api->CreateSessionOptions(&options));
    check(api->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(api->SetIntraOpNumThreads(options, job->threads));
    check(api->CreateSession(environment, job->path, options, &session));
    check(api->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
    const char *names[MOST_TENSORS];
    OrtValue *inputs[MOST_TENSORS], *outputs[MOST_TENSORS] = {0};
    for (int i = 0; i < job->input_count; i++) {
        const Input *input = &job->inputs[i];
        names[i] = input->name;
        check(api->CreateTensorWithDataAsOrtValue(memory, input->data, input->bytes, input->shape,
                                                  input->rank, type_of(input), &inputs[i]));
    }
    check(api->Run(session, NULL, names, (const OrtValue *const *)inputs, job->input_count,
                   (const char *const *)job->output_names, job->output_count, outputs));
    return now() - start;
}

#else

#include <tvm/runtime.h>

static void check(bool has_succeeded) {
    if (!has_succeeded) fail(tvm_error_message());
}

static double run(Job *job) {
    double start = now();
    check(tvm_set_threads(job->threads) == TVM_OK);
    TvmModel *model = tvm_model_load(job->path);
    check(model);
    DLTensor inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    for (int i = 0; i < job->input_count; i++) {
        Input *input = &job->inputs[i];
        DLDataType dtype = {(uint8_t)input->code, (uint8_t)input->bits, 1};
        inputs[i] = (DLTensor){input->data, {kDLCPU, 0}, input->rank, dtype, input->shape, NULL, 0};
    }
    static TvmTensorInfo infos[MOST_TENSORS];
    check(tvm_model_plan(model, inputs, infos) == TVM_OK);
    for (int i = 0; i < job->output_count; i++) {
        TvmTensor *output = tvm_tensor_new(infos[i].rank, infos[i].shape, infos[i].dtype);
        check(output);
        outputs[i] = output->dl;
    }
    check(tvm_model_run(model, inputs, outputs) == TVM_OK);
    return now() - start;
}

#endif

static int take_number(char ***words) {
    return (int)strtol(*(*words)++, NULL, 10);
}

static void read_input(char ***words, Input *input) {
    input->name = *(*words)++;
    FILE *file = fopen(*(*words)++, "rb");
    input->bits = take_number(words);
    input->code = take_number(words);
    input->rank = take_number(words);
    input->bytes = (size_t)input->bits / 8;
    for (int axis = 0; axis < input->rank; axis++) {
        input->shape[axis] = take_number(words);
        input->bytes *= (size_t)input->shape[axis];
    }
    input->data = malloc(input->bytes);
    if (!file || fread(input->data, 1, input->bytes, file) != input->bytes) fail("a short input");
    (void)fclose(file);
}

/* Not getrusage, whose figure starts at that of the parent process. */
static long peak_bytes(void) {
    FILE *status = fopen("/proc/self/status", "r");
    char line[LINE_SIZE];
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "VmHWM:", strlen("VmHWM:")) == 0)
            return 1024 * strtol(line + strlen("VmHWM:"), NULL, 10);
    fail("there is no VmHWM in /proc/self/status");
}

int main(int count, char **words) {
    static Job job;
    if (count < 4) fail("too few arguments");
    job.path = words[1];
    words += 2;
    job.threads = take_number(&words);
    job.output_count = take_number(&words);
    job.output_names = words;
    for (words += job.output_count; *words; job.input_count++)
        read_input(&words, &job.inputs[job.input_count]);
    double seconds = run(&job);
    printf("%.9f %ld\n", seconds, peak_bytes());
    return 0;
}
