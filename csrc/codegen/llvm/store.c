/* csrc/codegen/llvm/store.c: a Store, in the cheapest way that its lanes' spacing allows.
 *
 *   stride 1 or -1    one store, masked if there is a predicate
 *   stride 1 in place plain narrower stores, if the predicate keeps a known number of first lanes
 *   another stride    a store for each lane: the elements between may be another thread's
 *   constant places   the same
 *   anything else     a scatter */
#include "codegen/inputs.h"
#include "codegen/llvm/address.h"

static void store_aligned(TvmEmitter *emitter, const TvmAccess *access, LLVMValueRef value,
                          LLVMValueRef address) {
    LLVMSetAlignment(LLVMBuildStore(emitter->builder, value, address), access->dtype.bits / 8);
}

/* `intrinsic` is LLVM's masked store or its scatter. */
static void store_masked(TvmEmitter *emitter, const char *intrinsic, const TvmAccess *access,
                         LLVMValueRef value, LLVMValueRef address) {
    LLVMValueRef alignment = tvm_llvm_int32(emitter, access->dtype.bits / 8);
    LLVMValueRef mask = tvm_access_mask_or_all(emitter, access);
    tvm_llvm_intrinsic(emitter, intrinsic, TVM_TYPES(LLVMTypeOf(value), LLVMTypeOf(address)),
                       TVM_VALUES(value, address, alignment, mask));
}

static void store_scalar_if(TvmEmitter *emitter, const TvmAccess *access, LLVMValueRef value,
                            LLVMValueRef address) {
    LLVMBasicBlockRef then = tvm_llvm_block(emitter, "then");
    LLVMBasicBlockRef join = tvm_llvm_block(emitter, "join");
    LLVMBuildCondBr(emitter->builder, access->mask, then, join);
    tvm_llvm_continue_in(emitter, then);
    store_aligned(emitter, access, value, address);
    LLVMBuildBr(emitter->builder, join);
    tvm_llvm_continue_in(emitter, join);
}

static void store_adjacent(TvmEmitter *emitter, const TvmAccess *access, LLVMValueRef value,
                           int64_t distance) {
    LLVMValueRef address = tvm_access_address(emitter, access, distance);
    if (!access->mask) {
        store_aligned(emitter, access, value, address);
    } else if (tvm_access_is_within_stack(access)) {
        /* A masked store would keep a tile out of registers. */
        LLVMValueRef old = LLVMBuildLoad2(emitter->builder, LLVMTypeOf(value), address, "");
        LLVMSetAlignment(old, access->dtype.bits / 8);
        value = LLVMBuildSelect(emitter->builder, access->mask, value, old, "");
        store_aligned(emitter, access, value, address);
    } else if (access->dtype.lanes == 1) {
        store_scalar_if(emitter, access, value, address);
    } else {
        store_masked(emitter, "llvm.masked.store", access, value, address);
    }
}

/* How many lanes are on, if the mask is constant and they are the first ones; otherwise 0. */
static int leading_lanes(const TvmAccess *access) {
    const TvmLanePlace *places = access->mask ? tvm_access_pattern(access) : NULL;
    int count = 0;
    for (int lane = 0; places && lane < access->dtype.lanes; lane++) {
        if (places[lane].is_on && lane != count++) return 0;
    }
    return count;
}

/* A load waits for an earlier masked store that it overlaps, even only in lanes that are off. In
 * place, the load of each row would so wait for the end of the row before. */
static void store_in_pieces(TvmEmitter *emitter, const TvmAccess *access, LLVMValueRef value,
                            int count) {
    for (int first = 0; first < count;) {
        int piece = 1;
        while (first + 2 * piece <= count)
            piece *= 2;
        store_aligned(emitter, access,
                      tvm_llvm_part(emitter, value, access->dtype.lanes, first, piece),
                      tvm_access_address(emitter, access, first));
        first += piece;
    }
}

static void store_unevenly(TvmEmitter *emitter, const TvmAccess *access, LLVMValueRef value) {
    const TvmLanePlace *places = tvm_access_pattern(access);
    if (places)
        tvm_store_pattern(emitter, access, places, value);
    else
        store_masked(emitter, "llvm.masked.scatter", access, value,
                     tvm_access_addresses(emitter, access));
}

void tvm_emit_store(TvmEmitter *emitter, const TvmStoreNode *store) {
    TvmExpr *offset = tvm_access_offset(store->buffer, store->indices);
    int lanes = offset->dtype.lanes;
    tvm_open_region(emitter);
    LLVMValueRef value = tvm_emit_expr(emitter, store->value);
    TvmAccess access = tvm_emit_access(emitter, store->buffer, offset, store->predicate);
    tvm_close_region(emitter);
    value = tvm_to_memory(emitter, access.dtype, value);

    if (tvm_access_has_stride(&access, 1)) {
        bool is_reread = lanes > 1 && tvm_may_be_in_place(emitter->kernel, store->buffer);
        int count = is_reread ? leading_lanes(&access) : 0;
        if (count > 0)
            store_in_pieces(emitter, &access, value, count);
        else
            store_adjacent(emitter, &access, value, 0);
    } else if (tvm_access_has_stride(&access, -1)) {
        if (access.mask) access.mask = tvm_llvm_reverse(emitter, access.mask);
        store_adjacent(emitter, &access, tvm_llvm_reverse(emitter, value), 1 - lanes);
    } else if (!access.offsets && !access.mask) {
        for (int lane = 0; lane < lanes; lane++)
            store_aligned(emitter, &access, tvm_llvm_lane(emitter, value, lane),
                          tvm_access_lane_address(emitter, &access, lane));
    } else {
        store_unevenly(emitter, &access, value);
    }
}

/* The end of the parallel loop orders it with every other access. */
void tvm_emit_atomic_add(TvmEmitter *emitter, const TvmAtomicAddNode *add) {
    TvmExpr *offset = tvm_access_offset(add->buffer, add->indices);
    tvm_open_region(emitter);
    LLVMValueRef value = tvm_emit_expr(emitter, add->value);
    TvmAccess access = tvm_emit_access(emitter, add->buffer, offset, NULL);
    tvm_close_region(emitter);
    LLVMAtomicRMWBinOp operation =
        tvm_is_float(access.dtype) ? LLVMAtomicRMWBinOpFAdd : LLVMAtomicRMWBinOpAdd;
    LLVMBuildAtomicRMW(emitter->builder, operation, tvm_access_address(emitter, &access, 0), value,
                       LLVMAtomicOrderingMonotonic, false);
}
