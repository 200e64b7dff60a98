/* bench/peers/openblas.c: OpenBLAS's sgemm for Lua, repeated in C. */
#include <cblas.h>
#include <lauxlib.h>

static float *check_address(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TLIGHTUSERDATA);
    return lua_touserdata(L, index);
}

/* multiply(repeats, m, k, n, a, b, c): c = a b, for the addresses of compact row-major matrices. */
static int multiply(lua_State *L) {
    lua_Integer repeats = luaL_checkinteger(L, 1);
    blasint m = (blasint)luaL_checkinteger(L, 2);
    blasint k = (blasint)luaL_checkinteger(L, 3);
    blasint n = (blasint)luaL_checkinteger(L, 4);
    float *a = check_address(L, 5), *b = check_address(L, 6), *c = check_address(L, 7);
    for (; repeats > 0; repeats--) {
        /* sgemm would pack all of b for a single row. */
        if (m == 1) {
            cblas_sgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
        } else {
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
        }
    }
    return 0;
}

static int set_threads(lua_State *L) {
    openblas_set_num_threads((int)luaL_checkinteger(L, 1));
    return 0;
}

int luaopen_openblas(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"multiply", multiply}, {"set_threads", set_threads}, {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_pushfstring(L, "%s; it chose the core %s", openblas_get_config(), openblas_get_corename());
    lua_setfield(L, -2, "description");
    return 1;
}
