/* csrc/ir/custom.h: the dtypes that users bring, which are spelt "custom[posit]16".
 *
 * The process knows only their names. What one means is up to each Lua state, whose pass
 * LowerCustomDatatypes leaves none for a back end, the interpreter or the runtime. Nothing of such
 * a dtype is folded: its FloatImm holds the number as it was written, not yet rounded. */
#ifndef TVM_IR_CUSTOM_H
#define TVM_IR_CUSTOM_H

#include "ir/expr.h"

enum { TVM_FIRST_CUSTOM_CODE = 129 };

static inline bool tvm_is_custom(DLDataType dtype) {
    return dtype.code >= TVM_FIRST_CUSTOM_CODE;
}

/* Whether the number rules take it for a float. */
static inline bool tvm_is_real(DLDataType dtype) {
    return tvm_is_float(dtype) || tvm_is_custom(dtype);
}

bool tvm_has_custom_names(void);                /* whether any has been registered */
const char *tvm_custom_name(DLDataType dtype);  /* "posit"; NULL for any other dtype */
DLDataType tvm_dtype_of_text(const char *text); /* of any dtype; the reverse of tvm_dtype_text */

#endif
