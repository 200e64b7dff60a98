/* csrc/codegen/source/foreign.c: calls of registered functions and of C functions. */
#include "codegen/source/writer.h"

#include "codegen/callees.h"

#include <inttypes.h>

static const char *write_argument(TvmWriter *writer, TvmNode *argument) {
    if (TVM_IS(Text, argument)) return tvm_string_literal(TVM_CAST(Text, argument)->text->data);
    if (!TVM_IS(Address, argument)) return tvm_write_expr(writer, argument).text;
    const TvmLoadNode *load = TVM_AS(Load, TVM_CAST(Address, argument)->element);
    if (!load) tvm_raise("%s is not the address of an element", tvm_node_text(argument));
    return tvm_write_address(writer, load->buffer, load->indices);
}

static const char *packed_value(const TvmWriter *writer, int32_t type, const char *word) {
    return TVM_FILL(writer->dialect->packed_value, ['a'] = tvm_decimal(type), ['b'] = word);
}

static const char *pack_argument(TvmWriter *writer, TvmNode *argument) {
    if (tvm_is_expr(argument))
        return packed_value(writer, tvm_packed_type(argument->dtype),
                            write_argument(writer, tvm_packed_scalar((TvmAbilities){0}, argument)));
    return packed_value(
        writer, TVM_IS(Text, argument) ? TVM_TYPE_STRING : TVM_TYPE_POINTER,
        TVM_FILL(writer->dialect->address_as_word, ['a'] = write_argument(writer, argument)));
}

/* The result goes in the array after the arguments. */
static TvmTerm write_packed(TvmWriter *writer, const TvmForeignNode *call) {
    const TvmDialect *dialect = writer->dialect;
    DLDataType dtype = call->header.dtype;
    TvmVector *values = tvm_vector();
    for (int64_t i = 0; i < call->args->count; i++)
        tvm_vector_push(values, pack_argument(writer, tvm_at(call->args, i)));
    tvm_vector_push(
        values, packed_value(writer, call->is_void ? TVM_TYPE_NONE : tvm_packed_type(dtype), "0"));

    const char *slots[TVM_SLOT_COUNT] = {['N'] = tvm_fresh_temporary(writer),
                                         ['A'] = tvm_join(values, ", "),
                                         ['a'] = tvm_string_literal(call->callee->data),
                                         ['b'] = tvm_decimal(call->args->count)};
    tvm_write_line(writer, "%s", tvm_fill(dialect->packed_values, slots));
    tvm_write_return_if_failed(writer, tvm_fill(dialect->packed_call, slots));
    TvmExpr *word = tvm_index_named(writer, tvm_fill(dialect->packed_result, slots));
    return tvm_write_expr(writer, tvm_unpacked_scalar((TvmAbilities){0}, dtype, word));
}

/* Each call has a declaration of its own, so two may disagree about one function, and none
 * collides with a header's or with a name of ours. */
static TvmTerm write_extern(TvmWriter *writer, const TvmForeignNode *call) {
    const TvmDialect *dialect = writer->dialect;
    TvmVector *types = tvm_vector(), *arguments = tvm_vector();
    for (int64_t i = 0; i < call->args->count; i++) {
        TvmNode *argument = tvm_extern_argument(tvm_at(call->args, i));
        tvm_vector_push(types, tvm_is_expr(argument)
                                   ? tvm_source_type(writer, argument->dtype)
                                   : TVM_FILL(dialect->const_pointer, ['T'] = "void"));
        tvm_vector_push(arguments, write_argument(writer, argument));
    }
    DLDataType dtype = tvm_stored_dtype(call->header.dtype);
    const char *name = tvm_format("call%" PRId64 "_%s", ++writer->extern_calls,
                                  tvm_identifier(call->callee->data));
    tvm_define_once(writer, name,
                    TVM_FILL(dialect->extern_function,
                             ['T'] = call->is_void ? "void" : tvm_source_type(writer, dtype),
                             ['N'] = name, ['P'] = types->count ? tvm_join(types, ", ") : "void",
                             ['a'] = tvm_string_literal(call->callee->data)));

    TvmTerm result = {.text = tvm_format("%s(%s)", name, tvm_join(arguments, ", ")),
                      .dtype = call->header.dtype};
    if (!call->is_void) return tvm_declare(writer, tvm_fresh_temporary(writer), result);
    tvm_write_line(writer, "%s;", result.text);
    return tvm_literal(writer, tvm_int_of(dtype, 0));
}

TvmTerm tvm_write_foreign(TvmWriter *writer, const TvmForeignNode *call) {
    if (call->linkage == TVM_LINK_LLVM)
        tvm_raise("the LLVM intrinsic '%s' cannot be called from %s; use the target 'llvm'",
                  call->callee->data, writer->dialect->name);
    return (call->linkage == TVM_LINK_PACKED ? write_packed : write_extern)(writer, call);
}
