/* csrc/lua/tensor_fill.c: filling a tensor from a table, a string, a tensor or one value. */
#include "lua/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* ---- From a table ---- */

/* A flat table is read as if the tensor had a single axis. */
typedef struct TableReader {
    const char *caller;
    int rank;
    const int64_t *shape;
    bool writes;
    TvmCursor cursor;
    int64_t path[TVM_MAX_RANK];
} TableReader;

/* Raises the thread's error, about the table's item at the first `depth` keys of the path. */
static _Noreturn void raise_at(lua_State *L, const TableReader *reader, int depth) {
    char path[TVM_SHAPE_TEXT_SIZE] = "";
    size_t length = 0;
    for (int i = 0; i < depth; i++) {
        length +=
            (size_t)snprintf(path + length, sizeof path - length, "[%" PRId64 "]", reader->path[i]);
    }
    TVM_LUA_FAIL(L, "%s: table%s: %s", reader->caller, path, tvm_error_message());
}

/* Reads the value on top of the stack. */
static void read_rows(lua_State *L, TableReader *reader, int depth) {
    if (depth == reader->rank) {
        DLDataType dtype = reader->cursor.tensor->dtype;
        TvmValue value = tvm_value_none();
        if (tvm_lua_to_element(L, -1, dtype, &value) != TVM_OK) raise_at(L, reader, depth);
        if (reader->writes) tvm_element_store(dtype, tvm_cursor_next(&reader->cursor), value);
        return;
    }
    int64_t extent = reader->shape[depth];
    if (!lua_istable(L, -1)) {
        tvm_fail("expected a table of %" PRId64 " items, not %s", extent, tvm_lua_describe(L, -1));
        raise_at(L, reader, depth);
    }
    if ((int64_t)lua_rawlen(L, -1) != extent) {
        tvm_fail("expected %" PRId64 " items, not %zu", extent, (size_t)lua_rawlen(L, -1));
        raise_at(L, reader, depth);
    }
    for (int64_t i = 1; i <= extent; i++) {
        reader->path[depth] = i;
        lua_rawgeti(L, -1, i);
        read_rows(L, reader, depth + 1);
        lua_pop(L, 1);
    }
}

/* The table is on top of the stack. */
static void copy_from_table(lua_State *L, const char *caller, const DLTensor *tensor) {
    luaL_checkstack(L, TVM_MAX_RANK + LUA_MINSTACK, caller);
    lua_rawgeti(L, -1, 1);
    bool is_nested = tensor->ndim > 1 && lua_istable(L, -1);
    lua_pop(L, 1);
    int64_t count = tvm_tensor_element_count(tensor);
    TableReader reader = {.caller = caller,
                          .rank = is_nested ? tensor->ndim : 1,
                          .shape = is_nested ? tensor->shape : &count,
                          .cursor = {.tensor = tensor}};
    read_rows(L, &reader, 0); /* a fault anywhere leaves the tensor unchanged */
    reader.writes = true;
    read_rows(L, &reader, 0);
}

/* ---- From bytes ---- */

static void copy_from_bytes(lua_State *L, int index, const char *caller, const DLTensor *tensor) {
    size_t size;
    const char *bytes = lua_tolstring(L, index, &size);
    int64_t count = tvm_tensor_element_count(tensor), step = tvm_element_size(tensor->dtype);
    if (size != (size_t)(count * step)) {
        char shape[TVM_SHAPE_TEXT_SIZE], name[TVM_DTYPE_NAME_SIZE];
        TVM_LUA_FAIL(L, "%s: shape %s of %s takes %" PRId64 " bytes, not %zu", caller,
                     tvm_shape_text(tensor->ndim, tensor->shape, shape),
                     tvm_dtype_name(tensor->dtype, name), count * step, size);
    }
    bool is_bool = tensor->dtype.code == TVM_DTYPE_BOOL; /* kernels count on 0 and 1 */
    if (count > 0 && !is_bool && tvm_tensor_is_compact(tensor)) {
        memcpy(tensor->data, bytes, size);
        return;
    }
    TvmCursor cursor = {.tensor = tensor};
    for (int64_t i = 0; i < count; i++) {
        char truth = (char)(bytes[i] != 0);
        memcpy(tvm_cursor_next(&cursor), is_bool ? &truth : bytes + i * step, (size_t)step);
    }
}

/* ---- The methods ---- */

/* The functions of nd end with these methods, and give their own names for the messages. */
static const char *caller_or(lua_State *L, const char *method) {
    return lua_type(L, 3) == LUA_TSTRING ? lua_tostring(L, 3) : method;
}

/* From argument 2, into a tensor on the host. */
static void copy_from_value(lua_State *L, const char *caller, const DLTensor *tensor) {
    if (lua_istable(L, 2)) {
        lua_pushvalue(L, 2);
        copy_from_table(L, caller, tensor);
    } else if (lua_type(L, 2) == LUA_TSTRING) {
        copy_from_bytes(L, 2, caller, tensor);
    } else if (tensor->ndim == 0 && (lua_isnumber(L, 2) || lua_isboolean(L, 2))) {
        TvmValue value = tvm_lua_check_element(L, 2, caller, tensor->dtype);
        tvm_element_store(tensor->dtype, tensor->data, value);
    } else {
        TVM_LUA_FAIL(L, "%s: expected a table, a string of bytes or a tensor, not %s", caller,
                     tvm_lua_describe(L, 2));
    }
}

static int copyfrom(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "copyfrom")->dl;
    const char *caller = caller_or(L, "copyfrom");
    lua_settop(L, 3);
    TvmTensor *source = tvm_lua_to_object(L, 2, TVM_TYPE_TENSOR);
    if (!source && tvm_is_on_host(tensor)) {
        copy_from_value(L, caller, tensor);
    } else if (!source) {
        source = tvm_tensor_new(tensor->ndim, tensor->shape, tensor->dtype);
        tvm_lua_push_new(L, source);
        copy_from_value(L, caller, &source->dl);
    }
    if (source && tvm_tensor_copy(tensor, &source->dl) != TVM_OK) tvm_lua_raise_in(L, caller);
    lua_settop(L, 1);
    return 1;
}

static int fill(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "fill")->dl;
    TvmValue value = tvm_lua_check_element(L, 2, caller_or(L, "fill"), tensor->dtype);
    int64_t element;
    tvm_element_store(tensor->dtype, &element, value);
    tvm_lua_check(L, tvm_tensor_fill(tensor, &element));
    lua_settop(L, 1);
    return 1;
}

void tvm_lua_open_tensor_filling(lua_State *L) {
    static const luaL_Reg methods[] = {{"copyfrom", copyfrom}, {"fill", fill}, {NULL, NULL}};
    tvm_lua_extend_class(L, "Tensor", methods, NULL);
}
