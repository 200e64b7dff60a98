/* csrc/codegen/llvm/registers.c: make room in the vector registers for a tile of accumulators.
 *
 * LLVM hoists the constants of a whole kernel to its entry and gives those long ranges their
 * registers first. It may then spill a tile's accumulators in the hottest loop, at half the speed.
 * An empty instruction that destroys every vector register makes it reload the constants instead.
 */
#include "codegen/llvm/emitter.h"

#include <stdio.h>
#include <string.h>

enum { MOST_REGISTERS = 32 };

/* What LLVM calls the vector registers, less their number. NULL where tiles are not at risk. */
static const char *register_prefix(const TvmTargetNode *target) {
    const char *triple = target->triple->data;
    if (strstr(triple, "x86_64") == triple) return "xmm";
    return strstr(triple, "aarch64") == triple || strstr(triple, "arm64") == triple ? "v" : NULL;
}

void tvm_emit_room_for_tile(TvmEmitter *emitter, int64_t tile_bytes) {
    const TvmTargetNode *target = emitter->target;
    const char *prefix = register_prefix(target);
    if (!prefix || 8 * tile_bytes < 3 * target->vector_registers * target->vector_bytes) return;
    char destroyed[MOST_REGISTERS * sizeof ",~{xmm31}"];
    size_t length = 0;
    for (int number = 0; number < target->vector_registers && number < MOST_REGISTERS; number++)
        length += (size_t)snprintf(destroyed + length, sizeof destroyed - length, "%s~{%s%d}",
                                   number ? "," : "", prefix, number);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(emitter->context), NULL, 0, false);
    LLVMValueRef nothing = LLVMGetInlineAsm(type, "", 0, destroyed, length, true, false,
                                            LLVMInlineAsmDialectATT, false);
    LLVMBuildCall2(emitter->builder, type, nothing, NULL, 0, "");
}
