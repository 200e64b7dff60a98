/* csrc/lua/tensor.h: what the files of the Tensor class share.
 *
 * `caller` is the name by which the user called, and starts each message. */
#ifndef TVM_LUA_TENSOR_H
#define TVM_LUA_TENSOR_H

#include "lua/bridge.h"
#include "runtime/tensor.h"

/* The tensor that is argument 1. `caller` is a literal. */
#define TVM_LUA_SELF(L, caller) tvm_lua_check_tensor(L, 1, caller ": the tensor")

/* Raises the thread's error as the caller's. */
_Noreturn void tvm_lua_raise_in(lua_State *L, const char *caller);
/* Raises unless the value is an integer or a whole float. */
int64_t tvm_lua_check_whole(lua_State *L, int index, const char *caller, const char *what);

/* The tensor at that place on the stack; if it is on a device, a copy takes its place. */
const DLTensor *tvm_lua_bring_to_host(lua_State *L, int index, const DLTensor *tensor);

/* A number or a boolean. One that an integer dtype cannot hold exactly is a failure. */
TvmStatus tvm_lua_to_element(lua_State *L, int index, DLDataType dtype, TvmValue *value);
TvmValue tvm_lua_check_element(lua_State *L, int index, const char *caller, DLDataType dtype);

/* Visits a tensor's elements in row-major order. It starts as {.tensor = tensor}. */
typedef struct TvmCursor {
    const DLTensor *tensor;
    int64_t offset; /* in elements */
    int64_t position[TVM_MAX_RANK];
} TvmCursor;

/* Gives the current element's address, and moves on. */
static inline char *tvm_cursor_next(TvmCursor *cursor) {
    const DLTensor *tensor = cursor->tensor;
    char *address = (char *)tensor->data + cursor->offset * tvm_element_size(tensor->dtype);
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        cursor->offset += tensor->strides[axis];
        if (++cursor->position[axis] < tensor->shape[axis]) break;
        cursor->offset -= tensor->shape[axis] * tensor->strides[axis];
        cursor->position[axis] = 0;
    }
    return address;
}

/* Each adds methods to the class, and functions to the module's table on top of the stack. */
void tvm_lua_open_tensors(lua_State *L);
void tvm_lua_open_tensor_elements(lua_State *L);
void tvm_lua_open_tensor_filling(lua_State *L);
void tvm_lua_open_tensor_random(lua_State *L);
void tvm_lua_open_tensor_printing(lua_State *L);

#endif
