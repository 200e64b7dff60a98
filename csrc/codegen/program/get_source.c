/* csrc/codegen/program/get_source.c: an executable's kernels as text, in any of their forms. */
#include "codegen/codegen.h"
#include "codegen/gpu/kernel.h"
#include "codegen/program/compiled.h"
#include "codegen/source/dialect.h"
#include "ir/error.h"
#include "ir/register.h"

#include <string.h>

static bool is_c(const TvmTargetNode *target) {
    return strcmp(target->kind->data, "c") == 0;
}

static const char *loops_text(const TvmArray *kernels) {
    const char **texts = TVM_ALLOCATE(const char *, kernels->count);
    size_t size = 1;
    for (int64_t i = 0; i < kernels->count; i++) {
        texts[i] = tvm_node_text(tvm_at(kernels, i));
        size += strlen(texts[i]) + 1;
    }
    char *text = TVM_ALLOCATE(char, size), *end = text;
    for (int64_t i = 0; i < kernels->count; i++) {
        end = stpcpy(stpcpy(end, texts[i]), "\n");
    }
    return text;
}

static const char *source_text(const TvmArray *kernels, const TvmTargetNode *target,
                               const char *format) {
    if (strcmp(format, "tir") == 0) return loops_text(kernels);
    if (strcmp(format, "c") == 0) return tvm_source_text(&tvm_c_dialect, kernels, 0, 1, target);
    if (strcmp(format, "ll") != 0 && strcmp(format, "asm") != 0)
        tvm_raise("get_source: the format must be 'tir', 'll', 'asm' or 'c', or for a GPU one of "
                  "%s; not '%s'",
                  tvm_gpu_formats(), format);
    if (is_c(target))
        tvm_raise("get_source: the target 'c' has no '%s'; ask for 'c' or 'tir'", format);
    return tvm_llvm_source(kernels, target, format);
}

/* (executable, format or none) */
TVM_REGISTER(get_source, "codegen.get_source") {
    const TvmExecutable *executable = tvm_arg_object(args, 0, tvm_executable_type());
    const TvmArray *kernels = tvm_compiled_kernels(executable);
    const TvmTargetNode *target = tvm_compiled_target(executable);
    const char *format = is_c(target) ? "c" : "ll";
    if (target->gpu) format = tvm_gpu_api(target)->format;
    if (tvm_arg(args, 1).type != TVM_TYPE_NONE) format = tvm_arg_string(args, 1);
    const TvmArray *launches = tvm_compiled_launches(executable);
    const char *text = tvm_gpu_source(launches, target, format);
    if (!text) text = source_text(kernels, target, format);
    if (strcmp(format, "tir") == 0) text = tvm_format("%s%s", loops_text(launches), text);
    return tvm_value_object(tvm_string(text));
}
