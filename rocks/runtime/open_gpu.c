/* rocks/runtime/open_gpu.c: the module tvm.gpu_runtime, which is tvm.runtime with devices. */
#include "tvm/device.h"
#include "tvm/lua.h"

int luaopen_tvm_gpu_runtime(struct lua_State *L) {
    tvm_use_devices();
    return luaopen_tvm_runtime(L);
}
