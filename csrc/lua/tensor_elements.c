/* csrc/lua/tensor_elements.c: one element at a time, and all of them as a table or a string. */
#include "lua/tensor.h"

#include <inttypes.h>
#include <math.h>

/* ---- One element ---- */

static TvmStatus refuse_number(DLDataType dtype, TvmValue value) {
    char name[TVM_DTYPE_NAME_SIZE];
    tvm_dtype_name(dtype, name);
    if (value.type == TVM_TYPE_FLOAT) return tvm_fail("%s cannot hold %.14g", name, value.as_float);
    return tvm_fail("%s cannot hold %" PRId64, name, value.as_int);
}

/* A uint64 takes any integer, since Lua writes its upper half as negative numbers. */
static bool can_hold(DLDataType dtype, TvmValue value) {
    if (dtype.code != kDLInt && dtype.code != kDLUInt) return true;
    if (dtype.bits == 64 && value.type == TVM_TYPE_INT) return true;
    double number = value.type == TVM_TYPE_FLOAT ? value.as_float : (double)value.as_int;
    double half = (double)(UINT64_C(1) << (dtype.bits - 1));
    double lowest = dtype.code == kDLInt ? -half : 0;
    return number >= lowest && number < lowest + 2 * half && number == floor(number);
}

TvmStatus tvm_lua_to_element(lua_State *L, int index, DLDataType dtype, TvmValue *value) {
    int type = lua_type(L, index);
    if (type != LUA_TNUMBER && type != LUA_TBOOLEAN) {
        return tvm_fail("expected a number or a boolean, not %s", tvm_lua_describe(L, index));
    }
    tvm_lua_to_value(L, index, value);
    return can_hold(dtype, *value) ? TVM_OK : refuse_number(dtype, *value);
}

TvmValue tvm_lua_check_element(lua_State *L, int index, const char *caller, DLDataType dtype) {
    TvmValue value = tvm_value_none();
    if (tvm_lua_to_element(L, index, dtype, &value) == TVM_OK) return value;
    tvm_lua_raise_in(L, caller);
}

/* The element that the `count` arguments after the tensor name. */
static char *check_position(lua_State *L, const char *caller, const DLTensor *tensor, int count) {
    if (count != tensor->ndim) {
        TVM_LUA_FAIL(L, "%s: a tensor of rank %d takes that many indices, not %d", caller,
                     tensor->ndim, count);
    }
    int64_t offset = 0;
    for (int axis = 0; axis < count; axis++) {
        int64_t index = tvm_lua_check_whole(L, axis + 2, caller, "an index");
        if (index < 0 || index >= tensor->shape[axis]) {
            TVM_LUA_FAIL(L,
                         "%s: index %" PRId64 " is out of range for axis %d, whose extent is "
                         "%" PRId64 "; indices count from 0",
                         caller, index, axis, tensor->shape[axis]);
        }
        offset += index * tensor->strides[axis];
    }
    return (char *)tensor->data + offset * tvm_element_size(tensor->dtype);
}

/* Between a tensor on a device and a word on the host. */
static void move_element(lua_State *L, const DLTensor *tensor, void *address, int64_t *word,
                         bool writes) {
    DLTensor there = {.data = address, .device = tensor->device, .dtype = tensor->dtype};
    DLTensor here = {.data = word, .device = {kDLCPU, 0}, .dtype = tensor->dtype};
    tvm_lua_check(L, writes ? tvm_tensor_copy(&there, &here) : tvm_tensor_copy(&here, &there));
}

static int return_element(lua_State *L, const DLTensor *tensor, void *address) {
    int64_t word = 0;
    if (!tvm_is_on_host(tensor)) {
        move_element(L, tensor, address, &word, false);
        address = &word;
    }
    tvm_lua_push(L, tvm_element_load(tensor->dtype, address));
    return 1;
}

static int get(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "get")->dl;
    return return_element(L, tensor, check_position(L, "get", tensor, lua_gettop(L) - 1));
}

static int set(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "set")->dl;
    if (lua_gettop(L) != tensor->ndim + 2) {
        TVM_LUA_FAIL(L, "set: a tensor of rank %d takes that many indices, and then the value",
                     tensor->ndim);
    }
    char *address = check_position(L, "set", tensor, tensor->ndim);
    TvmValue value = tvm_lua_check_element(L, -1, "set", tensor->dtype);
    int64_t word = 0;
    tvm_element_store(tensor->dtype, tvm_is_on_host(tensor) ? (void *)address : &word, value);
    if (!tvm_is_on_host(tensor)) move_element(L, tensor, address, &word, true);
    return 0;
}

static int item(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "item")->dl;
    int64_t count = tvm_tensor_element_count(tensor);
    if (count != 1) TVM_LUA_FAIL(L, "item: the tensor has %" PRId64 " elements, not 1", count);
    return return_element(L, tensor, tensor->data);
}

/* ---- All elements, in order ---- */

/* Replaces the value on top of the stack with the next rows, reusing it if it is a table. */
static void fill_rows(lua_State *L, TvmCursor *cursor, int axis) {
    const DLTensor *tensor = cursor->tensor;
    int64_t extent = tensor->shape[axis];
    if (extent > INT_MAX) TVM_LUA_FAIL(L, "totable: axis %d is too long for a table", axis);
    if (!lua_istable(L, -1)) {
        lua_pop(L, 1);
        lua_createtable(L, (int)extent, 0);
    }
    for (int64_t i = 1; i <= extent; i++) {
        if (axis + 1 < tensor->ndim) {
            lua_rawgeti(L, -1, i);
            fill_rows(L, cursor, axis + 1);
        } else {
            tvm_lua_push(L, tvm_element_load(tensor->dtype, tvm_cursor_next(cursor)));
        }
        lua_rawseti(L, -2, i);
    }
    for (int64_t i = (int64_t)lua_rawlen(L, -1); i > extent; i--) {
        lua_pushnil(L);
        lua_rawseti(L, -2, i);
    }
}

static int totable(lua_State *L) {
    const DLTensor *tensor = tvm_lua_bring_to_host(L, 1, &TVM_LUA_SELF(L, "totable")->dl);
    lua_settop(L, 2);
    if (!lua_isnil(L, 2) && !lua_istable(L, 2)) {
        TVM_LUA_FAIL(L, "totable: can reuse only a table, not %s", tvm_lua_describe(L, 2));
    }
    if (tensor->ndim == 0) return item(L);
    luaL_checkstack(L, TVM_MAX_RANK + LUA_MINSTACK, "totable");
    fill_rows(L, &(TvmCursor){.tensor = tensor}, 0);
    return 1;
}

static int tobytes(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "tobytes")->dl;
    if (!tvm_tensor_is_compact(tensor) || !tvm_is_on_host(tensor)) {
        TvmTensor *compact = tvm_tensor_copy_new(tensor, tensor->dtype);
        tvm_lua_push_new(L, compact);
        tensor = &compact->dl;
    }
    TvmSpan span = tvm_tensor_span(tensor);
    lua_pushlstring(L, tensor->data, span.end - span.begin);
    return 1;
}

void tvm_lua_open_tensor_elements(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"get", get},         {"item", item},       {"set", set},
        {"tobytes", tobytes}, {"totable", totable}, {NULL, NULL},
    };
    tvm_lua_extend_class(L, "Tensor", methods, NULL);
}
