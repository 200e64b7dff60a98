/* csrc/codegen/source/operation.c: one operation, written in place or as a call of a helper.
 *
 *   float32     x * y
 *   int32       multiply_int32(x, y)
 *   float32x8   multiply_float32x8(x, y)
 *
 * Helpers and vector types are defined as they are first used. */
#include "codegen/source/writer.h"

#include <string.h>

enum { MOST_OPERANDS = sizeof((TvmApplication){0}.operands) / sizeof(TvmTerm) };
static const char *const parameters[MOST_OPERANDS] = {"a", "b", "c", "d", "e"};

typedef const char *Slots[TVM_SLOT_COUNT];

void tvm_define_once(TvmWriter *writer, const char *name, const char *text) {
    if (tvm_table_get(writer->defined, name)) return;
    tvm_table_set(writer->defined, name, name);
    tvm_vector_push(writer->definitions, text);
}

static const char *padded_lanes(DLDataType dtype) {
    int64_t padded = 1;
    while (padded < dtype.lanes)
        padded *= 2;
    return tvm_decimal(padded);
}

const char *tvm_source_type(TvmWriter *writer, DLDataType dtype) {
    const TvmDialect *dialect = writer->dialect;
    if (dtype.lanes == 1) return dialect->element_type(dtype);
    const char *name = tvm_dtype_text(dtype);
    if (tvm_table_get(writer->defined, name)) return name;
    bool is_wide = dtype.lanes > dialect->widest_whole;
    tvm_define_once(writer, name,
                    TVM_FILL(is_wide ? dialect->wide_vector_type : dialect->vector_type,
                             ['N'] = name, ['T'] = dialect->element_type(dtype),
                             ['L'] = tvm_decimal(dtype.lanes), ['P'] = padded_lanes(dtype)));
    return name;
}

static int operand_count(const TvmApplication *application) {
    int count = 0;
    while (count < MOST_OPERANDS && application->operands[count].text)
        count++;
    return count;
}

static DLDataType twin(DLDataType dtype, uint8_t code) {
    dtype.code = code;
    return dtype;
}

static void describe_element(const TvmWriter *writer, DLDataType dtype, Slots slots) {
    DLDataType promoted = {kDLUInt, dtype.bits < 32 ? 32 : dtype.bits, 1};
    slots['T'] = writer->dialect->element_type(dtype);
    slots['U'] = writer->dialect->element_type(promoted);
    slots['f'] = dtype.bits == 32 ? writer->dialect->float32_suffix : "";
    slots['W'] = tvm_decimal(dtype.bits);
    slots['L'] = tvm_decimal(dtype.lanes);
    slots['P'] = padded_lanes(dtype);
    slots['i'] = dtype.lanes == 1 ? "0" : "i";
}

/* `part` is the dialect's template for a lane of a vector, or for the whole of it. */
static void describe_parameters(const TvmApplication *application, const char *part, Slots slots) {
    for (int i = 0; i < operand_count(application); i++) {
        bool is_vector = application->operands[i].dtype.lanes > 1;
        slots['a' + i] = TVM_FILL(is_vector ? part : "$a", ['a'] = parameters[i], ['i'] = "i");
    }
    slots['r'] = TVM_FILL(part, ['a'] = "r", ['i'] = "i");
}

static const char *as_line(const char *statement) {
    return tvm_format("    %s\n", statement);
}

static const char *whole_statement(TvmWriter *writer, const TvmApplication *application) {
    const TvmDialect *dialect = writer->dialect;
    const char *template = application->spelling->whole;
    DLDataType dtype = application->dtype;
    Slots slots = {NULL};
    describe_element(writer, dtype, slots);
    describe_parameters(application, dialect->whole, slots);
    const DLDataType types[] = {dtype, twin(dtype, kDLUInt), twin(dtype, kDLInt)};
    static const char *const keys[] = {"$T", "$U", "$M"};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (!strstr(template, keys[i])) continue;
        slots[(int)keys[i][1]] =
            TVM_FILL(dialect->whole_type, ['a'] = tvm_source_type(writer, types[i]));
    }
    const char *text = tvm_fill(template, slots);
    return as_line(application->gives_nothing ? text : tvm_format("%s = %s;", slots['r'], text));
}

static const char *lane_statement(const TvmApplication *application, const Slots slots) {
    const char *element = tvm_fill(application->spelling->element, slots);
    if (application->gives_nothing) return element;
    if (application->dtype.lanes == 1) return tvm_format("return %s;", element);
    return tvm_format(application->gives_mask ? "%s = -(%s);" : "%s = %s;", slots['r'], element);
}

static const char *helper_body(TvmWriter *writer, const TvmApplication *application) {
    const TvmDialect *dialect = writer->dialect;
    const TvmSpelling *spelling = application->spelling;
    int lanes = application->dtype.lanes;
    Slots slots = {NULL};
    describe_element(writer, application->dtype, slots);
    describe_parameters(application, dialect->lane, slots);

    const char *body =
        spelling->body ? tvm_fill(spelling->body, slots) : lane_statement(application, slots);
    if (!spelling->body && lanes == 1) return as_line(body);
    if (!spelling->body) body = TVM_FILL(dialect->each_lane, ['L'] = slots['L'], ['B'] = body);
    body = as_line(body);
    if (spelling->whole && lanes > 1 && lanes <= dialect->widest_whole)
        body =
            TVM_FILL(dialect->either, ['a'] = whole_statement(writer, application), ['b'] = body,
                     ['c'] = tvm_fill(spelling->when ? spelling->when : dialect->has_whole, slots));
    if (application->gives_nothing) return body;
    return TVM_FILL(
        dialect->with_result, ['T'] = tvm_source_type(writer, application->dtype), ['B'] = body);
}

static const char *helper_parameters(TvmWriter *writer, const TvmApplication *application) {
    const TvmDialect *dialect = writer->dialect;
    const char *pointer = application->gives_nothing ? dialect->pointer : dialect->const_pointer;
    TvmVector *list = tvm_vector();
    for (int i = 0; i < operand_count(application); i++) {
        TvmTerm operand = application->operands[i];
        const char *template =
            operand.kind == TVM_TERM_BUFFER ? tvm_format("%s$N", pointer) : dialect->parameter;
        tvm_vector_push(
            list,
            TVM_FILL(
                template, ['T'] = tvm_source_type(writer, operand.dtype), ['N'] = parameters[i]));
    }
    return tvm_join(list, ", ");
}

static const char *helper_name(TvmWriter *writer, const TvmApplication *application) {
    const TvmSpelling *spelling = application->spelling;
    const char *subject = application->subject;
    const char *name =
        tvm_format("%s_%s", spelling->name, subject ? subject : tvm_dtype_text(application->dtype));
    if (tvm_table_get(writer->defined, name)) return name;
    const char *result =
        application->gives_nothing ? "void" : tvm_source_type(writer, application->dtype);
    const char *list = helper_parameters(writer, application);
    const char *body = helper_body(writer, application);
    tvm_define_once(
        writer, name,
        TVM_FILL(
            writer->dialect->helper, ['T'] = result, ['N'] = name, ['P'] = list, ['B'] = body));
    return name;
}

static TvmTerm call_helper(TvmWriter *writer, const TvmApplication *application) {
    TvmVector *arguments = tvm_vector();
    for (int i = 0; i < operand_count(application); i++)
        tvm_vector_push(arguments, application->operands[i].text);
    const char *text = tvm_format("%s(%s)%s", helper_name(writer, application),
                                  tvm_join(arguments, ", "), application->gives_nothing ? ";" : "");
    return (TvmTerm){.text = text, .dtype = application->dtype, .level = TVM_LEVEL_ATOM};
}

/* A small integer literal is an `int`, so one of two must say what they are computed in. */
static void give_literals_a_type(TvmWriter *writer, TvmApplication *application) {
    int count = operand_count(application);
    if (count < 2) return;
    TvmTerm *last = &application->operands[count - 1], *previous = last - 1;
    if (last->kind != TVM_TERM_LITERAL || previous->kind != TVM_TERM_LITERAL) return;
    if (!application->gives_nothing && tvm_is_integer(previous->dtype) && !writer->dialect->literal)
        *previous = TVM_OPERATE(writer, TVM_OP_CONVERT, previous->dtype, *previous);
}

static bool has_only_literals(const TvmApplication *application) {
    for (int i = 0; i < operand_count(application); i++) {
        if (application->operands[i].kind != TVM_TERM_LITERAL) return false;
    }
    return true;
}

static bool needs_helper(const TvmDialect *dialect, const TvmApplication *application) {
    bool takes_vectors = application->spelling == &dialect->operations[TVM_OP_CHOOSE];
    return application->spelling->level == TVM_LEVEL_NONE ||
           (application->dtype.lanes > 1 && !takes_vectors) ||
           (dialect->refuses_constant_overflow && has_only_literals(application));
}

TvmTerm tvm_write_operation(TvmWriter *writer, TvmApplication application) {
    if (writer->dialect->respell) application.spelling = writer->dialect->respell(&application);
    const TvmSpelling *spelling = application.spelling;
    bool is_helped = needs_helper(writer->dialect, &application);
    if (spelling->needs && (is_helped || !spelling->whole))
        tvm_define_once(writer, spelling->needs, spelling->needs);
    if (is_helped) return call_helper(writer, &application);

    give_literals_a_type(writer, &application);
    Slots slots = {NULL};
    describe_element(writer, application.dtype, slots);
    for (int i = 0; i < operand_count(&application); i++)
        slots['a' + i] =
            tvm_term_at(application.operands[i], i == 0 ? spelling->first : spelling->others);
    return (TvmTerm){.text = tvm_fill(spelling->element, slots),
                     .dtype = application.dtype,
                     .level = spelling->level};
}
