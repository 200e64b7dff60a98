/* bench/peers/openblas.c: OpenBLAS's sgemm and plain C epilogues for Lua, repeated in C. */
#include <cblas.h>
#include <lauxlib.h>

static float *check_address(lua_State *L, int index) {
    luaL_checktype(L, index, LUA_TLIGHTUSERDATA);
    return lua_touserdata(L, index);
}

typedef enum Epilogue { NONE, RELU, RESIDUAL, HARD_SWISH } Epilogue;

static float at_least(float value, float bound) {
    return value > bound ? value : bound;
}

static float at_most(float value, float bound) {
    return value < bound ? value : bound;
}

/* The compiler makes a vector loop for each epilogue. */
static void finish(Epilogue epilogue, size_t m, size_t n, float *restrict c,
                   const float *restrict bias, const float *restrict residual) {
    for (size_t i = 0; i < m; i++, c += n, residual += n) {
        if (epilogue == HARD_SWISH) {
            for (size_t j = 0; j < n; j++) {
                float sum = c[j] + bias[j];
                c[j] = sum * at_most(at_least(sum * (1.0F / 6) + 0.5F, 0), 1);
            }
        } else if (epilogue == RESIDUAL) {
            for (size_t j = 0; j < n; j++)
                c[j] = c[j] + bias[j] + residual[j];
        } else {
            for (size_t j = 0; j < n; j++)
                c[j] = at_least(c[j] + bias[j], 0);
        }
    }
}

/* multiply(repeats, m, k, n, a, b, c[, epilogue, bias, residual]): c = a b, for the addresses of
 * compact row-major matrices, and then the epilogue. */
static int multiply(lua_State *L) {
    lua_Integer repeats = luaL_checkinteger(L, 1);
    blasint m = (blasint)luaL_checkinteger(L, 2);
    blasint k = (blasint)luaL_checkinteger(L, 3);
    blasint n = (blasint)luaL_checkinteger(L, 4);
    float *a = check_address(L, 5), *b = check_address(L, 6), *c = check_address(L, 7);
    static const char *const epilogues[] = {"none", "ReLU", "residual", "hard swish", NULL};
    Epilogue epilogue = luaL_checkoption(L, 8, "none", epilogues);
    const float *bias = epilogue == NONE ? NULL : check_address(L, 9);
    const float *residual = epilogue == NONE ? NULL : check_address(L, 10);
    for (; repeats > 0; repeats--) {
        /* sgemm would pack all of b for a single row. */
        if (m == 1) {
            cblas_sgemv(CblasRowMajor, CblasTrans, k, n, 1, b, n, a, 1, 0, c, 1);
        } else {
            cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
        }
        if (epilogue != NONE) finish(epilogue, m, n, c, bias, residual);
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
