/* csrc/codegen/llvm/pattern.c: accesses whose lanes lie at distances that are known now.
 *
 *   A[i + (0, 1, 224, 225, 2, 3, 226, 227)]   is two loads of four elements, and a shuffle
 *
 * The gather and scatter instructions take several times as long. */
#include "codegen/llvm/address.h"

static bool lane_value(LLVMValueRef vector, int lane, int64_t *value) {
    LLVMValueRef element = LLVMGetAggregateElement(vector, (unsigned)lane);
    if (!element || !LLVMIsAConstantInt(element)) return false;
    *value = LLVMConstIntGetSExtValue(element);
    return true;
}

/* Farther than any buffer reaches, and near enough for differences not to overflow. */
static bool is_plausible(int64_t distance) {
    return distance > -(INT64_C(1) << 56) && distance < INT64_C(1) << 56;
}

static bool find_distance(const TvmAccess *access, int lane, int64_t *distance) {
    if (access->offsets)
        return LLVMIsConstant(access->offsets) && lane_value(access->offsets, lane, distance) &&
               is_plausible(*distance);
    if (access->stride.varying || !is_plausible(access->stride.constant)) return false;
    return !__builtin_mul_overflow(access->stride.constant, lane, distance) &&
           is_plausible(*distance);
}

const TvmLanePlace *tvm_access_pattern(const TvmAccess *access) {
    if (access->mask && !LLVMIsConstant(access->mask)) return NULL;
    TvmLanePlace *places = TVM_ALLOCATE(TvmLanePlace, access->dtype.lanes);
    for (int lane = 0; lane < access->dtype.lanes; lane++) {
        int64_t is_on = 1;
        if (access->mask && !lane_value(access->mask, lane, &is_on)) return NULL;
        places[lane].is_on = is_on != 0;
        if (is_on && !find_distance(access, lane, &places[lane].distance)) return NULL;
    }
    return places;
}

typedef struct Span {
    int64_t first, last;
} Span;

/* The least and the greatest of the distances from `first` to `last`; empty if there are none. */
static Span span_within(const TvmLanePlace *places, int lanes, int64_t first, int64_t last) {
    Span span = {INT64_MAX, INT64_MIN};
    for (int lane = 0; lane < lanes; lane++) {
        int64_t distance = places[lane].distance;
        if (!places[lane].is_on || distance < first || distance > last) continue;
        if (distance < span.first) span.first = distance;
        if (distance > span.last) span.last = distance;
    }
    return span;
}

/* A power of two is one instruction, but no load may pass the outermost lanes. */
static Span widen(Span piece, Span whole) {
    int64_t count = 1;
    while (count <= piece.last - piece.first)
        count *= 2;
    if (count - 1 > whole.last - whole.first) return piece;
    int64_t last = piece.first + count - 1 < whole.last ? piece.first + count - 1 : whole.last;
    return (Span){last - count + 1, last};
}

static LLVMValueRef load_span(TvmEmitter *emitter, const TvmAccess *access, Span span) {
    int lanes = access->dtype.lanes, count = (int)(span.last - span.first + 1);
    LLVMTypeRef element = tvm_llvm_memory_type(emitter, tvm_with_lanes(access->dtype, 1));
    LLVMValueRef piece = LLVMBuildLoad2(emitter->builder, LLVMVectorType(element, (unsigned)count),
                                        tvm_access_address(emitter, access, span.first), "");
    LLVMSetAlignment(piece, access->dtype.bits / 8);
    int *picks = TVM_ALLOCATE(int, lanes);
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane < count ? lane : count;
    return tvm_llvm_shuffle(emitter, piece, LLVMGetPoison(LLVMTypeOf(piece)), picks, lanes);
}

LLVMValueRef tvm_load_pattern(TvmEmitter *emitter, const TvmAccess *access,
                              const TvmLanePlace *places) {
    int lanes = access->dtype.lanes;
    int *picks = TVM_ALLOCATE(int, lanes);
    LLVMValueRef result = LLVMConstNull(tvm_llvm_memory_type(emitter, access->dtype));
    Span whole = span_within(places, lanes, INT64_MIN, INT64_MAX);
    for (Span rest = whole; rest.first <= rest.last;) {
        Span piece = span_within(places, lanes, rest.first, rest.first + lanes - 1);
        Span loaded = widen(piece, whole);
        for (int lane = 0; lane < lanes; lane++) {
            int64_t distance = places[lane].distance;
            bool is_here = places[lane].is_on && distance >= piece.first && distance <= piece.last;
            picks[lane] = is_here ? lanes + (int)(distance - loaded.first) : lane;
        }
        LLVMValueRef elements = load_span(emitter, access, loaded);
        result = tvm_llvm_shuffle(emitter, result, elements, picks, lanes);
        rest = span_within(places, lanes, piece.last + 1, INT64_MAX);
    }
    return result;
}

void tvm_store_pattern(TvmEmitter *emitter, const TvmAccess *access, const TvmLanePlace *places,
                       LLVMValueRef value) {
    for (int lane = 0; lane < access->dtype.lanes; lane++) {
        if (!places[lane].is_on) continue;
        LLVMValueRef address = tvm_access_address(emitter, access, places[lane].distance);
        LLVMValueRef element = tvm_llvm_lane(emitter, value, lane);
        LLVMSetAlignment(LLVMBuildStore(emitter->builder, element, address),
                         access->dtype.bits / 8);
    }
}
