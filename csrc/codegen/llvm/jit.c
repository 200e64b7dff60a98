/* csrc/codegen/llvm/jit.c: compile kernels on several threads, and link them into this process. */
#include "codegen/codegen.h"

#include "codegen/debugging.h"
#include "codegen/inputs.h"
#include "codegen/llvm/announce.h"
#include "codegen/llvm/compile.h"
#include "ir/error.h"
#include "runtime/platform.h"

#include <llvm-c/LLJIT.h>
#include <llvm-c/Orc.h>
#include <stdio.h>

/* Each batch pays LLVM's start-up of a few milliseconds; several a thread even out their sizes. */
enum { BATCHES_PER_THREAD = 3, MESSAGE_SIZE = 1024 };

/* ---- Compiling ---- */

typedef struct Job Job;

typedef struct Batch {
    const Job *job;
    LLVMMemoryBufferRef object;
    char failure[MESSAGE_SIZE];
} Batch;

/* Batch i has kernels i, i + batch_count, ...: neighbours in a model tend to be of a size. */
struct Job {
    const TvmArray *kernels;
    const TvmTargetNode *target;
    Batch *batches;
    int64_t batch_count;
    _Atomic int64_t next_batch;
};

static void compile_batch(void *data) {
    Batch *batch = data;
    const Job *job = batch->job;
    batch->object =
        tvm_llvm_compile(job->kernels, batch - job->batches, job->batch_count, job->target);
}

static void take_batches(void *data) {
    Job *job = data;
    for (int64_t index = job->next_batch++; index < job->batch_count; index = job->next_batch++) {
        Batch *batch = &job->batches[index];
        batch->job = job;
        if (tvm_protect(compile_batch, batch) != TVM_OK)
            snprintf(batch->failure, sizeof batch->failure, "%s", tvm_error_message());
    }
}

static void dispose_objects(void *data) {
    const Job *job = data;
    for (int64_t i = 0; i < job->batch_count; i++)
        LLVMDisposeMemoryBuffer(job->batches[i].object);
}

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static Job *compile_in_parallel(const TvmArray *kernels, const TvmTargetNode *target) {
    int64_t threads = smaller(tvm_platform_cpu_count(), kernels->count);
    Job *job = TVM_ALLOCATE(Job, 1);
    job->kernels = kernels;
    job->target = target;
    job->batch_count = threads <= 1 ? 1 : smaller(kernels->count, threads * BATCHES_PER_THREAD);
    job->batches = TVM_ALLOCATE(Batch, job->batch_count);
    tvm_pool_defer(dispose_objects, job);

    /* A helper that cannot start only leaves more for the others. */
    TvmThread **helpers = TVM_ALLOCATE(TvmThread *, threads);
    for (int64_t i = 1; i < threads; i++)
        helpers[i] = tvm_platform_start_thread(take_batches, job);
    take_batches(job);
    for (int64_t i = 1; i < threads; i++)
        if (helpers[i]) tvm_platform_join_thread(helpers[i]);

    for (int64_t i = 0; i < job->batch_count; i++)
        if (!job->batches[i].object) tvm_raise("%s", job->batches[i].failure);
    return job;
}

TvmArray *tvm_llvm_objects(const TvmArray *kernels, const TvmTargetNode *target) {
    tvm_llvm_check_intrinsics(kernels, target);
    const Job *job = compile_in_parallel(kernels, target);
    TvmVector *objects = tvm_vector();
    for (int64_t i = 0; i < job->batch_count; i++) {
        LLVMMemoryBufferRef code = job->batches[i].object;
        tvm_vector_push(objects, tvm_pool_adopt(tvm_string_new(LLVMGetBufferStart(code),
                                                               LLVMGetBufferSize(code))));
    }
    return tvm_vector_to_list(objects);
}

/* ---- Linking ---- */

typedef struct LinkedCode {
    TvmObject object;
    LLVMOrcLLJITRef jit;
    LLVMErrorRef cause; /* the linker's first complaint: a look-up only says that it failed */
    int64_t batch_count;
    TvmAnnouncement *announcements[]; /* one for each batch */
} LinkedCode;

static int32_t linked_code_type;

__attribute__((constructor)) static void register_linked_code(void) {
    static const TvmTypeInfo info = {.name = "LinkedCode"};
    linked_code_type = tvm_type_register(-1, &info);
}

static void delete_linked_code(void *self, __attribute__((unused)) int flags) {
    LinkedCode *code = self;
    for (int64_t i = 0; i < code->batch_count; i++)
        tvm_announcement_free(code->announcements[i]);
    if (code->jit) LLVMConsumeError(LLVMOrcDisposeLLJIT(code->jit));
    LLVMConsumeError(code->cause);
    tvm_free(code);
}

static void note_cause(void *data, LLVMErrorRef error) {
    LinkedCode *code = data;
    if (code->cause)
        LLVMConsumeError(error);
    else
        code->cause = error;
}

static LinkedCode *link_objects(const TvmArray *objects) {
    size_t size = sizeof(LinkedCode) + (size_t)objects->count * sizeof(void *);
    LinkedCode *code = tvm_pool_adopt(tvm_object_new(size, linked_code_type, delete_linked_code));
    code->batch_count = objects->count;
    tvm_check_headroom(TVM_LLVM_HEADROOM);
    tvm_llvm_check(LLVMOrcCreateLLJIT(&code->jit, NULL));
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(code->jit), note_cause,
                                            code);
    for (int64_t i = 0; i < objects->count; i++) {
        const TvmString *bytes = objects->items[i].as_pointer;
        code->announcements[i] = tvm_announcement_new(bytes->data, bytes->size);
        LLVMMemoryBufferRef object =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes->data, bytes->size, "kernels");
        tvm_llvm_check(
            LLVMOrcLLJITAddObjectFile(code->jit, LLVMOrcLLJITGetMainJITDylib(code->jit), object));
    }
    return code;
}

static TvmKernelEntry find_entry(LinkedCode *code, const char *symbol) {
    LLVMOrcExecutorAddress address = 0;
    LLVMErrorRef error = LLVMOrcLLJITLookup(code->jit, &address, symbol);
    if (error) {
        note_cause(code, error);
        error = code->cause;
        code->cause = NULL;
    }
    tvm_llvm_check(error);
    return (TvmKernelEntry)(uintptr_t)address; // NOLINT(performance-no-int-to-ptr)
}

TvmObject *tvm_llvm_load(const TvmArray *objects, const TvmArray *kernels,
                         TvmKernelEntry *entries) {
    LinkedCode *code = link_objects(objects);
    for (int64_t i = 0; i < kernels->count; i++)
        entries[i] = find_entry(code, tvm_kernel_symbol(kernels, i));
    for (int64_t i = 0; i < smaller(code->batch_count, kernels->count); i++)
        tvm_announce(code->announcements[i], tvm_kernel_symbol(kernels, i), (uintptr_t)entries[i]);
    /* perf's map knows nothing of time, so no later kernel may get these addresses. */
    if (tvm_serves_perf()) tvm_object_retain(code);
    return &code->object;
}
