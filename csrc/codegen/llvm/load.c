/* csrc/codegen/llvm/load.c: a Load, in the cheapest way that its lanes' spacing allows.
 *
 *   stride 0          one scalar load
 *   stride 1          one load, masked if there is a predicate
 *   stride -1, 2..4   a few such loads, none past the outermost lanes, and shuffles
 *   stride 2^n        in a tile on the stack: n rounds of shuffles, which its columns share
 *   another stride    a load for each lane, which beats the gather instruction
 *   constant places   a load for each cluster of lanes, and shuffles
 *   anything else     a gather */
#include "codegen/llvm/address.h"

enum { LARGEST_SHUFFLED_STRIDE = 4, WIDEST_TRANSPOSED_TILE = 16 };

static LLVMValueRef load_aligned(TvmEmitter *emitter, DLDataType dtype, LLVMValueRef address) {
    LLVMValueRef value =
        LLVMBuildLoad2(emitter->builder, tvm_llvm_memory_type(emitter, dtype), address, "");
    LLVMSetAlignment(value, dtype.bits / 8);
    return value;
}

/* `intrinsic` is LLVM's masked load or its gather. */
static LLVMValueRef load_masked(TvmEmitter *emitter, const char *intrinsic, DLDataType dtype,
                                LLVMValueRef address, LLVMValueRef mask) {
    LLVMTypeRef type = tvm_llvm_memory_type(emitter, dtype);
    LLVMValueRef alignment = tvm_llvm_int32(emitter, dtype.bits / 8);
    return tvm_llvm_intrinsic(emitter, intrinsic, TVM_TYPES(type, LLVMTypeOf(address)),
                              TVM_VALUES(address, alignment, mask, LLVMConstNull(type)));
}

static LLVMValueRef load_adjacent(TvmEmitter *emitter, const TvmAccess *access, int64_t distance,
                                  LLVMValueRef mask) {
    LLVMValueRef address = tvm_access_address(emitter, access, distance);
    if (!mask) return load_aligned(emitter, access->dtype, address);
    if (!tvm_access_is_within_stack(access))
        return load_masked(emitter, "llvm.masked.load", access->dtype, address, mask);
    /* A masked load would keep a tile out of registers. */
    LLVMValueRef whole = load_aligned(emitter, access->dtype, address);
    return LLVMBuildSelect(emitter->builder, mask, whole, LLVMConstNull(LLVMTypeOf(whole)), "");
}

static LLVMValueRef load_reversed(TvmEmitter *emitter, const TvmAccess *access) {
    int lanes = access->dtype.lanes;
    LLVMValueRef mask = access->mask ? tvm_llvm_reverse(emitter, access->mask) : NULL;
    return tvm_llvm_reverse(emitter, load_adjacent(emitter, access, 1 - lanes, mask));
}

/* The access's mask, for the adjacent elements from `start` on. Those between lanes are off. */
static LLVMValueRef mask_of_piece(TvmEmitter *emitter, const TvmAccess *access, int stride,
                                  int start) {
    int lanes = access->dtype.lanes;
    if (!access->mask) return NULL;
    int *picks = TVM_ALLOCATE(int, lanes);
    for (int i = 0; i < lanes; i++)
        picks[i] = (start + i) % stride == 0 ? (start + i) / stride : lanes;
    LLVMValueRef off = LLVMConstNull(LLVMTypeOf(access->mask));
    return tvm_llvm_shuffle(emitter, access->mask, off, picks, lanes);
}

/* Covers the lanes with whole vectors, the last of which moves back to end on the last lane. */
static LLVMValueRef load_in_pieces(TvmEmitter *emitter, const TvmAccess *access, int stride) {
    int lanes = access->dtype.lanes;
    int last_start = (lanes - 1) * (stride - 1);
    int *picks = TVM_ALLOCATE(int, lanes);
    LLVMValueRef result = LLVMGetPoison(tvm_llvm_memory_type(emitter, access->dtype));
    for (int done = 0; done < lanes;) {
        int start = done * stride < last_start ? done * stride : last_start;
        LLVMValueRef piece =
            load_adjacent(emitter, access, start, mask_of_piece(emitter, access, stride, start));
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = lane;
        for (; done < lanes && done * stride < start + lanes; done++)
            picks[done] = lanes + done * stride - start;
        result = tvm_llvm_shuffle(emitter, result, piece, picks, lanes);
    }
    return result;
}

static LLVMValueRef load_each_lane(TvmEmitter *emitter, const TvmAccess *access) {
    LLVMValueRef result = LLVMGetPoison(tvm_llvm_memory_type(emitter, access->dtype));
    for (int lane = 0; lane < access->dtype.lanes; lane++) {
        LLVMValueRef address = tvm_access_lane_address(emitter, access, lane);
        LLVMValueRef element = load_aligned(emitter, tvm_with_lanes(access->dtype, 1), address);
        result = tvm_llvm_with_lane(emitter, result, lane, element);
    }
    return result;
}

/* Every `stride`th element from `start + phase` on: the even or the odd lanes of two such loads
 * of half the stride. LLVM merges the equal shuffles of a tile's columns into one transposition. */
static LLVMValueRef deinterleave(TvmEmitter *emitter, const TvmAccess *access, int64_t start,
                                 int64_t phase, int64_t stride) {
    if (stride == 1) return load_adjacent(emitter, access, start, NULL);
    int lanes = access->dtype.lanes;
    int64_t half = stride / 2;
    LLVMValueRef low = deinterleave(emitter, access, start, phase % half, half);
    LLVMValueRef high = deinterleave(emitter, access, start + lanes * half, phase % half, half);
    int *picks = TVM_ALLOCATE(int, lanes);
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = 2 * lane + (int)(phase / half);
    return tvm_llvm_shuffle(emitter, low, high, picks, lanes);
}

/* NULL unless the lanes are one column of a tile on the stack. */
static LLVMValueRef load_column(TvmEmitter *emitter, const TvmAccess *access) {
    int64_t stride = access->stride.constant;
    if (access->offsets || access->mask || access->stride.varying || stride < 2 ||
        stride > WIDEST_TRANSPOSED_TILE || (stride & (stride - 1)) != 0)
        return NULL;
    int64_t phase = access->first.constant % stride;
    TvmAccess tile = *access;
    tile.first.constant -= phase;
    tile.stride.constant = 1;
    tile.dtype.lanes *= stride;
    if (phase < 0 || !tvm_access_is_within_stack(&tile)) return NULL;
    return deinterleave(emitter, access, -phase, phase, stride);
}

static LLVMValueRef load_vector(TvmEmitter *emitter, const TvmAccess *access) {
    if (tvm_access_has_stride(access, 1)) return load_adjacent(emitter, access, 0, access->mask);
    if (tvm_access_has_stride(access, -1)) return load_reversed(emitter, access);
    LLVMValueRef column = load_column(emitter, access);
    if (column) return column;
    for (int stride = 2; stride <= LARGEST_SHUFFLED_STRIDE; stride++)
        if (tvm_access_has_stride(access, stride)) return load_in_pieces(emitter, access, stride);
    if (!access->offsets && !access->mask) return load_each_lane(emitter, access);
    const TvmLanePlace *places = tvm_access_pattern(access);
    if (places) return tvm_load_pattern(emitter, access, places);
    return load_masked(emitter, "llvm.masked.gather", access->dtype,
                       tvm_access_addresses(emitter, access),
                       tvm_access_mask_or_all(emitter, access));
}

static LLVMValueRef from_memory(TvmEmitter *emitter, DLDataType dtype, LLVMValueRef value) {
    return dtype.code == TVM_DTYPE_BOOL ? LLVMBuildIsNotNull(emitter->builder, value, "") : value;
}

static LLVMValueRef address_of_constant(TvmEmitter *emitter, LLVMValueRef constant) {
    LLVMValueRef global = tvm_table_get(emitter->constants, constant);
    if (global) return global;
    global = LLVMAddGlobal(emitter->module, LLVMTypeOf(constant), "padding");
    LLVMSetInitializer(global, constant);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMPrivateLinkage);
    tvm_table_set(emitter->constants, constant, global);
    return global;
}

/* Loads adjacent lanes if the scalar `condition` holds, and otherwise a copy of the constant. */
static LLVMValueRef load_either(TvmEmitter *emitter, const TvmAccess *access,
                                LLVMValueRef condition, LLVMValueRef constant) {
    LLVMValueRef fallback =
        address_of_constant(emitter, tvm_to_memory(emitter, access->dtype, constant));
    LLVMValueRef address = LLVMBuildSelect(emitter->builder, condition,
                                           tvm_access_address(emitter, access, 0), fallback, "");
    /* Without this, x86's back end turns a select that feeds a load into a branch again. */
    if (LLVMIsASelectInst(address))
        tvm_llvm_set_metadata(emitter, address, "unpredictable",
                              LLVMMDNodeInContext2(emitter->context, NULL, 0));
    return from_memory(emitter, access->dtype, load_aligned(emitter, access->dtype, address));
}

static TvmAccess emit_access_of(TvmEmitter *emitter, const TvmLoadNode *load) {
    return tvm_emit_access(emitter, load->buffer, tvm_access_offset(load->buffer, load->indices),
                           load->predicate);
}

static LLVMValueRef load_repeated(TvmEmitter *emitter, const TvmAccess *access) {
    TvmAccess element = *access;
    element.dtype.lanes = 1;
    LLVMValueRef zero = LLVMConstNull(tvm_llvm_type(emitter, element.dtype));
    LLVMValueRef mask = tvm_access_mask_or_all(emitter, access);
    LLVMValueRef value = load_either(emitter, &element, tvm_llvm_any_lane(emitter, mask), zero);
    value = tvm_llvm_splat(emitter, value, access->dtype.lanes);
    return LLVMBuildSelect(emitter->builder, mask, value, LLVMConstNull(LLVMTypeOf(value)), "");
}

static LLVMValueRef load_any(TvmEmitter *emitter, const TvmAccess *access) {
    if (tvm_access_has_stride(access, 0)) return load_repeated(emitter, access);
    if (access->mask && access->dtype.lanes == 1 && !tvm_access_is_within_stack(access))
        return load_either(emitter, access, access->mask,
                           LLVMConstNull(tvm_llvm_type(emitter, access->dtype)));
    return from_memory(emitter, access->dtype, load_vector(emitter, access));
}

LLVMValueRef tvm_emit_load(TvmEmitter *emitter, const TvmLoadNode *load) {
    TvmAccess access = emit_access_of(emitter, load);
    return load_any(emitter, &access);
}

bool tvm_suits_load_if(TvmEmitter *emitter, const TvmLoadNode *load) {
    TvmExpr *offset = tvm_access_offset(load->buffer, load->indices);
    const TvmRampNode *ramp = TVM_AS(Ramp, offset);
    bool is_adjacent = offset->dtype.lanes == 1 || (ramp && tvm_is_int(ramp->stride, 1));
    return is_adjacent && !tvm_reads_memory(emitter, offset) &&
           !(load->predicate && tvm_reads_memory(emitter, load->predicate));
}

LLVMValueRef tvm_emit_load_if(TvmEmitter *emitter, const TvmLoadNode *load, LLVMValueRef condition,
                              LLVMValueRef otherwise) {
    TvmAccess access = emit_access_of(emitter, load);
    if (!access.mask && !tvm_access_is_within_stack(&access))
        return load_either(emitter, &access, condition, otherwise);
    if (access.mask) {
        LLVMValueRef in_each_lane = tvm_llvm_splat(emitter, condition, access.dtype.lanes);
        access.mask = LLVMBuildAnd(emitter->builder, access.mask, in_each_lane, "");
    }
    return LLVMBuildSelect(emitter->builder, condition, load_any(emitter, &access), otherwise, "");
}
