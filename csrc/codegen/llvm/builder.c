/* csrc/codegen/llvm/builder.c: LLVM's types, constants and builder, in our terms. */
#include "codegen/llvm/emitter.h"

#include "runtime/kernel.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

static LLVMTypeRef with_lanes(LLVMTypeRef element, int lanes) {
    return lanes == 1 ? element : LLVMVectorType(element, (unsigned)lanes);
}

static bool is_vector(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind;
}

LLVMTypeRef tvm_llvm_memory_type(const TvmEmitter *emitter, DLDataType dtype) {
    if (!tvm_is_float(dtype) || tvm_is_half(dtype))
        return with_lanes(LLVMIntTypeInContext(emitter->context, dtype.bits), dtype.lanes);
    return with_lanes(dtype.bits == 32 ? LLVMFloatTypeInContext(emitter->context)
                                       : LLVMDoubleTypeInContext(emitter->context),
                      dtype.lanes);
}

LLVMTypeRef tvm_llvm_type(const TvmEmitter *emitter, DLDataType dtype) {
    if (dtype.code != TVM_DTYPE_BOOL) return tvm_llvm_memory_type(emitter, dtype);
    return with_lanes(LLVMInt1TypeInContext(emitter->context), dtype.lanes);
}

LLVMTypeRef tvm_llvm_pointer_type(const TvmEmitter *emitter) {
    return LLVMPointerTypeInContext(emitter->context, 0);
}

LLVMValueRef tvm_llvm_int32(const TvmEmitter *emitter, int64_t value) {
    return tvm_llvm_integer(LLVMInt32TypeInContext(emitter->context), value);
}

LLVMValueRef tvm_llvm_int64(const TvmEmitter *emitter, int64_t value) {
    return tvm_llvm_integer(LLVMInt64TypeInContext(emitter->context), value);
}

static LLVMValueRef repeat_constant(LLVMValueRef constant, unsigned lanes) {
    LLVMValueRef *elements = TVM_ALLOCATE(LLVMValueRef, lanes);
    for (unsigned lane = 0; lane < lanes; lane++)
        elements[lane] = constant;
    return LLVMConstVector(elements, lanes);
}

LLVMValueRef tvm_llvm_integer(LLVMTypeRef type, int64_t value) {
    if (is_vector(type))
        return repeat_constant(tvm_llvm_integer(LLVMGetElementType(type), value),
                               LLVMGetVectorSize(type));
    uint64_t kept_bits = UINT64_MAX >> (64 - LLVMGetIntTypeWidth(type));
    return LLVMConstInt(type, (uint64_t)value & kept_bits, false);
}

LLVMValueRef tvm_llvm_splat(TvmEmitter *emitter, LLVMValueRef value, int lanes) {
    if (lanes == 1 || is_vector(LLVMTypeOf(value))) return value;
    LLVMValueRef unset = LLVMGetPoison(with_lanes(LLVMTypeOf(value), lanes));
    LLVMValueRef zeros = LLVMConstNull(tvm_llvm_type(emitter, tvm_with_lanes(TVM_INT32, lanes)));
    return LLVMBuildShuffleVector(emitter->builder, tvm_llvm_with_lane(emitter, unset, 0, value),
                                  unset, zeros, "");
}

LLVMValueRef tvm_llvm_lane(TvmEmitter *emitter, LLVMValueRef value, int lane) {
    if (!is_vector(LLVMTypeOf(value))) return value;
    return LLVMBuildExtractElement(emitter->builder, value, tvm_llvm_int64(emitter, lane), "");
}

LLVMValueRef tvm_llvm_with_lane(TvmEmitter *emitter, LLVMValueRef value, int lane,
                                LLVMValueRef element) {
    if (!is_vector(LLVMTypeOf(value))) return element;
    return LLVMBuildInsertElement(emitter->builder, value, element, tvm_llvm_int64(emitter, lane),
                                  "");
}

LLVMValueRef tvm_llvm_shuffle(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b, const int *picks,
                              int lanes) {
    LLVMValueRef *elements = TVM_ALLOCATE(LLVMValueRef, lanes);
    for (int lane = 0; lane < lanes; lane++)
        elements[lane] = tvm_llvm_int32(emitter, picks[lane]);
    return LLVMBuildShuffleVector(emitter->builder, a, b,
                                  LLVMConstVector(elements, (unsigned)lanes), "");
}

LLVMValueRef tvm_llvm_part(TvmEmitter *emitter, LLVMValueRef value, int lanes, int first,
                           int count) {
    if (count == 1) return tvm_llvm_lane(emitter, value, first);
    if (lanes == 1) return tvm_llvm_splat(emitter, value, count);
    if (count == lanes) return value;
    int *picks = TVM_ALLOCATE(int, count);
    for (int lane = 0; lane < count; lane++)
        picks[lane] = first + lane < lanes ? first + lane : lanes - 1;
    return tvm_llvm_shuffle(emitter, value, value, picks, count);
}

LLVMValueRef tvm_llvm_with_part(TvmEmitter *emitter, LLVMValueRef whole, int lanes, int first,
                                LLVMValueRef part, int count) {
    if (lanes == 1 || count == 1)
        return tvm_llvm_with_lane(emitter, whole, first, tvm_llvm_lane(emitter, part, 0));
    if (count == lanes) return part;
    int *picks = TVM_ALLOCATE(int, lanes);
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane >= first && lane < first + count ? lanes + lane - first : lane;
    return tvm_llvm_shuffle(emitter, whole, tvm_llvm_part(emitter, part, count, 0, lanes), picks,
                            lanes);
}

LLVMValueRef tvm_llvm_any_lane(TvmEmitter *emitter, LLVMValueRef mask) {
    if (!is_vector(LLVMTypeOf(mask))) return mask;
    return tvm_llvm_operation(emitter, "llvm.vector.reduce.or", TVM_VALUES(mask));
}

LLVMValueRef tvm_llvm_reverse(TvmEmitter *emitter, LLVMValueRef vector) {
    int lanes = (int)LLVMGetVectorSize(LLVMTypeOf(vector));
    int *picks = TVM_ALLOCATE(int, lanes);
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lanes - 1 - lane;
    return tvm_llvm_shuffle(emitter, vector, vector, picks, lanes);
}

LLVMValueRef tvm_llvm_multiples(TvmEmitter *emitter, LLVMValueRef step, int lanes) {
    LLVMValueRef *factors = TVM_ALLOCATE(LLVMValueRef, lanes);
    for (int lane = 0; lane < lanes; lane++)
        factors[lane] = tvm_llvm_integer(LLVMTypeOf(step), lane);
    return LLVMBuildMul(emitter->builder, tvm_llvm_splat(emitter, step, lanes),
                        LLVMConstVector(factors, (unsigned)lanes), "");
}

LLVMValueRef tvm_llvm_intrinsic(TvmEmitter *emitter, const char *name, LLVMTypeRef *overloads,
                                LLVMValueRef *args) {
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    unsigned overload_count = 0;
    while (overloads[overload_count])
        overload_count++;
    unsigned arg_count = 0;
    while (args[arg_count])
        arg_count++;
    LLVMValueRef callee =
        LLVMGetIntrinsicDeclaration(emitter->module, id, overloads, overload_count);
    return LLVMBuildCall2(emitter->builder, LLVMGlobalGetValueType(callee), callee, args, arg_count,
                          "");
}

LLVMValueRef tvm_llvm_operation(TvmEmitter *emitter, const char *name, LLVMValueRef *args) {
    return tvm_llvm_intrinsic(emitter, name, TVM_TYPES(LLVMTypeOf(args[0])), args);
}

void tvm_llvm_add_attribute(TvmEmitter *emitter, LLVMValueRef function, LLVMAttributeIndex index,
                            const char *name) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, index, LLVMCreateEnumAttribute(emitter->context, kind, 0));
}

void tvm_llvm_set_metadata(TvmEmitter *emitter, LLVMValueRef instruction, const char *kind,
                           LLVMMetadataRef node) {
    unsigned id = LLVMGetMDKindIDInContext(emitter->context, kind, (unsigned)strlen(kind));
    LLVMSetMetadata(instruction, id, LLVMMetadataAsValue(emitter->context, node));
}

void tvm_llvm_hint_loop(TvmEmitter *emitter, LLVMValueRef branch, const char *key, int value) {
    LLVMContextRef context = emitter->context;
    LLVMMetadataRef hint[] = {LLVMMDStringInContext2(context, key, strlen(key)),
                              LLVMValueAsMetadata(tvm_llvm_int32(emitter, value))};
    /* A loop's metadata starts with a reference to itself. */
    LLVMMetadataRef itself = LLVMTemporaryMDNode(context, NULL, 0);
    LLVMMetadataRef items[] = {itself, LLVMMDNodeInContext2(context, hint, 2)};
    LLVMMetadataRef node = LLVMMDNodeInContext2(context, items, 2);
    LLVMMetadataReplaceAllUsesWith(itself, node);
    tvm_llvm_set_metadata(emitter, branch, "llvm.loop", node);
}

LLVMBasicBlockRef tvm_llvm_block(TvmEmitter *emitter, const char *name) {
    return LLVMAppendBasicBlockInContext(emitter->context, emitter->frame.function, name);
}

void tvm_llvm_continue_in(TvmEmitter *emitter, LLVMBasicBlockRef block) {
    LLVMMoveBasicBlockAfter(block, LLVMGetInsertBlock(emitter->builder));
    LLVMPositionBuilderAtEnd(emitter->builder, block);
}

LLVMValueRef tvm_llvm_stack_array(TvmEmitter *emitter, LLVMTypeRef element, int64_t count) {
    LLVMBasicBlockRef current = LLVMGetInsertBlock(emitter->builder);
    LLVMBasicBlockRef entry = LLVMGetEntryBasicBlock(emitter->frame.function);
    LLVMMetadataRef location = LLVMGetCurrentDebugLocation2(emitter->builder);
    LLVMPositionBuilder(emitter->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMValueRef array =
        LLVMBuildAlloca(emitter->builder, LLVMArrayType2(element, (uint64_t)count), "");
    LLVMPositionBuilderAtEnd(emitter->builder, current);
    LLVMSetCurrentDebugLocation2(emitter->builder, location);
    return array;
}

/* Every member is a pointer or an int64, so here each takes 8 bytes, whatever it takes there. */
LLVMValueRef tvm_llvm_context_member(TvmEmitter *emitter, size_t offset) {
    LLVMTypeRef members[sizeof(TvmKernelContext) / sizeof(int64_t)];
    enum { COUNT = sizeof members / sizeof(LLVMTypeRef) };
    for (size_t i = 0; i < COUNT; i++) {
        bool is_number = i * sizeof(int64_t) == offsetof(TvmKernelContext, bad_index) ||
                         i * sizeof(int64_t) == offsetof(TvmKernelContext, bad_extent);
        members[i] = is_number ? tvm_llvm_type(emitter, TVM_INDEX) : tvm_llvm_pointer_type(emitter);
    }
    LLVMTypeRef type = LLVMStructTypeInContext(emitter->context, members, COUNT, false);
    return LLVMBuildStructGEP2(emitter->builder, type, emitter->frame.kernel_context,
                               (unsigned)(offset / sizeof(int64_t)), "");
}
