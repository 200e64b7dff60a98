/* csrc/codegen/source/expr.c: expressions as terms, with a temporary for what is shared or long. */
#include "codegen/source/writer.h"

#include "ir/reflect.h"
#include "ir/visit.h"

#include <string.h>

/* Temporaries also keep the brackets of a deep expression within a compiler's limits. */
enum { LONGEST_TERM = 80 };

/* ---- Variables and temporaries ---- */

void tvm_bind_term(TvmWriter *writer, const TvmNode *unique, TvmTerm term) {
    TvmTerm *binding = TVM_ALLOCATE(TvmTerm, 1);
    *binding = term;
    binding->is_used = false;
    tvm_table_set(writer->routine.bindings, unique, binding);
}

TvmExpr *tvm_index_named(TvmWriter *writer, const char *name) {
    TvmExpr *var = tvm_var("", TVM_INDEX);
    tvm_bind_term(writer, var, tvm_name_term(name, TVM_INDEX));
    return var;
}

void tvm_write_unused(TvmWriter *writer, const char *value) {
    const char *unused = writer->dialect->unused;
    if (unused) tvm_write_line(writer, "%s", TVM_FILL(unused, ['a'] = value));
}

void tvm_unbind_term(TvmWriter *writer, const TvmNode *unique) {
    const TvmTerm *term = tvm_table_get(writer->routine.bindings, unique);
    if (!term->is_used) tvm_write_unused(writer, term->text);
    tvm_table_set(writer->routine.bindings, unique, NULL);
}

TvmTerm tvm_bound_term(const TvmWriter *writer, const TvmNode *unique) {
    TvmTerm *term = tvm_defined(writer->kernel, writer->routine.bindings, unique);
    term->is_used = true;
    return *term;
}

TvmTerm tvm_declare(TvmWriter *writer, const char *name, TvmTerm value) {
    const char *type = tvm_source_type(writer, value.dtype);
    tvm_write_line(
        writer, "%s",
        TVM_FILL(writer->dialect->declaration, ['T'] = type, ['N'] = name, ['a'] = value.text));
    return tvm_name_term(name, value.dtype);
}

static const bool is_shared[] = {false, true};

static void note_use(TvmNode *node, void *uses) {
    if (tvm_is_stmt(node) || node->weight <= 1) return;
    bool was_seen = tvm_table_get(uses, node) != NULL;
    tvm_table_set(uses, node, &is_shared[was_seen]);
    if (!was_seen) tvm_visit_children(node, note_use, uses);
}

void tvm_begin_expressions(TvmWriter *writer, const TvmNode *root) {
    tvm_sharing_open(writer->routine.sharing);
    tvm_visit_children(root, note_use, writer->uses);
}

void tvm_end_expressions(TvmWriter *writer) {
    tvm_sharing_close(writer->routine.sharing);
    tvm_table_clear(writer->uses);
}

/* ---- Operations ---- */

static TvmTerm write_unary(TvmWriter *writer, TvmOperation operation, TvmTerm term, DLDataType to) {
    const char *subject = tvm_format("%s_to_%s", tvm_dtype_text(term.dtype), tvm_dtype_text(to));
    return tvm_write_operation(writer,
                               (TvmApplication){.spelling = &writer->dialect->operations[operation],
                                                .dtype = to,
                                                .subject = subject,
                                                .operands = {term}});
}

static bool has_operation(const TvmWriter *writer, TvmOperation operation) {
    return writer->dialect->operations[operation].name != NULL;
}

TvmTerm tvm_write_conversion(TvmWriter *writer, TvmTerm term, DLDataType to) {
    if (tvm_dtype_equal(term.dtype, to)) return term;
    if (tvm_is_half(term.dtype) || tvm_is_half(to))
        return write_unary(writer, tvm_is_half(to) ? TVM_OP_TO_FLOAT16 : TVM_OP_FROM_FLOAT16, term,
                           to);
    if (tvm_dtype_equal(term.dtype, TVM_INT32) && tvm_is_integer(to) && to.bits == 64 &&
        has_operation(writer, TVM_OP_EXTEND_SIGN))
        return write_unary(writer, TVM_OP_EXTEND_SIGN, term, to);
    bool narrows = tvm_is_float(term.dtype) && tvm_is_float(to) && to.bits < term.dtype.bits;
    return write_unary(writer, narrows ? TVM_OP_NARROW : TVM_OP_CONVERT, term, to);
}

static TvmTerm write_reinterpretation(TvmWriter *writer, TvmTerm term, DLDataType to) {
    TvmOperation operation = tvm_is_float(to) ? TVM_OP_FLOAT_OF_BITS : TVM_OP_BITS_OF_FLOAT;
    bool is_of_float = to.bits > 16 && (tvm_is_float(to) || tvm_is_float(term.dtype));
    if (!is_of_float || !has_operation(writer, operation)) operation = TVM_OP_REINTERPRET;
    return write_unary(writer, operation, term, to);
}

/* Masks are combined at the width of the first. `b` may be NULL. */
static TvmTerm write_logical(TvmWriter *writer, const TvmSpelling *spelling, TvmExpr *a,
                             TvmExpr *b) {
    TvmApplication application = {spelling, .gives_mask = true,
                                  .operands = {tvm_write_expr(writer, a)}};
    application.dtype = application.operands[0].dtype;
    if (b)
        application.operands[1] =
            tvm_write_conversion(writer, tvm_write_expr(writer, b), application.dtype);
    return tvm_write_operation(writer, application);
}

static bool is_modest(TvmWriter *writer, TvmExpr *operand, int64_t limit) {
    TvmBounds bounds = tvm_bounds(writer->analyzer, operand);
    return bounds.min >= -limit && bounds.max <= limit;
}

/* Whether C's own operator will do, as it does for most arithmetic on loop variables. */
static bool cannot_overflow(TvmWriter *writer, const TvmBinaryNode *binary) {
    const TvmExpr *expr = &binary->header;
    if (writer->gpu && tvm_table_get(writer->gpu->exact, expr)) return true;
    if (!tvm_dtype_equal(expr->dtype, TVM_INDEX) || tvm_kind(expr) > TVM_NODE_Mul ||
        expr->weight >= TVM_HEAVY)
        return false;
    bool is_product = TVM_IS(Mul, expr);
    return is_modest(writer, binary->a, INT64_C(1) << (is_product ? 48 : 61)) &&
           is_modest(writer, binary->b, INT64_C(1) << (is_product ? 14 : 61));
}

static TvmTerm write_binary(TvmWriter *writer, const TvmBinaryNode *binary) {
    const TvmDialect *dialect = writer->dialect;
    TvmNodeKind kind = tvm_kind(&binary->header);
    if (kind >= TVM_NODE_And)
        return write_logical(writer, &dialect->plain[kind], binary->a, binary->b);

    DLDataType operand = binary->a->dtype;
    if (kind == TVM_NODE_NE && binary->a == binary->b && tvm_is_float(operand) &&
        has_operation(writer, TVM_OP_IS_NAN))
        return TVM_OPERATE(writer, TVM_OP_IS_NAN, TVM_BOOL, tvm_write_expr(writer, binary->a));
    bool wraps =
        tvm_is_integer(operand) && dialect->wrapping[kind].name && !cannot_overflow(writer, binary);
    TvmApplication application = {.spelling =
                                      wraps ? &dialect->wrapping[kind] : &dialect->plain[kind],
                                  .subject = tvm_dtype_text(operand),
                                  .gives_mask = kind >= TVM_NODE_EQ && operand.lanes > 1};
    application.dtype = application.gives_mask ? tvm_mask_for(operand) : binary->header.dtype;
    application.operands[0] = tvm_write_expr(writer, binary->a);
    application.operands[1] = tvm_write_expr(writer, binary->b);
    return tvm_write_operation(writer, application);
}

/* NULL, or one with no name, if the dialect lacks it. */
static const TvmSpelling *intrinsic_of(const TvmDialect *dialect, TvmIntrinsic which) {
    if (which > TVM_CALL_CLZ) return NULL;
    bool is_own = dialect->intrinsics[which].name || !dialect->usual_intrinsics;
    return &(is_own ? dialect->intrinsics : dialect->usual_intrinsics)[which];
}

static TvmTerm write_call(TvmWriter *writer, const TvmCallNode *call) {
    const TvmDialect *dialect = writer->dialect;
    DLDataType dtype = call->header.dtype;
    TvmExpr *first = tvm_at(call->args, 0);
    if (call->intrinsic == TVM_CALL_CHECKED_INDEX) return tvm_write_checked_index(writer, call);
    if (call->intrinsic == TVM_CALL_REINTERPRET)
        return write_reinterpretation(writer, tvm_write_expr(writer, first), dtype);
    if (dtype.code == TVM_DTYPE_BOOL)
        return write_logical(writer, &dialect->operations[TVM_OP_XOR], first,
                             tvm_at(call->args, 1));

    TvmApplication application = {.spelling = intrinsic_of(dialect, call->intrinsic),
                                  .dtype = dtype};
    if (call->intrinsic == TVM_CALL_FMA && !writer->target->has_fma && !writer->gpu)
        application.spelling = &dialect->operations[TVM_OP_MULTIPLY_ADD];
    if (!application.spelling || !application.spelling->name || tvm_is_half(dtype))
        tvm_raise("cannot write %s of %s in %s",
                  tvm_enum_texts(TVM_FIELD_Intrinsic)[call->intrinsic], tvm_dtype_text(dtype),
                  dialect->name);
    for (int64_t i = 0; i < call->args->count; i++)
        application.operands[i] = tvm_write_expr(writer, tvm_at(call->args, i));
    return tvm_write_operation(writer, application);
}

static TvmTerm write_broadcast(TvmWriter *writer, const TvmBroadcastNode *broadcast) {
    DLDataType dtype = broadcast->header.dtype;
    TvmTerm value = tvm_write_expr(writer, broadcast->value);
    if (dtype.code == TVM_DTYPE_BOOL) {
        value.text = tvm_format("%s ? -1 : 0", tvm_term_at(value, TVM_LEVEL_COMPARISON));
        value.dtype = TVM_INT32;
    }
    return TVM_OPERATE(writer, TVM_OP_SPLAT, tvm_with_lanes(value.dtype, dtype.lanes), value);
}

static TvmTerm write_ramp(TvmWriter *writer, const TvmRampNode *ramp) {
    TvmTerm base = tvm_write_expr(writer, ramp->base);
    return TVM_OPERATE(writer, TVM_OP_RAMP, ramp->header.dtype, base,
                       tvm_write_expr(writer, ramp->stride));
}

static TvmTerm write_bind(TvmWriter *writer, const TvmBindNode *bind) {
    TvmTerm value = tvm_write_expr(writer, bind->value);
    if (value.kind != TVM_TERM_NAME)
        value = tvm_declare(writer, tvm_fresh_name(writer, bind->var), value);
    tvm_bind_term(writer, bind->var, value);
    tvm_sharing_bind(writer->routine.sharing, bind->var);
    TvmTerm result = tvm_write_expr(writer, bind->body);
    tvm_unbind_term(writer, bind->var);
    return result;
}

static TvmTerm write_compound(TvmWriter *writer, TvmExpr *expr) {
    if (tvm_as_binary(expr)) return write_binary(writer, tvm_as_binary(expr));
    switch (tvm_kind(expr)) {
    case TVM_NODE_Not:
        return write_logical(writer, &writer->dialect->operations[TVM_OP_NOT],
                             TVM_CAST(Not, expr)->a, NULL);
    case TVM_NODE_Cast:
        return tvm_write_conversion(writer, tvm_write_expr(writer, TVM_CAST(Cast, expr)->value),
                                    expr->dtype);
    case TVM_NODE_Broadcast: return write_broadcast(writer, TVM_CAST(Broadcast, expr));
    case TVM_NODE_Select: return tvm_write_select(writer, TVM_CAST(Select, expr));
    case TVM_NODE_Call: return write_call(writer, TVM_CAST(Call, expr));
    case TVM_NODE_Foreign: return tvm_write_foreign(writer, TVM_CAST(Foreign, expr));
    case TVM_NODE_Bind: return write_bind(writer, TVM_CAST(Bind, expr));
    case TVM_NODE_Ramp: return write_ramp(writer, TVM_CAST(Ramp, expr));
    case TVM_NODE_Load: return tvm_write_load(writer, TVM_CAST(Load, expr));
    default:
        tvm_raise("cannot write a %s in %s", tvm_kind_name(tvm_kind(expr)), writer->dialect->name);
    }
}

TvmTerm tvm_write_expr(TvmWriter *writer, TvmExpr *expr) {
    if (TVM_IS(Var, expr)) return tvm_bound_term(writer, expr);
    if (TVM_IS(IntImm, expr) || TVM_IS(FloatImm, expr)) return tvm_literal(writer, expr);
    const TvmTerm *known = tvm_sharing_find(writer->routine.sharing, expr);
    if (known) return *known;
    tvm_check_depth();
    TvmTerm term = write_compound(writer, expr);
    bool is_repeated = tvm_table_get(writer->uses, expr) == &is_shared[true];
    if (term.kind == TVM_TERM_FORMULA && (is_repeated || strlen(term.text) > LONGEST_TERM))
        term = tvm_declare(writer, tvm_fresh_temporary(writer), term);
    if (term.kind == TVM_TERM_NAME) {
        TvmTerm *named = TVM_ALLOCATE(TvmTerm, 1);
        *named = term;
        tvm_sharing_remember(writer->routine.sharing, expr, named);
    }
    return term;
}

TvmTerm tvm_write_held(TvmWriter *writer, TvmExpr *expr) {
    tvm_table_set(writer->uses, expr, &is_shared[true]);
    return tvm_write_expr(writer, expr);
}

TvmTerm tvm_write_isolated(TvmWriter *writer, TvmExpr *expr) {
    tvm_begin_expressions(writer, expr);
    TvmTerm term = tvm_write_expr(writer, expr);
    tvm_end_expressions(writer);
    return term;
}
