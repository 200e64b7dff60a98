/* csrc/lua/data.c: Lua's tables as the data that a VM takes, at any depth.
 *
 * A value is taken here only if it is plainly like what its type asks for. Any other goes to
 * lua/tvm/runtime/data.lua, which converts it or says what is wrong. A type is a table whose item 1
 * has its variants by their tags, or a tuple's as item 0. A variant lists the types of its fields,
 * and has its number as item 0.
 *
 * While a node is being filled, its tag is complemented and `next` is its parent. After that,
 * `next` is the address of its type. */
#include "runtime/vm/data.h"
#include "lua/internal.h"

#include <string.h>

/* On Lua's stack. SEEN has the node for each table, and a tensor that fitted each tensor type.
 * ABOVE has the TABLE and the VARIANT of each node above the present one. */
enum { TABLE = 1, VARIANT, CHECK, TAG, SEEN, ABOVE, ROOT, VALUE, TYPE };

static void *seen(lua_State *L, int key) {
    lua_pushvalue(L, key);
    lua_rawget(L, SEEN);
    return lua_touserdata(L, -1);
}

static void remember(lua_State *L, int key, void *object) {
    lua_pushvalue(L, key);
    lua_pushlightuserdata(L, object);
    lua_rawset(L, SEEN);
}

static bool are_alike(const TvmTensor *a, const TvmTensor *b) {
    return b && tvm_dtype_equal(a->dl.dtype, b->dl.dtype) && a->dl.ndim == b->dl.ndim &&
           (a->dl.ndim == 0 || memcmp(a->dl.shape, b->dl.shape, a->dl.ndim * sizeof(int64_t)) == 0);
}

/* Whether it has pushed the variant that the table at VALUE plainly is. */
static bool push_variant(lua_State *L) {
    lua_rawgeti(L, TYPE, 1);
    if (!lua_istable(L, -1)) return false;
    lua_pushvalue(L, TAG);
    if (tvm_lua_raw_get(L, VALUE) != LUA_TSTRING) {
        lua_pop(L, 1);
        lua_pushinteger(L, 0);
    }
    return tvm_lua_raw_get(L, -2) == LUA_TTABLE && lua_rawlen(L, -1) == lua_rawlen(L, VALUE);
}

/* What VALUE is already, borrowed. If it needs a new node, gives NULL and pushes its variant. */
static void *existing(lua_State *L) {
    TvmTensor *tensor = tvm_lua_to_object(L, VALUE, TVM_TYPE_TENSOR);
    if (tensor && are_alike(tensor, seen(L, TYPE))) return tensor;
    if (lua_istable(L, VALUE)) {
        TvmData *known = seen(L, VALUE);
        if (known && known->tag < 0) luaL_error(L, "a table contains itself");
        if (known && known->next == lua_topointer(L, TYPE)) return known;
        if (push_variant(L)) return NULL;
    }
    lua_pushvalue(L, CHECK);
    lua_pushvalue(L, VALUE);
    lua_pushvalue(L, TYPE);
    lua_call(L, 2, 1);
    if (lua_istable(L, -1)) return NULL;
    tensor = tvm_lua_check_tensor(L, -1, "a field");
    remember(L, TYPE, tensor);
    return tensor;
}

/* Its variant is on top of the stack. */
static TvmData *new_node(lua_State *L, TvmData *parent) {
    lua_rawgeti(L, -1, 0);
    TvmData *node = tvm_data_new(~(int32_t)lua_tointeger(L, -1), (int32_t)lua_rawlen(L, -2));
    if (!node) tvm_lua_raise(L);
    node->next = parent;
    lua_pop(L, 1);
    return node;
}

/* native.data(table, variant, check). `check(value, type)` gives a tensor or a variant. The root's
 * handle owns all that is made, so an error leaks nothing. */
static int new_data(lua_State *L) {
    luaL_checktype(L, TABLE, LUA_TTABLE);
    luaL_checktype(L, VARIANT, LUA_TTABLE);
    lua_settop(L, CHECK);
    lua_pushliteral(L, "tag");
    lua_newtable(L);
    lua_newtable(L);
    lua_pushvalue(L, VARIANT);
    TvmData *node = new_node(L, NULL);
    lua_pop(L, 1);
    tvm_lua_push_new(L, node);
    remember(L, TABLE, node);
    for (int position = 0, above = 0; position < node->count || above > 0; position++) {
        lua_settop(L, ROOT);
        if (position == node->count) {
            TvmData *filled = node;
            node = filled->next;
            lua_rawgeti(L, ABOVE, above--);
            lua_replace(L, VARIANT);
            lua_rawgeti(L, ABOVE, above--);
            lua_replace(L, TABLE);
            for (position = 0; node->fields[position] != &filled->object;)
                position++;
            lua_rawgeti(L, VARIANT, position + 1);
            filled->tag = ~filled->tag;
            filled->next = (TvmData *)lua_topointer(L, -1);
            continue;
        }
        lua_rawgeti(L, TABLE, position + 1);
        lua_rawgeti(L, VARIANT, position + 1);
        node->fields[position] = tvm_object_retain(existing(L));
        if (node->fields[position]) continue;
        TvmData *child = new_node(L, node);
        node->fields[position] = &child->object;
        remember(L, VALUE, child);
        for (int slot = TABLE; slot <= VARIANT; slot++) {
            lua_pushvalue(L, slot);
            lua_rawseti(L, ABOVE, ++above);
        }
        lua_replace(L, VARIANT);
        lua_copy(L, VALUE, TABLE);
        node = child;
        position = -1;
    }
    node->tag = ~node->tag;
    lua_settop(L, ROOT);
    return 1;
}

void tvm_lua_open_data(lua_State *L) {
    lua_pushcfunction(L, new_data);
    lua_setfield(L, -2, "data");
}
