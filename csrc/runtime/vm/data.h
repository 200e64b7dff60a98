/* csrc/runtime/vm/data.h: a tag and some fields: a constructor's value, a tuple or a closure.
 *
 * A constructor's tag is its position in its type, and a tuple's is 0. Each field is a tensor or
 * data. Like any object it is counted, and released without recursion. */
#ifndef TVM_RUNTIME_VM_DATA_H
#define TVM_RUNTIME_VM_DATA_H

#include "tvm/runtime.h"

typedef struct TvmData {
    TvmObject object;
    int32_t tag, count;
    /* Only a reference is in a list: `link` is what points at it. No other data ever changes,
     * and its maker may use `next` as it likes. */
    struct TvmData *next, **link;
    TvmObject *fields[];
} TvmData;

int32_t tvm_data_type(void);
/* Its fields are NULL, for the caller to fill with references that it then owns. */
TvmData *tvm_data_new(int32_t tag, int32_t count);
void tvm_data_link(TvmData *data, TvmData **list);
void tvm_data_unlink(TvmData *data);

#endif
