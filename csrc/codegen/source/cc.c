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
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_COMPLAINT = 600 };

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

/* A host that reaps its children leaves no status. A failure then shows when loading. */
static bool wait_for_success(Batch *batch) {
    int status = 0;
    while (batch->process && waitpid(batch->process, &status, 0) < 0 && errno == EINTR) {
    }
    batch->process = 0;
    return status == 0;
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

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, batch->log, O_WRONLY | O_CREAT,
                                     S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t process = 0;
    int error = posix_spawnp(&process, command[0], &actions, NULL, (char **)words->items, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        tvm_raise("the target 'c' cannot run the C compiler 'cc': %s; install one, or use the "
                  "target 'llvm'",
                  strerror(error));
    batch->process = process;
}

static _Noreturn void raise_complaint(const Batch *batch) {
    char complaint[LONGEST_COMPLAINT + 1] = "";
    FILE *log = fopen(batch->log, "re");
    if (log) {
        complaint[fread(complaint, 1, LONGEST_COMPLAINT, log)] = '\0';
        (void)fclose(log);
    }
    tvm_raise("the C compiler 'cc' failed: %s", *complaint ? complaint : "it gave no reason");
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
        if (!wait_for_success(batch)) raise_complaint(batch);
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
