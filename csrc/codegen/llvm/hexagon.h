/* csrc/codegen/llvm/hexagon.h: what LLVM's back end for Hexagon needs done for it. */
#ifndef TVM_CODEGEN_LLVM_HEXAGON_H
#define TVM_CODEGEN_LLVM_HEXAGON_H

#include "codegen/llvm/emitter.h"

enum { TVM_HVX_BYTES = 128, TVM_HVX_WORDS = TVM_HVX_BYTES / 4 };

/* ---- hexagon.c ---- */

/* Rewrites the emitter's module, which is optimised already and must not be again. */
void tvm_hexagon_prepare(TvmEmitter *emitter);
bool tvm_llvm_calls(LLVMValueRef instruction, const char *intrinsic);

/* ---- hvx.c ---- */

/* `name` is like "vrmpybv.acc". The arguments end with NULL; a whole vector may be of any integers,
 * and the result's are words. */
LLVMValueRef tvm_hvx_call(TvmEmitter *emitter, const char *name, LLVMValueRef *args);
/* What takes the instruction's place, or NULL. `wholes` is kept from one call to the next. */
LLVMValueRef tvm_hvx_widen(TvmEmitter *emitter, TvmTable *wholes, LLVMValueRef instruction);
/* Whether HVX would hold a value of this type, in whole vectors or not. */
bool tvm_hvx_holds(LLVMTypeRef type);

#endif
