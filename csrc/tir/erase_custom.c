/* csrc/tir/erase_custom.c: gives what has a custom dtype the unsigned integer that stores it.
 *
 *   before:  A: custom[posit]16[n]   A[i] = reinterpret("custom[posit]16", uint16_value)
 *   after:   A: uint16[n]            A[i] = uint16_value
 *
 * The last step of LowerCustomDatatypes, which has replaced all arithmetic by then. */
#include <string.h>

#include "ir/custom.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/visit.h"

static TvmNode *erase(TvmNode *node, void *uniques);

/* Traversals do not visit a binder, though its uses are replaced. */
static bool erase_binders(TvmAnyNode *copy, const TvmField *fields, TvmTable *uniques) {
    bool has_changed = false;
    for (const TvmField *field = fields; field->name; field++) {
        if (field->type == TVM_FIELD_binder) {
            TvmNode **binder = &TVM_FIELD_OF(node, copy, field), *old = *binder;
            *binder = erase(old, uniques);
            has_changed |= *binder != old;
        } else if (field->type == TVM_FIELD_binders) {
            TvmArray **binders = &TVM_FIELD_OF(list, copy, field), *old = *binders;
            *binders = tvm_mutate_list(old, erase, uniques);
            has_changed |= *binders != old;
        }
    }
    return has_changed;
}

static TvmNode *erase(TvmNode *node, void *uniques) {
    const TvmKindInfo *info = tvm_info(node);
    TvmNode *known = info->is_unique ? tvm_table_get(uniques, node) : NULL;
    if (known) return known;

    TvmAnyNode copy;
    memcpy(&copy, node, info->size);
    bool is_custom = tvm_is_custom(node->dtype);
    if (is_custom) copy.header.dtype.code = kDLUInt;
    const TvmCallNode *call = TVM_AS(Call, node);
    if (call && call->intrinsic == TVM_CALL_REINTERPRET &&
        tvm_dtype_equal(copy.header.dtype, tvm_at(call->args, 0)->dtype))
        return tvm_at(call->args, 0);
    if (!erase_binders(&copy, info->fields, uniques) && !is_custom) return node;

    TvmNode *erased = tvm_node_make(tvm_kind(node), &copy);
    if (info->is_unique) tvm_table_set(uniques, node, erased);
    return erased;
}

/* (root) */
TVM_REGISTER(erase_custom_dtypes, "tir.erase_custom_dtypes") {
    return tvm_value_object(tvm_rewrite(tvm_arg_any_node(args, 0), erase, tvm_table()));
}

static void note_custom(TvmNode *node, void *is_found) {
    const TvmAllocateNode *allocate = TVM_AS(Allocate, node);
    const TvmPrimFuncNode *func = TVM_AS(PrimFunc, node);
    *(bool *)is_found |= tvm_is_custom((allocate ? allocate->buffer : node)->dtype);
    for (int64_t i = 0; func && i < func->params->count; i++)
        note_custom(tvm_at(func->params, i), is_found);
}

/* (root) */
TVM_REGISTER(has_custom_dtype, "tir.has_custom_dtype") {
    bool is_found = false;
    if (tvm_has_custom_names()) tvm_walk(tvm_arg_any_node(args, 0), note_custom, &is_found);
    return tvm_value_bool(is_found);
}
