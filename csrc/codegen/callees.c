/* csrc/codegen/callees.c: the functions outside itself that a kernel calls. */
#include "codegen/callees.h"

#include "codegen/lower/lower.h"
#include "ir/error.h"
#include "ir/visit.h"

#include <dlfcn.h>

TvmVector *tvm_callees(const TvmNode *kernel, TvmLinkage linkage) {
    TvmVector *names = tvm_vector();
    TvmTable *seen = tvm_table_structural();
    const TvmVector *calls =
        kernel->has_calls ? tvm_collect(kernel, TVM_NODE_Foreign) : tvm_vector();
    for (int64_t i = 0; i < calls->count; i++) {
        const TvmForeignNode *call = calls->items[i];
        TvmNode *key = TVM_NEW(Text, .text = call->callee);
        if (call->linkage != linkage || tvm_table_get(seen, key)) continue;
        tvm_table_set(seen, key, key);
        tvm_vector_push(names, call->callee->data);
    }
    return names;
}

void tvm_check_extern_callees(const TvmArray *kernels) {
    for (int64_t k = 0; k < kernels->count; k++) {
        const TvmVector *names = tvm_callees(tvm_at(kernels, k), TVM_LINK_EXTERN);
        for (int64_t i = 0; i < names->count; i++) {
            if (dlsym(RTLD_DEFAULT, names->items[i])) continue;
            tvm_raise("this process has no C function '%s'; load its library first, with "
                      "package.loadlib(path, \"*\")",
                      (const char *)names->items[i]);
        }
    }
}

TvmNode *tvm_extern_argument(TvmNode *argument) {
    if (!tvm_is_expr(argument) || argument->dtype.bits >= 32) return argument;
    return tvm_lowered_cast((TvmAbilities){0}, TVM_INT32, argument);
}
