/* csrc/ir/reflect.h: nodes.def and enums.def as data, for code that works on every kind. */
#ifndef TVM_IR_REFLECT_H
#define TVM_IR_REFLECT_H

#include "ir/node.h"

typedef enum TvmFieldType {
    TVM_FIELD_node,
    TVM_FIELD_list,
    TVM_FIELD_binder,
    TVM_FIELD_binders,
    TVM_FIELD_integer,
    TVM_FIELD_real,
    TVM_FIELD_flag,
    TVM_FIELD_string,
    TVM_FIELD_value,
#define ENUM(Name, members) TVM_FIELD_##Name,
#include "ir/enums.def"
#undef ENUM
    TVM_FIELD_TYPE_COUNT
} TvmFieldType;

typedef struct TvmField {
    const char *name;
    TvmFieldType type;
    size_t offset;
    bool is_label; /* a name for people, or a size's origin, which hash and equality ignore */
} TvmField;

typedef struct TvmKindInfo {
    TvmTypeInfo type;
    const TvmField *fields; /* the last has no name */
    size_t size;
    bool is_unique, has_binder, is_expr, is_stmt;
} TvmKindInfo;

extern TvmKindInfo tvm_kinds[TVM_NODE_KIND_COUNT];

/* Room for the prototype of a node of any kind. */
typedef union TvmAnyNode {
    TvmNode header;
#define NODE(Kind, Family, sameness, fields) Tvm##Kind##Node as_##Kind;
#include "ir/nodes.def"
#undef NODE
} TvmAnyNode;

static inline const TvmKindInfo *tvm_info(const TvmNode *node) {
    return &tvm_kinds[tvm_kind(node)];
}

/* The field of a node or prototype. `type` is as in nodes.def, or `member` for an enumeration. */
#define TVM_FIELD_OF(type, node, field) (*(TvmField_##type *)((char *)(node) + (field)->offset))
typedef unsigned TvmField_member;

/* The node in a value, or NULL if it holds something else. */
static inline TvmNode *tvm_value_node(TvmValue value) {
    int32_t kind = value.type - TVM_TYPE_FIRST_NODE;
    return kind >= 0 && kind < TVM_NODE_KIND_COUNT ? (TvmNode *)value.as_object : NULL;
}

/* The texts of an enumeration's members, which end with NULL. */
const char *const *tvm_enum_texts(TvmFieldType type);
const TvmField *tvm_find_field(TvmNodeKind kind, const char *name); /* NULL if absent */
/* The field as a host sees it. The node or the pool owns the result. */
TvmValue tvm_field_value(const TvmNode *node, const TvmField *field);

/* Fills the header's hash, outline, uniques and weight, from those of the children. */
void tvm_node_summarize(TvmNode *node);
/* The address of the element at that position in row-major order. */
const char *tvm_tensor_element_at(const DLTensor *tensor, int64_t position);

#endif
