/* csrc/codegen/llvm/hexagon.c: a last pass over optimised LLVM IR, which takes out what LLVM's back
 * end for Hexagon gets wrong. Chiefly, what hvx.c leaves of masked accesses becomes an access for
 * each lane.
 *
 *   before:  masked.load(p, mask)
 *   after:   { *(mask[0] ? p : &spare), *(mask[1] ? p + 1 : &spare), ... }
 *
 * LLVM would test the bits of the mask as an integer, and gets those wrong where a predicate
 * register has several for each lane. */
#include "codegen/llvm/hexagon.h"

#include <string.h>

typedef struct Preparation {
    TvmEmitter *emitter;
    TvmTable *wholes;   /* NULL without HVX */
    LLVMValueRef spare; /* on the function's stack, for the lanes that are off */
} Preparation;

/* `places` is the first lane's address, or a vector of them all. `mask` may be NULL. */
typedef struct Lanes {
    LLVMTypeRef type;
    LLVMValueRef places, mask;
    unsigned alignment;
} Lanes;

bool tvm_llvm_calls(LLVMValueRef instruction, const char *intrinsic) {
    if (!LLVMIsACallInst(instruction) || !LLVMIsAFunction(LLVMGetCalledValue(instruction)))
        return false;
    return LLVMGetIntrinsicID(LLVMGetCalledValue(instruction)) ==
           LLVMLookupIntrinsicID(intrinsic, strlen(intrinsic));
}

static int lane_count(LLVMTypeRef type) {
    return (int)LLVMGetVectorSize(type);
}

static LLVMValueRef lane_address(const Preparation *pass, Lanes lanes, int lane) {
    TvmEmitter *emitter = pass->emitter;
    LLVMValueRef address = tvm_llvm_lane(emitter, lanes.places, lane);
    if (address == lanes.places) {
        LLVMValueRef distance = tvm_llvm_int32(emitter, lane);
        address = LLVMBuildGEP2(emitter->builder, LLVMGetElementType(lanes.type), address,
                                &distance, 1, "");
    }
    if (!lanes.mask) return address;
    LLVMValueRef is_on = tvm_llvm_lane(emitter, lanes.mask, lane);
    if (LLVMIsConstant(is_on)) return LLVMIsNull(is_on) ? NULL : address;
    return LLVMBuildSelect(emitter->builder, is_on, address, pass->spare, "");
}

static unsigned lane_alignment(const Preparation *pass, Lanes lanes) {
    unsigned bytes = (unsigned)LLVMStoreSizeOfType(LLVMGetModuleDataLayout(pass->emitter->module),
                                                   LLVMGetElementType(lanes.type));
    return lanes.alignment < bytes ? lanes.alignment : bytes;
}

static LLVMValueRef load_lanes(const Preparation *pass, Lanes lanes, LLVMValueRef otherwise) {
    TvmEmitter *emitter = pass->emitter;
    LLVMValueRef result = otherwise;
    for (int lane = 0; lane < lane_count(lanes.type); lane++) {
        LLVMValueRef address = lane_address(pass, lanes, lane);
        if (!address) continue;
        LLVMValueRef element =
            LLVMBuildLoad2(emitter->builder, LLVMGetElementType(lanes.type), address, "");
        LLVMSetAlignment(element, lane_alignment(pass, lanes));
        if (lanes.mask && !LLVMIsConstant(lanes.mask))
            element = LLVMBuildSelect(emitter->builder, tvm_llvm_lane(emitter, lanes.mask, lane),
                                      element, tvm_llvm_lane(emitter, otherwise, lane), "");
        result = tvm_llvm_with_lane(emitter, result, lane, element);
    }
    return result;
}

/* Gives the value, since a store has no uses to take over. */
static LLVMValueRef store_lanes(const Preparation *pass, Lanes lanes, LLVMValueRef value) {
    TvmEmitter *emitter = pass->emitter;
    for (int lane = 0; lane < lane_count(lanes.type); lane++) {
        LLVMValueRef address = lane_address(pass, lanes, lane);
        if (!address) continue;
        LLVMValueRef element = tvm_llvm_lane(emitter, value, lane);
        LLVMSetAlignment(LLVMBuildStore(emitter->builder, element, address),
                         lane_alignment(pass, lanes));
    }
    return value;
}

/* LLVM's four masked intrinsics all have an address, its alignment and the mask in a row. */
static Lanes masked_lanes(LLVMValueRef call, LLVMTypeRef type, unsigned first) {
    return (Lanes){type, LLVMGetOperand(call, first), LLVMGetOperand(call, first + 2),
                   (unsigned)LLVMConstIntGetZExtValue(LLVMGetOperand(call, first + 1))};
}

static bool is_mask(LLVMTypeRef type) {
    return LLVMGetTypeKind(type) == LLVMVectorTypeKind &&
           LLVMGetElementType(type) == LLVMInt1TypeInContext(LLVMGetTypeContext(type));
}

static LLVMValueRef bits_of_mask(TvmEmitter *emitter, LLVMValueRef mask) {
    int lanes = lane_count(LLVMTypeOf(mask));
    LLVMTypeRef type = LLVMIntTypeInContext(emitter->context, (unsigned)lanes);
    LLVMValueRef bits = LLVMConstNull(type);
    for (int lane = 0; lane < lanes; lane++) {
        LLVMValueRef bit =
            LLVMBuildZExtOrBitCast(emitter->builder, tvm_llvm_lane(emitter, mask, lane), type, "");
        bit = LLVMBuildShl(emitter->builder, bit, LLVMConstInt(type, (unsigned)lane, false), "");
        bits = LLVMBuildOr(emitter->builder, bits, bit, "");
    }
    return bits;
}

/* HVX would round the access up to whole vectors. */
static bool would_overreach(const Preparation *pass, LLVMTypeRef type) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(pass->emitter->module);
    return pass->wholes && tvm_hvx_holds(type) && LLVMStoreSizeOfType(layout, type) % TVM_HVX_BYTES;
}

/* LLVM takes it that a load of a whole vector cannot be from an object that is smaller. */
static LLVMValueRef enlarged(TvmEmitter *emitter, LLVMValueRef array) {
    LLVMTargetDataRef layout = LLVMGetModuleDataLayout(emitter->module);
    if (LLVMStoreSizeOfType(layout, LLVMGetAllocatedType(array)) >= TVM_HVX_BYTES) return NULL;
    LLVMTypeRef type = LLVMArrayType2(LLVMInt8TypeInContext(emitter->context), TVM_HVX_BYTES);
    LLVMValueRef larger = LLVMBuildAlloca(emitter->builder, type, "");
    LLVMSetAlignment(larger, LLVMGetAlignment(array));
    return larger;
}

/* LLVM would serve loads that it sees are neighbours from aligned ones, which go past the last. */
static void hide_address(TvmEmitter *emitter, LLVMValueRef load) {
    LLVMSetOperand(load, 0, LLVMBuildFreeze(emitter->builder, LLVMGetOperand(load, 0), ""));
}

/* What takes the instruction's place, or NULL if it stays. */
static LLVMValueRef replacement(const Preparation *pass, LLVMValueRef old) {
    LLVMValueRef widened = pass->wholes ? tvm_hvx_widen(pass->emitter, pass->wholes, old) : NULL;
    if (widened) return widened;
    LLVMTypeRef type = LLVMTypeOf(old);
    if (tvm_llvm_calls(old, "llvm.masked.load") || tvm_llvm_calls(old, "llvm.masked.gather"))
        return load_lanes(pass, masked_lanes(old, type, 0), LLVMGetOperand(old, 3));
    if (tvm_llvm_calls(old, "llvm.masked.store") || tvm_llvm_calls(old, "llvm.masked.scatter")) {
        LLVMValueRef value = LLVMGetOperand(old, 0);
        return store_lanes(pass, masked_lanes(old, LLVMTypeOf(value), 1), value);
    }
    if (LLVMIsALoadInst(old) && would_overreach(pass, type)) {
        Lanes lanes = {type, LLVMGetOperand(old, 0), NULL, LLVMGetAlignment(old)};
        return load_lanes(pass, lanes, LLVMGetPoison(type));
    }
    if (LLVMIsAStoreInst(old) && would_overreach(pass, LLVMTypeOf(LLVMGetOperand(old, 0)))) {
        LLVMValueRef value = LLVMGetOperand(old, 0);
        Lanes lanes = {LLVMTypeOf(value), LLVMGetOperand(old, 1), NULL, LLVMGetAlignment(old)};
        return store_lanes(pass, lanes, value);
    }
    if (pass->wholes && LLVMIsALoadInst(old) && tvm_hvx_holds(type))
        hide_address(pass->emitter, old);
    if (pass->wholes && LLVMIsAAllocaInst(old) && old != pass->spare)
        return enlarged(pass->emitter, old);
    if (!LLVMIsABitCastInst(old) || !is_mask(LLVMTypeOf(LLVMGetOperand(old, 0)))) return NULL;
    return LLVMBuildBitCast(pass->emitter->builder,
                            bits_of_mask(pass->emitter, LLVMGetOperand(old, 0)), type, "");
}

static void prepare_function(Preparation *pass, LLVMValueRef function) {
    LLVMBuilderRef builder = pass->emitter->builder;
    LLVMPositionBuilderBefore(builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(function)));
    pass->spare = LLVMBuildAlloca(builder, tvm_llvm_type(pass->emitter, TVM_INDEX), "spare");
    TvmVector *replaced = tvm_vector();
    for (LLVMBasicBlockRef b = LLVMGetFirstBasicBlock(function); b; b = LLVMGetNextBasicBlock(b)) {
        for (LLVMValueRef i = LLVMGetFirstInstruction(b); i; i = LLVMGetNextInstruction(i)) {
            LLVMPositionBuilderBefore(builder, i);
            /* LLVM 19's software pipeliner crashes on some loops. */
            if (LLVMIsABranchInst(i))
                tvm_llvm_hint_loop(pass->emitter, i, "llvm.loop.pipeline.disable", true);
            LLVMValueRef better = replacement(pass, i);
            if (better && LLVMGetFirstUse(i)) LLVMReplaceAllUsesWith(i, better);
            if (better) tvm_vector_push(replaced, i);
        }
    }
    for (int64_t i = 0; i < replaced->count; i++)
        LLVMInstructionEraseFromParent(replaced->items[i]);
}

void tvm_hexagon_prepare(TvmEmitter *emitter) {
    for (LLVMValueRef f = LLVMGetFirstFunction(emitter->module); f; f = LLVMGetNextFunction(f)) {
        Preparation pass = {.emitter = emitter};
        if (emitter->target->byte_dot == TVM_DOT_HVX) pass.wholes = tvm_table();
        if (!LLVMIsDeclaration(f)) prepare_function(&pass, f);
    }
}
