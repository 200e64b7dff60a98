/* csrc/ir/verify/foreign.c: what a call of code outside the kernel may name, take and give. */
#include <ctype.h>
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/verify/rules.h"

static bool is_identifier(const char *name) {
    for (const char *letter = name; *letter; letter++) {
        if (*letter != '_' && !isalnum((unsigned char)*letter)) return false;
    }
    return !isdigit((unsigned char)*name);
}

static void verify_callee(const TvmForeignNode *call) {
    const TvmString *callee = call->callee;
    if (!callee || callee->size == 0 || strlen(callee->data) != callee->size) {
        tvm_raise("a call needs the name of a function, with no zero byte");
    }
    if (call->linkage != TVM_LINK_EXTERN) return;
    if (!is_identifier(callee->data)) tvm_raise("'%s' cannot name a C function", callee->data);
    if (strncmp(callee->data, "tvm_kernel_", strlen("tvm_kernel_")) == 0) {
        tvm_raise("'%s' cannot be called: such names are kept for kernels", callee->data);
    }
}

static void verify_passable(const TvmForeignNode *call, DLDataType dtype) {
    bool fits = (dtype.lanes == 1 || call->linkage == TVM_LINK_LLVM) &&
                (!tvm_is_half(dtype) || call->linkage == TVM_LINK_PACKED);
    if (!fits)
        tvm_raise("'%s' cannot take or give a %s", call->callee->data, tvm_dtype_text(dtype));
}

DLDataType tvm_foreign_dtype(const TvmForeignNode *call) {
    verify_callee(call);
    for (int64_t i = 0; i < call->args->count; i++) {
        const TvmNode *argument = tvm_at(call->args, i);
        const TvmAddressNode *address = TVM_AS(Address, argument);
        if (address && address->is_written && call->is_pure) {
            tvm_raise("a pure call of '%s' cannot write through an address", call->callee->data);
        }
        if (address || TVM_IS(Text, argument)) continue;
        tvm_expect_expr("Foreign.args", argument);
        verify_passable(call, argument->dtype);
    }
    if (call->is_void && call->is_pure) {
        tvm_raise("a pure call of '%s' needs a result", call->callee->data);
    }
    if (call->is_void) return TVM_INT32;
    if (call->header.dtype.lanes == 0) tvm_raise("Foreign needs a dtype");
    verify_passable(call, call->header.dtype);
    return call->header.dtype;
}

void tvm_verify_address(const TvmAddressNode *address) {
    const TvmLoadNode *load = TVM_AS(Load, address->element);
    if (load ? load->header.dtype.lanes > 1 || load->predicate : !TVM_IS(Read, address->element)) {
        tvm_refuse_child("what address_of takes", "one element of a tensor", address->element);
    }
    if (!load && address->is_written) tvm_raise("a compute cannot write to a tensor that it reads");
}
