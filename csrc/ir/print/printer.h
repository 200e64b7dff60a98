/* csrc/ir/print/printer.h: what the parts of the printer share. */
#ifndef TVM_IR_PRINT_PRINTER_H
#define TVM_IR_PRINT_PRINTER_H

#include <stdio.h>

#include "ir/reflect.h"

typedef struct TvmPrinter {
    FILE *stream;
    char *text;
    size_t size;
    int indent;
    int64_t newlines;
    TvmTable *lines;    /* of statements; may be NULL */
    TvmTable *names;    /* of UNIQUE nodes, and of the graph values listed so far */
    TvmTable *suffixes; /* for each name in use, the last suffix tried on it */
    TvmTable *showings; /* how often each heavy node has been printed */
    int64_t listed;     /* the graph values so far */
    bool is_exact;      /* the root is a PrimFunc, whose text can be parsed back */
} TvmPrinter;

void tvm_print(TvmPrinter *printer, const char *format, ...) TVM_PRINTF(2);
void tvm_print_newline(TvmPrinter *printer);
/* Notes that the statement starts on the current line. */
void tvm_printer_note_line(TvmPrinter *printer, const TvmStmt *statement);
void tvm_print_quoted(TvmPrinter *printer, const TvmString *string);
void tvm_print_real(TvmPrinter *printer, DLDataType dtype, double value);
/* The name, between backquotes if the text is exact and it would not read as a name. */
const char *tvm_printer_spelling(const TvmPrinter *printer, const char *name);

/* `wanted`, with a suffix if it is already in use. */
const char *tvm_printer_fresh_name(TvmPrinter *printer, const char *wanted);
const char *tvm_printer_name(TvmPrinter *printer, const TvmNode *unique);
/* Counts a showing, and returns false once a heavy node has been shown too often. */
bool tvm_printer_may_show(TvmPrinter *printer, const TvmNode *node);
/* If the node may not be shown, prints "..." and returns true. */
bool tvm_print_elided(TvmPrinter *printer, const TvmNode *node);

/* A UNIQUE node is described if it is the root, and otherwise only named. */
void tvm_print_root(TvmPrinter *printer, const TvmNode *node);
void tvm_print_node(TvmPrinter *printer, const TvmNode *node);
void tvm_print_fields(TvmPrinter *printer, const TvmNode *node);  /* Kind { field = ... } */
void tvm_print_items(TvmPrinter *printer, const TvmArray *items); /* a, b, c */
void tvm_print_value(TvmPrinter *printer, TvmValue value);
void tvm_print_shaped(TvmPrinter *printer, DLDataType dtype, const TvmArray *shape);
void tvm_print_params(TvmPrinter *printer, const TvmArray *params); /* (A: float32[n], ...) */

void tvm_print_expr(TvmPrinter *printer, const TvmExpr *expr);
/* The same where the place gives the dtype, so that a constant need not. */
void tvm_print_typed_expr(TvmPrinter *printer, const TvmExpr *expr);
void tvm_print_stmt(TvmPrinter *printer, const TvmStmt *statement);
void tvm_print_cooperation(TvmPrinter *printer, const TvmStmt *statement);
void tvm_print_prim_func(TvmPrinter *printer, const TvmPrimFuncNode *func);
void tvm_print_graph(TvmPrinter *printer, const TvmNode *value);
void tvm_print_open_type(TvmPrinter *printer, const TvmOpenTypeNode *type);
void tvm_print_function(TvmPrinter *printer, const TvmFunctionNode *function);

#endif
