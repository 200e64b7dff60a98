/* csrc/ir/verify/cooperation.c: the rules for what a GPU's threads do together. */
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/verify/rules.h"

static const TvmLoadNode *expect_address(const char *place, const TvmNode *child) {
    if (!TVM_IS(Address, child)) tvm_refuse_child(place, "an Address", child);
    const TvmNode *element = TVM_CAST(Address, child)->element;
    tvm_expect_kind(place, element, TVM_NODE_Load);
    return TVM_CAST(Load, element);
}

static void expect_private(const char *place, const TvmNode *buffer) {
    TvmScope scope = TVM_CAST(Buffer, buffer)->scope;
    if (scope == TVM_SCOPE_LOCAL || scope == TVM_SCOPE_REGISTER) return;
    tvm_raise("%s must be in a local buffer, which '%s' is not", place,
              TVM_CAST(Buffer, buffer)->name->data);
}

static void verify_shuffle(const TvmShuffleNode *shuffle) {
    DLDataType dtype = tvm_access_dtype(shuffle->buffer, shuffle->indices, NULL);
    expect_private("the result of a Shuffle", shuffle->buffer);
    tvm_expect_dtype("Shuffle.value", shuffle->value, dtype);
    if (dtype.bits != 32 || dtype.lanes != 1)
        tvm_refuse_child("Shuffle.value", "a scalar of 32 bits", shuffle->value);
    tvm_expect_index("Shuffle.lane", shuffle->lane);
}

static void expect_sums(const TvmNode *c) {
    tvm_expect_dtype("the sums of a tensor core", &expect_address("c", c)->header, TVM_FLOAT32);
}

static void expect_factors(const TvmNode *a, const TvmNode *b) {
    const TvmNode *first = &expect_address("a", a)->header;
    if (!tvm_is_half(first->dtype))
        tvm_refuse_child("a factor of a tensor core", "a float16 or a bfloat16", first);
    tvm_expect_dtype("a factor of a tensor core", &expect_address("b", b)->header, first->dtype);
}

static void verify_mma(const TvmMmaNode *mma) {
    expect_sums(mma->c);
    expect_factors(mma->a, mma->b);
    const TvmNode *operands[] = {mma->c, mma->a, mma->b};
    for (int i = 0; i < 3; i++)
        expect_private("an operand of an Mma", expect_address("Mma", operands[i])->buffer);
}

static void verify_load_matrices(const TvmLoadMatricesNode *load) {
    expect_factors(load->to, load->row);
    expect_private("LoadMatrices.to", expect_address("LoadMatrices.to", load->to)->buffer);
    const TvmNode *source = expect_address("LoadMatrices.row", load->row)->buffer;
    if (TVM_CAST(Buffer, source)->scope != TVM_SCOPE_SHARED)
        tvm_raise("LoadMatrices.row must be in shared memory");
}

static void verify_allreduce(const TvmAllreduceNode *all) {
    tvm_expect_kind("Allreduce.reducer", all->reducer, TVM_NODE_Reducer);
    tvm_expect_each_kind("Allreduce.elements", all->elements, TVM_NODE_Load);
    tvm_expect_like("Allreduce.elements", all->elements, TVM_CAST(Reducer, all->reducer)->lhs);
    for (int64_t i = 0; i < all->elements->count; i++)
        expect_private("Allreduce.elements", TVM_CAST(Load, tvm_at(all->elements, i))->buffer);
    tvm_expect_dtype("Allreduce.condition", all->condition, TVM_BOOL);
    if (all->axes < 1 || all->axes > 7) tvm_raise("Allreduce.axes must be from 1 to 7");
}

static void verify_tile_multiply(const TvmTileMultiplyNode *tiles) {
    expect_sums(tiles->c);
    if (tiles->a || tiles->b) expect_factors(tiles->a, tiles->b);
    tvm_expect_each("TileMultiply.pitches", tiles->pitches, tvm_expect_index);
    if (tiles->pitches->count != (tiles->a ? 3 : 1))
        tvm_raise("TileMultiply.pitches must hold one pitch for each tile");
}

void tvm_verify_cooperation(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_Shuffle: verify_shuffle(&node->as_Shuffle); break;
    case TVM_NODE_Mma: verify_mma(&node->as_Mma); break;
    case TVM_NODE_LoadMatrices: verify_load_matrices(&node->as_LoadMatrices); break;
    case TVM_NODE_Allreduce: verify_allreduce(&node->as_Allreduce); break;
    case TVM_NODE_TileMultiply: verify_tile_multiply(&node->as_TileMultiply); break;
    default: break;
    }
}
