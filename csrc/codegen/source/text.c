/* csrc/codegen/source/text.c: templates, literals, lines and names.
 *
 * A user's text reaches the source only through tvm_identifier and tvm_string_literal. */
#include "codegen/source/writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

enum { INDENT = 4, DEEPEST_INDENT = 24, FLOAT32_DIGITS = 9, FLOAT64_DIGITS = 17 };

/* Returns the length. With no `text` it only measures. */
static size_t fill_into(char *text, const char *template, const char *const *slots) {
    size_t length = 0;
    for (; *template; template ++) {
        bool is_slot = *template == '$';
        const char *piece = is_slot ? slots[(unsigned char)*++template] : template;
        if (!piece) tvm_raise("a template of the source has nothing for '$%c'", *template);
        size_t size = is_slot ? strlen(piece) : 1;
        for (size_t i = 0; text && i < size; i++)
            text[length + i] = piece[i];
        length += size;
    }
    return length;
}

const char *tvm_fill(const char *template, const char *const *slots) {
    char *text = TVM_ALLOCATE(char, fill_into(NULL, template, slots) + 1);
    fill_into(text, template, slots);
    return text;
}

const char *tvm_join(const TvmVector *texts, const char *separator) {
    size_t size = 1;
    for (int64_t i = 0; i < texts->count; i++)
        size += strlen(texts->items[i]) + strlen(separator);
    char *text = TVM_ALLOCATE(char, size), *end = text;
    for (int64_t i = 0; i < texts->count; i++)
        end = stpcpy(stpcpy(end, i > 0 ? separator : ""), texts->items[i]);
    return text;
}

const char *tvm_decimal(int64_t value) {
    return tvm_format("%" PRId64, value);
}

/* A question mark could start a trigraph. */
const char *tvm_string_literal(const char *text) {
    TvmVector *pieces = tvm_vector();
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++) {
        bool is_plain = *byte >= ' ' && *byte <= '~' && !strchr("\"\\?", *byte);
        tvm_vector_push(pieces, tvm_format(is_plain ? "%c" : "\\%03o", *byte));
    }
    return tvm_format("\"%s\"", tvm_join(pieces, ""));
}

static const char *integer_text(DLDataType dtype, int64_t value) {
    if (dtype.code == TVM_DTYPE_BOOL) return value ? "true" : "false";
    if (dtype.code == kDLUInt && dtype.bits >= 32)
        return tvm_format("%" PRIu64 "u", (uint64_t)value);
    return value == INT64_MIN ? "INT64_MIN" : tvm_decimal(value);
}

/* The host's locale chooses the decimal point, so the parts around it are taken separately. */
static const char *finite_text(double magnitude, int digits) {
    static const char numerals[] = "0123456789";
    const char *text = tvm_format("%.*g", digits, magnitude);
    int whole = (int)strspn(text, numerals);
    const char *rest = text + whole;
    if (*rest == 'e') return text;
    rest += strcspn(rest, numerals);
    return tvm_format("%.*s.%s", whole, text, *rest ? rest : "0");
}

static const char *float_text(DLDataType dtype, double value) {
    if (tvm_is_half(dtype)) {
        uint16_t bits = 0;
        tvm_element_store(dtype, &bits, tvm_value_float(value));
        return tvm_format("0x%04x", bits);
    }
    const char *sign = signbit(value) ? "-" : "";
    if (!isfinite(value))
        return tvm_format("%s%s%s", sign, dtype.bits == 64 ? "(double)" : "",
                          isnan(value) ? "NAN" : "INFINITY");
    return dtype.bits == 32 ? tvm_format("%s%sf", sign, finite_text(fabs(value), FLOAT32_DIGITS))
                            : tvm_format("%s%s", sign, finite_text(fabs(value), FLOAT64_DIGITS));
}

TvmTerm tvm_literal(const TvmWriter *writer, const TvmExpr *constant) {
    DLDataType dtype = constant->dtype;
    const char *text = tvm_is_float(dtype) ? float_text(dtype, TVM_CAST(FloatImm, constant)->value)
                                           : integer_text(dtype, TVM_CAST(IntImm, constant)->value);
    if (writer->dialect->literal) text = writer->dialect->literal(constant, text);
    return (TvmTerm){
        .text = text, .dtype = dtype, .level = TVM_LEVEL_UNARY, .kind = TVM_TERM_LITERAL};
}

const char *tvm_term_at(TvmTerm term, TvmLevel level) {
    return term.level > level ? tvm_format("(%s)", term.text) : term.text;
}

void tvm_write_line(TvmWriter *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = tvm_format_list(format, arguments);
    va_end(arguments);
    int depth = writer->routine.depth < DEEPEST_INDENT ? writer->routine.depth : DEEPEST_INDENT;
    tvm_vector_push(writer->routine.lines, tvm_format("%*s%s\n", INDENT * depth, "", text));
}

void tvm_unwrite_lines(TvmWriter *writer, int64_t count) {
    writer->routine.lines->count = count;
}

/* No keyword, macro or name of ours ends with an underscore. */
const char *tvm_fresh_name(TvmWriter *writer, const TvmNode *unique) {
    const TvmBufferNode *buffer = TVM_AS(Buffer, unique);
    const char *stem = tvm_identifier((buffer ? buffer->name : TVM_CAST(Var, unique)->name)->data);
    const char *reserved = writer->dialect->reserved_prefix;
    if (reserved && strncasecmp(stem, reserved, strlen(reserved)) == 0)
        stem = tvm_format("v%s", stem);
    const char *name = tvm_format("%s_", stem);
    int64_t *tried = tvm_table_get(writer->routine.names, name);
    while (tried && tvm_table_get(writer->routine.names, name))
        name = tvm_format("%s%" PRId64 "_", stem, ++*tried + 1);
    tvm_table_set(writer->routine.names, name, TVM_ALLOCATE(int64_t, 1));
    return name;
}

const char *tvm_fresh_temporary(TvmWriter *writer) {
    return tvm_format("t%" PRId64, ++writer->routine.temporaries);
}
