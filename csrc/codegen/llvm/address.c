/* csrc/codegen/llvm/address.c: which elements an access touches, and their addresses.
 *
 *   A[ramp((i + 2) * 64 + k + 16, 1, 16)]   is at   (A + (i * 64 + k)) + 144 */
#include "codegen/llvm/address.h"

/* The constants of an access that is never made may be anything, so these two wrap. */
static int64_t wrapping_add(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static int64_t wrapping_multiply(int64_t a, int64_t b) {
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

static TvmOffset add_offsets(TvmEmitter *emitter, TvmOffset a, TvmOffset b) {
    TvmOffset sum = {a.varying ? a.varying : b.varying, wrapping_add(a.constant, b.constant)};
    if (a.varying && b.varying)
        sum.varying = LLVMBuildNSWAdd(emitter->builder, a.varying, b.varying, "");
    return sum;
}

static TvmOffset scale_offset(TvmEmitter *emitter, TvmOffset offset, int64_t factor) {
    TvmOffset product = {NULL, wrapping_multiply(offset.constant, factor)};
    if (offset.varying && factor != 0)
        product.varying = LLVMBuildNSWMul(emitter->builder, offset.varying,
                                          tvm_llvm_integer(LLVMTypeOf(offset.varying), factor), "");
    return product;
}

/* Only this outer sum is known not to overflow: under a remainder or a check, integers may wrap. */
static TvmOffset emit_offset(TvmEmitter *emitter, TvmExpr *expr) {
    int64_t constant = 0;
    if (tvm_int_value(expr, &constant)) return (TvmOffset){NULL, constant};
    tvm_check_depth();
    const TvmBinaryNode *binary = tvm_as_binary(expr);
    if (TVM_IS(Add, expr) || TVM_IS(Sub, expr)) {
        TvmOffset a = emit_offset(emitter, binary->a);
        TvmOffset b = emit_offset(emitter, binary->b);
        return add_offsets(emitter, a, TVM_IS(Sub, expr) ? scale_offset(emitter, b, -1) : b);
    }
    if (TVM_IS(Mul, expr) && tvm_int_value(binary->b, &constant))
        return scale_offset(emitter, emit_offset(emitter, binary->a), constant);
    return (TvmOffset){tvm_emit_expr(emitter, expr), 0};
}

/* Adds `sign` times a vector to the access: what all its lanes share to `first`, the rest to
 * `offsets`. */
static void add_lanes(TvmEmitter *emitter, TvmAccess *access, TvmExpr *term, int sign) {
    tvm_check_depth();
    if (TVM_IS(Add, term) || TVM_IS(Sub, term)) {
        add_lanes(emitter, access, tvm_as_binary(term)->a, sign);
        add_lanes(emitter, access, tvm_as_binary(term)->b, TVM_IS(Sub, term) ? -sign : sign);
        return;
    }
    const TvmRampNode *ramp = TVM_AS(Ramp, term);
    if (ramp || TVM_IS(Broadcast, term)) {
        TvmOffset shared =
            emit_offset(emitter, ramp ? ramp->base : TVM_CAST(Broadcast, term)->value);
        access->first = add_offsets(emitter, access->first, scale_offset(emitter, shared, sign));
        if (!ramp) return;
    }
    LLVMValueRef own =
        ramp ? tvm_llvm_multiples(emitter, tvm_emit_expr(emitter, ramp->stride), term->dtype.lanes)
             : tvm_emit_expr(emitter, term);
    access->offsets =
        LLVMBuildBinOp(emitter->builder, sign > 0 ? LLVMAdd : LLVMSub, access->offsets, own, "");
}

TvmAccess tvm_emit_access(TvmEmitter *emitter, const TvmNode *buffer, TvmExpr *offset,
                          TvmExpr *predicate) {
    int lanes = offset->dtype.lanes;
    TvmAccess access = {.dtype = tvm_with_lanes(buffer->dtype, lanes),
                        .base = tvm_binding(emitter, buffer)};
    if (predicate) access.mask = tvm_emit_expr(emitter, predicate);
    if (lanes == 1) {
        access.first = emit_offset(emitter, offset);
        access.stride.constant = 1;
    } else if (TVM_IS(Ramp, offset)) {
        access.first = emit_offset(emitter, TVM_CAST(Ramp, offset)->base);
        access.stride = emit_offset(emitter, TVM_CAST(Ramp, offset)->stride);
    } else if (TVM_IS(Broadcast, offset)) {
        access.first = emit_offset(emitter, TVM_CAST(Broadcast, offset)->value);
    } else {
        access.offsets = LLVMConstNull(tvm_llvm_type(emitter, offset->dtype));
        add_lanes(emitter, &access, offset, 1);
    }
    return access;
}

bool tvm_access_has_stride(const TvmAccess *access, int64_t stride) {
    return !access->offsets && !access->stride.varying && access->stride.constant == stride;
}

bool tvm_access_is_within_stack(const TvmAccess *access) {
    if (!LLVMIsAAllocaInst(access->base) || !tvm_access_has_stride(access, 1)) return false;
    int64_t elements = (int64_t)LLVMGetArrayLength2(LLVMGetAllocatedType(access->base));
    return !access->first.varying && access->first.constant >= 0 &&
           access->first.constant <= elements - access->dtype.lanes;
}

static LLVMValueRef advance(TvmEmitter *emitter, const TvmAccess *access, LLVMValueRef address,
                            LLVMValueRef elements, bool stays_inside) {
    LLVMTypeRef element = tvm_llvm_memory_type(emitter, tvm_with_lanes(access->dtype, 1));
    return (stays_inside ? LLVMBuildInBoundsGEP2 : LLVMBuildGEP2)(emitter->builder, element,
                                                                  address, &elements, 1, "");
}

/* One part of an offset may lead outside the buffer, and so may a masked access's first lane. */
static LLVMValueRef address_at(TvmEmitter *emitter, const TvmAccess *access, TvmOffset offset) {
    bool stays_inside =
        !access->mask && !access->offsets && (!offset.varying || offset.constant == 0);
    LLVMValueRef address = access->base;
    if (offset.varying) address = advance(emitter, access, address, offset.varying, stays_inside);
    if (offset.constant == 0) return address;
    return advance(emitter, access, address, tvm_llvm_int64(emitter, offset.constant),
                   stays_inside);
}

LLVMValueRef tvm_access_address(TvmEmitter *emitter, const TvmAccess *access, int64_t distance) {
    return address_at(emitter, access,
                      add_offsets(emitter, access->first, (TvmOffset){NULL, distance}));
}

LLVMValueRef tvm_access_lane_address(TvmEmitter *emitter, const TvmAccess *access, int lane) {
    TvmOffset distance = scale_offset(emitter, access->stride, lane);
    return address_at(emitter, access, add_offsets(emitter, access->first, distance));
}

LLVMValueRef tvm_access_addresses(TvmEmitter *emitter, const TvmAccess *access) {
    LLVMValueRef first = tvm_access_address(emitter, access, 0);
    if (access->offsets) return advance(emitter, access, first, access->offsets, false);
    LLVMValueRef stride = tvm_llvm_int64(emitter, access->stride.constant);
    if (access->stride.varying)
        stride = LLVMBuildAdd(emitter->builder, access->stride.varying, stride, "");
    LLVMValueRef distances = tvm_llvm_multiples(emitter, stride, access->dtype.lanes);
    return advance(emitter, access, first, distances, false);
}

LLVMValueRef tvm_access_mask_or_all(TvmEmitter *emitter, const TvmAccess *access) {
    if (access->mask) return access->mask;
    return LLVMConstAllOnes(tvm_llvm_type(emitter, tvm_with_lanes(TVM_BOOL, access->dtype.lanes)));
}

LLVMValueRef tvm_element_address(TvmEmitter *emitter, const TvmNode *buffer,
                                 const TvmArray *indices) {
    TvmAccess access =
        tvm_emit_access(emitter, buffer, tvm_access_offset(buffer, indices), tvm_bool(false));
    return tvm_access_address(emitter, &access, 0);
}

LLVMValueRef tvm_to_memory(TvmEmitter *emitter, DLDataType dtype, LLVMValueRef value) {
    if (dtype.code != TVM_DTYPE_BOOL) return value;
    return LLVMBuildZExt(emitter->builder, value, tvm_llvm_memory_type(emitter, dtype), "");
}
