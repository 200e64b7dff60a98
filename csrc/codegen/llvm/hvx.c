/* csrc/codegen/llvm/hvx.c: keep vectors of integers that are shorter than HVX's 128 bytes in its
 * registers. It works on optimised LLVM IR, in which tiles are no longer memory.
 *
 *   before:  store <32 x i8> (trunc (add (sext (load <32 x i8>)), <32 x i32> b))
 *   after:   two aligned loads and valign;  vunpack twice;  add;  vpacke twice;  two masked stores
 *
 * Left to itself, LLVM takes such a vector apart through the stack if it has under 64 bytes. If it
 * has more, or a mask, LLVM loads a whole one, and that may reach into a page that is not there.
 * So may its masked stores: the processor checks the page even if the mask has no byte on. */
#include "codegen/llvm/hexagon.h"

enum { FEWEST_LANES = 16 };

typedef struct Widening {
    TvmEmitter *emitter;
    TvmTable *wholes; /* for each value that this pass made, the whole vector that it starts */
} Widening;

/* ---- Short vectors and whole ones ---- */

static int lanes_of(LLVMTypeRef type) {
    return (int)LLVMGetVectorSize(type);
}

static int element_bytes(LLVMTypeRef type) {
    return (int)LLVMGetIntTypeWidth(LLVMGetElementType(type)) / 8;
}

static bool has_hvx_elements(LLVMTypeRef type) {
    if (LLVMGetTypeKind(type) != LLVMVectorTypeKind) return false;
    LLVMTypeRef element = LLVMGetElementType(type);
    if (LLVMGetTypeKind(element) != LLVMIntegerTypeKind) return false;
    unsigned bits = LLVMGetIntTypeWidth(element);
    return bits == 8 || bits == 16 || bits == 32;
}

static int bytes_of(LLVMTypeRef type) {
    return has_hvx_elements(type) ? element_bytes(type) * lanes_of(type) : 0;
}

bool tvm_hvx_holds(LLVMTypeRef type) {
    return has_hvx_elements(type) && lanes_of(type) >= FEWEST_LANES;
}

static bool fits_register(LLVMTypeRef type) {
    return tvm_hvx_holds(type) && bytes_of(type) <= TVM_HVX_BYTES;
}

static bool is_short(LLVMTypeRef type) {
    return fits_register(type) && bytes_of(type) < TVM_HVX_BYTES;
}

static LLVMTypeRef whole_type(TvmEmitter *emitter, int bytes) {
    return tvm_llvm_type(emitter, (DLDataType){kDLInt, 8 * bytes, TVM_HVX_BYTES / bytes});
}

static LLVMValueRef viewed(TvmEmitter *emitter, LLVMValueRef whole, int bytes) {
    return LLVMBuildBitCast(emitter->builder, whole, whole_type(emitter, bytes), "");
}

/* HVX's intrinsics take every vector as words. */
LLVMValueRef tvm_hvx_call(TvmEmitter *emitter, const char *name, LLVMValueRef *args) {
    for (LLVMValueRef *arg = args; *arg; arg++) {
        if (bytes_of(LLVMTypeOf(*arg)) == TVM_HVX_BYTES) *arg = viewed(emitter, *arg, 4);
    }
    return tvm_llvm_intrinsic(emitter, tvm_format("llvm.hexagon.V6.%s.128B", name),
                              (LLVMTypeRef[]){NULL}, args);
}

/* The scalar that is in every lane, or NULL. */
static LLVMValueRef repeated_scalar(LLVMValueRef value) {
    if (!LLVMIsAShuffleVectorInst(value)) return NULL;
    for (unsigned lane = 0; lane < LLVMGetNumMaskElements(value); lane++) {
        if (LLVMGetMaskValue(value, lane) > 0) return NULL;
    }
    LLVMValueRef first = LLVMGetOperand(value, 0);
    bool is_set = LLVMIsAInsertElementInst(first) && LLVMIsNull(LLVMGetOperand(first, 2));
    return is_set ? LLVMGetOperand(first, 1) : NULL;
}

/* A negative pick leaves the lane undefined. */
static LLVMValueRef shuffle_loosely(TvmEmitter *emitter, LLVMValueRef a, LLVMValueRef b,
                                    const int *picks, int lanes) {
    LLVMValueRef mask[TVM_HVX_BYTES], any = LLVMGetPoison(tvm_llvm_type(emitter, TVM_INT32));
    for (int lane = 0; lane < lanes; lane++)
        mask[lane] = picks[lane] < 0 ? any : tvm_llvm_int32(emitter, picks[lane]);
    return LLVMBuildShuffleVector(emitter->builder, a, b, LLVMConstVector(mask, (unsigned)lanes),
                                  "");
}

static LLVMValueRef whole_of(const Widening *pass, LLVMValueRef value) {
    LLVMValueRef whole = tvm_table_get(pass->wholes, value), scalar = repeated_scalar(value);
    int lanes = TVM_HVX_BYTES / element_bytes(LLVMTypeOf(value));
    if (whole) return whole;
    if (scalar) return tvm_llvm_splat(pass->emitter, scalar, lanes);
    return tvm_llvm_part(pass->emitter, value, lanes_of(LLVMTypeOf(value)), 0, lanes);
}

static LLVMValueRef start_of(const Widening *pass, LLVMValueRef whole, LLVMTypeRef type) {
    whole = viewed(pass->emitter, whole, element_bytes(type));
    LLVMValueRef start =
        tvm_llvm_part(pass->emitter, whole, lanes_of(LLVMTypeOf(whole)), 0, lanes_of(type));
    tvm_table_set(pass->wholes, start, whole);
    return start;
}

/* ---- Arithmetic ---- */

static LLVMValueRef convert(const Widening *pass, LLVMValueRef cast) {
    TvmEmitter *emitter = pass->emitter;
    LLVMValueRef operand = LLVMGetOperand(cast, 0);
    if (!fits_register(LLVMTypeOf(operand)) || !fits_register(LLVMTypeOf(cast))) return NULL;
    LLVMValueRef whole = whole_of(pass, operand);
    int bytes = element_bytes(LLVMTypeOf(operand)), wanted = element_bytes(LLVMTypeOf(cast));
    const char *sign = LLVMIsAZExtInst(cast) ? "u" : "";
    for (; bytes < wanted; bytes *= 2) {
        const char *name = tvm_format("vunpack%s%s", sign, bytes == 1 ? "b" : "h");
        whole =
            tvm_hvx_call(emitter, "lo", TVM_VALUES(tvm_hvx_call(emitter, name, TVM_VALUES(whole))));
    }
    for (; bytes > wanted; bytes /= 2)
        whole = tvm_hvx_call(emitter, bytes == 2 ? "vpackeb" : "vpackeh", TVM_VALUES(whole, whole));
    return start_of(pass, whole, LLVMTypeOf(cast));
}

/* `name` is an intrinsic's, or NULL for an instruction. */
static LLVMValueRef combine(const Widening *pass, LLVMValueRef binary, const char *name) {
    if (!is_short(LLVMTypeOf(binary))) return NULL;
    LLVMValueRef a = whole_of(pass, LLVMGetOperand(binary, 0));
    LLVMValueRef b = whole_of(pass, LLVMGetOperand(binary, 1));
    LLVMValueRef whole =
        name ? tvm_llvm_operation(pass->emitter, name, TVM_VALUES(a, b))
             : LLVMBuildBinOp(pass->emitter->builder, LLVMGetInstructionOpcode(binary), a, b, "");
    return start_of(pass, whole, LLVMTypeOf(binary));
}

/* ---- Lanes ---- */

static LLVMValueRef insert(const Widening *pass, LLVMValueRef old) {
    if (!is_short(LLVMTypeOf(old))) return NULL;
    LLVMValueRef whole =
        LLVMBuildInsertElement(pass->emitter->builder, whole_of(pass, LLVMGetOperand(old, 0)),
                               LLVMGetOperand(old, 1), LLVMGetOperand(old, 2), "");
    return start_of(pass, whole, LLVMTypeOf(old));
}

static LLVMValueRef shuffle(const Widening *pass, LLVMValueRef old) {
    LLVMTypeRef from = LLVMTypeOf(LLVMGetOperand(old, 0)), to = LLVMTypeOf(old);
    if (!fits_register(from) || !fits_register(to) || !(is_short(from) || is_short(to)))
        return NULL;
    int lanes = TVM_HVX_BYTES / element_bytes(to), picks[TVM_HVX_BYTES];
    for (int lane = 0; lane < lanes; lane++) {
        int pick = lane < lanes_of(to) ? LLVMGetMaskValue(old, (unsigned)lane) : -1;
        picks[lane] = pick < lanes_of(from) ? pick : pick - lanes_of(from) + lanes;
    }
    LLVMValueRef a = whole_of(pass, LLVMGetOperand(old, 0));
    LLVMValueRef b = whole_of(pass, LLVMGetOperand(old, 1));
    return start_of(pass, shuffle_loosely(pass->emitter, a, b, picks, lanes), to);
}

/* ---- Memory. A mask is NULL for all lanes. ---- */

static bool is_on(LLVMValueRef mask, int lane) {
    return !mask || !LLVMIsNull(LLVMGetAggregateElement(mask, (unsigned)lane));
}

/* A whole vector of bytes: all ones where the access has one. */
static LLVMValueRef accessed_bytes(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef mask) {
    LLVMValueRef bytes[TVM_HVX_BYTES];
    for (int i = 0; i < TVM_HVX_BYTES; i++)
        bytes[i] = tvm_llvm_integer(LLVMInt8TypeInContext(emitter->context),
                                    -(i < bytes_of(type) && is_on(mask, i / element_bytes(type))));
    return LLVMConstVector(bytes, TVM_HVX_BYTES);
}

/* The address of the aligned vector that holds the byte at `place + distance`. */
static LLVMValueRef address_around(TvmEmitter *emitter, LLVMValueRef place, int distance) {
    LLVMBuilderRef builder = emitter->builder;
    place = LLVMBuildAdd(builder, place, tvm_llvm_int32(emitter, distance), "");
    place = LLVMBuildAnd(builder, place, tvm_llvm_int32(emitter, -TVM_HVX_BYTES), "");
    return LLVMBuildIntToPtr(builder, place, tvm_llvm_pointer_type(emitter), "");
}

/* `place` is an access's address as an integer. `low` and `high` are the aligned vectors, maybe the
 * same, that hold its first and its last byte, and so lie in pages that are there. */
typedef struct Span {
    LLVMValueRef place, low, high;
} Span;

static Span span_of(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef address,
                    LLVMValueRef mask) {
    int first = 0, last = lanes_of(type) - 1, bytes = element_bytes(type);
    while (first < last && !is_on(mask, first))
        first++;
    while (first < last && !is_on(mask, last))
        last--;
    Span span;
    span.place =
        LLVMBuildPtrToInt(emitter->builder, address, tvm_llvm_type(emitter, TVM_INT32), "");
    span.low = address_around(emitter, span.place, first * bytes);
    span.high = address_around(emitter, span.place, (last + 1) * bytes - 1);
    return span;
}

static LLVMValueRef load_aligned(TvmEmitter *emitter, LLVMValueRef address) {
    LLVMValueRef vector = LLVMBuildLoad2(emitter->builder, whole_type(emitter, 4), address, "");
    LLVMSetAlignment(vector, TVM_HVX_BYTES);
    return vector;
}

static LLVMValueRef load_part(TvmEmitter *emitter, LLVMTypeRef type, LLVMValueRef address,
                              LLVMValueRef mask) {
    Span span = span_of(emitter, type, address, mask);
    LLVMValueRef low = load_aligned(emitter, span.low);
    LLVMValueRef high = load_aligned(emitter, span.high);
    return tvm_hvx_call(emitter, "valignb", TVM_VALUES(high, low, span.place));
}

static LLVMValueRef load(const Widening *pass, LLVMValueRef old) {
    LLVMTypeRef type = LLVMTypeOf(old);
    if (!is_short(type)) return NULL;
    return start_of(pass, load_part(pass->emitter, type, LLVMGetOperand(old, 0), NULL), type);
}

static LLVMValueRef load_masked(const Widening *pass, LLVMValueRef old) {
    TvmEmitter *emitter = pass->emitter;
    LLVMBuilderRef builder = emitter->builder;
    LLVMTypeRef type = LLVMTypeOf(old);
    LLVMValueRef mask = LLVMGetOperand(old, 2), otherwise = LLVMGetOperand(old, 3);
    if (!fits_register(type) || !LLVMIsAConstantVector(mask)) return NULL;
    LLVMValueRef whole = viewed(emitter, load_part(emitter, type, LLVMGetOperand(old, 0), mask), 1);
    if (LLVMIsUndef(otherwise)) return start_of(pass, whole, type);
    LLVMValueRef kept = accessed_bytes(emitter, type, mask);
    otherwise = viewed(emitter, whole_of(pass, otherwise), 1);
    otherwise = LLVMBuildAnd(builder, otherwise, LLVMConstNot(kept), "");
    whole = LLVMBuildOr(builder, LLVMBuildAnd(builder, whole, kept, ""), otherwise, "");
    return start_of(pass, whole, type);
}

/* Writes the bytes of `whole` that are not zero in `wanted`. */
static LLVMValueRef store_aligned(TvmEmitter *emitter, LLVMValueRef whole, LLVMValueRef address,
                                  LLVMValueRef wanted) {
    LLVMValueRef mask =
        tvm_hvx_call(emitter, "vandvrt", TVM_VALUES(wanted, tvm_llvm_int32(emitter, -1)));
    return tvm_hvx_call(emitter, "vS32b.qpred.ai", TVM_VALUES(mask, address, whole));
}

static LLVMValueRef store(const Widening *pass, LLVMValueRef old, LLVMValueRef mask) {
    TvmEmitter *emitter = pass->emitter;
    LLVMValueRef value = LLVMGetOperand(old, 0), address = LLVMGetOperand(old, 1);
    if (!(mask ? fits_register : is_short)(LLVMTypeOf(value))) return NULL;
    if (mask && !LLVMIsAConstantVector(mask)) return NULL;
    Span span = span_of(emitter, LLVMTypeOf(value), address, mask);
    LLVMValueRef whole = whole_of(pass, value), none = LLVMConstNull(whole_type(emitter, 4));
    LLVMValueRef wanted = accessed_bytes(emitter, LLVMTypeOf(value), mask);
    whole = tvm_hvx_call(emitter, "vlalignb", TVM_VALUES(whole, whole, span.place));
    store_aligned(emitter, whole, span.low,
                  tvm_hvx_call(emitter, "vlalignb", TVM_VALUES(wanted, none, span.place)));
    return store_aligned(emitter, whole, span.high,
                         tvm_hvx_call(emitter, "vlalignb", TVM_VALUES(none, wanted, span.place)));
}

/* ---- The pass ---- */

static LLVMValueRef widen_call(const Widening *pass, LLVMValueRef old) {
    static const char *const extremes[] = {"llvm.smin", "llvm.smax", "llvm.umin", "llvm.umax"};
    for (size_t i = 0; i < sizeof extremes / sizeof *extremes; i++) {
        if (tvm_llvm_calls(old, extremes[i])) return combine(pass, old, extremes[i]);
    }
    if (tvm_llvm_calls(old, "llvm.masked.load")) return load_masked(pass, old);
    return tvm_llvm_calls(old, "llvm.masked.store") ? store(pass, old, LLVMGetOperand(old, 3))
                                                    : NULL;
}

static LLVMValueRef widen(const Widening *pass, LLVMValueRef old) {
    switch (LLVMGetInstructionOpcode(old)) {
    case LLVMLoad: return load(pass, old);
    case LLVMStore: return store(pass, old, NULL);
    case LLVMCall: return widen_call(pass, old);
    case LLVMInsertElement: return insert(pass, old);
    case LLVMShuffleVector: return shuffle(pass, old);
    case LLVMSExt:
    case LLVMZExt:
    case LLVMTrunc: return convert(pass, old);
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMAnd:
    case LLVMOr:
    case LLVMXor: return combine(pass, old, NULL);
    default: return NULL;
    }
}

LLVMValueRef tvm_hvx_widen(TvmEmitter *emitter, TvmTable *wholes, LLVMValueRef instruction) {
    return widen(&(Widening){emitter, wholes}, instruction);
}
