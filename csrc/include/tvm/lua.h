/* tvm/lua.h: the runtime in a program that embeds Lua 5.4 or LuaJIT. */
#ifndef TVM_LUA_H
#define TVM_LUA_H

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

struct lua_State;

/* Opens the module tvm.runtime, and returns it. It reads no file. Of Lua's libraries it needs base,
 * string, table and math; nd.load and nd.save need io and os too. */
TVM_API int luaopen_tvm_runtime(struct lua_State *L);
/* The same with GPUs, from libtvm_device: tvm.gpu_runtime. A Lua state opens only one of them. */
TVM_API int luaopen_tvm_gpu_runtime(struct lua_State *L);

/* Pushes a tensor that shares the host's memory, with any strides. The deleter is called once, on
 * any thread, when Lua and every job have let go of it, or before this raises for a tensor that is
 * not valid. With a NULL deleter only the elements need to outlive the call. */
TVM_API void tvm_lua_pushtensor(struct lua_State *L, DLManagedTensor *managed);
/* The tensor at `index`, borrowed while it is on the stack. Its strides are always set. Raises for
 * any other value. */
TVM_API const DLTensor *tvm_lua_checktensor(struct lua_State *L, int index);

#ifdef __cplusplus
}
#endif
#endif
