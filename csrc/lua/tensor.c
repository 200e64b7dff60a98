/* csrc/lua/tensor.c: making tensors and views from Lua, and asking for their layout. */
#include "lua/tensor.h"

#include "lua/internal.h"

#include <inttypes.h>

/* ---- Arguments ---- */

int64_t tvm_lua_check_whole(lua_State *L, int index, const char *caller, const char *what) {
    int64_t whole;
    if (tvm_lua_to_whole(L, index, &whole)) return whole;
    bool is_number = lua_type(L, index) == LUA_TNUMBER;
    TVM_LUA_FAIL(L, "%s: %s must be an integer, not %s", caller, what,
                 is_number ? lua_tostring(L, index) : tvm_lua_describe(L, index));
}

_Noreturn void tvm_lua_raise_in(lua_State *L, const char *caller) {
    TVM_LUA_FAIL(L, "%s: %s", caller, tvm_error_message());
}

/* Reads a list with one integer for each axis, and returns its length. */
static int check_axes(lua_State *L, int index, const char *caller, const char *what,
                      int64_t values[TVM_MAX_RANK]) {
    if (!lua_istable(L, index)) {
        TVM_LUA_FAIL(L, "%s: the %s must be a list of integers, not %s", caller, what,
                     tvm_lua_describe(L, index));
    }
    int rank = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1)) {
        if (++rank > TVM_MAX_RANK) {
            TVM_LUA_FAIL(L, "%s: a tensor has at most %d axes", caller, TVM_MAX_RANK);
        }
    }
    for (int axis = 0; axis < rank; axis++) {
        lua_rawgeti(L, index, axis + 1);
        if (!tvm_lua_to_whole(L, -1, &values[axis])) {
            const char *item = luaL_tolstring(L, -1, NULL);
            TVM_LUA_FAIL(L, "%s: the %s must be a list of integers, but item %d is %.40s", caller,
                         what, axis + 1, item);
        }
        lua_pop(L, 1);
    }
    return rank;
}

static DLDataType check_dtype(lua_State *L, int index, const char *caller) {
    if (lua_type(L, index) != LUA_TSTRING) {
        TVM_LUA_FAIL(L, "%s: the dtype must be a name such as \"float32\", not %s", caller,
                     tvm_lua_describe(L, index));
    }
    DLDataType dtype;
    if (tvm_dtype_parse(lua_tostring(L, index), &dtype) != TVM_OK) tvm_lua_raise_in(L, caller);
    return dtype;
}

static int check_axis(lua_State *L, int index, const char *caller, const DLTensor *tensor) {
    int64_t axis = tvm_lua_check_whole(L, index, caller, "the axis");
    if (axis < -tensor->ndim || axis >= tensor->ndim) {
        TVM_LUA_FAIL(L, "%s: a tensor of rank %d has no axis %" PRId64 "; axes count from 0",
                     caller, tensor->ndim, axis);
    }
    return (int)(axis < 0 ? axis + tensor->ndim : axis);
}

static int return_tensor(lua_State *L, const char *caller, TvmTensor *tensor) {
    if (!tensor) tvm_lua_raise_in(L, caller);
    tvm_lua_push_new(L, tensor);
    return 1;
}

/* ---- New tensors ---- */

const DLTensor *tvm_lua_bring_to_host(lua_State *L, int index, const DLTensor *tensor) {
    if (tvm_is_on_host(tensor)) return tensor;
    TvmTensor *copy = tvm_tensor_copy_new(tensor, tensor->dtype);
    tvm_lua_push_new(L, copy);
    lua_replace(L, index);
    return &copy->dl;
}

/* native.empty(caller, shape, dtype, device type?, device number?) */
static int make_empty(lua_State *L) {
    const char *caller = luaL_checkstring(L, 1);
    int64_t shape[TVM_MAX_RANK];
    int rank = check_axes(L, 2, caller, "shape", shape);
    DLDevice device = {(DLDeviceType)luaL_optinteger(L, 4, kDLCPU), (int)luaL_optinteger(L, 5, 0)};
    DLDataType dtype = check_dtype(L, 3, caller);
    return return_tensor(L, caller, tvm_tensor_new_on(device, rank, shape, dtype));
}

/* On the source's device. */
static int return_copy(lua_State *L, const char *caller, const DLTensor *source, DLDataType dtype) {
    if (tvm_is_on_host(source)) return return_tensor(L, caller, tvm_tensor_copy_new(source, dtype));
    TvmTensor *copy = tvm_tensor_new_on(source->device, source->ndim, source->shape, dtype);
    if (copy && tvm_tensor_convert(&copy->dl, source)) {
        tvm_object_release(copy);
        copy = NULL;
    }
    return return_tensor(L, caller, copy);
}

static int copy(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "copy")->dl;
    return return_copy(L, "copy", tensor, tensor->dtype);
}

static int astype(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "astype")->dl;
    return return_copy(L, "astype", tensor, check_dtype(L, 2, "astype"));
}

/* ---- Views ---- */

static void check_inside(lua_State *L, const DLTensor *view, const DLTensor *owner) {
    if (tvm_tensor_check(view) != TVM_OK) tvm_lua_raise_in(L, "nd.wrap");
    TvmSpan inner = tvm_tensor_span(view), outer = tvm_tensor_span(owner);
    if (inner.begin == inner.end) return;
    if (inner.begin < outer.begin || inner.end > outer.end || inner.begin > inner.end) {
        TVM_LUA_FAIL(L, "nd.wrap: the view reaches outside its owner's %zu bytes",
                     (size_t)(outer.end - outer.begin));
    }
}

/* native.wrap(pointer, shape, dtype, strides?, offset, owner?) */
static int wrap(lua_State *L) {
    enum { POINTER = 1, SHAPE, DTYPE, STRIDES, OFFSET, OWNER };
    if (!lua_islightuserdata(L, POINTER)) {
        TVM_LUA_FAIL(L, "nd.wrap: the pointer must be a light userdata, as from x:data(), not %s",
                     tvm_lua_describe(L, POINTER));
    }
    int64_t shape[TVM_MAX_RANK], strides[TVM_MAX_RANK];
    DLTensor view = {.data = lua_touserdata(L, POINTER), .device = {kDLCPU, 0}, .shape = shape};
    view.ndim = check_axes(L, SHAPE, "nd.wrap", "shape", shape);
    view.dtype = check_dtype(L, DTYPE, "nd.wrap");
    if (!lua_isnil(L, STRIDES)) {
        view.strides = strides;
        if (check_axes(L, STRIDES, "nd.wrap", "strides", strides) != view.ndim) {
            TVM_LUA_FAIL(L, "nd.wrap: there must be one stride for each of the %d axes", view.ndim);
        }
    }
    int64_t offset = tvm_lua_check_whole(L, OFFSET, "nd.wrap", "the offset");
    if (offset < 0) TVM_LUA_FAIL(L, "nd.wrap: the offset cannot be negative");
    view.byte_offset = (uint64_t)offset;

    if (lua_isnoneornil(L, OWNER)) {
        return return_tensor(L, "nd.wrap", tvm_tensor_view_new(&view, NULL));
    }
    const TvmLuaHandle *handle = tvm_lua_to_handle(L, OWNER);
    if (handle && handle->type == TVM_TYPE_TENSOR) {
        const TvmTensor *owner = tvm_lua_check_tensor(L, OWNER, "nd.wrap: the owner");
        check_inside(L, &view, &owner->dl);
        return return_tensor(L, "nd.wrap", tvm_tensor_view_new(&view, owner));
    }
    TvmLuaReference *owner = tvm_lua_reference_new(L, OWNER);
    TvmTensor *tensor = owner ? tvm_tensor_view_new(&view, owner) : NULL;
    tvm_object_release(owner);
    return return_tensor(L, "nd.wrap", tensor);
}

static int slice(lua_State *L) {
    const TvmTensor *tensor = TVM_LUA_SELF(L, "slice");
    DLTensor view = tensor->dl;
    int axis = check_axis(L, 2, "slice", &view);
    int64_t extent = view.shape[axis];
    int64_t begin = tvm_lua_check_whole(L, 3, "slice", "begin");
    int64_t stop = lua_isnoneornil(L, 4) ? extent : tvm_lua_check_whole(L, 4, "slice", "stop");
    if (begin < 0 || begin > stop || stop > extent) {
        TVM_LUA_FAIL(L,
                     "slice: %" PRId64 " up to %" PRId64 " is not a range within axis %d, whose "
                     "extent is %" PRId64,
                     begin, stop, axis, extent);
    }
    int64_t shape[TVM_MAX_RANK];
    for (int i = 0; i < view.ndim; i++) {
        shape[i] = i == axis ? stop - begin : view.shape[i];
    }
    view.shape = shape;
    if (tvm_tensor_element_count(&view) > 0) {
        view.data = (char *)view.data + begin * view.strides[axis] * tvm_element_size(view.dtype);
    }
    return return_tensor(L, "slice", tvm_tensor_view_new(&view, tensor));
}

/* Replaces one extent of -1 with what is left over, and tells whether there are `count` elements.
 */
static bool fit_shape(int rank, int64_t *shape, int64_t count) {
    int64_t known = 1, *unknown = NULL;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] == -1 && !unknown) {
            unknown = &shape[axis];
        } else if (shape[axis] < 0 || __builtin_mul_overflow(known, shape[axis], &known)) {
            return false;
        }
    }
    if (!unknown) return known == count;
    if (known == 0 || count % known != 0) return false;
    *unknown = count / known;
    return true;
}

static int reshape(lua_State *L) {
    const TvmTensor *tensor = TVM_LUA_SELF(L, "reshape");
    int64_t shape[TVM_MAX_RANK];
    int rank = check_axes(L, 2, "reshape", "shape", shape);
    if (!fit_shape(rank, shape, tvm_tensor_element_count(&tensor->dl))) {
        char from[TVM_SHAPE_TEXT_SIZE], to[TVM_SHAPE_TEXT_SIZE];
        TVM_LUA_FAIL(L, "reshape: a tensor of shape %s cannot take shape %s",
                     tvm_shape_text(tensor->dl.ndim, tensor->dl.shape, from),
                     tvm_shape_text(rank, shape, to));
    }
    if (!tvm_tensor_is_compact(&tensor->dl)) {
        TVM_LUA_FAIL(L, "reshape: the tensor is a strided view; reshape its :copy()");
    }
    DLTensor view = tensor->dl;
    view.ndim = rank;
    view.shape = shape;
    view.strides = NULL;
    return return_tensor(L, "reshape", tvm_tensor_view_new(&view, tensor));
}

/* ---- Layout ---- */

static int return_list(lua_State *L, const int64_t *values, int count) {
    tvm_lua_new_list(L, count);
    for (int i = 0; i < count; i++) {
        lua_pushinteger(L, values[i]);
        lua_rawseti(L, -2, i + 1);
    }
    return 1;
}

static int get_shape(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "shape")->dl;
    return return_list(L, tensor->shape, tensor->ndim);
}

static int get_strides(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "strides")->dl;
    return return_list(L, tensor->strides, tensor->ndim);
}

static int get_dtype(lua_State *L) {
    tvm_lua_push(L, tvm_value_dtype(TVM_LUA_SELF(L, "dtype")->dl.dtype));
    return 1;
}

static int get_ndim(lua_State *L) {
    lua_pushinteger(L, TVM_LUA_SELF(L, "ndim")->dl.ndim);
    return 1;
}

static int get_size(lua_State *L) {
    lua_pushinteger(L, tvm_tensor_element_count(&TVM_LUA_SELF(L, "size")->dl));
    return 1;
}

static int dim(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "dim")->dl;
    lua_pushinteger(L, tensor->shape[check_axis(L, 2, "dim", tensor)]);
    return 1;
}

static int get_device(lua_State *L) {
    char text[TVM_DEVICE_TEXT_SIZE];
    lua_pushstring(L, tvm_device_text(TVM_LUA_SELF(L, "device")->dl.device, text));
    return 1;
}

static int data(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "data")->dl;
    if (!tvm_is_on_host(tensor)) TVM_LUA_FAIL(L, "data: the tensor is not on the CPU");
    lua_pushlightuserdata(L, tensor->data);
    return 1;
}

/* Freeing twice is harmless, so that a <close> variable may be freed early. */
static int free_tensor(lua_State *L) {
    TvmLuaHandle *handle = tvm_lua_to_handle(L, 1);
    if (handle && handle->type == TVM_TYPE_TENSOR) {
        tvm_lua_free_handle(L, handle);
        return 0;
    }
    TVM_LUA_FAIL(L, "free: the tensor must be a Tensor, not %s", tvm_lua_describe(L, 1));
}

void tvm_lua_open_tensors(lua_State *L) {
    static const luaL_Reg functions[] = {{"empty", make_empty}, {"wrap", wrap}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"astype", astype}, {"copy", copy},           {"data", data},
        {"dim", dim},       {"free", free_tensor},    {"reshape", reshape},
        {"slice", slice},   {"__close", free_tensor}, {NULL, NULL},
    };
    static const luaL_Reg getters[] = {
        {"dtype", get_dtype},     {"ndim", get_ndim},     {"shape", get_shape}, {"size", get_size},
        {"strides", get_strides}, {"device", get_device}, {NULL, NULL},
    };
    luaL_setfuncs(L, functions, 0);
    tvm_lua_extend_class(L, "Tensor", methods, getters);
}
