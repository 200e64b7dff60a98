/* csrc/codegen/export/network.c: a digest of a fused graph that its weights have no part in.
 *
 * Graphs with equal digests compute the same from the same blob. It does not depend on the names
 * of layers, nor on what the process made before, as the order of terms in a kernel does. */
#include "ir/error.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "runtime/dtype.h"
#include "runtime/module/checksum.h"

#include <inttypes.h>
#include <string.h>

typedef struct Walk {
    TvmVector *pending;
    TvmTable *digests; /* of nodes and tensors: a uint64_t */
    uint64_t count;    /* of variables and weights, which differ only by when they are met */
} Walk;

static uint64_t with_word(uint64_t sum, uint64_t word) {
    return tvm_checksum(sum, &word, sizeof word);
}

static uint64_t with_text(uint64_t sum, const char *text) {
    return tvm_checksum(sum, text, strlen(text) + 1);
}

static uint64_t *new_entry(Walk *walk, const void *object) {
    uint64_t *entry = TVM_ALLOCATE(uint64_t, 1);
    tvm_table_set(walk->digests, object, entry);
    return entry;
}

/* Lowering may read the integers that are sizes, positions or conditions. */
static bool is_trained(const DLTensor *tensor) {
    if (tvm_element_is_float(tensor->dtype)) return true;
    return tensor->dtype.bits < 64 && tvm_tensor_element_count(tensor) > 1;
}

static uint64_t digest_tensor(Walk *walk, const TvmTensor *tensor, bool is_weight) {
    const uint64_t *known = tvm_table_get(walk->digests, tensor);
    if (known) return *known;
    const DLTensor *dl = &tensor->dl;
    uint64_t sum = with_text(++walk->count, tvm_dtype_text(dl->dtype));
    sum = tvm_checksum(sum, dl->shape, (size_t)dl->ndim * sizeof(int64_t));
    int64_t count = is_weight && is_trained(dl) ? 0 : tvm_tensor_element_count(dl);
    for (int64_t i = 0; i < count; i++)
        sum = tvm_checksum(sum, tvm_tensor_element_at(dl, i), (size_t)tvm_element_size(dl->dtype));
    return *new_entry(walk, tensor) = sum;
}

/* The result is of no use if that has made any node pending. */
static uint64_t digest_value(Walk *walk, TvmValue value, bool is_weight) {
    tvm_check_depth();
    const TvmArray *array = value.as_pointer;
    const TvmMap *map = value.as_pointer;
    uint64_t sum = (uint64_t)value.type;
    if (tvm_value_node(value)) {
        const uint64_t *known = tvm_table_get(walk->digests, value.as_object);
        if (!known) tvm_vector_push(walk->pending, value.as_object);
        return known ? *known : 0;
    }
    switch (value.type) {
    case TVM_TYPE_NONE: return sum;
    case TVM_TYPE_TENSOR: return digest_tensor(walk, value.as_pointer, is_weight);
    case TVM_TYPE_DTYPE: return with_text(sum, tvm_dtype_text(value.as_dtype));
    case TVM_TYPE_STRING:
        return tvm_checksum(sum, ((const TvmString *)value.as_pointer)->data,
                            ((const TvmString *)value.as_pointer)->size);
    case TVM_TYPE_ARRAY:
        for (int64_t i = 0; i < array->count; i++)
            sum = with_word(sum, digest_value(walk, array->items[i], false));
        return sum;
    case TVM_TYPE_MAP:
        for (int64_t i = 0; i < map->count; i++)
            sum = with_word(with_text(sum, map->keys[i]->data),
                            digest_value(walk, map->values[i], false));
        return sum;
    default: return with_word(sum, (uint64_t)value.as_int);
    }
}

static bool counts(const TvmNode *node, const TvmField *field) {
    if (TVM_IS(Requirement, node)) return strcmp(field->name, "message") != 0;
    return !field->is_label || (!TVM_IS(GraphCall, node) && strcmp(field->name, "name") == 0);
}

static uint64_t digest_fields(Walk *walk, const TvmNode *node) {
    uint64_t sum = with_text(0, tvm_kind_name(tvm_kind(node)));
    sum = tvm_checksum(sum, &node->dtype, sizeof node->dtype);
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        if (!counts(node, field)) continue;
        TvmValue value = tvm_field_value(node, field);
        sum = with_word(sum, digest_value(walk, value, TVM_IS(Constant, node)));
    }
    return sum;
}

/* (a function or a module, the compiler's version) */
TVM_REGISTER(network, "codegen.network") {
    const TvmNode *root = tvm_arg_any_node(args, 0);
    Walk walk = {tvm_vector(), tvm_table(), 0};
    tvm_vector_push(walk.pending, root);
    uint64_t sum = 0;
    while (walk.pending->count > 0) {
        int64_t count = walk.pending->count;
        const TvmNode *node = walk.pending->items[count - 1];
        bool is_new = !tvm_table_get(walk.digests, node);
        if (is_new) sum = digest_fields(&walk, node);
        if (walk.pending->count > count) continue;
        walk.pending->count--;
        if (is_new)
            *new_entry(&walk, node) =
                tvm_info(node)->is_unique ? with_word(sum, ++walk.count) : sum;
    }
    sum = with_text(sum, tvm_arg_string(args, 1));
    return tvm_value_object(tvm_string(tvm_format("%016" PRIx64, sum)));
}
