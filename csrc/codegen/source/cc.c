/* csrc/codegen/source/cc.c: compile kernels with the system's C compiler, and load the result.
 *
 * One `cc` runs for each processor, on its share of the kernels, in a private temporary folder. */
#include "codegen/codegen.h"

#include "codegen/debugging.h"
#include "codegen/files.h"
#include "codegen/llvm/machine.h"
#include "codegen/source/writer.h"
#include "runtime/platform.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

/* The scratch holds one type after another, and only the kernel's own `fma` may round once. */
static const char *const command[] = {"cc",
                                      "-std=c99",
                                      "-O2",
                                      "-fPIC",
                                      "-shared",
                                      "-pipe",
                                      "-fno-strict-aliasing",
                                      "-ffp-contract=off",
                                      "-fno-math-errno",
                                      "-fno-trapping-math",
                                      "-w"};

typedef struct Batch {
    const char *source, *library, *log; /* paths */
    pid_t process;                      /* 0 unless it has yet to be waited for */
} Batch;

typedef struct Workshop {
    const char *folder;
    Batch *batches;
    int64_t batch_count;
} Workshop;

static bool wait_for_success(Batch *batch) {
    pid_t process = batch->process;
    batch->process = 0;
    return !process || tvm_program_succeeds(process);
}

static void close_workshop(void *data) {
    const Workshop *workshop = data;
    for (Batch *batch = workshop->batches; batch < workshop->batches + workshop->batch_count;
         batch++) {
        wait_for_success(batch);
        unlink(batch->log);
        if (tvm_serves_perf() || tvm_wants_line_tables()) continue;
        unlink(batch->source);
        unlink(batch->library);
    }
    rmdir(workshop->folder);
}

static Workshop *open_workshop(int64_t batch_count) {
    Workshop *workshop = TVM_ALLOCATE(Workshop, 1);
    workshop->batches = TVM_ALLOCATE(Batch, batch_count);
    workshop->batch_count = batch_count;
    workshop->folder = tvm_private_folder();
    for (int i = 0; i < batch_count; i++) {
        const char *stem = tvm_format("%s/kernels%d", workshop->folder, i);
        workshop->batches[i] = (Batch){tvm_format("%s.c", stem), tvm_format("%s.so", stem),
                                       tvm_format("%s.log", stem), 0};
    }
    tvm_pool_defer(close_workshop, workshop);
    return workshop;
}

/* LLVM has checked these names, and C compilers use the same. */
static void add_machine_options(TvmVector *words, const TvmTargetNode *target) {
    TvmMachine machine = tvm_machine_of(target), host = tvm_machine_host();
    bool amends_host = strcmp(machine.cpu, host.cpu) == 0 &&
                       strncmp(machine.features, host.features, strlen(host.features)) == 0;
    bool is_x86 = tvm_machine_is_of_family(machine, "x86_64");
    tvm_vector_push(words, tvm_format("-m%s=%s", is_x86 ? "arch" : "cpu",
                                      amends_host ? "native" : machine.cpu));
    if (is_x86)
        tvm_vector_push(words,
                        tvm_format("-mprefer-vector-width=%d", (int)target->vector_bytes * 8));
    for (const char *rest = machine.features + (amends_host ? strlen(host.features) : 0); *rest;) {
        int length = (int)strcspn(rest, ",");
        if (length > 0 && strncmp(rest + 1, "evex512", length - 1) != 0)
            tvm_vector_push(
                words, tvm_format("-m%s%.*s", *rest == '-' ? "no-" : "", length - 1, rest + 1));
        rest += length + (rest[length] == ',');
    }
}

static void start_compiler(Batch *batch, const TvmTargetNode *target) {
    TvmVector *words = tvm_vector();
    for (size_t i = 0; i < sizeof command / sizeof *command; i++)
        tvm_vector_push(words, command[i]);
    add_machine_options(words, target);
    if (tvm_wants_line_tables()) tvm_vector_push(words, "-g");
    const char *ending[] = {batch->source, "-o", batch->library, "-lm", NULL};
    for (size_t i = 0; i < sizeof ending / sizeof *ending; i++)
        tvm_vector_push(words, ending[i]);

    pid_t process = 0;
    int error = tvm_start_program((const char *const *)words->items, batch->log, &process);
    if (error)
        tvm_raise("the target 'c' cannot run the C compiler 'cc': %s; install one, or use the "
                  "target 'llvm'",
                  strerror(error));
    batch->process = process;
}

typedef struct LoadedCode {
    TvmObject object;
    int64_t count;
    void *libraries[];
} LoadedCode;

static int32_t loaded_code_type;

__attribute__((constructor)) static void register_loaded_code(void) {
    static const TvmTypeInfo info = {.name = "LoadedCode"};
    loaded_code_type = tvm_type_register(-1, &info);
}

static void delete_loaded_code(void *self, __attribute__((unused)) int flags) {
    LoadedCode *code = self;
    for (int64_t i = 0; i < code->count; i++)
        dlclose(code->libraries[i]);
    tvm_free(code);
}

static LoadedCode *load_libraries(Workshop *workshop) {
    size_t size = sizeof(LoadedCode) + (size_t)workshop->batch_count * sizeof(void *);
    LoadedCode *code = tvm_pool_adopt(tvm_object_new(size, loaded_code_type, delete_loaded_code));
    for (; code->count < workshop->batch_count; code->count++) {
        Batch *batch = &workshop->batches[code->count];
        if (!wait_for_success(batch))
            tvm_raise("the C compiler 'cc' failed: %s", tvm_read_log(batch->log));
        code->libraries[code->count] = dlopen(batch->library, RTLD_NOW | RTLD_LOCAL);
        if (!code->libraries[code->count])
            tvm_raise("cannot load what the C compiler made: %s", dlerror());
    }
    return code;
}

TvmObject *tvm_c_load(const TvmArray *kernels, const TvmTargetNode *target,
                      TvmKernelEntry *entries) {
    int64_t count =
        kernels->count < tvm_platform_cpu_count() ? kernels->count : tvm_platform_cpu_count();
    Workshop *workshop = open_workshop(count);
    for (int64_t i = 0; i < count; i++) {
        size_t mark = tvm_pool_mark();
        tvm_write_file(workshop->batches[i].source,
                       tvm_source_text(&tvm_c_dialect, kernels, i, count, target));
        start_compiler(&workshop->batches[i], target);
        tvm_pool_drain(mark);
    }
    LoadedCode *code = load_libraries(workshop);
    for (int64_t i = 0; i < kernels->count; i++) {
        entries[i] = (TvmKernelEntry)tvm_platform_find_symbol(code->libraries[i % count],
                                                              tvm_kernel_symbol(kernels, i));
        if (!entries[i]) tvm_check(TVM_FAILED);
    }
    return &code->object;
}
