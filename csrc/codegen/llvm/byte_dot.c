/* csrc/codegen/llvm/byte_dot.c: sums of four products of bytes, in each processor's instructions.
 *
 *   sum + dot_u8_i8(a, b)   is   vpdpbusd                        with VNNI
 *                                two pmaddwd of widened bytes    on older x86, and in WebAssembly
 *   sum + dot_i8(a, b)      is   sdot                            with ARM's dot product
 *                                two smull and sadalp            with plain NEON
 *                                two smlad of widened bytes      on a Cortex-M4
 *   either                  is   vrmpy                           with Hexagon's HVX
 *   sum + a * b, of int16s  is   one pmaddwd                     on x86
 *
 * None saturates. The operands are widened apart from each other, so a tile shares that work. */
#include "codegen/llvm/hexagon.h"

/* One register's worth of a dot product. */
typedef struct Piece {
    LLVMValueRef sum, a, b;
    int lanes;
    bool is_unsigned; /* a's bytes */
} Piece;

static LLVMTypeRef vector_type(TvmEmitter *emitter, int bits, int lanes) {
    return tvm_llvm_type(emitter, (DLDataType){kDLInt, (uint8_t)bits, (uint16_t)lanes});
}

static LLVMValueRef viewed(TvmEmitter *emitter, LLVMValueRef value, int bits, int lanes) {
    return LLVMBuildBitCast(emitter->builder, value, vector_type(emitter, bits, lanes), "");
}

static LLVMValueRef call(TvmEmitter *emitter, const char *name, LLVMValueRef *args) {
    return tvm_llvm_intrinsic(emitter, name, (LLVMTypeRef[]){NULL}, args);
}

/* The lower or the upper byte of each 16 bits, widened in place. */
static LLVMValueRef byte_of_halves(TvmEmitter *emitter, LLVMValueRef words, int lanes,
                                   bool is_upper, bool is_unsigned) {
    LLVMValueRef halves = viewed(emitter, words, 16, 2 * lanes);
    LLVMValueRef eight = tvm_llvm_integer(LLVMTypeOf(halves), 8);
    if (!is_upper) halves = LLVMBuildShl(emitter->builder, halves, eight, "");
    return LLVMBuildBinOp(emitter->builder, is_unsigned ? LLVMLShr : LLVMAShr, halves, eight, "");
}

static const char *pair_product(const TvmEmitter *emitter, int lanes) {
    if (emitter->target->byte_dot == TVM_DOT_WASM) return "llvm.wasm.dot";
    if (lanes == 16) return "llvm.x86.avx512.pmaddw.d.512";
    return lanes == 8 ? "llvm.x86.avx2.pmadd.wd" : "llvm.x86.sse2.pmadd.wd";
}

static LLVMValueRef by_pairs(TvmEmitter *emitter, Piece piece) {
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        LLVMValueRef a = byte_of_halves(emitter, piece.a, piece.lanes, is_upper, piece.is_unsigned);
        LLVMValueRef b = byte_of_halves(emitter, piece.b, piece.lanes, is_upper, false);
        LLVMValueRef pairs = call(emitter, pair_product(emitter, piece.lanes), TVM_VALUES(a, b));
        piece.sum = LLVMBuildAdd(emitter->builder, piece.sum, pairs, "");
    }
    return piece.sum;
}

/* Each lane of both holds an int16. Clearing the upper half of one leaves the pair one product. */
static LLVMValueRef by_lower_halves(TvmEmitter *emitter, Piece piece) {
    LLVMValueRef mask = tvm_llvm_integer(LLVMTypeOf(piece.b), UINT16_MAX);
    LLVMValueRef b = LLVMBuildAnd(emitter->builder, piece.b, mask, "");
    LLVMValueRef products = call(emitter, pair_product(emitter, piece.lanes),
                                 TVM_VALUES(viewed(emitter, piece.a, 16, 2 * piece.lanes),
                                            viewed(emitter, b, 16, 2 * piece.lanes)));
    return LLVMBuildAdd(emitter->builder, piece.sum, products, "");
}

static LLVMValueRef with_vnni(TvmEmitter *emitter, Piece piece) {
    if (!piece.is_unsigned) return by_pairs(emitter, piece);
    return call(emitter, tvm_format("llvm.x86.avx512.vpdpbusd.%d", 32 * piece.lanes),
                TVM_VALUES(piece.sum, piece.a, piece.b));
}

/* The lower or the upper two bytes of each word, side by side and widened. */
static LLVMValueRef half_of_words(TvmEmitter *emitter, LLVMValueRef words, bool is_upper,
                                  bool is_unsigned) {
    const int picks[] = {is_upper, 2 + is_upper, 4 + is_upper, 6 + is_upper};
    LLVMValueRef halves = viewed(emitter, words, 16, 8);
    LLVMValueRef bytes = viewed(emitter, tvm_llvm_shuffle(emitter, halves, halves, picks, 4), 8, 8);
    return LLVMBuildIntCast2(emitter->builder, bytes, vector_type(emitter, 16, 8), !is_unsigned,
                             "");
}

static LLVMValueRef add_pairs(TvmEmitter *emitter, LLVMValueRef sum, LLVMValueRef products) {
    LLVMTypeRef *types = TVM_TYPES(LLVMTypeOf(sum), LLVMTypeOf(products));
    if (tvm_machine_is_of_family(tvm_machine_of(emitter->target), "arm"))
        return tvm_llvm_intrinsic(emitter, "llvm.arm.neon.vpadals", types,
                                  TVM_VALUES(sum, products));
    LLVMValueRef pairs =
        tvm_llvm_intrinsic(emitter, "llvm.aarch64.neon.saddlp", types, TVM_VALUES(products));
    return LLVMBuildAdd(emitter->builder, sum, pairs, "");
}

static LLVMValueRef with_neon(TvmEmitter *emitter, Piece piece) {
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        LLVMValueRef a = half_of_words(emitter, piece.a, is_upper, piece.is_unsigned);
        LLVMValueRef b = half_of_words(emitter, piece.b, is_upper, false);
        piece.sum = add_pairs(emitter, piece.sum, LLVMBuildMul(emitter->builder, a, b, ""));
    }
    return piece.sum;
}

static LLVMValueRef sdot(TvmEmitter *emitter, LLVMValueRef sum, LLVMValueRef a, LLVMValueRef b) {
    a = viewed(emitter, a, 8, 16);
    return tvm_llvm_intrinsic(emitter, "llvm.aarch64.neon.sdot",
                              TVM_TYPES(LLVMTypeOf(sum), LLVMTypeOf(a)),
                              TVM_VALUES(sum, viewed(emitter, b, 8, 16), a));
}

/* An unsigned byte is the signed one with its top bit flipped, less -128. */
static LLVMValueRef with_sdot(TvmEmitter *emitter, Piece piece) {
    if (!piece.is_unsigned) return sdot(emitter, piece.sum, piece.a, piece.b);
    LLVMTypeRef type = LLVMTypeOf(piece.sum);
    LLVMValueRef top_bits = tvm_llvm_integer(type, 0x80808080);
    LLVMValueRef flipped = LLVMBuildXor(emitter->builder, piece.a, top_bits, "");
    return LLVMBuildSub(emitter->builder, sdot(emitter, piece.sum, flipped, piece.b),
                        sdot(emitter, LLVMConstNull(type), top_bits, piece.b), "");
}

static LLVMValueRef widened_pair(TvmEmitter *emitter, LLVMValueRef word, bool is_upper,
                                 bool is_unsigned) {
    LLVMValueRef eight = tvm_llvm_int32(emitter, 8);
    if (is_upper) word = tvm_llvm_operation(emitter, "llvm.fshr", TVM_VALUES(word, word, eight));
    return call(emitter, is_unsigned ? "llvm.arm.uxtb16" : "llvm.arm.sxtb16", TVM_VALUES(word));
}

static LLVMValueRef with_smlad(TvmEmitter *emitter, Piece piece) {
    for (int is_upper = 0; is_upper < 2; is_upper++) {
        LLVMValueRef a = widened_pair(emitter, piece.a, is_upper, piece.is_unsigned);
        LLVMValueRef b = widened_pair(emitter, piece.b, is_upper, false);
        piece.sum = call(emitter, "llvm.arm.smlad", TVM_VALUES(a, b, piece.sum));
    }
    return piece.sum;
}

static LLVMValueRef with_hvx(TvmEmitter *emitter, Piece piece) {
    return tvm_hvx_call(emitter, piece.is_unsigned ? "vrmpybusv.acc" : "vrmpybv.acc",
                        TVM_VALUES(piece.sum, piece.a, piece.b));
}

typedef struct Method {
    LLVMValueRef (*emit)(TvmEmitter *emitter, Piece piece);
    int fewest_lanes, most_lanes; /* 0 for as many as the target's vectors hold */
} Method;

static const Method methods[] = {
    [TVM_DOT_SSE2] = {by_pairs, 4, 4},
    [TVM_DOT_AVX2] = {by_pairs, 4, 8},
    [TVM_DOT_AVX512] = {by_pairs, 4, 16},
    [TVM_DOT_VNNI] = {with_vnni, 4, 0},
    [TVM_DOT_NEON] = {with_neon, 4, 4},
    [TVM_DOT_SDOT] = {with_sdot, 4, 4},
    [TVM_DOT_SMLAD] = {with_smlad, 1, 1},
    [TVM_DOT_WASM] = {by_pairs, 4, 4},
    [TVM_DOT_HVX] = {with_hvx, TVM_HVX_WORDS, TVM_HVX_WORDS},
};

/* `whole` has all the lanes. */
static LLVMValueRef in_pieces(TvmEmitter *emitter, Method method, Piece whole) {
    int lanes = whole.lanes, count = method.fewest_lanes;
    int most = method.most_lanes ? method.most_lanes : (int)emitter->target->vector_bytes / 4;
    while (count < lanes && count < most)
        count *= 2;
    LLVMValueRef result = LLVMGetPoison(LLVMTypeOf(whole.sum));
    for (int first = 0; first < lanes; first += count) {
        Piece piece = {.sum = tvm_llvm_part(emitter, whole.sum, lanes, first, count),
                       .a = tvm_llvm_part(emitter, whole.a, lanes, first, count),
                       .b = tvm_llvm_part(emitter, whole.b, lanes, first, count),
                       .lanes = count,
                       .is_unsigned = whole.is_unsigned};
        result =
            tvm_llvm_with_part(emitter, result, lanes, first, method.emit(emitter, piece), count);
    }
    emitter->multiply_adds++;
    return result;
}

static bool fits_int16(const TvmExpr *expr) {
    if (TVM_IS(Broadcast, expr)) expr = TVM_CAST(Broadcast, expr)->value;
    if (!TVM_IS(Cast, expr)) return false;
    DLDataType from = TVM_CAST(Cast, expr)->value->dtype;
    return tvm_is_integer(from) && from.bits <= (from.code == kDLInt ? 16 : 8);
}

static bool is_short_product(const TvmEmitter *emitter, const TvmExpr *term) {
    const TvmMulNode *product = TVM_AS(Mul, term);
    TvmByteDot way = emitter->target->byte_dot;
    return product && term->dtype.lanes >= 4 && way >= TVM_DOT_SSE2 && way <= TVM_DOT_VNNI &&
           fits_int16(product->a) && fits_int16(product->b);
}

LLVMValueRef tvm_emit_narrow_product(TvmEmitter *emitter, TvmExpr *term, TvmExpr *addend) {
    Method method = methods[emitter->target->byte_dot];
    const TvmCallNode *dot = TVM_AS(Call, term);
    Piece whole = {.lanes = term->dtype.lanes};
    if (dot && (dot->intrinsic == TVM_CALL_DOT_I8 || dot->intrinsic == TVM_CALL_DOT_U8_I8)) {
        whole.is_unsigned = dot->intrinsic == TVM_CALL_DOT_U8_I8;
        whole.a = tvm_emit_expr(emitter, tvm_at(dot->args, 0));
        whole.b = tvm_emit_expr(emitter, tvm_at(dot->args, 1));
    } else if (is_short_product(emitter, term)) {
        method.emit = by_lower_halves;
        whole.a = tvm_emit_expr(emitter, TVM_CAST(Mul, term)->a);
        whole.b = tvm_emit_expr(emitter, TVM_CAST(Mul, term)->b);
    } else {
        return NULL;
    }
    whole.sum = addend ? tvm_emit_expr(emitter, addend) : LLVMConstNull(LLVMTypeOf(whole.a));
    return in_pieces(emitter, method, whole);
}
