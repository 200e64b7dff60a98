/* rocks/runtime/open.c: the module tvm.runtime, with its Lua files inside the library.
 *
 * Those files get a `require` of their own, so they need no package library and touch none of the
 * host's modules. */
#include "lua/compat.h"
#include "tvm/lua.h"

#include <string.h>

/* Its text starts "local require = ...", on what was its first line. */
typedef struct Source {
    const char *module, *chunk_name;
    size_t start, size; /* within all the texts */
} Source;

/* It defines `sources`, `packed` and TEXT_BYTES. */
#include "sources.inc"

enum { FIRST_COPY_CODE = 128, SHORTEST_COPY = 4 };

/* rocks/runtime/embed describes the codes. */
static void unpack(char *text) {
    for (const unsigned char *code = packed; code < packed + sizeof packed; code++) {
        if (*code < FIRST_COPY_CODE) {
            *text++ = (char)*code;
            continue;
        }
        const char *earlier = text - (code[1] << 8 | code[2]);
        for (int left = *code - FIRST_COPY_CODE + SHORTEST_COPY; left > 0; left--)
            *text++ = *earlier++;
        code += 2;
    }
}

int luaopen_tvm_native(lua_State *L);

enum { UPVALUE_LOADED = 1, UPVALUE_TEXT = 2 };

static int require(lua_State *L) {
    const char *name = luaL_checkstring(L, 1);
    lua_getfield(L, lua_upvalueindex(UPVALUE_LOADED), name);
    if (!lua_isnil(L, -1)) return 1;
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const Source *source = &sources[i];
        if (strcmp(source->module, name) != 0) continue;
        const char *text = lua_touserdata(L, lua_upvalueindex(UPVALUE_TEXT));
        if (luaL_loadbuffer(L, text + source->start, source->size, source->chunk_name) != 0) {
            return lua_error(L);
        }
        lua_pushvalue(L, lua_upvalueindex(UPVALUE_LOADED));
        lua_pushvalue(L, lua_upvalueindex(UPVALUE_TEXT));
        lua_pushcclosure(L, require, UPVALUE_TEXT);
        lua_call(L, 1, 1);
        lua_pushvalue(L, -1);
        lua_setfield(L, lua_upvalueindex(UPVALUE_LOADED), name);
        return 1;
    }
    return luaL_error(L, "this needs '%s', which is in the full package and not in the runtime",
                      name);
}

int luaopen_tvm_runtime(lua_State *L) {
    lua_newtable(L);
    lua_pushcfunction(L, luaopen_tvm_native);
    lua_call(L, 0, 1);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "is_alone");
    lua_getfield(L, -1, "set_library");
    lua_pushliteral(L, "=tvm/");
    lua_call(L, 1, 0);
    lua_setfield(L, -2, "tvm.native");

    unpack(lua_newuserdata(L, TEXT_BYTES));
    lua_pushcclosure(L, require, UPVALUE_TEXT);
    lua_pushliteral(L, "tvm.runtime.init");
    lua_call(L, 1, 1);
    return 1;
}
