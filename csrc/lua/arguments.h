/* csrc/lua/arguments.h: taking a kernel's or a model's arguments from Lua's stack. */
#ifndef TVM_LUA_ARGUMENTS_H
#define TVM_LUA_ARGUMENTS_H

#include "lua/internal.h"
#include "runtime/model/model.h"

/* A whole call is a few hundred instructions, so each frame within it counts. */
#define TVM_LUA_INLINE __attribute__((always_inline)) static inline

enum { TVM_LUA_FEW_ARGUMENTS = 64 };

static inline bool tvm_lua_borrow_tensor(lua_State *L, int index, TvmValue *value) {
    TvmObject *tensor = tvm_lua_to_object(L, index, TVM_TYPE_TENSOR);
    *value = (TvmValue){.type = TVM_TYPE_TENSOR, .as_object = tensor};
    return tensor;
}

/* Raises for a param that is a tensor. */
TvmValue tvm_lua_borrow_scalar(lua_State *L, int index, const TvmProgram *program, int32_t param);

TVM_LUA_INLINE void tvm_lua_borrow_argument(lua_State *L, int index, const TvmProgram *program,
                                            int32_t param, TvmValue *value) {
    if (!program->params[param].is_scalar && tvm_lua_borrow_tensor(L, index, value)) return;
    *value = tvm_lua_borrow_scalar(L, index, program, param);
}

/* Room for `count` values: `few`, or else a userdata that is left on the stack. */
static inline TvmValue *tvm_lua_room_for(lua_State *L, int count,
                                         TvmValue few[TVM_LUA_FEW_ARGUMENTS]) {
    if (count <= TVM_LUA_FEW_ARGUMENTS) return few;
    return tvm_lua_new_userdata(L, (size_t)count * sizeof *few);
}

static inline void tvm_lua_release_values(const TvmValue *values, int begin, int end) {
    for (int i = begin; i < end; i++) {
        tvm_value_release(values[i]);
    }
}

/* ---- model.c ---- */

TvmModel *tvm_lua_check_model(lua_State *L);
/* Gives the caller the model's arguments from the list at index 2, or its first `count`, with none
 * for the rest. Raises, with nothing left to release, if one cannot cross. */
void tvm_lua_take_arguments(lua_State *L, const TvmModelFace *face, int count, TvmValue *args);
/* Calls the model, and lets it call back and be interrupted. Never raises. */
TvmStatus tvm_lua_call_model(lua_State *L, TvmModel *model, TvmValue *args, double *seconds);

#endif
