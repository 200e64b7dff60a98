/* bench/peers/plain_c.c: the steps of bench/simulations.lua as one would write them in C. */
#include <lauxlib.h>
#include <math.h>

typedef struct Vector {
    float x, y, z;
} Vector;

static void nbody(long n, Vector *restrict position, Vector *restrict velocity,
                  const float *restrict mass, float dt) {
    for (long i = 0; i < n; i++) {
        Vector p = position[i], a = {0, 0, 0};
        for (long j = 0; j < n; j++) {
            Vector d = {position[j].x - p.x, position[j].y - p.y, position[j].z - p.z};
            float squared = d.x * d.x + d.y * d.y + d.z * d.z + 0.01F;
            float pull = mass[j] / (squared * sqrtf(squared));
            a = (Vector){a.x + d.x * pull, a.y + d.y * pull, a.z + d.z * pull};
        }
        Vector v = velocity[i];
        velocity[i] = (Vector){v.x + a.x * dt, v.y + a.y * dt, v.z + a.z * dt};
    }
    for (long i = 0; i < n; i++) {
        Vector p = position[i], v = velocity[i];
        position[i] = (Vector){p.x + v.x * dt, p.y + v.y * dt, p.z + v.z * dt};
    }
}

static void particles(long n, float *restrict x, float *restrict y, float *restrict vx,
                      float *restrict vy, float dt) {
    for (long i = 0; i < n; i++) {
        float u = vx[i], v = vy[i] - 9.8F * dt;
        float px = x[i] + u * dt, py = y[i] + v * dt;
        if (py < 0) {
            py = -py;
            v = -v * 0.9F;
        }
        if (px < 0 || px > 1) u = -u;
        x[i] = px;
        y[i] = py;
        vx[i] = u;
        vy[i] = v;
    }
}

static inline Vector spring(long n, const float *x, const float *y, const float *z, long here,
                            long k, long l) {
    if (k < 0 || k >= n || l < 0 || l >= n) return (Vector){0, 0, 0};
    long there = k * n + l;
    Vector d = {x[there] - x[here], y[there] - y[here], z[there] - z[here]};
    float length = sqrtf(d.x * d.x + d.y * d.y + d.z * d.z) + 1e-6F;
    float pull = 50 * (length - 0.01F) / length;
    return (Vector){d.x * pull, d.y * pull, d.z * pull};
}

static void cloth(long n, float *restrict x, float *restrict y, float *restrict z,
                  float *restrict vx, float *restrict vy, float *restrict vz, float dt) {
    for (long i = 0; i < n; i++) {
        for (long j = 0; j < n; j++) {
            long here = i * n + j;
            Vector a = spring(n, x, y, z, here, i - 1, j), b = spring(n, x, y, z, here, i + 1, j);
            Vector c = spring(n, x, y, z, here, i, j - 1), d = spring(n, x, y, z, here, i, j + 1);
            vx[here] += (a.x + b.x + c.x + d.x) * dt;
            vy[here] += (a.y + b.y + c.y + d.y - 9.8F) * dt;
            vz[here] += (a.z + b.z + c.z + d.z) * dt;
        }
    }
    for (long here = 0; here < (n - 1) * n; here++) {
        x[here] += vx[here] * dt;
        y[here] += vy[here] * dt;
        z[here] += vz[here] * dt;
    }
}

/* step(name, repeats, n, dt, addresses...) */
static int step(lua_State *L) {
    enum { NBODY, PARTICLES, CLOTH, FIRST_ADDRESS = 5, MOST_ADDRESSES = 6 };
    static const char *const names[] = {"nbody", "particles", "cloth", NULL};
    int choice = luaL_checkoption(L, 1, NULL, names);
    long n = (long)luaL_checkinteger(L, 3);
    float dt = (float)luaL_checknumber(L, 4);
    void *at[MOST_ADDRESSES];
    for (int i = 0; i < MOST_ADDRESSES; i++)
        at[i] = lua_touserdata(L, FIRST_ADDRESS + i);
    for (lua_Integer repeats = luaL_checkinteger(L, 2); repeats > 0; repeats--) {
        if (choice == NBODY) nbody(n, at[0], at[1], at[2], dt);
        if (choice == PARTICLES) particles(n, at[0], at[1], at[2], at[3], dt);
        if (choice == CLOTH) cloth(n, at[0], at[1], at[2], at[3], at[4], at[5], dt);
    }
    return 0;
}

int luaopen_plain_c(lua_State *L) {
    static const luaL_Reg functions[] = {{"step", step}, {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_pushstring(L, "gcc " __VERSION__ ", with -O3 -march=native");
    lua_setfield(L, -2, "description");
    return 1;
}
