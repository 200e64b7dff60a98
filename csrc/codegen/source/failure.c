/* csrc/codegen/source/failure.c: checks that end a kernel, with the details left in its context. */
#include "codegen/source/writer.h"

#include "runtime/kernel.h"

static const char *in_lane(const TvmWriter *writer, TvmTerm term) {
    if (term.dtype.lanes == 1) return term.text;
    return TVM_FILL(writer->dialect->lane, ['a'] = term.text, ['i'] = "i");
}

static const char *const status_names[] = {[TVM_KERNEL_BAD_INDEX] = "TVM_BAD_INDEX",
                                           [TVM_KERNEL_ASSERT_FAILED] = "TVM_ASSERT_FAILED",
                                           [TVM_KERNEL_ASSERT_BAD_INDEX] = "TVM_ASSERT_BAD_INDEX"};

static void fail_on_host(TvmWriter *writer, int status, const char *label,
                         const TvmTerm *culprits) {
    const TvmDialect *dialect = writer->dialect;
    if (label)
        tvm_write_line(writer, "%s",
                       TVM_FILL(dialect->report_label, ['a'] = tvm_string_literal(label)));
    if (culprits)
        tvm_write_line(writer, "%s",
                       TVM_FILL(dialect->report_culprits, ['a'] = in_lane(writer, culprits[0]),
                                ['b'] = in_lane(writer, culprits[1])));
    tvm_write_line(writer, "return %s;", status_names[status]);
}

static void fail_on_device(TvmWriter *writer, int status, const char *label,
                           const TvmTerm *culprits) {
    const TvmDeviceDialect *device = writer->dialect->device;
    const char *number = tvm_decimal(tvm_gpu_check_number(writer->gpu, status, label));
    if (device->reporter) tvm_define_once(writer, "report", device->reporter);
    TvmTerm zero = tvm_literal(writer, tvm_int(0));
    TvmTerm index = culprits ? tvm_write_conversion(writer, culprits[0], TVM_INDEX) : zero;
    TvmTerm extent = culprits ? tvm_write_conversion(writer, culprits[1], TVM_INDEX) : zero;
    tvm_write_line(
        writer, "%s",
        TVM_FILL(device->report, ['a'] = number, ['b'] = index.text, ['c'] = extent.text));
    if (writer->gpu->failed)
        tvm_write_line(writer, "%s[0] = 1;", tvm_bound_term(writer, writer->gpu->failed).text);
    else
        tvm_write_line(writer, "return;");
}

/* `label` and `culprits` (an index and its extent) may each be NULL. */
static void fail_if(TvmWriter *writer, TvmExpr *is_bad, int status, const char *label,
                    const TvmTerm *culprits) {
    const TvmDialect *dialect = writer->dialect;
    int lanes = is_bad->dtype.lanes;
    TvmTerm condition =
        lanes == 1 ? tvm_write_expr(writer, is_bad) : tvm_write_held(writer, is_bad);
    const char *test = tvm_format("if (%s) {", in_lane(writer, condition));
    if (lanes > 1) test = TVM_FILL(dialect->each_lane, ['L'] = tvm_decimal(lanes), ['B'] = test);
    tvm_write_line(writer, "%s", test);
    writer->routine.depth++;
    (writer->gpu ? fail_on_device : fail_on_host)(writer, status, label, culprits);
    writer->routine.depth--;
    tvm_write_line(writer, "}");
}

TvmTerm tvm_write_checked_index(TvmWriter *writer, const TvmCallNode *check) {
    TvmExpr *index = tvm_at(check->args, 0), *extent = tvm_at(check->args, 1);
    TvmTerm culprits[2];
    culprits[0] = tvm_write_held(writer, index);
    culprits[1] = tvm_write_held(writer, extent);
    TvmExpr *is_outside = tvm_or(tvm_lt(index, tvm_integer_like(index, 0)), tvm_le(extent, index));
    TvmExpr *is_bad = tvm_and(tvm_at(check->args, 2), is_outside);
    fail_if(writer, is_bad, TVM_KERNEL_BAD_INDEX, tvm_check_label(check), culprits);
    if (!writer->gpu || !writer->gpu->failed) return culprits[0];
    return tvm_write_held(writer, tvm_select(is_bad, tvm_integer_like(index, 0), index));
}

void tvm_write_assert(TvmWriter *writer, const TvmAssertNode *check) {
    bool has_culprits = check->culprits->count > 0;
    TvmTerm culprits[2] = {0};
    tvm_begin_expressions(writer, &check->header);
    for (int64_t i = 0; i < check->culprits->count; i++)
        culprits[i] = tvm_write_held(writer, tvm_at(check->culprits, i));
    fail_if(writer, tvm_not(check->condition),
            has_culprits ? TVM_KERNEL_ASSERT_BAD_INDEX : TVM_KERNEL_ASSERT_FAILED,
            check->message->data, has_culprits ? culprits : NULL);
    tvm_end_expressions(writer);
}

void tvm_write_return_if_failed(TvmWriter *writer, const char *status) {
    TvmTerm held = tvm_declare(writer, tvm_fresh_temporary(writer),
                               (TvmTerm){.text = status, .dtype = TVM_INT32});
    tvm_write_line(writer, "if (%s) return %s;", held.text, held.text);
}
