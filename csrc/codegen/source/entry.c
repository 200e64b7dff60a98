/* csrc/codegen/source/entry.c: the file, and its functions: kernels, and their parallel loops.
 *
 *   entry(context, buffers, scalars, begin, end):
 *       return body(context, begin, end, buffers[0], buffers[1], ..., scalars[0], ...)
 *
 * The body is a function of its own because compilers heed `restrict` only on a parameter. */
#include "codegen/source/writer.h"

#include "runtime/kernel.h"

#include <inttypes.h>

/* The inputs of a body, as it declares them and as its entry passes them. */
typedef struct Signature {
    TvmVector *parameters, *arguments;
} Signature;

static void add_input(Signature *signature, const char *type, const char *name, const char *array,
                      int64_t index) {
    tvm_vector_push(signature->parameters, tvm_format(",\n        %s%s", type, name));
    tvm_vector_push(signature->arguments, tvm_format(", %s[%" PRId64 "]", array, index));
}

static void bind_buffers(TvmWriter *writer, const TvmVector *buffers, Signature *signature) {
    const TvmDialect *dialect = writer->dialect;
    for (int64_t i = 0; i < buffers->count; i++) {
        const TvmNode *buffer = buffers->items[i];
        TvmTerm term = tvm_buffer_term(buffer, tvm_fresh_name(writer, buffer));
        const char *pointer = tvm_may_be_in_place(writer->kernel, buffer) ? dialect->pointer
                                                                          : dialect->unique_pointer;
        add_input(signature, TVM_FILL(pointer, ['T'] = tvm_source_type(writer, term.dtype)),
                  term.text, "buffers", i);
        tvm_bind_term(writer, buffer, term);
    }
}

static void bind_scalars(TvmWriter *writer, const TvmVector *scalars, Signature *signature) {
    const char *type = tvm_format("%s ", tvm_source_type(writer, TVM_INDEX));
    for (int64_t i = 0; i < scalars->count; i++) {
        const TvmExpr *scalar = scalars->items[i];
        const char *name = tvm_fresh_name(writer, scalar);
        bool is_packed = !tvm_dtype_equal(scalar->dtype, TVM_INDEX);
        const char *word = is_packed ? tvm_format("%sword", name) : name;
        add_input(signature, type, word, "scalars", i);
        TvmTerm value =
            tvm_write_isolated(writer, tvm_unpacked_scalar((TvmAbilities){0}, scalar->dtype,
                                                           tvm_index_named(writer, word)));
        tvm_bind_term(writer, scalar, is_packed ? tvm_declare(writer, name, value) : value);
    }
}

static void unbind_all(TvmWriter *writer, const TvmVector *inputs) {
    for (int64_t i = 0; i < inputs->count; i++)
        tvm_unbind_term(writer, inputs->items[i]);
}

static void write_tasks(TvmWriter *writer, TvmStmt *statement) {
    const TvmForNode *loop = tvm_as_tasks(statement);
    writer->routine.is_parallel = loop != NULL;
    if (loop)
        tvm_write_iterations(writer, loop, tvm_add(loop->min, tvm_index_named(writer, "begin")),
                             tvm_add(loop->min, tvm_index_named(writer, "end")));
    else
        tvm_write_statement(writer, statement);
}

TvmRoutineText tvm_routine_text(const char *symbol, const TvmVector *buffers) {
    return (TvmRoutineText){.symbol = symbol,
                            .buffers = buffers,
                            .lines = tvm_vector(),
                            .depth = 1,
                            .bindings = tvm_table(),
                            .names = tvm_table_of_texts(),
                            .sharing = tvm_sharing()};
}

static void write_entry(TvmWriter *writer, const char *symbol, TvmInputs inputs,
                        TvmStmt *statement) {
    TvmRoutineText outer = writer->routine;
    writer->routine = tvm_routine_text(symbol, inputs.buffers);
    Signature signature = {tvm_vector(), tvm_vector()};
    bind_buffers(writer, inputs.buffers, &signature);
    bind_scalars(writer, inputs.scalars, &signature);
    write_tasks(writer, statement);
    unbind_all(writer, inputs.buffers);
    unbind_all(writer, inputs.scalars);
    tvm_vector_push(
        writer->functions,
        TVM_FILL(
            writer->dialect->function, ['N'] = symbol, ['P'] = tvm_join(signature.parameters, ""),
            ['A'] = tvm_join(signature.arguments, ""), ['B'] = tvm_join(writer->routine.lines, ""),
            ['S'] = outer.symbol ? writer->dialect->internal : writer->dialect->external));
    writer->routine = outer;
}

/* Each item is followed by a comma. */
static const char *packed(TvmWriter *writer, const TvmVector *inputs) {
    TvmVector *items = tvm_vector();
    for (int64_t i = 0; i < inputs->count; i++) {
        TvmNode *input = inputs->items[i];
        TvmTerm term =
            TVM_IS(Buffer, input)
                ? tvm_bound_term(writer, input)
                : tvm_write_isolated(writer, tvm_packed_scalar((TvmAbilities){0}, input));
        tvm_vector_push(items, tvm_format("%s, ", term.text));
    }
    return tvm_join(items, "");
}

bool tvm_write_parallel_loop(TvmWriter *writer, const TvmForNode *loop) {
    TvmInputs inputs;
    if (!tvm_loop_inputs(writer->kernel, loop, writer->routine.bindings, &inputs)) return false;
    const char *symbol =
        tvm_format("%s_tasks%" PRId64, writer->routine.symbol, ++writer->inner_entries);
    write_entry(writer, symbol, inputs, (TvmStmt *)&loop->header);

    const char *buffers = packed(writer, inputs.buffers);
    const char *scalars = packed(writer, inputs.scalars);
    TvmTerm tasks = tvm_write_isolated(writer, tvm_max(loop->extent, tvm_int(0)));
    tvm_write_return_if_failed(writer,
                               TVM_FILL(writer->dialect->parallel, ['N'] = symbol, ['a'] = buffers,
                                        ['b'] = scalars, ['c'] = tasks.text));
    return true;
}

TvmWriter tvm_writer(const TvmDialect *dialect, const TvmTargetNode *target) {
    TvmWriter writer = {.dialect = dialect,
                        .target = target,
                        .definitions = tvm_vector(),
                        .functions = tvm_vector(),
                        .defined = tvm_table_of_texts(),
                        .uses = tvm_table(),
                        .analyzer = tvm_analyzer()};
    tvm_vector_push(writer.definitions,
                    TVM_FILL(dialect->preamble, ['a'] = tvm_decimal(TVM_KERNEL_BAD_INDEX),
                             ['b'] = tvm_decimal(TVM_KERNEL_CALL_FAILED),
                             ['c'] = tvm_decimal(TVM_KERNEL_ASSERT_FAILED),
                             ['d'] = tvm_decimal(TVM_KERNEL_ASSERT_BAD_INDEX)));
    return writer;
}

const char *tvm_writer_text(const TvmWriter *writer) {
    return tvm_format("%s%s", tvm_join(writer->definitions, ""), tvm_join(writer->functions, ""));
}

const char *tvm_source_text(const TvmDialect *dialect, const TvmArray *kernels, int64_t first,
                            int64_t step, const TvmTargetNode *target) {
    TvmWriter writer = tvm_writer(dialect, target);
    for (int64_t index = first; index < kernels->count; index += step) {
        writer.kernel = tvm_lower_kernel(tvm_at(kernels, index), (TvmAbilities){0});
        writer.inner_entries = 0;
        write_entry(&writer, tvm_kernel_symbol(kernels, index), tvm_kernel_inputs(writer.kernel),
                    writer.kernel->body);
    }
    return tvm_writer_text(&writer);
}
