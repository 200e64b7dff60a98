/* csrc/lua/job.c: the native half of a job in Lua. */
#include "lua/arguments.h"

static TvmJob *check_job(lua_State *L) {
    return tvm_lua_check_object(L, 1, tvm_job_type(), "the job");
}

/* model:new_job(args, has_thread) */
static int new_job(lua_State *L) {
    TvmModel *model = tvm_lua_check_model(L);
    const TvmModelFace *face = tvm_model_get_face(model);
    bool has_thread = lua_toboolean(L, 3);
    int count = face->input_count + face->output_count;
    TvmValue few[TVM_LUA_FEW_ARGUMENTS], *args = tvm_lua_room_for(L, count, few);
    tvm_lua_take_arguments(L, face, count, args);
    TvmJob *job = tvm_job_new(model, args, has_thread, NULL);
    tvm_lua_release_values(args, 0, count);
    tvm_lua_push_new(L, job);
    return 1;
}

static int done(lua_State *L) {
    lua_pushboolean(L, tvm_job_done(check_job(L)));
    return 1;
}

/* job:advance(seconds): whether it is complete. */
static int advance(lua_State *L) {
    TvmJob *job = check_job(L);
    double seconds = luaL_checknumber(L, 2);
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status = tvm_job_advance(job, seconds);
    tvm_lua_leave(&frame);
    tvm_lua_check(L, status);
    return done(L);
}

/* job:wait(args): puts the outputs that the run has made or replaced in the list. */
static int wait(lua_State *L) {
    TvmJob *job = check_job(L);
    luaL_checktype(L, 2, LUA_TTABLE);
    TvmLuaCall frame;
    tvm_lua_enter(L, &frame);
    TvmStatus status = tvm_job_wait(job);
    tvm_lua_leave(&frame);
    tvm_lua_check(L, status);
    const TvmModelFace *face = tvm_job_get_face(job);
    for (int i = face->input_count; face->bytecode && i < face->input_count + face->output_count;
         i++) {
        tvm_lua_push(L, tvm_job_get_arguments(job)[i]);
        lua_rawseti(L, 2, i + 1);
    }
    return 0;
}

static int cancel(lua_State *L) {
    tvm_job_cancel(check_job(L));
    return 0;
}

void tvm_lua_open_jobs(lua_State *L) {
    static const luaL_Reg model_methods[] = {{"new_job", new_job}, {NULL, NULL}};
    static const luaL_Reg methods[] = {
        {"done", done}, {"advance", advance}, {"wait", wait}, {"cancel", cancel}, {NULL, NULL}};
    tvm_lua_extend_class(L, "Model", model_methods, NULL);
    tvm_lua_extend_class(L, "Job", methods, NULL);
}
