/* csrc/codegen/source/stmt.c: statements as lines and blocks. */
#include "codegen/source/writer.h"

#include "tir/facts.h"

static void write_block(TvmWriter *writer, TvmStmt *body) {
    writer->routine.depth++;
    tvm_write_statement(writer, body);
    writer->routine.depth--;
}

static void write_with_binding(TvmWriter *writer, const TvmNode *unique, TvmTerm term,
                               TvmStmt *body) {
    tvm_bind_term(writer, unique, term);
    tvm_write_statement(writer, body);
    tvm_unbind_term(writer, unique);
}

static const char *with_counter(TvmWriter *writer, TvmNodeKind kind, TvmTerm counter,
                                TvmTerm other) {
    TvmApplication application = {.spelling = &writer->dialect->plain[kind],
                                  .dtype = kind == TVM_NODE_LT ? TVM_BOOL : counter.dtype,
                                  .operands = {counter, other}};
    return tvm_write_operation(writer, application).text;
}

static void open_loop(TvmWriter *writer, TvmTerm counter, TvmTerm first, TvmTerm limit) {
    TvmTerm one = tvm_literal(writer, tvm_int_of(counter.dtype, 1));
    const char *test = with_counter(writer, TVM_NODE_LT, counter, limit);
    const char *next = with_counter(writer, TVM_NODE_Add, counter, one);
    tvm_write_line(writer, "%s",
                   TVM_FILL(writer->dialect->loop, ['T'] = tvm_source_type(writer, counter.dtype),
                            ['N'] = counter.text, ['a'] = first.text, ['b'] = test, ['c'] = next));
}

void tvm_write_iterations(TvmWriter *writer, const TvmForNode *loop, TvmExpr *begin, TvmExpr *end) {
    tvm_begin_expressions(writer, &loop->header);
    TvmTerm first = tvm_write_steering(writer, &loop->header, tvm_write_index(writer, begin));
    TvmTerm limit = tvm_write_steering(writer, &loop->header, tvm_write_index(writer, end));
    tvm_end_expressions(writer);
    if (limit.kind == TVM_TERM_FORMULA)
        limit = tvm_declare(writer, tvm_fresh_temporary(writer), limit);
    TvmTerm counter = tvm_name_term(tvm_fresh_name(writer, loop->var), loop->var->dtype);
    open_loop(writer, counter, first, limit);

    size_t facts = tvm_analyzer_enter(writer->analyzer);
    tvm_assume_loop(writer->analyzer, loop->var, loop->min, loop->extent);
    tvm_bind_term(writer, loop->var, counter);
    write_block(writer, loop->body);
    tvm_table_set(writer->routine.bindings, loop->var, NULL);
    tvm_analyzer_leave(writer->analyzer, facts);
    tvm_write_line(writer, "}");
}

static void write_for(TvmWriter *writer, const TvmForNode *loop) {
    if (loop->kind == TVM_LOOP_PARALLEL && !writer->routine.is_parallel &&
        tvm_write_parallel_loop(writer, loop))
        return;
    tvm_write_iterations(writer, loop, loop->min, tvm_add(loop->min, loop->extent));
}

static void write_while(TvmWriter *writer, const TvmWhileNode *loop) {
    int64_t start = writer->routine.lines->count;
    tvm_write_line(writer, "for (;;) {");
    writer->routine.depth++;
    TvmTerm condition =
        tvm_write_steering(writer, &loop->header, tvm_write_isolated(writer, loop->condition));
    bool needs_statements = writer->routine.lines->count > start + 1;
    tvm_write_line(writer, "if (!%s) { break; }", tvm_term_at(condition, TVM_LEVEL_UNARY));
    writer->routine.depth--;
    if (!needs_statements) {
        tvm_unwrite_lines(writer, start);
        tvm_write_line(writer, "while (%s) {", condition.text);
    }
    write_block(writer, loop->body);
    tvm_write_line(writer, "}");
}

static void write_let(TvmWriter *writer, const TvmLetNode *let) {
    TvmTerm value = tvm_write_isolated(writer, let->value);
    size_t facts = tvm_analyzer_enter(writer->analyzer);
    if (tvm_dtype_equal(let->var->dtype, TVM_INDEX))
        tvm_assume_binding(writer->analyzer, let->var, let->value);
    write_with_binding(writer, let->var,
                       tvm_declare(writer, tvm_fresh_name(writer, let->var), value), let->body);
    tvm_analyzer_leave(writer->analyzer, facts);
}

static void write_if(TvmWriter *writer, const TvmIfNode *branch) {
    TvmTerm condition = tvm_write_isolated(writer, branch->condition);
    tvm_write_line(writer, "if (%s) {",
                   tvm_write_steering(writer, &branch->header, condition).text);
    write_block(writer, branch->if_true);
    if (!tvm_is_nothing(branch->if_false)) {
        tvm_write_line(writer, "} else {");
        write_block(writer, branch->if_false);
    }
    tvm_write_line(writer, "}");
}

/* The block lets arrays whose lives do not overlap share the stack. */
static void write_allocate(TvmWriter *writer, const TvmAllocateNode *allocate) {
    const TvmDialect *dialect = writer->dialect;
    TvmFootprint outside = writer->footprint;
    TvmPlacement placement = writer->gpu ? (TvmPlacement){NULL, tvm_gpu_elements(allocate->buffer)}
                                         : tvm_place_buffer(&writer->footprint, allocate->buffer);
    TvmTerm buffer = tvm_buffer_term(allocate->buffer, tvm_fresh_name(writer, allocate->buffer));
    const char *type = tvm_source_type(writer, buffer.dtype);
    if (placement.scratch_offset) {
        TvmTerm offset =
            tvm_write_isolated(writer, tvm_lower_expr(placement.scratch_offset, (TvmAbilities){0}));
        tvm_write_line(
            writer, "%s",
            TVM_FILL(
                dialect->scratch_array, ['T'] = type, ['N'] = buffer.text, ['a'] = offset.text));
        write_with_binding(writer, allocate->buffer, buffer, allocate->body);
    } else {
        const char *count =
            tvm_decimal(placement.stack_elements > 0 ? placement.stack_elements : 1);
        tvm_write_line(writer, "{");
        writer->routine.depth++;
        tvm_write_line(
            writer, "%s",
            TVM_FILL(dialect->stack_array, ['T'] = type, ['N'] = buffer.text, ['a'] = count));
        write_with_binding(writer, allocate->buffer, buffer, allocate->body);
        writer->routine.depth--;
        tvm_write_line(writer, "}");
    }
    writer->footprint = outside;
}

static void write_evaluate(TvmWriter *writer, const TvmEvaluateNode *evaluate) {
    const char *value = tvm_term_at(tvm_write_isolated(writer, evaluate->value), TVM_LEVEL_UNARY);
    tvm_write_unused(writer, value);
}

void tvm_write_statement(TvmWriter *writer, TvmStmt *statement) {
    tvm_check_depth();
    if (writer->gpu && tvm_write_device_statement(writer, statement)) return;
    switch (tvm_kind(statement)) {
    case TVM_NODE_Store: tvm_write_store(writer, TVM_CAST(Store, statement)); break;
    case TVM_NODE_For: write_for(writer, TVM_CAST(For, statement)); break;
    case TVM_NODE_While: write_while(writer, TVM_CAST(While, statement)); break;
    case TVM_NODE_AtomicAdd: tvm_write_atomic_add(writer, TVM_CAST(AtomicAdd, statement)); break;
    case TVM_NODE_Assert: tvm_write_assert(writer, TVM_CAST(Assert, statement)); break;
    case TVM_NODE_Prefetch: tvm_write_prefetch(writer, TVM_CAST(Prefetch, statement)); break;
    case TVM_NODE_Evaluate: write_evaluate(writer, TVM_CAST(Evaluate, statement)); break;
    case TVM_NODE_Let: write_let(writer, TVM_CAST(Let, statement)); break;
    case TVM_NODE_If: write_if(writer, TVM_CAST(If, statement)); break;
    case TVM_NODE_Allocate: write_allocate(writer, TVM_CAST(Allocate, statement)); break;
    case TVM_NODE_Seq: {
        const TvmArray *statements = TVM_CAST(Seq, statement)->statements;
        for (int64_t i = 0; i < statements->count; i++)
            tvm_write_statement(writer, tvm_at(statements, i));
        break;
    }
    default:
        tvm_raise("cannot write a %s in %s", tvm_kind_name(tvm_kind(statement)),
                  writer->dialect->name);
    }
}
