/* csrc/lua/host.c: tensors between Lua and the program that embeds it; see tvm/lua.h. */
#include "lua/internal.h"
#include "tvm/lua.h"

void tvm_lua_pushtensor(lua_State *L, DLManagedTensor *managed) {
    tvm_lua_open_state(L);
    TvmTensor *tensor = tvm_tensor_from_dlpack(managed);
    if (!tensor && managed->deleter) managed->deleter(managed);
    tvm_lua_push_new(L, tensor);
}

const DLTensor *tvm_lua_checktensor(lua_State *L, int index) {
    tvm_lua_open_state(L);
    return &tvm_lua_check_tensor(L, index, "the argument")->dl;
}
