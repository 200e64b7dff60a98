/* csrc/codegen/source/select.c: a Select, which evaluates only the chosen arm if it must.
 *
 *   a mask                      blend(mask, a, b)
 *   a bool                      c ? a : b
 *   arms that need statements   if (c) { ...; t = a; } else { ...; t = b; } */
#include "codegen/source/writer.h"

static TvmTerm write_blend(TvmWriter *writer, const TvmSelectNode *select) {
    TvmTerm mask = tvm_write_expr(writer, select->condition);
    TvmTerm if_true = tvm_write_expr(writer, select->if_true);
    DLDataType dtype = if_true.dtype;
    TvmTerm if_false =
        tvm_write_conversion(writer, tvm_write_expr(writer, select->if_false), dtype);
    mask = tvm_write_conversion(writer, mask, tvm_mask_for(dtype));
    return TVM_OPERATE(writer, TVM_OP_BLEND, dtype, mask, if_true, if_false);
}

static TvmTerm write_arm(TvmWriter *writer, TvmExpr *arm, DLDataType dtype) {
    return tvm_write_conversion(writer, tvm_write_expr(writer, arm), dtype);
}

static TvmTerm write_branch(TvmWriter *writer, TvmExpr *arm, DLDataType dtype, const char *result) {
    writer->routine.depth++;
    tvm_sharing_open(writer->routine.sharing);
    TvmTerm value = write_arm(writer, arm, dtype);
    tvm_sharing_close(writer->routine.sharing);
    tvm_write_line(writer, "%s = %s;", result, value.text);
    writer->routine.depth--;
    return value;
}

static TvmTerm write_lazily(TvmWriter *writer, const TvmSelectNode *select, TvmTerm condition,
                            DLDataType dtype) {
    enum { LINES_OF_PLAIN_ARMS = 6 };
    int64_t start = writer->routine.lines->count;
    const char *result = tvm_fresh_temporary(writer);
    tvm_write_line(
        writer, "%s",
        TVM_FILL(
            writer->dialect->variable, ['T'] = tvm_source_type(writer, dtype), ['N'] = result));
    tvm_write_line(writer, "if (%s) {", condition.text);
    TvmTerm if_true = write_branch(writer, select->if_true, dtype, result);
    tvm_write_line(writer, "} else {");
    TvmTerm if_false = write_branch(writer, select->if_false, dtype, result);
    tvm_write_line(writer, "}");
    if (writer->dialect->chooses_eagerly ||
        writer->routine.lines->count > start + LINES_OF_PLAIN_ARMS)
        return tvm_name_term(result, dtype);
    tvm_unwrite_lines(writer, start);
    return TVM_OPERATE(writer, TVM_OP_CHOOSE, dtype, condition, if_true, if_false);
}

TvmTerm tvm_write_select(TvmWriter *writer, const TvmSelectNode *select) {
    TvmExpr *test = select->condition;
    if (TVM_IS(Broadcast, test)) test = TVM_CAST(Broadcast, test)->value;
    if (test->dtype.lanes > 1) return write_blend(writer, select);

    DLDataType dtype = select->header.dtype;
    if (dtype.code == TVM_DTYPE_BOOL && dtype.lanes > 1)
        dtype = tvm_with_lanes(TVM_INT32, dtype.lanes);
    TvmTerm condition = tvm_write_expr(writer, test);
    TvmSharing *sharing = writer->routine.sharing;
    if (tvm_sharing_reads_memory(sharing, select->if_true) ||
        tvm_sharing_reads_memory(sharing, select->if_false))
        return write_lazily(writer, select, condition, dtype);
    TvmTerm if_true = write_arm(writer, select->if_true, dtype);
    return TVM_OPERATE(writer, TVM_OP_CHOOSE, dtype, condition, if_true,
                       write_arm(writer, select->if_false, dtype));
}
