/* csrc/lua/dispatch.c: the cached call of a tvm.jit function.
 *
 * One walk over the arguments spells their signature and finds their tensors and numbers. The
 * signature's entry says which model takes those, in what order, and how its outputs are nested.
 * Lua makes the entries (lua/tvm/jit/init.lua), and gets every call that has no signature. */
#include "lua/internal.h"
#include "runtime/tensor.h"

#include <string.h>

enum { UPVALUE_ENTRIES = 1, UPVALUE_PREPARE, UPVALUE_GENERAL, UPVALUE_STATE };

/* An entry is a list of these. ORDER has a leaf's number for each of the model's inputs, and
 * HOLDERS a tensor of rank 0 for each that is a number. In RESULTS, which is nested as the results
 * are, n stands for output n and -n for CONSTANTS[n]; it is false if they are just the outputs. */
enum { SIGNATURE = 1, MODEL, ORDER, HOLDERS, RESULTS, CONSTANTS };

enum { FIRST_ARGUMENT = 2, MOST_DEPTH = 64, FEW_WORDS = 512, SLOTS_PER_STEP = 8 };

/* The low byte of a word that starts an item. The others are Lua's types. */
enum { TAG_INTEGER = 32, TAG_TENSOR, TAG_END };

/* Past `capacity` it only counts. There are fewer leaves than words. */
typedef struct Walk {
    uint64_t *words;
    int *leaves; /* places on the stack */
    int word_count, leaf_count, capacity;
    uint64_t hash;
} Walk;

static inline void add_word(Walk *walk, uint64_t word) {
    if (walk->word_count < walk->capacity) walk->words[walk->word_count] = word;
    walk->word_count++;
    walk->hash = (walk->hash + word) * UINT64_C(0x9E3779B97F4A7C15);
}

static inline void add_leaf(Walk *walk, int index, uint64_t word) {
    if (walk->leaf_count < walk->capacity) walk->leaves[walk->leaf_count] = index;
    walk->leaf_count++;
    add_word(walk, word);
}

/* A string or a metatable is known by its address, and the entry keeps it alive. */
static inline void add_address(lua_State *L, Walk *walk, int index, int tag) {
    add_word(walk, (uint64_t)tag);
    add_word(walk, (uintptr_t)lua_topointer(L, index));
}

static inline bool add_key(lua_State *L, Walk *walk, int index) {
    int64_t whole;
    if (lua_type(L, index) == LUA_TSTRING) {
        add_address(L, walk, index, LUA_TSTRING);
    } else if (tvm_lua_to_whole(L, index, &whole)) {
        add_word(walk, TAG_INTEGER);
        add_word(walk, (uint64_t)whole);
    } else {
        return false;
    }
    return true;
}

static bool add_table(lua_State *L, Walk *walk, int table, int depth);

static inline bool add_value(lua_State *L, Walk *walk, int index, int depth) {
    const TvmTensor *tensor = tvm_lua_to_object(L, index, TVM_TYPE_TENSOR);
    if (tensor) {
        const DLTensor *dl = &tensor->dl;
        uint64_t kind = (uint64_t)dl->dtype.code << 8 | (uint64_t)dl->dtype.bits << 16;
        add_leaf(walk, index, TAG_TENSOR | kind | (uint64_t)dl->ndim << 24);
        for (int axis = 0; axis < dl->ndim; axis++) {
            add_word(walk, (uint64_t)dl->shape[axis]);
        }
        return true;
    }
    int type = lua_type(L, index);
    if (type == LUA_TTABLE) return add_table(L, walk, index, depth + 1);
    if (type == LUA_TNUMBER) {
        add_leaf(walk, index, tvm_lua_is_integer(L, index) ? TAG_INTEGER : LUA_TNUMBER);
    } else if (type == LUA_TSTRING) {
        add_address(L, walk, index, type);
    } else if (type == LUA_TNIL || type == LUA_TBOOLEAN) {
        add_word(walk, (uint64_t)type | (uint64_t)lua_toboolean(L, index) << 8);
    } else {
        return false;
    }
    return true;
}

/* Its values stay on the stack. */
static bool add_table(lua_State *L, Walk *walk, int table, int depth) {
    if (depth > MOST_DEPTH || !lua_checkstack(L, SLOTS_PER_STEP)) return false;
    if (!lua_getmetatable(L, table)) lua_pushnil(L);
    add_address(L, walk, -1, LUA_TTABLE);
    for (lua_pushnil(L); lua_next(L, table);) {
        int value = lua_gettop(L), key = value - 1;
        if (!add_key(L, walk, key) || !add_value(L, walk, value, depth)) return false;
        if (!lua_checkstack(L, SLOTS_PER_STEP)) return false;
        lua_pushvalue(L, key);
    }
    add_word(walk, TAG_END);
    return true;
}

/* Walks again, with room in a userdata, if the signature is long. */
static bool add_arguments(lua_State *L, Walk *walk, int last) {
    for (int index = FIRST_ARGUMENT; index <= last; index++) {
        if (!add_value(L, walk, index, 0)) return false;
    }
    if (walk->word_count <= walk->capacity) return true;
    int count = walk->word_count;
    lua_settop(L, last);
    uint64_t *room = tvm_lua_new_userdata(L, (size_t)count * (sizeof *room + sizeof(int)));
    *walk = (Walk){.words = room, .leaves = (int *)(room + count), .capacity = count};
    return add_arguments(L, walk, last);
}

/* Pushes the entry, after having `prepare(signature, key, ...)` make it if there is none. */
static void push_entry(lua_State *L, const Walk *walk, int last) {
    size_t size = (size_t)walk->word_count * sizeof *walk->words, known_size = 0;
    int key = (int)(walk->hash >> 33);
    lua_rawgeti(L, lua_upvalueindex(UPVALUE_ENTRIES), key);
    if (lua_istable(L, -1)) {
        lua_rawgeti(L, -1, SIGNATURE);
        const char *known = lua_tolstring(L, -1, &known_size);
        lua_pop(L, 1);
        if (known_size == size && memcmp(known, walk->words, size) == 0) return;
    }
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_PREPARE));
    lua_pushlstring(L, (const char *)walk->words, size);
    lua_pushinteger(L, key);
    for (int index = FIRST_ARGUMENT; index <= last; index++) {
        lua_pushvalue(L, index);
    }
    lua_call(L, last - FIRST_ARGUMENT + 3, 1);
}

static void push_input(lua_State *L, const Walk *walk, int order, int holders, int position) {
    lua_rawgeti(L, order, position);
    lua_Integer number = lua_tointeger(L, -1);
    if (number < 1 || number > walk->leaf_count) TVM_LUA_FAIL(L, "the arguments have changed");
    int leaf = walk->leaves[number - 1];
    if (lua_type(L, leaf) != LUA_TNUMBER) {
        lua_pop(L, 1);
        lua_pushvalue(L, leaf);
        return;
    }
    lua_pop(L, 1);
    lua_rawgeti(L, holders, position);
    void *data = tvm_lua_check_tensor(L, -1, "a number's holder")->dl.data;
    if (tvm_lua_is_integer(L, leaf)) {
        *(int64_t *)data = lua_tointeger(L, leaf);
    } else {
        *(double *)data = lua_tonumber(L, leaf);
    }
}

/* Replaces the part of RESULTS on top of the stack with what it stands for. */
static void fill_result(lua_State *L, int before_outputs, int constants) {
    if (!lua_istable(L, -1)) {
        int number = (int)lua_tointeger(L, -1);
        lua_pop(L, 1);
        if (number > 0) {
            lua_pushvalue(L, before_outputs + number);
        } else {
            lua_rawgeti(L, constants, -number);
        }
        return;
    }
    luaL_checkstack(L, SLOTS_PER_STEP, "too many results");
    int pattern = lua_gettop(L), length = (int)lua_rawlen(L, pattern);
    lua_createtable(L, length, length > 0 ? 0 : 4);
    for (lua_pushnil(L); lua_next(L, pattern);) {
        fill_result(L, before_outputs, constants);
        lua_pushvalue(L, -2);
        lua_insert(L, -2);
        lua_rawset(L, pattern + 1);
    }
    if (lua_getmetatable(L, pattern)) lua_setmetatable(L, -2);
    lua_replace(L, pattern);
}

static int run_entry(lua_State *L, const Walk *walk) {
    int entry = lua_gettop(L), order = entry + 1, holders = entry + 2, results = entry + 3;
    lua_rawgeti(L, entry, ORDER);
    lua_rawgeti(L, entry, HOLDERS);
    lua_rawgeti(L, entry, RESULTS);
    lua_rawgeti(L, entry, MODEL);
    for (int position = 1; position <= walk->leaf_count; position++) {
        push_input(L, walk, order, holders, position);
    }
    lua_call(L, walk->leaf_count, LUA_MULTRET);
    if (!lua_istable(L, results)) return lua_gettop(L) - results;
    int count = (int)lua_rawlen(L, results);
    luaL_checkstack(L, count + SLOTS_PER_STEP, "too many results");
    lua_rawgeti(L, entry, CONSTANTS);
    int constants = lua_gettop(L);
    for (int position = 1; position <= count; position++) {
        lua_rawgeti(L, results, position);
        fill_result(L, results, constants);
    }
    return count;
}

/* jitted(...) */
static int dispatch(lua_State *L) {
    uint64_t words[FEW_WORDS];
    int leaves[FEW_WORDS], last = lua_gettop(L);
    Walk walk = {.words = words, .leaves = leaves, .capacity = FEW_WORDS};
    lua_rawgeti(L, lua_upvalueindex(UPVALUE_STATE), 1);
    if (!lua_toboolean(L, -1) && add_arguments(L, &walk, last)) {
        luaL_checkstack(L, last + walk.leaf_count + SLOTS_PER_STEP, "too many arguments");
        push_entry(L, &walk, last);
        return run_entry(L, &walk);
    }
    lua_settop(L, last);
    lua_pushvalue(L, lua_upvalueindex(UPVALUE_GENERAL));
    lua_replace(L, 1);
    lua_call(L, last - 1, LUA_MULTRET);
    return lua_gettop(L);
}

/* native.dispatcher(entries, prepare, general, state): a __call. While state[1] is true, every
 * call goes to `general`. */
static int new_dispatcher(lua_State *L) {
    luaL_checktype(L, UPVALUE_ENTRIES, LUA_TTABLE);
    luaL_checktype(L, UPVALUE_STATE, LUA_TTABLE);
    lua_settop(L, UPVALUE_STATE);
    lua_pushcclosure(L, dispatch, UPVALUE_STATE);
    return 1;
}

void tvm_lua_open_dispatch(lua_State *L) {
    lua_pushcfunction(L, new_dispatcher);
    lua_setfield(L, -2, "dispatcher");
}
