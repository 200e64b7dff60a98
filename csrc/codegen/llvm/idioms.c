/* csrc/codegen/llvm/idioms.c: integer expressions for which LLVM alone finds slow vector code.
 *
 *   A[i] | A[i + 1] << 8 | A[i + 2] << 16 | A[i + 3] << 24     of bytes: one load of a word
 *   int32((int64(a) * int64(b) + c) >> n)                      on x86: the even lanes and the odd
 *                                                              ones, each multiplied in place;
 *                                                              with HVX: a pair of registers
 *   T[indices]                                                 of 256 bytes, with AVX-512: two
 *                                                              permutes of the table's words */
#include "codegen/llvm/address.h"
#include "codegen/llvm/hexagon.h"

#include "arith/analyzer.h"
#include "ir/scalar.h"

enum { WORD_BYTES = 4, TABLE_BYTES = 256, WIDEST_LANES = 16 };

static bool is_constant(const TvmExpr *expr, int64_t *value) {
    return tvm_int_value(TVM_IS(Broadcast, expr) ? TVM_CAST(Broadcast, expr)->value : expr, value);
}

/* The operands of a call of `intrinsic`, or NULL. */
static const TvmArray *operands_of(const TvmExpr *expr, TvmIntrinsic intrinsic) {
    const TvmCallNode *call = TVM_AS(Call, expr);
    return call && call->intrinsic == intrinsic ? call->args : NULL;
}

/* The load whose byte, unextended, `term` puts at `position` in a word. */
static const TvmLoadNode *byte_at(const TvmExpr *term, int position) {
    if (position > 0) {
        const TvmArray *shifted = operands_of(term, TVM_CALL_SHIFT_LEFT);
        int64_t count = 0;
        if (!shifted || !is_constant(tvm_at(shifted, 1), &count) || count != 8L * position)
            return NULL;
        term = tvm_at(shifted, 0);
    }
    if (!TVM_IS(Cast, term)) return NULL;
    term = TVM_CAST(Cast, term)->value;
    if (term->dtype.code != kDLUInt || term->dtype.bits != 8) return NULL;
    if (TVM_IS(Cast, term)) term = TVM_CAST(Cast, term)->value;
    return tvm_is_integer(term->dtype) && term->dtype.bits == 8 ? TVM_AS(Load, term) : NULL;
}

/* The offset of the first lane, if the lanes are a word apart. */
static TvmExpr *first_offset(const TvmLoadNode *load) {
    TvmExpr *offset = tvm_access_offset(load->buffer, load->indices);
    if (offset->dtype.lanes == 1) return offset;
    const TvmRampNode *ramp = TVM_AS(Ramp, offset);
    return ramp && tvm_is_int(ramp->stride, WORD_BYTES) ? ramp->base : NULL;
}

static bool follows(const TvmLoadNode *load, const TvmLoadNode *first, int distance) {
    if (load->buffer != first->buffer || !first_offset(load)) return false;
    if (load->predicate != first->predicate &&
        !(load->predicate && first->predicate && tvm_node_equal(load->predicate, first->predicate)))
        return false;
    TvmExpr *difference = tvm_sub(first_offset(load), first_offset(first));
    return tvm_is_int(tvm_simplify(tvm_analyzer(), difference), distance);
}

/* The load of the lowest byte, if the expression joins adjacent bytes to a word. */
static const TvmLoadNode *joined_bytes(const TvmExpr *expr) {
    const TvmLoadNode *loads[WORD_BYTES];
    for (int position = WORD_BYTES - 1; position >= 0; position--) {
        const TvmArray *terms = position > 0 ? operands_of(expr, TVM_CALL_BITWISE_OR) : NULL;
        if (position > 0 && !terms) return NULL;
        loads[position] = byte_at(terms ? tvm_at(terms, 1) : expr, position);
        if (!loads[position]) return NULL;
        if (terms) expr = tvm_at(terms, 0);
    }
    if (!first_offset(loads[0])) return NULL;
    for (int position = 1; position < WORD_BYTES; position++)
        if (!follows(loads[position], loads[0], position)) return NULL;
    return loads[0];
}

/* Every target is little-endian. */
static LLVMValueRef load_word(TvmEmitter *emitter, const TvmExpr *expr) {
    const TvmLoadNode *first = joined_bytes(expr);
    if (!first || (first->predicate && expr->dtype.lanes == 1)) return NULL;
    TvmAccess access = tvm_emit_access(
        emitter, first->buffer, tvm_access_offset(first->buffer, first->indices), first->predicate);
    LLVMValueRef address = tvm_access_address(emitter, &access, 0);
    LLVMTypeRef type = tvm_llvm_type(emitter, expr->dtype);
    if (access.mask) {
        return tvm_llvm_intrinsic(
            emitter, "llvm.masked.load", TVM_TYPES(type, LLVMTypeOf(address)),
            TVM_VALUES(address, tvm_llvm_int32(emitter, 1), access.mask, LLVMConstNull(type)));
    }
    LLVMValueRef words = LLVMBuildLoad2(emitter->builder, type, address, "");
    LLVMSetAlignment(words, 1);
    return words;
}

/* The int32 that a 64-bit factor stands for, or NULL. */
static TvmExpr *narrow_factor(TvmExpr *factor) {
    DLDataType narrow = {kDLInt, 32, factor->dtype.lanes};
    int64_t constant = 0;
    if (is_constant(factor, &constant))
        return constant == (int32_t)constant ? tvm_int_of(narrow, constant) : NULL;
    TvmExpr *scalar = TVM_IS(Broadcast, factor) ? TVM_CAST(Broadcast, factor)->value : factor;
    const TvmCastNode *cast = TVM_AS(Cast, scalar);
    if (!cast || cast->value->dtype.code != kDLInt || cast->value->dtype.bits != 32) return NULL;
    return tvm_broadcast(cast->value, narrow.lanes);
}

static LLVMValueRef widened_in_place(TvmEmitter *emitter, LLVMValueRef words, LLVMTypeRef wide,
                                     bool is_odd) {
    LLVMBuilderRef builder = emitter->builder;
    int lanes = (int)LLVMGetVectorSize(LLVMTypeOf(words)), *picks = TVM_ALLOCATE(int, lanes);
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane | 1;
    if (is_odd) words = tvm_llvm_shuffle(emitter, words, words, picks, lanes);
    /* LLVM knows pmuldq by these two shifts, even if they have left the loop. */
    LLVMValueRef half = tvm_llvm_integer(wide, 32);
    LLVMValueRef raised =
        LLVMBuildShl(builder, LLVMBuildBitCast(builder, words, wide, ""), half, "");
    return LLVMBuildAShr(builder, raised, half, "");
}

typedef struct HighProduct {
    TvmExpr *a, *b;
    int64_t addend, shift;
} HighProduct;

static bool is_high_product(const TvmCastNode *cast, HighProduct *found) {
    const TvmArray *shifted = operands_of(cast->value, TVM_CALL_SHIFT_RIGHT);
    if (!shifted || cast->value->dtype.bits != 64 ||
        !is_constant(tvm_at(shifted, 1), &found->shift) || found->shift > 32)
        return false;
    const TvmExpr *term = tvm_at(shifted, 0);
    const TvmAddNode *sum = TVM_AS(Add, term);
    if (sum && is_constant(sum->b, &found->addend)) term = sum->a;
    const TvmMulNode *product = TVM_AS(Mul, term);
    found->a = product ? narrow_factor(product->a) : NULL;
    found->b = product ? narrow_factor(product->b) : NULL;
    return found->a && found->b;
}

static LLVMValueRef multiply_on_x86(TvmEmitter *emitter, HighProduct product, int lanes) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef wide = tvm_llvm_type(emitter, tvm_with_lanes(TVM_INDEX, lanes / 2));
    LLVMValueRef a = tvm_emit_expr(emitter, product.a), b = tvm_emit_expr(emitter, product.b);
    LLVMValueRef results[2];
    bool is_upper = product.shift == 32;
    for (int is_odd = 0; is_odd < 2; is_odd++) {
        LLVMValueRef whole = LLVMBuildMul(builder, widened_in_place(emitter, a, wide, is_odd),
                                          widened_in_place(emitter, b, wide, is_odd), "");
        whole = LLVMBuildAdd(builder, whole, tvm_llvm_integer(wide, product.addend), "");
        if (!is_upper)
            whole = LLVMBuildLShr(builder, whole, tvm_llvm_integer(wide, product.shift), "");
        results[is_odd] = LLVMBuildBitCast(builder, whole, LLVMTypeOf(a), "");
    }
    int *picks = TVM_ALLOCATE(int, lanes);
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane % 2 * lanes + (lane & ~1) + is_upper;
    return tvm_llvm_shuffle(emitter, results[0], results[1], picks, lanes);
}

/* Two instructions give the products' lower words in one register, and the upper in another. */
static LLVMValueRef multiply_on_hvx(TvmEmitter *emitter, HighProduct product) {
    LLVMBuilderRef builder = emitter->builder;
    LLVMValueRef a = tvm_emit_expr(emitter, product.a), b = tvm_emit_expr(emitter, product.b);
    LLVMTypeRef type = LLVMTypeOf(a);
    LLVMValueRef pair = tvm_hvx_call(emitter, "vmpyewuh.64", TVM_VALUES(a, b));
    pair = tvm_hvx_call(emitter, "vmpyowh.64.acc", TVM_VALUES(pair, a, b));
    LLVMValueRef addend = tvm_llvm_integer(type, product.addend);
    LLVMValueRef low =
        LLVMBuildAdd(builder, tvm_hvx_call(emitter, "lo", TVM_VALUES(pair)), addend, "");
    LLVMValueRef carries = LLVMBuildICmp(builder, LLVMIntULT, low, addend, "");
    LLVMValueRef high = LLVMBuildAdd(builder, tvm_hvx_call(emitter, "hi", TVM_VALUES(pair)),
                                     tvm_llvm_integer(type, product.addend >> 32), "");
    high = LLVMBuildAdd(builder, high, LLVMBuildZExt(builder, carries, type, ""), "");
    if (product.shift == 32) return high;
    return tvm_llvm_operation(emitter, "llvm.fshr",
                              TVM_VALUES(high, low, tvm_llvm_integer(type, product.shift)));
}

static LLVMValueRef multiply_high(TvmEmitter *emitter, const TvmCastNode *cast) {
    int lanes = cast->header.dtype.lanes;
    HighProduct product = {0};
    if (lanes % 4 != 0 || !is_high_product(cast, &product)) return NULL;
    if (emitter->target->byte_dot == TVM_DOT_HVX && lanes == TVM_HVX_WORDS)
        return multiply_on_hvx(emitter, product);
    bool is_x86 = tvm_machine_is_of_family(tvm_machine_of(emitter->target), "x86_64");
    return is_x86 ? multiply_on_x86(emitter, product, lanes) : NULL;
}

/* Each lane's entry of the 32 words from `first` on. */
static LLVMValueRef permute_words(TvmEmitter *emitter, LLVMValueRef table, int first,
                                  LLVMValueRef places) {
    LLVMValueRef halves[2];
    for (int half = 0; half < 2; half++) {
        LLVMValueRef offset = tvm_llvm_int64(emitter, first + half * WIDEST_LANES);
        LLVMValueRef address = LLVMBuildInBoundsGEP2(
            emitter->builder, tvm_llvm_type(emitter, TVM_INT32), table, &offset, 1, "");
        halves[half] = LLVMBuildLoad2(emitter->builder, LLVMTypeOf(places), address, "");
        LLVMSetAlignment(halves[half], 1);
    }
    return tvm_llvm_intrinsic(emitter, "llvm.x86.avx512.vpermi2var.d.512", (LLVMTypeRef[]){NULL},
                              TVM_VALUES(halves[0], places, halves[1]));
}

static bool is_table_of_bytes(const TvmEmitter *emitter, const TvmLoadNode *load) {
    const TvmBufferNode *buffer = TVM_CAST(Buffer, load->buffer);
    const TvmExpr *offset = tvm_access_offset(load->buffer, load->indices);
    return emitter->target->vector_bytes == WIDEST_LANES * (int64_t)WORD_BYTES &&
           tvm_machine_is_of_family(tvm_machine_of(emitter->target), "x86_64") &&
           load->header.dtype.bits == 8 && load->header.dtype.lanes >= 4 && !TVM_IS(Ramp, offset) &&
           !TVM_IS(Broadcast, offset) && buffer->strides->count == 0 &&
           tvm_is_int(tvm_product(buffer->shape), TABLE_BYTES);
}

/* The whole table may be read, so a lane that is masked off needs no mask but on its result. */
static LLVMValueRef look_up(TvmEmitter *emitter, const TvmLoadNode *load) {
    LLVMBuilderRef builder = emitter->builder;
    int lanes = load->header.dtype.lanes;
    LLVMValueRef table = tvm_binding(emitter, load->buffer);
    LLVMValueRef offsets = tvm_emit_expr(emitter, tvm_access_offset(load->buffer, load->indices));
    LLVMValueRef all = LLVMBuildTrunc(builder, offsets,
                                      tvm_llvm_type(emitter, tvm_with_lanes(TVM_INT32, lanes)), "");
    LLVMValueRef found = LLVMGetPoison(LLVMTypeOf(all));
    for (int first = 0; first < lanes; first += WIDEST_LANES) {
        LLVMValueRef places = tvm_llvm_part(emitter, all, lanes, first, WIDEST_LANES);
        LLVMTypeRef type = LLVMTypeOf(places);
        LLVMValueRef words = LLVMBuildLShr(builder, places, tvm_llvm_integer(type, 2), "");
        LLVMValueRef is_low =
            LLVMBuildICmp(builder, LLVMIntSLT, places, tvm_llvm_integer(type, TABLE_BYTES / 2), "");
        LLVMValueRef word =
            LLVMBuildSelect(builder, is_low, permute_words(emitter, table, 0, words),
                            permute_words(emitter, table, 2 * WIDEST_LANES, words), "");
        LLVMValueRef bits = LLVMBuildShl(builder, places, tvm_llvm_integer(type, 3), "");
        word = tvm_llvm_operation(emitter, "llvm.fshr", TVM_VALUES(word, word, bits));
        found = tvm_llvm_with_part(emitter, found, lanes, first, word, WIDEST_LANES);
    }
    found = LLVMBuildTrunc(builder, found, tvm_llvm_type(emitter, load->header.dtype), "");
    if (!load->predicate) return found;
    return LLVMBuildSelect(builder, tvm_emit_expr(emitter, load->predicate), found,
                           LLVMConstNull(LLVMTypeOf(found)), "");
}

LLVMValueRef tvm_emit_idiom(TvmEmitter *emitter, TvmExpr *expr) {
    const TvmLoadNode *load = TVM_AS(Load, expr);
    if (load && tvm_is_integer(expr->dtype) && is_table_of_bytes(emitter, load))
        return look_up(emitter, load);
    if (!tvm_is_integer(expr->dtype) || expr->dtype.bits != 32) return NULL;
    if (TVM_IS(Cast, expr)) return multiply_high(emitter, TVM_CAST(Cast, expr));
    const TvmAddNode *sum = TVM_AS(Add, expr);
    LLVMValueRef result =
        tvm_emit_narrow_product(emitter, sum ? sum->b : expr, sum ? sum->a : NULL);
    if (!result && sum) result = tvm_emit_narrow_product(emitter, sum->a, sum->b);
    return result ? result : load_word(emitter, expr);
}
