/* csrc/codegen/gpu/spirv.c: mark each fused multiply-add of a SPIR-V module as NoContraction.
 *
 * glslang marks the operators that lead to a `precise` variable, but not `fma`. A driver may then
 * take two of them apart and regroup their terms, which costs exp a digit on Mesa. */
#include "codegen/gpu/kernel.h"

#include "ir/error.h"

#include <string.h>

/* From the specifications of SPIR-V and of GLSL.std.450, the only set that our shaders import. */
enum { ID_BOUND_WORD = 3, HEADER_WORDS = 5, LENGTH_SHIFT = 16, DECORATION_WORDS = 3 };
enum { OP_EXT_INST = 12, OP_DECORATE = 71, NO_CONTRACTION = 42, GLSL_FMA = 50 };

static const uint32_t decorate = DECORATION_WORDS << LENGTH_SHIFT | OP_DECORATE;
static const uint32_t call_of_three = 8 << LENGTH_SHIFT | OP_EXT_INST;

TvmString *tvm_spirv_keep_fused(const TvmString *module) {
    size_t count = module->size / sizeof(uint32_t), first_decoration = 0, added = 0;
    if (count <= HEADER_WORDS) tvm_raise("glslang gave no SPIR-V module");
    uint32_t *words = memcpy(TVM_ALLOCATE(uint32_t, count + 1), module->data, module->size);
    uint32_t bound = words[ID_BOUND_WORD], *marks = TVM_ALLOCATE(uint32_t, count);
    bool *is_marked = TVM_ALLOCATE(bool, bound);
    for (size_t at = HEADER_WORDS; at < count; at += words[at] >> LENGTH_SHIFT) {
        const uint32_t *own = &words[at];
        size_t length = own[0] >> LENGTH_SHIFT;
        if (length == 0 || length > count - at) tvm_raise("glslang gave a damaged SPIR-V module");
        if ((uint16_t)own[0] == OP_DECORATE && !first_decoration) first_decoration = at;
        if (own[0] == decorate && own[2] == NO_CONTRACTION && own[1] < bound)
            is_marked[own[1]] = true;
        if (own[0] != call_of_three || own[4] != GLSL_FMA || own[2] >= bound || is_marked[own[2]])
            continue;
        marks[added++] = decorate;
        marks[added++] = own[2];
        marks[added++] = NO_CONTRACTION;
    }
    uint32_t *result = TVM_ALLOCATE(uint32_t, count + added);
    memcpy(result, words, first_decoration * sizeof *words);
    memcpy(result + first_decoration, marks, added * sizeof *words);
    memcpy(result + first_decoration + added, words + first_decoration,
           (count - first_decoration) * sizeof *words);
    return tvm_string_of((const char *)result, (count + added) * sizeof *words);
}
