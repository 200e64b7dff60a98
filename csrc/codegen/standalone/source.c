/* csrc/codegen/standalone/source.c: the parts of an exported C file that are long: its kernels, and
 * its weights. */
#include "codegen/program/bundle.h"
#include "codegen/source/dialect.h"
#include "ir/register.h"

#include <string.h>

/* (parts). No symbol of the text is seen from another file. */
TVM_REGISTER(private_kernels, "codegen.private_kernels") {
    TvmBundle bundle = tvm_bundle(tvm_arg_object(args, 0, TVM_TYPE_ARRAY));
    TvmDialect dialect = tvm_c_dialect;
    dialect.external = "static TVM_APART ";
    const char *text = tvm_source_text(&dialect, bundle.kernels, 0, 1, bundle.target);
    return tvm_value_object(tvm_string(text));
}

/* (executable) */
TVM_REGISTER(weight_bytes, "codegen.weight_bytes") {
    const TvmProgram *program =
        &((const TvmExecutable *)tvm_arg_object(args, 0, tvm_executable_type()))->program;
    const char *bytes = program->weight_bytes ? program->weights : "";
    return tvm_value_object(tvm_string_of(bytes, (size_t)program->weight_bytes));
}

/* A question mark could start a trigraph, and a digit could lengthen the escape before it. */
static char *write_byte(char *end, unsigned char byte, unsigned char next) {
    if (byte >= ' ' && byte <= '~' && !strchr("\"\\?", byte)) {
        *end++ = (char)byte;
        return end;
    }
    bool is_padded = next >= '0' && next <= '7';
    *end++ = '\\';
    for (int shift = 6; shift >= 0; shift -= 3)
        if (is_padded || shift == 0 || byte >> shift) *end++ = (char)('0' + (byte >> shift & 7));
    return end;
}

/* (bytes, row length): a string literal and a comma for each row. Compilers read those many times
 * faster than lists of numbers. */
TVM_REGISTER(c_rows, "codegen.c_rows") {
    enum { LONGEST_ESCAPE = 4, ROW_PUNCTUATION = 4 };
    const TvmString *bytes = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    const unsigned char *data = (const unsigned char *)bytes->data;
    size_t size = bytes->size, row = (size_t)tvm_arg_int(args, 1);
    char *text = TVM_ALLOCATE(char, size *LONGEST_ESCAPE + (size / row + 1) * ROW_PUNCTUATION + 1);
    char *end = text;
    for (size_t first = 0; first < size; first += row) {
        *end++ = '"';
        for (size_t i = first; i < first + row && i < size; i++)
            end = write_byte(end, data[i], i + 1 < size ? data[i + 1] : 0);
        end = stpcpy(end, "\",\n");
    }
    return tvm_value_object(tvm_string_of(text, (size_t)(end - text)));
}
