/* csrc/ir/hash.c: what a node's header says about all that lies under it.
 *
 * It is worked out from the children's headers when the node is made, so no depth and no sharing
 * can make it slow. A node with a binder takes its outline as its hash: that leaves out which
 * variables it binds, and is the same in every process. */
#include <string.h>

#include "ir/error.h"
#include "ir/reflect.h"

enum { TENSOR_SAMPLES = 32 };

static void add_word(TvmNode *summary, uint64_t word) {
    summary->hash = tvm_hash_mix(summary->hash, word);
    summary->outline = tvm_hash_mix(summary->outline, word);
}

static void add_dtype(TvmNode *summary, DLDataType dtype) {
    add_word(summary, (uint64_t)dtype.code << 24 | (uint64_t)dtype.bits << 16 | dtype.lanes);
}

static void add_bytes(TvmNode *summary, const char *bytes, size_t size) {
    for (size_t start = 0; start < size; start += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + start, size - start < sizeof(word) ? size - start : sizeof(word));
        add_word(summary, word);
    }
    add_word(summary, size);
}

static void add_node(TvmNode *summary, const TvmNode *child) {
    if (!child) {
        add_word(summary, 0);
        return;
    }
    summary->hash = tvm_hash_mix(summary->hash, child->hash);
    summary->outline = tvm_hash_mix(summary->outline, child->outline);
    summary->uniques |= child->uniques;
    summary->has_calls |= child->has_calls;
    summary->has_effects |= child->has_effects;
    summary->weight += child->weight;
    if (summary->weight > TVM_HEAVY) summary->weight = TVM_HEAVY;
}

static void add_list(TvmNode *summary, const TvmArray *list) {
    add_word(summary, (uint64_t)list->count);
    for (int64_t i = 0; i < list->count; i++)
        add_node(summary, tvm_at(list, i));
}

const char *tvm_tensor_element_at(const DLTensor *tensor, int64_t position) {
    int64_t offset = 0;
    for (int axis = tensor->ndim - 1; axis >= 0; axis--) {
        offset += position % tensor->shape[axis] * tensor->strides[axis];
        position /= tensor->shape[axis];
    }
    return (const char *)tensor->data + offset * (tensor->dtype.bits / 8);
}

static void add_tensor(TvmNode *summary, const DLTensor *tensor) {
    add_dtype(summary, tensor->dtype);
    for (int axis = 0; axis < tensor->ndim; axis++) {
        add_word(summary, (uint64_t)tensor->shape[axis]);
    }
    int64_t count = tvm_tensor_element_count(tensor);
    for (int64_t position = 0; position < count; position += count / TENSOR_SAMPLES + 1) {
        add_bytes(summary, tvm_tensor_element_at(tensor, position), tensor->dtype.bits / 8);
    }
}

static void add_value(TvmNode *summary, TvmValue value) {
    tvm_check_depth();
    add_word(summary, (uint64_t)value.type);
    if (tvm_value_node(value)) {
        add_node(summary, tvm_value_node(value));
    } else if (value.type == TVM_TYPE_STRING) {
        const TvmString *string = value.as_pointer;
        add_bytes(summary, string->data, string->size);
    } else if (value.type == TVM_TYPE_ARRAY) {
        const TvmArray *array = value.as_pointer;
        add_word(summary, (uint64_t)array->count);
        for (int64_t i = 0; i < array->count; i++)
            add_value(summary, array->items[i]);
    } else if (value.type == TVM_TYPE_MAP) {
        const TvmMap *map = value.as_pointer;
        for (int64_t i = 0; i < map->count; i++) {
            add_bytes(summary, map->keys[i]->data, map->keys[i]->size);
            add_value(summary, map->values[i]);
        }
    } else if (value.type == TVM_TYPE_TENSOR) {
        add_tensor(summary, &((const TvmTensor *)value.as_pointer)->dl);
    } else if (value.type == TVM_TYPE_DTYPE) {
        add_dtype(summary, value.as_dtype);
    } else if (value.type != TVM_TYPE_NONE) {
        add_word(summary, (uint64_t)value.as_int);
    }
}

static void add_field(TvmNode *node, const TvmField *field) {
    switch (field->type) {
    case TVM_FIELD_node:
    case TVM_FIELD_binder: add_node(node, TVM_FIELD_OF(node, node, field)); break;
    case TVM_FIELD_list:
    case TVM_FIELD_binders: add_list(node, TVM_FIELD_OF(list, node, field)); break;
    case TVM_FIELD_integer: add_word(node, (uint64_t)TVM_FIELD_OF(integer, node, field)); break;
    case TVM_FIELD_real:
        add_bytes(node, (const char *)&TVM_FIELD_OF(real, node, field), sizeof(double));
        break;
    case TVM_FIELD_flag: add_word(node, TVM_FIELD_OF(flag, node, field)); break;
    case TVM_FIELD_string: {
        const TvmString *string = TVM_FIELD_OF(string, node, field);
        add_bytes(node, string->data, string->size);
        break;
    }
    case TVM_FIELD_value: add_value(node, TVM_FIELD_OF(value, node, field)); break;
    default: add_word(node, TVM_FIELD_OF(member, node, field));
    }
}

void tvm_node_summarize(TvmNode *node) {
    const TvmKindInfo *info = tvm_info(node);
    node->weight = 1;
    node->has_calls = TVM_IS(Foreign, node);
    node->has_effects = node->has_calls && !TVM_CAST(Foreign, node)->is_pure;
    add_word(node, (uint64_t)node->object.type);
    add_dtype(node, node->dtype);
    for (const TvmField *field = info->fields; field->name; field++) {
        if (!field->is_label) add_field(node, field);
    }
    if (info->is_unique) {
        node->hash = tvm_hash_mix(node->outline, node->serial);
        node->uniques = (uint64_t)1 << node->serial % 64;
        node->weight = 1;
        node->has_calls = node->has_effects = false;
    } else if (info->has_binder) {
        node->hash = node->outline;
    }
}

uint64_t tvm_node_hash(const TvmNode *node) {
    return node ? node->hash : 0;
}
