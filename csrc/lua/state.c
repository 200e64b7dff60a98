/* csrc/lua/state.c: what the bridge keeps for each Lua state, and C's references into it. */
#include "lua/internal.h"
#include "runtime/memory.h"

#include <stdatomic.h>

/* Native memory may grow by this much before it is worth a collection. */
enum { NATIVE_SLACK = 32 << 20 };
/* Lua paces itself as if userdata that await their finalizers were live, so a steady stream of them
 * makes its heap grow without bound. So they too cause a collection, while they and their objects
 * are still in the cache. */
enum { BYTES_PER_HANDLE = 512, HANDLE_SLACK = 4 << 20 };

/* Where released references wait for their state's own thread. It outlives a closed state for as
 * long as any reference does. */
typedef struct Mailbox {
    TvmObject object;
    _Atomic(TvmLuaReference *) released;
} Mailbox;

struct TvmLuaReference {
    TvmObject object;
    Mailbox *mailbox;
    TvmLuaReference *next_released;
    int key; /* in the registry */
};

typedef struct State {
    Mailbox *mailbox;                              /* NULL once the state is closing */
    size_t least_native_bytes, least_handle_bytes; /* since the last collection that they caused */
    int64_t handle_count;
} State;

/* ---- Tables ---- */

static const char table_keys[TVM_LUA_TABLE_COUNT], state_key;

void tvm_lua_push_table(lua_State *L, TvmLuaTable table) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &table_keys[table]);
}

void tvm_lua_push_slot(lua_State *L, int slot) {
    tvm_lua_push_table(L, TVM_LUA_SLOTS);
    lua_rawgeti(L, -1, slot);
    lua_replace(L, -2);
}

void tvm_lua_set_slot(lua_State *L, int slot) {
    tvm_lua_push_table(L, TVM_LUA_SLOTS);
    lua_insert(L, -2);
    lua_rawseti(L, -2, slot);
    lua_pop(L, 1);
}

static State *state_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    State *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return state;
}

const void *tvm_lua_state_identity(lua_State *L) {
    return state_of(L);
}

/* ---- References ---- */

/* L is NULL if the state is gone. */
static void empty_mailbox(lua_State *L, Mailbox *mailbox) {
    if (!mailbox || !atomic_load(&mailbox->released)) return;
    TvmLuaReference *reference = atomic_exchange(&mailbox->released, NULL);
    while (reference) {
        TvmLuaReference *next = reference->next_released;
        if (L) luaL_unref(L, LUA_REGISTRYINDEX, reference->key);
        tvm_free(reference);
        reference = next;
    }
}

void tvm_lua_drop_released(lua_State *L) {
    empty_mailbox(L, state_of(L)->mailbox);
}

static void delete_mailbox(void *self, int flags) {
    (void)flags;
    empty_mailbox(NULL, self);
    tvm_free(self);
}

static void post_reference(void *self, int flags) {
    (void)flags;
    TvmLuaReference *reference = self;
    Mailbox *mailbox = reference->mailbox;
    TvmLuaReference *first = atomic_load(&mailbox->released);
    do {
        reference->next_released = first;
    } while (!atomic_compare_exchange_weak(&mailbox->released, &first, reference));
    tvm_object_release(mailbox);
}

static int add_to_registry(lua_State *L) {
    lua_pushinteger(L, luaL_ref(L, LUA_REGISTRYINDEX));
    return 1;
}

TvmLuaReference *tvm_lua_reference_new(lua_State *L, int index) {
    index = lua_absindex(L, index);
    Mailbox *mailbox = state_of(L)->mailbox;
    if (!mailbox) {
        tvm_fail("the Lua state is closing");
        return NULL;
    }
    empty_mailbox(L, mailbox);
    TvmLuaReference *reference =
        tvm_object_new(sizeof(TvmLuaReference), TVM_TYPE_FIRST_OBJECT, post_reference);
    if (!reference) return NULL;
    lua_pushcfunction(L, add_to_registry);
    lua_pushvalue(L, index);
    if (lua_pcall(L, 1, 1, 0) != LUA_OK) {
        tvm_lua_fail_with_value(L);
        tvm_free(reference);
        return NULL;
    }
    reference->key = (int)lua_tointeger(L, -1);
    reference->mailbox = tvm_object_retain(mailbox);
    lua_pop(L, 1);
    return reference;
}

bool tvm_lua_push_reference(lua_State *L, const TvmLuaReference *reference) {
    if (state_of(L)->mailbox != reference->mailbox) return false;
    lua_rawgeti(L, LUA_REGISTRYINDEX, reference->key);
    return true;
}

/* ---- The collector ---- */

void tvm_lua_count_handles(lua_State *L, int change) {
    state_of(L)->handle_count += change;
}

static size_t handle_bytes_of(const State *state) {
    return (size_t)state->handle_count * BYTES_PER_HANDLE;
}

/* How far `bytes` is above the least that it has been, or 0 until that is more than double. */
static size_t growth_of(size_t bytes, size_t *least, size_t slack) {
    if (bytes < *least) *least = bytes;
    size_t growth = bytes - *least;
    return growth < *least + slack ? 0 : growth;
}

void tvm_lua_collect_if_due(lua_State *L) {
    State *state = state_of(L);
    size_t growth = growth_of(tvm_memory_in_use(), &state->least_native_bytes, NATIVE_SLACK) +
                    growth_of(handle_bytes_of(state), &state->least_handle_bytes, HANDLE_SLACK);
    if (growth == 0) return;
    /* A collection costs as much as Lua's heap is large, so that counts as live size too. */
    if (!tvm_lua_collector_is_running(L) || growth / 1024 < (size_t)lua_gc(L, LUA_GCCOUNT, 0)) {
        return;
    }
    lua_gc(L, LUA_GCCOLLECT, 0);
    state->least_native_bytes = tvm_memory_in_use();
    state->least_handle_bytes = handle_bytes_of(state);
}

/* ---- Opening and closing ---- */

static int close_state(lua_State *L) {
    State *state = lua_touserdata(L, 1);
    tvm_object_release(state->mailbox);
    state->mailbox = NULL;
    return 0;
}

/* Pops a value, and gives the one below a metatable with that single field. */
static void set_metafield(lua_State *L, const char *name) {
    lua_createtable(L, 0, 1);
    lua_insert(L, -2);
    lua_setfield(L, -2, name);
    lua_setmetatable(L, -2);
}

void tvm_lua_open_state(lua_State *L) {
    tvm_lua_push_table(L, TVM_LUA_SLOTS);
    bool is_open = !lua_isnil(L, -1);
    lua_pop(L, 1);
    if (is_open) return;

    for (int table = 0; table < TVM_LUA_TABLE_COUNT; table++) {
        lua_createtable(L, table == TVM_LUA_SLOTS ? TVM_LUA_SLOT_COUNT : 0, 0);
        if (table == TVM_LUA_HANDLES || table == TVM_LUA_WATCHERS) {
            lua_pushstring(L, table == TVM_LUA_HANDLES ? "v" : "k");
            set_metafield(L, "__mode");
        }
        lua_rawsetp(L, LUA_REGISTRYINDEX, &table_keys[table]);
    }
    State *state = tvm_lua_new_userdata(L, sizeof(State));
    *state = (State){.least_native_bytes = tvm_memory_in_use()};
    lua_pushcfunction(L, close_state);
    set_metafield(L, "__gc");
    lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
    state->mailbox = tvm_object_new(sizeof(Mailbox), TVM_TYPE_FIRST_OBJECT, delete_mailbox);
    if (!state->mailbox) tvm_lua_raise(L);
}
