/* csrc/lua/module.c: the module tvm.native. */
#include "lua/internal.h"
#include "lua/tensor.h"
#include "runtime/platform.h"

/* native.open_library(path): a plug-in registers its functions as it loads. */
static int open_library(lua_State *L) {
    if (!tvm_platform_open_library(luaL_checkstring(L, 1))) tvm_lua_raise(L);
    return 0;
}

/* native.replace_file(from, to): why it failed, or nil. On Windows os.rename replaces nothing. */
static int replace_file(lua_State *L) {
    TvmStatus status = tvm_platform_replace_file(luaL_checkstring(L, 1), luaL_checkstring(L, 2));
    lua_pushstring(L, status == TVM_OK ? NULL : tvm_error_message());
    return 1;
}

TVM_API int luaopen_tvm_native(lua_State *L) {
    tvm_lua_open_state(L);
    lua_newtable(L);
    tvm_lua_open_errors(L);
    tvm_lua_open_classes(L);
    tvm_lua_open_lists(L);
    tvm_lua_open_registry(L);
    tvm_lua_open_threads(L);
    tvm_lua_open_instances(L);
    tvm_lua_open_vms(L);
    tvm_lua_open_data(L);
    tvm_lua_open_dispatch(L);
    tvm_lua_open_models(L);
    tvm_lua_open_loading(L);
    tvm_lua_open_watching(L);
    tvm_lua_open_tensors(L);
    tvm_lua_open_tensor_elements(L);
    tvm_lua_open_tensor_filling(L);
    tvm_lua_open_tensor_random(L);
    tvm_lua_open_tensor_printing(L);
    lua_pushcfunction(L, open_library);
    lua_setfield(L, -2, "open_library");
    lua_pushcfunction(L, replace_file);
    lua_setfield(L, -2, "replace_file");
    return 1;
}
