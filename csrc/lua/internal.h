/* csrc/lua/internal.h: what the bridge's own machinery shares. */
#ifndef TVM_LUA_INTERNAL_H
#define TVM_LUA_INTERNAL_H

#include "lua/bridge.h"

/* How deep tables, arrays and maps may nest as they cross. */
enum { TVM_LUA_MAX_DEPTH = 100 };

/* ---- state.c ---- */

/* Each Lua state has one of each, in its registry. */
typedef enum TvmLuaTable {
    TVM_LUA_HANDLES,    /* an object's address -> its userdata or closure, weakly */
    TVM_LUA_METATABLES, /* type number -> metatable */
    TVM_LUA_CLASSES,    /* name -> class */
    TVM_LUA_LIST,       /* the List metatable */
    TVM_LUA_FUNCTIONS,  /* name -> function registered from Lua */
    TVM_LUA_WATCHERS,   /* a coroutine, weakly -> the function that its hook calls */
    TVM_LUA_SLOTS,      /* the single values below; setting one never allocates */
    TVM_LUA_TABLE_COUNT
} TvmLuaTable;

enum { TVM_LUA_SLOT_ERROR = 1, TVM_LUA_SLOT_LIBRARY, TVM_LUA_SLOT_COUNT = 2 };

/* Does nothing if the state is set up already. */
void tvm_lua_open_state(lua_State *L);
void tvm_lua_push_table(lua_State *L, TvmLuaTable table);
void tvm_lua_push_slot(lua_State *L, int slot);
/* Pops the value. */
void tvm_lua_set_slot(lua_State *L, int slot);
/* The same for all of a state's coroutines, and different for each state. */
const void *tvm_lua_state_identity(lua_State *L);
void tvm_lua_count_handles(lua_State *L, int change);
/* Runs Lua's collector if native memory or the number of handles has doubled. */
void tvm_lua_collect_if_due(lua_State *L);

/* An object that keeps a Lua value alive. Any thread may release it, even after lua_close. */
typedef struct TvmLuaReference TvmLuaReference;

/* NULL on failure; never raises. */
TvmLuaReference *tvm_lua_reference_new(lua_State *L, int index);
/* Lets go of the values whose references have been released. Never raises. */
void tvm_lua_drop_released(lua_State *L);
/* Pushes the value, or returns false if it belongs to another state. */
bool tvm_lua_push_reference(lua_State *L, const TvmLuaReference *reference);

/* ---- error.c ---- */

/* Pops a Lua error value, and makes it the thread's error. */
TvmStatus tvm_lua_fail_with_value(lua_State *L);

/* ---- handle.c ---- */

/* Pushes the userdata or closure of an object, or returns false if it has none now. */
bool tvm_lua_push_existing(lua_State *L, const TvmObject *object);
/* Gives an object that has none its userdata, or its closure if it is a function. */
void tvm_lua_push_fresh(lua_State *L, TvmObject *object);
/* The same in steps, for a tensor that is made only once nothing can leak it: push a handle that
 * is as if freed; give it a reference, which never raises; and then make it the object's own. */
void tvm_lua_push_blank(lua_State *L, int32_t type);
void tvm_lua_adopt(lua_State *L, int index, TvmObject *object);
void tvm_lua_remember(lua_State *L, int index, const TvmObject *object);
int tvm_lua_collect_handle(lua_State *L);
/* Makes any later use of the handle an error, and releases its object as soon as that is safe. */
void tvm_lua_free_handle(lua_State *L, TvmLuaHandle *handle);

/* ---- class.c ---- */

void tvm_lua_push_metatable(lua_State *L, int32_t type);

/* ---- call.c and callback.c ---- */

/* The body of a packed function's closure, whose upvalue is the function's handle. */
int tvm_lua_call_packed(lua_State *L);
/* The packed function that a closure calls, or that a table such as a kernel stands for by having
 * that closure as item 1 of its metatable. Borrowed; NULL for any other value. Never raises. */
TvmFunction *tvm_lua_to_packed(lua_State *L, int index);
/* The innermost call that this thread is making from Lua, or NULL. */
const TvmLuaCall *tvm_lua_current_call(void);
/* The Lua function at `index` as a packed function. NULL on failure; never raises. */
TvmFunction *tvm_lua_callback_new(lua_State *L, int index);
/* Pushes the Lua function behind a packed one, or returns false if this state has none. */
bool tvm_lua_push_callback(lua_State *L, const TvmFunction *function);

/* ---- executable.c ---- */

extern const luaL_Reg tvm_lua_instance_methods[];

/* ---- Each adds its functions to the module's table, which is on top of the stack ---- */

void tvm_lua_open_errors(lua_State *L);
void tvm_lua_open_classes(lua_State *L);
void tvm_lua_open_lists(lua_State *L);
void tvm_lua_open_registry(lua_State *L);
void tvm_lua_open_threads(lua_State *L);
void tvm_lua_open_instances(lua_State *L);
void tvm_lua_open_vms(lua_State *L);
void tvm_lua_open_data(lua_State *L);
void tvm_lua_open_dispatch(lua_State *L);
void tvm_lua_open_models(lua_State *L);
void tvm_lua_open_model_closures(lua_State *L);
void tvm_lua_open_jobs(lua_State *L);
void tvm_lua_open_loading(lua_State *L);
void tvm_lua_open_watching(lua_State *L);

#endif
