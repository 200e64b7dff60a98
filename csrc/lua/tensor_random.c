/* csrc/lua/tensor_random.c: filling a tensor with uniform numbers, the same for a given seed. */
#include "lua/tensor.h"
#include "runtime/random.h"

enum { SEED = 2, LOW, HIGH }; /* the arguments after the tensor */

/* A draw that rounds to a number outside the range is drawn again. */
static bool draw_float(uint64_t *state, DLDataType dtype, void *address, double low, double high) {
    enum { ATTEMPTS = 1000 };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double fraction = (double)(tvm_random_next(state) >> 11) * 0x1p-53;
        tvm_element_store(dtype, address, tvm_value_float(low + (high - low) * fraction));
        double stored = tvm_element_load(dtype, address).as_float;
        if (stored >= low && stored < high) return true;
    }
    return false;
}

static void fill_floats(lua_State *L, const DLTensor *tensor, uint64_t state) {
    double low = luaL_checknumber(L, LOW), high = luaL_checknumber(L, HIGH);
    TvmCursor cursor = {.tensor = tensor};
    for (int64_t left = tvm_tensor_element_count(tensor); left > 0; left--) {
        if (!draw_float(&state, tensor->dtype, tvm_cursor_next(&cursor), low, high)) {
            char name[TVM_DTYPE_NAME_SIZE];
            TVM_LUA_FAIL(L, "nd.random: cannot draw a %s from %g up to %g",
                         tvm_dtype_name(tensor->dtype, name), low, high);
        }
    }
}

static void fill_integers(lua_State *L, const DLTensor *tensor, uint64_t state) {
    int64_t low = tvm_lua_check_whole(L, LOW, "nd.random", "low");
    int64_t high = tvm_lua_check_whole(L, HIGH, "nd.random", "high");
    if (low >= high) TVM_LUA_FAIL(L, "nd.random: low must be less than high");
    tvm_lua_check_element(L, LOW, "nd.random", tensor->dtype);
    lua_pushinteger(L, high - 1);
    tvm_lua_check_element(L, -1, "nd.random", tensor->dtype);

    uint64_t range = (uint64_t)high - (uint64_t)low;
    uint64_t surplus = -range % range; /* draws below it would favour small numbers */
    TvmCursor cursor = {.tensor = tensor};
    for (int64_t left = tvm_tensor_element_count(tensor); left > 0; left--) {
        uint64_t bits = tvm_random_next(&state);
        while (bits < surplus) {
            bits = tvm_random_next(&state);
        }
        TvmValue value = tvm_value_int((int64_t)((uint64_t)low + bits % range));
        tvm_element_store(tensor->dtype, tvm_cursor_next(&cursor), value);
    }
}

/* native.randomize(tensor, seed, low, high): from low up to, not including, high. */
static int randomize(lua_State *L) {
    const DLTensor *tensor = &TVM_LUA_SELF(L, "nd.random")->dl;
    luaL_argcheck(L, tvm_is_on_host(tensor), 1, "not on the CPU");
    uint64_t seed = (uint64_t)tvm_lua_check_whole(L, SEED, "nd.random", "the seed");
    if (tvm_element_is_float(tensor->dtype)) {
        fill_floats(L, tensor, seed);
    } else {
        fill_integers(L, tensor, seed);
    }
    return 0;
}

void tvm_lua_open_tensor_random(lua_State *L) {
    lua_pushcfunction(L, randomize);
    lua_setfield(L, -2, "randomize");
}
