/* csrc/codegen/source/access.c: loads and stores, by how their lanes are spaced.
 *
 *   A[i * 64 + k]               A_[i_ * 64 + k_]
 *   A[ramp(i * 8, 1, 8)]        load_float32x8(A_, i_ * 8)
 *   A[ramp(i, n, 8)] if mask    load_strided_masked_float32x8(A_, i_, n_, mask) */
#include "codegen/source/writer.h"

/* From the operation on adjacent lanes with no mask, to its kin. */
enum {
    MASKED = TVM_OP_LOAD_MASKED - TVM_OP_LOAD,
    STRIDED = TVM_OP_LOAD_STRIDED - TVM_OP_LOAD,
    SCATTERED = TVM_OP_GATHER - TVM_OP_LOAD
};

typedef struct Access {
    TvmApplication application;
    int operation, operand_count;
} Access;

DLDataType tvm_stored_dtype(DLDataType dtype) {
    if (dtype.code == TVM_DTYPE_BOOL) dtype.code = kDLUInt;
    return dtype;
}

TvmTerm tvm_buffer_term(const TvmNode *buffer, const char *name) {
    return (TvmTerm){.text = name,
                     .dtype = tvm_stored_dtype(buffer->dtype),
                     .level = TVM_LEVEL_ATOM,
                     .kind = TVM_TERM_BUFFER};
}

TvmTerm tvm_write_index(TvmWriter *writer, TvmExpr *index) {
    const TvmBinaryNode *binary = tvm_as_binary(index);
    bool is_linear = TVM_IS(Add, index) || TVM_IS(Sub, index) ||
                     (TVM_IS(Mul, index) && TVM_IS(IntImm, binary->b));
    if (!is_linear || index->weight >= TVM_HEAVY) return tvm_write_expr(writer, index);
    TvmApplication application = {.spelling = &writer->dialect->plain[tvm_kind(index)],
                                  .dtype = index->dtype};
    application.operands[0] = tvm_write_index(writer, binary->a);
    application.operands[1] = tvm_write_index(writer, binary->b);
    return tvm_write_operation(writer, application);
}

static void add_operand(Access *access, TvmTerm operand) {
    access->application.operands[access->operand_count++] = operand;
}

/* The offset of a masked access may be anything, so it is computed with wrapping. */
static Access begin_access(TvmWriter *writer, TvmOperation operation, TvmTerm buffer,
                           TvmExpr *offset, bool is_masked) {
    TvmTerm (*write)(TvmWriter *, TvmExpr *) = is_masked ? tvm_write_expr : tvm_write_index;
    Access access = {.application.dtype = tvm_with_lanes(buffer.dtype, offset->dtype.lanes),
                     .operation = (int)operation};
    add_operand(&access, buffer);
    const TvmRampNode *ramp = TVM_AS(Ramp, offset);
    if (offset->dtype.lanes == 1) {
        add_operand(&access, write(writer, offset));
    } else if (ramp) {
        add_operand(&access, write(writer, ramp->base));
        if (tvm_is_int(ramp->stride, 1)) return access;
        add_operand(&access, tvm_write_expr(writer, ramp->stride));
        access.operation += STRIDED;
    } else {
        add_operand(&access, tvm_write_expr(writer, offset));
        access.operation += SCATTERED;
    }
    return access;
}

static TvmTerm finish_access(TvmWriter *writer, Access access, TvmExpr *predicate) {
    if (predicate) {
        TvmTerm mask = tvm_write_expr(writer, predicate);
        if (mask.dtype.lanes > 1)
            mask = tvm_write_conversion(writer, mask, tvm_mask_for(access.application.dtype));
        add_operand(&access, mask);
        access.operation += MASKED;
    }
    access.application.spelling = &writer->dialect->operations[access.operation];
    return tvm_write_operation(writer, access.application);
}

TvmTerm tvm_write_load(TvmWriter *writer, const TvmLoadNode *load) {
    TvmExpr *offset = tvm_access_offset(load->buffer, load->indices);
    Access access = begin_access(writer, TVM_OP_LOAD, tvm_bound_term(writer, load->buffer), offset,
                                 load->predicate);
    TvmTerm value = finish_access(writer, access, load->predicate);
    if (load->buffer->dtype.code != TVM_DTYPE_BOOL) return value;
    TvmExpr *byte = tvm_var("byte", value.dtype);
    tvm_bind_term(writer, byte, value);
    return tvm_write_expr(writer, tvm_ne(byte, tvm_integer_like(byte, 0)));
}

void tvm_write_store(TvmWriter *writer, const TvmStoreNode *store) {
    tvm_begin_expressions(writer, &store->header);
    TvmExpr *stored = store->value;
    if (stored->dtype.code == TVM_DTYPE_BOOL && (stored->dtype.lanes > 1 || writer->gpu))
        stored = tvm_lowered_cast((TvmAbilities){0}, tvm_stored_dtype(stored->dtype), stored);
    TvmTerm value = tvm_write_expr(writer, stored);
    value.dtype = tvm_stored_dtype(value.dtype);
    /* To a compiler's warnings, a store is no use of an array of the kernel's own. */
    TvmTerm *buffer = tvm_defined(writer->kernel, writer->routine.bindings, store->buffer);
    buffer->is_used |= tvm_vector_find(writer->routine.buffers, store->buffer) >= 0;
    Access access =
        begin_access(writer, TVM_OP_STORE, *buffer,
                     tvm_access_offset(store->buffer, store->indices), store->predicate);
    access.application.gives_nothing = true;
    add_operand(&access, value);
    tvm_write_line(writer, "%s", finish_access(writer, access, store->predicate).text);
    tvm_end_expressions(writer);
}

void tvm_write_atomic_add(TvmWriter *writer, const TvmAtomicAddNode *add) {
    tvm_begin_expressions(writer, &add->header);
    TvmTerm value = tvm_write_expr(writer, add->value);
    TvmOperation operation =
        tvm_is_float(value.dtype) ? TVM_OP_ATOMIC_ADD_FLOAT : TVM_OP_ATOMIC_ADD_INTEGER;
    Access access = begin_access(writer, operation, tvm_bound_term(writer, add->buffer),
                                 tvm_access_offset(add->buffer, add->indices), false);
    access.application.gives_nothing = true;
    add_operand(&access, value);
    tvm_write_line(writer, "%s", finish_access(writer, access, NULL).text);
    tvm_end_expressions(writer);
}

const char *tvm_write_address(TvmWriter *writer, const TvmNode *buffer, const TvmArray *indices) {
    TvmTerm offset = tvm_write_expr(writer, tvm_access_offset(buffer, indices));
    return TVM_FILL(
        writer->dialect->address, ['a'] = tvm_bound_term(writer, buffer).text, ['b'] = offset.text);
}

void tvm_write_prefetch(TvmWriter *writer, const TvmPrefetchNode *prefetch) {
    tvm_begin_expressions(writer, &prefetch->header);
    const char *address = tvm_write_address(writer, prefetch->buffer, prefetch->indices);
    tvm_write_line(
        writer, "%s",
        TVM_FILL(
            writer->dialect->prefetch, ['a'] = address, ['b'] = tvm_decimal(prefetch->locality)));
    tvm_end_expressions(writer);
}
