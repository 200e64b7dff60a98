/* csrc/codegen/llvm/callees.c: finds the calls that cannot work, before they do harm.
 *
 * LLVM ends the process when it has no instruction for an intrinsic, and cannot be asked first. So
 * a kernel that names one is compiled once in a child process, which is all that then ends. */
#include "codegen/llvm/compile.h"

#include "codegen/callees.h"
#include "ir/error.h"

typedef struct Trial {
    const TvmArray *kernel; /* alone in a list */
    const TvmTargetNode *target;
} Trial;

static TvmString *compile(void *data) {
    const Trial *trial = data;
    tvm_llvm_compile(trial->kernel, 0, 1, trial->target);
    return NULL;
}

void tvm_llvm_check_intrinsics(const TvmArray *kernels, const TvmTargetNode *target) {
    for (int64_t k = 0; k < kernels->count; k++) {
        const TvmVector *names = tvm_callees(tvm_at(kernels, k), TVM_LINK_LLVM);
        if (names->count == 0) continue;
        const char *reason =
            tvm_llvm_trial(compile, &(Trial){TVM_LIST(tvm_at(kernels, k)), target}).fatal_error;
        if (!reason) continue;
        const char *list = names->items[0];
        for (int64_t i = 1; i < names->count; i++)
            list = tvm_format("%s or %s", list, (const char *)names->items[i]);
        tvm_raise("the target (%s) has no instruction for %s (LLVM: %s)", target->cpu->data, list,
                  reason);
    }
}
