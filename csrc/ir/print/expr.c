/* csrc/ir/print/expr.c: prints an expression, with Lua's operators and precedence.
 *
 * A large part that is used twice gets a name, and so does a part that is very deep, which bounds
 * both the text and the recursion:
 *
 *   share(t = <a large part>, t * t)
 *
 * In exact text, a constant has the dtype of the operands beside it. If they are constants too, it
 * is an int64 or a float32, unless it is written as const(1, "int32"). */
#include "ir/expr.h"
#include "ir/print/printer.h"
#include "ir/visit.h"

enum { LARGEST_REPEAT = 32, DEEPEST_INLINE = 64 };

typedef enum Precedence {
    LOOSEST,
    OR,
    AND,
    COMPARISON,
    BIT_OR,
    BIT_XOR,
    BIT_AND,
    SHIFT,
    SUM,
    PRODUCT,
    UNARY,
    FUNCTION /* written as a call */
} Precedence;

typedef struct Syntax {
    const char *text;
    Precedence precedence;
} Syntax;

static const Syntax binary_syntax[] = {
    [TVM_NODE_Add] = {"+", SUM},
    [TVM_NODE_Sub] = {"-", SUM},
    [TVM_NODE_Mul] = {"*", PRODUCT},
    [TVM_NODE_Div] = {"/", PRODUCT},
    [TVM_NODE_Mod] = {"truncmod", FUNCTION},
    [TVM_NODE_FloorDiv] = {"//", PRODUCT},
    [TVM_NODE_FloorMod] = {"%", PRODUCT},
    [TVM_NODE_Min] = {"min", FUNCTION},
    [TVM_NODE_Max] = {"max", FUNCTION},
    [TVM_NODE_EQ] = {"==", COMPARISON},
    [TVM_NODE_NE] = {"~=", COMPARISON},
    [TVM_NODE_LT] = {"<", COMPARISON},
    [TVM_NODE_LE] = {"<=", COMPARISON},
    [TVM_NODE_And] = {"and", AND},
    [TVM_NODE_Or] = {"or", OR},
};

static Syntax call_syntax(TvmIntrinsic intrinsic) {
    switch (intrinsic) {
    case TVM_CALL_BITWISE_AND: return (Syntax){"&", BIT_AND};
    case TVM_CALL_BITWISE_OR: return (Syntax){"|", BIT_OR};
    case TVM_CALL_BITWISE_XOR: return (Syntax){"~", BIT_XOR};
    case TVM_CALL_SHIFT_LEFT: return (Syntax){"<<", SHIFT};
    case TVM_CALL_SHIFT_RIGHT: return (Syntax){">>", SHIFT};
    default: return (Syntax){tvm_enum_texts(TVM_FIELD_Intrinsic)[intrinsic], FUNCTION};
    }
}

/* ---- Choosing the parts to name ---- */

typedef struct Part {
    int64_t uses;
    int64_t size, depth; /* as printed, in nodes */
    const char *name;
} Part;

typedef struct Writer {
    TvmPrinter *printer;
    TvmTable *parts; /* NULL for a light expression */
    TvmVector *named;
    Part *measured;
} Writer;

static void count_use(TvmNode *child, void *data) {
    const Writer *writer = data;
    ((Part *)tvm_table_get(writer->parts, child))->uses++;
}

static void add_part(TvmNode *node, void *data) {
    const Writer *writer = data;
    tvm_table_set(writer->parts, node, TVM_ALLOCATE(Part, 1));
    tvm_visit_children(node, count_use, data);
}

static void measure_child(TvmNode *child, void *data) {
    const Writer *writer = data;
    const Part *part = tvm_table_get(writer->parts, child);
    Part *parent = writer->measured;
    parent->size += part->size;
    if (part->depth >= parent->depth) parent->depth = part->depth + 1;
}

static void name_if_large(TvmNode *node, void *data) {
    Writer *writer = data;
    Part *part = writer->measured = tvm_table_get(writer->parts, node);
    part->size = 1;
    tvm_visit_children(node, measure_child, writer);
    bool repeats = part->uses > 1 && part->size > LARGEST_REPEAT;
    if (!tvm_is_expr(node) || !(repeats || part->depth > DEEPEST_INLINE)) return;
    *part = (Part){.size = 1, .name = tvm_printer_fresh_name(writer->printer, "t")};
    tvm_vector_push(writer->named, node);
}

/* ---- Writing ---- */

static void write_in_full(const Writer *writer, const TvmExpr *expr, Precedence context);

static bool is_usual(DLDataType dtype) {
    return dtype.code == TVM_DTYPE_BOOL || tvm_dtype_equal(dtype, TVM_INDEX) ||
           tvm_dtype_equal(dtype, TVM_FLOAT32);
}

/* `context` is the loosest operator that needs no parentheses here. `is_typed`: the place gives
 * the dtype. */
static void write_part(const Writer *writer, const TvmExpr *expr, Precedence context,
                       bool is_typed) {
    const Part *part = writer->parts ? tvm_table_get(writer->parts, expr) : NULL;
    if (part && part->name) {
        tvm_print(writer->printer, "%s", part->name);
    } else if (writer->printer->is_exact && !is_typed && tvm_is_literal(expr) &&
               !is_usual(expr->dtype)) {
        tvm_print(writer->printer, "const(");
        write_in_full(writer, expr, LOOSEST);
        tvm_print(writer->printer, ", \"%s\")", tvm_dtype_text(expr->dtype));
    } else {
        write_in_full(writer, expr, context);
    }
}

static void write_after(const Writer *writer, const char *text, const TvmExpr *expr) {
    tvm_print(writer->printer, "%s", text);
    write_part(writer, expr, LOOSEST, false);
}

/* Whether the last of the operands that are not constants or conditions has this one's dtype. */
static bool is_typed_by_others(const TvmArray *operands, int64_t position) {
    for (int64_t i = operands->count - 1; i >= 0; i--) {
        const TvmExpr *other = tvm_at(operands, i);
        if (tvm_is_expr(other) && !tvm_is_literal(other) && other->dtype.code != TVM_DTYPE_BOOL)
            return tvm_dtype_equal(other->dtype, tvm_at(operands, position)->dtype);
    }
    return false;
}

static void write_operand(const Writer *writer, const TvmArray *operands, int64_t position,
                          Precedence context) {
    write_part(writer, tvm_at(operands, position), context, is_typed_by_others(operands, position));
}

static void write_call(const Writer *writer, const char *name, const TvmArray *operands) {
    tvm_print(writer->printer, "%s(", name);
    for (int64_t i = 0; i < operands->count; i++) {
        if (i > 0) tvm_print(writer->printer, ", ");
        write_operand(writer, operands, i, LOOSEST);
    }
    tvm_print(writer->printer, ")");
}

static void write_operator(const Writer *writer, Syntax syntax, const TvmArray *operands,
                           Precedence context) {
    if (syntax.precedence == FUNCTION) {
        write_call(writer, syntax.text, operands);
        return;
    }
    bool needs_parentheses = syntax.precedence < context;
    if (needs_parentheses) tvm_print(writer->printer, "(");
    write_operand(writer, operands, 0, syntax.precedence + (syntax.precedence == COMPARISON));
    tvm_print(writer->printer, " %s ", syntax.text);
    write_operand(writer, operands, 1, syntax.precedence + 1);
    if (needs_parentheses) tvm_print(writer->printer, ")");
}

static void write_integer(TvmPrinter *printer, const TvmIntImmNode *constant) {
    if (constant->header.dtype.code == TVM_DTYPE_BOOL) {
        tvm_print_value(printer, tvm_value_bool(constant->value));
    } else if (constant->header.dtype.code == kDLUInt) {
        tvm_print(printer, "%llu", (unsigned long long)constant->value);
    } else {
        tvm_print_value(printer, tvm_value_int(constant->value));
    }
}

static void write_load(const Writer *writer, const TvmLoadNode *load) {
    if (load->predicate) write_after(writer, "when(", load->predicate);
    tvm_print(writer->printer, "%s%s%s", load->predicate ? ", " : "",
              tvm_printer_name(writer->printer, load->buffer), load->indices->count ? "" : "[]");
    for (int64_t i = 0; i < load->indices->count; i++) {
        write_after(writer, "[", tvm_at(load->indices, i));
        tvm_print(writer->printer, "]");
    }
    if (load->predicate) tvm_print(writer->printer, ")");
}

static void write_intrinsic(const Writer *writer, const TvmCallNode *call, Precedence context) {
    if (call->intrinsic != TVM_CALL_REINTERPRET) {
        write_operator(writer, call_syntax(call->intrinsic), call->args, context);
        return;
    }
    tvm_print(writer->printer, "reinterpret(\"%s\"", tvm_dtype_text(call->header.dtype));
    write_after(writer, ", ", tvm_at(call->args, 0));
    tvm_print(writer->printer, ")");
}

static void write_foreign(const Writer *writer, const TvmForeignNode *call) {
    static const char *const functions[][2] = {
        [TVM_LINK_PACKED] = {"call_packed_as", "call_pure_packed"},
        [TVM_LINK_EXTERN] = {"call_extern", "call_pure_extern"},
        [TVM_LINK_LLVM] = {"call_llvm_intrin", "call_llvm_pure_intrin"},
    };
    tvm_print(writer->printer, "%s(\"%s\", ", functions[call->linkage][call->is_pure],
              call->is_void ? "void" : tvm_dtype_text(call->header.dtype));
    tvm_print_quoted(writer->printer, call->callee);
    for (int64_t i = 0; i < call->args->count; i++)
        write_after(writer, ", ", tvm_at(call->args, i));
    if (writer->printer->is_exact && call->site != 0)
        tvm_print(writer->printer, ", site = %lld", (long long)call->site);
    tvm_print(writer->printer, ")");
}

static void write_address(const Writer *writer, const TvmAddressNode *address) {
    write_after(writer, "address_of(", address->element);
    tvm_print(writer->printer, "%s)", address->is_written ? ", \"w\"" : "");
}

static void write_bind(const Writer *writer, const TvmBindNode *bind) {
    write_after(writer, "let(", bind->var);
    write_after(writer, " = ", bind->value);
    write_after(writer, ", ", bind->body);
    tvm_print(writer->printer, ")");
}

static void write_reduce(const Writer *writer, const TvmReduceNode *reduce) {
    const TvmString *name = TVM_CAST(Reducer, reduce->reducer)->name;
    tvm_print(writer->printer, "%s", name->size ? name->data : "reduce");
    write_after(writer, "(", reduce->source);
    tvm_print(writer->printer, ", { axis = ");
    tvm_print_value(writer->printer, reduce->axis->count == 1 ? reduce->axis->items[0]
                                                              : tvm_value_object(reduce->axis));
    tvm_print(writer->printer, " })");
}

/* The node's children, and then `last` unless that is NULL. */
static TvmArray *operands_of(const TvmExpr *expr, TvmExpr *last) {
    TvmVector *children = tvm_children(expr);
    if (last) tvm_vector_push(children, last);
    return tvm_vector_to_list(children);
}

static void write_in_full(const Writer *writer, const TvmExpr *expr, Precedence context) {
    TvmPrinter *printer = writer->printer;
    TvmNodeKind kind = tvm_kind(expr);
    if (tvm_as_binary(expr)) {
        bool truncates = kind == TVM_NODE_Div && tvm_is_integer(expr->dtype);
        Syntax syntax = truncates ? (Syntax){"truncdiv", FUNCTION} : binary_syntax[kind];
        write_operator(writer, syntax, operands_of(expr, NULL), context);
        return;
    }
    switch (kind) {
    case TVM_NODE_Var: tvm_print(printer, "%s", tvm_printer_name(printer, expr)); break;
    case TVM_NODE_IntImm: write_integer(printer, TVM_CAST(IntImm, expr)); break;
    case TVM_NODE_FloatImm:
        tvm_print_real(printer, expr->dtype, TVM_CAST(FloatImm, expr)->value);
        break;
    case TVM_NODE_Not:
        tvm_print(printer, "not ");
        write_part(writer, TVM_CAST(Not, expr)->a, UNARY, false);
        break;
    case TVM_NODE_Cast:
        write_call(writer, tvm_dtype_text(expr->dtype), operands_of(expr, NULL));
        break;
    case TVM_NODE_Select: write_call(writer, "if_then_else", operands_of(expr, NULL)); break;
    case TVM_NODE_Call: write_intrinsic(writer, TVM_CAST(Call, expr), context); break;
    case TVM_NODE_Foreign: write_foreign(writer, TVM_CAST(Foreign, expr)); break;
    case TVM_NODE_Text: tvm_print_quoted(printer, TVM_CAST(Text, expr)->text); break;
    case TVM_NODE_Address: write_address(writer, TVM_CAST(Address, expr)); break;
    case TVM_NODE_Bind: write_bind(writer, TVM_CAST(Bind, expr)); break;
    case TVM_NODE_Ramp:
    case TVM_NODE_Broadcast:
        write_call(writer, kind == TVM_NODE_Ramp ? "ramp" : "broadcast",
                   operands_of(expr, tvm_int(expr->dtype.lanes)));
        break;
    case TVM_NODE_Load: write_load(writer, TVM_CAST(Load, expr)); break;
    case TVM_NODE_Read: {
        const TvmReadNode *read = TVM_CAST(Read, expr);
        write_call(writer, tvm_printer_name(printer, read->tensor), read->indices);
        break;
    }
    case TVM_NODE_Reduce: write_reduce(writer, TVM_CAST(Reduce, expr)); break;
    default: write_call(writer, tvm_kind_name(kind), operands_of(expr, NULL));
    }
}

static void print_expr(TvmPrinter *printer, const TvmExpr *expr, bool is_typed) {
    Writer writer = {.printer = printer, .named = tvm_vector()};
    if (expr->weight >= TVM_HEAVY) {
        writer.parts = tvm_table();
        tvm_walk(expr, add_part, &writer);
        tvm_walk(expr, name_if_large, &writer);
    }
    for (int64_t i = 0; i < writer.named->count; i++) {
        write_after(&writer, i == 0 ? "share(" : "", writer.named->items[i]);
        tvm_print(printer, " = ");
        write_in_full(&writer, writer.named->items[i], LOOSEST);
        tvm_print(printer, ", ");
    }
    write_part(&writer, expr, LOOSEST, is_typed);
    if (writer.named->count > 0) tvm_print(printer, ")");
}

void tvm_print_expr(TvmPrinter *printer, const TvmExpr *expr) {
    print_expr(printer, expr, false);
}

void tvm_print_typed_expr(TvmPrinter *printer, const TvmExpr *expr) {
    print_expr(printer, expr, true);
}
