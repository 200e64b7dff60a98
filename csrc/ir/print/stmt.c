/* csrc/ir/print/stmt.c: prints statements and loop functions, in the manner of Lua.
 *
 *   function double(A: float32[n], B: float32[n])
 *     for i in parallel(n) do
 *       B[i] = A[i] * 2.0
 *     end
 *   end */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/print/printer.h"

static void print_between(TvmPrinter *printer, const char *before, const TvmNode *node,
                          const char *after) {
    tvm_print(printer, "%s", before);
    tvm_print_node(printer, node);
    tvm_print(printer, "%s", after);
}

/* Prints the body on indented lines, and starts the next line with `closing`. */
static void print_block(TvmPrinter *printer, const TvmStmt *body, const char *closing) {
    if (!tvm_is_nothing(body)) {
        printer->indent++;
        tvm_print_newline(printer);
        tvm_print_stmt(printer, body);
        printer->indent--;
    }
    tvm_print_newline(printer);
    tvm_print(printer, "%s", closing);
}

static void print_store(TvmPrinter *printer, const TvmStoreNode *store) {
    tvm_print_expr(printer, TVM_NEW(Load, .buffer = store->buffer, .indices = store->indices,
                                    .predicate = store->predicate));
    tvm_print(printer, " = ");
    tvm_print_typed_expr(printer, store->value);
}

static void print_prefetch(TvmPrinter *printer, const TvmPrefetchNode *prefetch) {
    print_between(printer, "prefetch(", tvm_load(prefetch->buffer, prefetch->indices, NULL), ", ");
    tvm_print(printer, "%d)", (int)prefetch->locality);
}

static void print_for(TvmPrinter *printer, const TvmForNode *loop) {
    const char *kind = tvm_enum_texts(TVM_FIELD_LoopKind)[loop->kind];
    print_between(printer, "for ", loop->var, " in ");
    tvm_print(printer, "%s(", loop->kind == TVM_LOOP_SERIAL ? "range" : kind);
    if (!tvm_is_int(loop->min, 0)) print_between(printer, "", loop->min, ", ");
    print_between(printer, "", tvm_add(loop->min, loop->extent), ") do");
    print_block(printer, loop->body, "end");
}

static void print_if(TvmPrinter *printer, const TvmIfNode *branch) {
    for (;;) {
        print_between(printer, "if ", branch->condition, " then");
        bool has_else = !tvm_is_nothing(branch->if_false);
        print_block(printer, branch->if_true, has_else ? "else" : "end");
        if (!has_else) return;
        if (!TVM_IS(If, branch->if_false) || !tvm_printer_may_show(printer, branch->if_false))
            break;
        branch = TVM_CAST(If, branch->if_false);
    }
    print_block(printer, branch->if_false, "end");
}

static void print_sequence(TvmPrinter *printer, const TvmArray *statements) {
    if (statements->count == 0) tvm_print(printer, "do end");
    for (int64_t i = 0; i < statements->count; i++) {
        if (i > 0) tvm_print_newline(printer);
        const TvmStmt *statement = tvm_at(statements, i);
        bool has_scope = TVM_IS(Let, statement) || TVM_IS(Allocate, statement);
        if (has_scope && i < statements->count - 1) {
            tvm_print(printer, "do");
            print_block(printer, statement, "end");
        } else {
            tvm_print_stmt(printer, statement);
        }
    }
}

static void print_allocation(TvmPrinter *printer, const TvmBufferNode *buffer) {
    print_between(printer, "local ", &buffer->header, " = allocate(");
    tvm_print_shaped(printer, buffer->header.dtype, buffer->shape);
    if (buffer->scope != TVM_SCOPE_GLOBAL) {
        tvm_print(printer, ", \"%s\"", tvm_enum_texts(TVM_FIELD_Scope)[buffer->scope]);
    }
    if (buffer->strides->count > 0) {
        tvm_print(printer, ", strides[");
        tvm_print_items(printer, buffer->strides);
        tvm_print(printer, "]");
    }
    tvm_print(printer, ")");
}

/* Prints a chain of Lets and Allocates as lines, and returns the statement that it ends with. */
static const TvmStmt *print_locals(TvmPrinter *printer, const TvmStmt *statement) {
    for (;;) {
        tvm_printer_note_line(printer, statement);
        const TvmLetNode *let = TVM_AS(Let, statement);
        const TvmAllocateNode *allocate = TVM_AS(Allocate, statement);
        if (let) {
            print_between(printer, "local ", let->var, " = ");
            tvm_print_expr(printer, let->value);
            statement = let->body;
        } else if (allocate) {
            print_allocation(printer, TVM_CAST(Buffer, allocate->buffer));
            statement = allocate->body;
        } else {
            return statement;
        }
        tvm_print_newline(printer);
    }
}

static void print_packed_call(TvmPrinter *printer, const TvmCallPackedNode *call) {
    tvm_print(printer, "call_packed(");
    tvm_print_quoted(printer, call->name);
    if (call->args->count > 0) tvm_print(printer, ", ");
    tvm_print_items(printer, call->args);
    tvm_print(printer, ")");
}

static void print_atomic_add(TvmPrinter *printer, const TvmAtomicAddNode *add) {
    print_between(printer, "atomic_add(", add->buffer, ", ");
    for (int64_t i = 0; i < add->indices->count; i++)
        print_between(printer, "", tvm_at(add->indices, i), ", ");
    print_between(printer, "", add->value, ")");
}

static void print_assert(TvmPrinter *printer, const TvmAssertNode *check) {
    print_between(printer, "check(", check->condition, ", ");
    tvm_print_quoted(printer, check->message);
    if (check->culprits->count > 0) tvm_print(printer, ", ");
    tvm_print_items(printer, check->culprits);
    tvm_print(printer, ")");
}

void tvm_print_stmt(TvmPrinter *printer, const TvmStmt *statement) {
    tvm_check_depth();
    statement = print_locals(printer, statement);
    if (tvm_print_elided(printer, statement)) return;
    switch (tvm_kind(statement)) {
    case TVM_NODE_Store: print_store(printer, TVM_CAST(Store, statement)); break;
    case TVM_NODE_For: print_for(printer, TVM_CAST(For, statement)); break;
    case TVM_NODE_While:
        print_between(printer, "while ", TVM_CAST(While, statement)->condition, " do");
        print_block(printer, TVM_CAST(While, statement)->body, "end");
        break;
    case TVM_NODE_AtomicAdd: print_atomic_add(printer, TVM_CAST(AtomicAdd, statement)); break;
    case TVM_NODE_Assert: print_assert(printer, TVM_CAST(Assert, statement)); break;
    case TVM_NODE_If: print_if(printer, TVM_CAST(If, statement)); break;
    case TVM_NODE_Seq: print_sequence(printer, TVM_CAST(Seq, statement)->statements); break;
    case TVM_NODE_Specialize:
        tvm_print(printer, "specialize(");
        tvm_print_items(printer, TVM_CAST(Specialize, statement)->conditions);
        tvm_print(printer, ") do");
        print_block(printer, TVM_CAST(Specialize, statement)->body, "end");
        break;
    case TVM_NODE_Pragma:
        tvm_print(printer, "pragma(");
        tvm_print_value(printer, tvm_value_object(TVM_CAST(Pragma, statement)->key));
        tvm_print(printer, ", ");
        tvm_print_value(printer, TVM_CAST(Pragma, statement)->value);
        tvm_print(printer, ") do");
        print_block(printer, TVM_CAST(Pragma, statement)->body, "end");
        break;
    case TVM_NODE_Prefetch: print_prefetch(printer, TVM_CAST(Prefetch, statement)); break;
    case TVM_NODE_Evaluate:
        print_between(printer, "evaluate(", TVM_CAST(Evaluate, statement)->value, ")");
        break;
    case TVM_NODE_CallPacked: print_packed_call(printer, TVM_CAST(CallPacked, statement)); break;
    default: tvm_print_cooperation(printer, statement);
    }
}

void tvm_print_prim_func(TvmPrinter *printer, const TvmPrimFuncNode *func) {
    tvm_print(printer, "function%s%s", func->name->size ? " " : "",
              tvm_printer_spelling(printer, func->name->data));
    tvm_print_params(printer, func->params);
    printer->indent++;
    for (int64_t i = 0; i < func->requirements->count; i++) {
        const TvmRequirementNode *requirement = TVM_AS(Requirement, tvm_at(func->requirements, i));
        tvm_print_newline(printer);
        print_between(printer, "assert(", requirement->condition, ", ");
        tvm_print_quoted(printer, requirement->message);
        tvm_print(printer, ")");
    }
    for (int64_t i = 0; i < func->in_place->count; i++) {
        const TvmInPlaceNode *pair = TVM_CAST(InPlace, tvm_at(func->in_place, i));
        tvm_print_newline(printer);
        print_between(printer, "may_overwrite(", pair->output, ", ");
        print_between(printer, "", pair->input, ")");
    }
    printer->indent--;
    print_block(printer, func->body, "end");
}
