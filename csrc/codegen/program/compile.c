/* csrc/codegen/program/compile.c: turn a Program node into an executable. */
#include "codegen/llvm/machine.h"
#include "codegen/program/builder.h"
#include "codegen/program/compiled.h"
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/threads.h"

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

const TvmArray *tvm_compiled_launches(const TvmExecutable *executable) {
    return source_item(executable, SOURCE_LAUNCHES);
}
