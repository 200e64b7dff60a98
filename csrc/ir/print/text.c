/* csrc/ir/print/text.c: the printer's output: lines, literals and names. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/error.h"
#include "ir/print/printer.h"
#include "ir/scalar.h"

enum { DEEPEST_INDENT = 40, MOST_SHOWINGS = 32, DOUBLE_DIGITS = 17 };

void tvm_print(TvmPrinter *printer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int written = vfprintf(printer->stream, format, arguments);
    va_end(arguments);
    if (written < 0) tvm_raise_out_of_memory();
}

void tvm_print_newline(TvmPrinter *printer) {
    int indent = printer->indent < DEEPEST_INDENT ? printer->indent : DEEPEST_INDENT;
    tvm_print(printer, "\n%*s", 2 * indent, "");
    printer->newlines++;
}

void tvm_printer_note_line(TvmPrinter *printer, const TvmStmt *statement) {
    if (!printer->lines || tvm_table_get(printer->lines, statement)) return;
    int64_t *line = TVM_ALLOCATE(int64_t, 1);
    *line = printer->newlines + 1;
    tvm_table_set(printer->lines, statement, line);
}

void tvm_print_quoted(TvmPrinter *printer, const TvmString *string) {
    tvm_print(printer, "\"");
    for (size_t i = 0; i < string->size; i++) {
        unsigned char byte = (unsigned char)string->data[i];
        if (byte < ' ') {
            tvm_print(printer, "\\%03d", byte);
        } else {
            tvm_print(printer, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
        }
    }
    tvm_print(printer, "\"");
}

/* The fewest digits that read back as the same value of the dtype. */
void tvm_print_real(TvmPrinter *printer, DLDataType dtype, double value) {
    if (isnan(value)) {
        tvm_print(printer, "%snan", printer->is_exact && signbit(value) ? "-" : "");
        return;
    }
    if (value == trunc(value) && fabs(value) < 1e9) {
        tvm_print(printer, "%.0f.0", value);
        return;
    }
    char text[32];
    for (int digits = 1; digits <= DOUBLE_DIGITS; digits++) {
        (void)snprintf(text, sizeof(text), "%.*g", digits, value);
        if (tvm_scalar_from_float(dtype, strtod(text, NULL)).as_float == value) break;
    }
    char *comma = strchr(text, ','); /* the host's locale chooses the decimal point */
    if (comma) *comma = '.';
    tvm_print(printer, "%s%s", text, strpbrk(text, ".ei") ? "" : ".0");
}

/* Adds one to the key's counter, and returns it. */
static int64_t count(TvmTable *counters, const void *key) {
    int64_t *counter = tvm_table_get(counters, key);
    if (!counter) {
        counter = TVM_ALLOCATE(int64_t, 1);
        tvm_table_set(counters, key, counter);
    }
    return ++*counter;
}

static bool reads_as_name(const char *name) {
    static const char reserved[] =
        " and break do else elseif end false for function goto if in inf "
        "local nan nil not or repeat return then true until while ";
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789.";
    return name[strspn(name, letters)] == '\0' && strspn(name, "0123456789.") == 0 &&
           !strstr(reserved, tvm_format(" %s ", name));
}

const char *tvm_printer_spelling(const TvmPrinter *printer, const char *name) {
    if (!printer->is_exact || !*name || reads_as_name(name)) return name;
    char *quoted = TVM_ALLOCATE(char, 2 * strlen(name) + sizeof("``")), *end = quoted;
    *end++ = '`';
    for (; *name; name++) {
        if (*name == '`' || *name == '\\') *end++ = '\\';
        *end++ = *name;
    }
    *end = '`';
    return quoted;
}

const char *tvm_printer_fresh_name(TvmPrinter *printer, const char *wanted) {
    const char *name = wanted;
    while (tvm_table_get(printer->suffixes, name)) {
        name = tvm_format("%s_%lld", wanted, (long long)count(printer->suffixes, wanted));
    }
    count(printer->suffixes, name);
    return name;
}

const char *tvm_printer_name(TvmPrinter *printer, const TvmNode *unique) {
    const char *name = tvm_table_get(printer->names, unique);
    if (name) return name;
    const TvmField *field = tvm_find_field(tvm_kind(unique), "name");
    const char *label = field ? TVM_FIELD_OF(string, unique, field)->data : "";
    name = tvm_printer_fresh_name(printer, *label ? label : "unnamed");
    name = tvm_printer_spelling(printer, name);
    tvm_table_set(printer->names, unique, name);
    return name;
}

bool tvm_printer_may_show(TvmPrinter *printer, const TvmNode *node) {
    return node->weight < TVM_HEAVY || count(printer->showings, node) <= MOST_SHOWINGS;
}

bool tvm_print_elided(TvmPrinter *printer, const TvmNode *node) {
    if (tvm_printer_may_show(printer, node)) return false;
    tvm_print(printer, "...");
    return true;
}

static void close_printer(void *resource) {
    TvmPrinter *printer = resource;
    (void)fclose(printer->stream);
    free(printer->text);
}

const char *tvm_node_text(const TvmNode *node) {
    return tvm_node_text_with_lines(node, NULL);
}

const char *tvm_node_text_with_lines(const TvmNode *node, TvmTable *lines) {
    TvmPrinter *printer = TVM_ALLOCATE(TvmPrinter, 1);
    printer->lines = lines;
    printer->stream = open_memstream(&printer->text, &printer->size);
    if (!printer->stream) tvm_raise_out_of_memory();
    tvm_pool_defer(close_printer, printer);
    printer->names = tvm_table();
    printer->suffixes = tvm_table_of_texts();
    printer->showings = tvm_table();
    printer->is_exact = TVM_IS(PrimFunc, node);
    tvm_print_root(printer, node);
    if (fflush(printer->stream) != 0) tvm_raise_out_of_memory();
    return printer->text;
}
