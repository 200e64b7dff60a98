/* csrc/codegen/program/compile.c: turn a Program node into an executable, and print its kernels. */
#include "codegen/codegen.h"
#include "codegen/gpu/kernel.h"
#include "codegen/llvm/machine.h"
#include "codegen/program/builder.h"
#include "codegen/program/compiled.h"
#include "codegen/source/dialect.h"
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/threads.h"

#include <string.h>

/* The items of TvmExecutable.source. */
enum { SOURCE_KERNELS, SOURCE_TARGET, SOURCE_LENDER, SOURCE_LAUNCHES, SOURCE_COUNT };

static TvmBuilder start(const TvmProgramNode *source, const TvmTargetNode *target) {
    TvmExecutable *executable = tvm_pool_adopt(tvm_executable_new());
    return (TvmBuilder){.source = source,
                        .target = target,
                        .executable = executable,
                        .program = &executable->program,
                        .values = tvm_vector(),
                        .slots = tvm_table_structural(),
                        .extents = tvm_table_structural(),
                        .requirements = tvm_vector(),
                        .required = tvm_table_structural(),
                        .places = tvm_table(),
                        .tensors = tvm_vector(),
                        .aliases = tvm_vector(),
                        .kernels = tvm_vector(),
                        .kernel_numbers = tvm_table_structural(),
                        .launches = tvm_vector(),
                        .launch_numbers = tvm_table_structural(),
                        .steps = tvm_vector()};
}

static bool is_c(const TvmTargetNode *target) {
    return strcmp(target->kind->data, "c") == 0;
}

/* bundle.c fills the entries in. */
static void finish_kernels(TvmBuilder *builder) {
    TvmArray *kernels = tvm_vector_to_list(builder->kernels);
    builder->program->kernel_count = (int32_t)kernels->count;
    builder->program->kernels = TVM_KEEP(builder, TvmKernelEntry, kernels->count);
    builder->executable->obstacle = "it has no code yet";

    TvmValue source[SOURCE_COUNT] = {[SOURCE_KERNELS] = tvm_value_object(kernels),
                                     [SOURCE_TARGET] = tvm_value_object(builder->target),
                                     [SOURCE_LENDER] = tvm_value_object(builder->lender),
                                     [SOURCE_LAUNCHES] =
                                         tvm_value_object(tvm_vector_to_list(builder->launches))};
    builder->executable->source = tvm_object_retain(tvm_array_of(source, SOURCE_COUNT));
}

/* (program, target, threads or none, an executable that may have the same weights or none)
 * Gives an executable that has all but machine code. */
TVM_REGISTER(plan, "codegen.plan") {
    TvmBuilder builder =
        start(TVM_CAST(Program, tvm_arg_node(args, 0, TVM_NODE_Program)), tvm_arg_target(args, 1));
    tvm_machine_check_names(tvm_machine_of(builder.target));
    if (tvm_arg(args, 3).type != TVM_TYPE_NONE)
        builder.lender = tvm_arg_object(args, 3, tvm_executable_type());
    TvmProgram *program = builder.program;
    program->name = tvm_builder_keep_text(&builder, builder.source->name->data);
    if (tvm_arg(args, 2).type != TVM_TYPE_NONE) {
        int64_t threads = tvm_arg_int(args, 2);
        tvm_check(tvm_threads_check_count("the option 'threads'", threads));
        program->threads = (int32_t)threads;
    }

    tvm_builder_add_params(&builder);
    tvm_builder_require_all(&builder, builder.source->requirements);
    tvm_builder_add_weights(&builder);
    tvm_builder_add_invokes(&builder);
    program->step_count = (int32_t)builder.steps->count;
    program->steps = tvm_builder_keep_all(&builder, builder.steps, sizeof(TvmStep));
    program->alias_count = (int32_t)builder.aliases->count;
    program->aliases = tvm_builder_keep_all(&builder, builder.aliases, sizeof(TvmAlias));
    tvm_builder_finish_arena(&builder);
    tvm_builder_finish_values(&builder);
    tvm_builder_finish_device(&builder);
    finish_kernels(&builder);
    return tvm_value_object(builder.executable);
}

static const void *source_item(const TvmExecutable *executable, int item) {
    if (!executable->source)
        tvm_raise("%s was loaded from a file, which does not keep its source",
                  executable->program.name);
    return ((const TvmArray *)executable->source)->items[item].as_object;
}

const TvmArray *tvm_compiled_kernels(const TvmExecutable *executable) {
    return source_item(executable, SOURCE_KERNELS);
}

const TvmTargetNode *tvm_compiled_target(const TvmExecutable *executable) {
    return source_item(executable, SOURCE_TARGET);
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
    const TvmArray *launches = source_item(executable, SOURCE_LAUNCHES);
    const char *text = tvm_gpu_source(launches, target, format);
    if (!text) text = source_text(kernels, target, format);
    if (strcmp(format, "tir") == 0) text = tvm_format("%s%s", loops_text(launches), text);
    return tvm_value_object(tvm_string(text));
}
