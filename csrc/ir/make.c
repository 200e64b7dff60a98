/* csrc/ir/make.c: making a node of any kind from a host's table of fields. */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"
#include "ir/verify.h"

typedef struct Draft {
    TvmNodeKind kind;
    TvmAnyNode node;
} Draft;

static _Noreturn void refuse(const Draft *draft, const TvmField *field, const char *wanted,
                             TvmValue value) {
    tvm_raise("%s.%s must be %s, but got %s", tvm_kind_name(draft->kind), field->name, wanted,
              tvm_value_describe(value));
}

static bool holds_indices(const TvmField *field) {
    static const char *const names[] = {"shape", "strides", "indices", "min", "extent"};
    for (size_t i = 0; i < sizeof(names) / sizeof(names[0]); i++) {
        if (strcmp(field->name, names[i]) == 0) return true;
    }
    return false;
}

static TvmNode *child_from(const Draft *draft, const TvmField *field, TvmValue value) {
    TvmNode *child = tvm_value_node(value);
    if (holds_indices(field) && !(child && child->dtype.lanes > 1)) {
        child = tvm_value_to_index(value);
        if (!child) refuse(draft, field, "made of integers", value);
    }
    if (!child) child = tvm_value_to_expr(value);
    if (!child) refuse(draft, field, "made of nodes", value);
    return child;
}

static TvmArray *list_from(const Draft *draft, const TvmField *field, TvmValue value) {
    if (value.type != TVM_TYPE_ARRAY) refuse(draft, field, "a list", value);
    const TvmArray *given = value.as_pointer;
    TvmNode **items = TVM_ALLOCATE(TvmNode *, given->count);
    for (int64_t i = 0; i < given->count; i++)
        items[i] = child_from(draft, field, given->items[i]);
    return tvm_list(items, given->count);
}

/* A table cannot hold nil, so false removes a child, except where it can be the constant. */
static bool removes_child(const Draft *draft, const TvmField *field, TvmValue value) {
    bool is_optional = strcmp(field->name, "predicate") == 0 ||
                       (draft->kind == TVM_NODE_If && strcmp(field->name, "if_false") == 0);
    return is_optional && value.type == TVM_TYPE_BOOL && !value.as_int;
}

static void set_field(Draft *draft, const TvmField *field, TvmValue value) {
    void *target = &draft->node;
    switch (field->type) {
    case TVM_FIELD_node:
    case TVM_FIELD_binder:
        TVM_FIELD_OF(node, target, field) =
            removes_child(draft, field, value) ? NULL : child_from(draft, field, value);
        break;
    case TVM_FIELD_list:
    case TVM_FIELD_binders:
        TVM_FIELD_OF(list, target, field) = list_from(draft, field, value);
        break;
    case TVM_FIELD_integer:
        if (!tvm_value_to_int(value, &TVM_FIELD_OF(integer, target, field))) {
            refuse(draft, field, "an integer", value);
        }
        break;
    case TVM_FIELD_real:
        if (value.type == TVM_TYPE_INT) value = tvm_value_float((double)value.as_int);
        if (value.type != TVM_TYPE_FLOAT) refuse(draft, field, "a number", value);
        TVM_FIELD_OF(real, target, field) = value.as_float;
        break;
    case TVM_FIELD_flag:
        if (value.type != TVM_TYPE_BOOL) refuse(draft, field, "a boolean", value);
        TVM_FIELD_OF(flag, target, field) = value.as_int != 0;
        break;
    case TVM_FIELD_string:
        if (value.type != TVM_TYPE_STRING) refuse(draft, field, "a string", value);
        TVM_FIELD_OF(string, target, field) = value.as_pointer;
        break;
    case TVM_FIELD_value: TVM_FIELD_OF(value, target, field) = value; break;
    default: {
        const char *const *texts = tvm_enum_texts(field->type);
        int member = tvm_value_to_choice(value, texts);
        if (member < 0) refuse(draft, field, tvm_choices_text(texts), value);
        TVM_FIELD_OF(member, target, field) = (unsigned)member;
    }
    }
}

static const TvmField *field_named(TvmNodeKind kind, const char *name) {
    const TvmField *found = tvm_find_field(kind, name);
    if (found) return found;
    const char *names = "dtype";
    for (const TvmField *field = tvm_kinds[kind].fields; field->name; field++) {
        names = tvm_format("%s, %s", names, field->name);
    }
    tvm_raise("%s has no field '%s'; its fields are: %s", tvm_kind_name(kind), name, names);
}

/* Returns whether the fields gave a dtype. */
static bool set_fields(Draft *draft, TvmValue fields) {
    const char *kind_name = tvm_kind_name(draft->kind);
    bool is_empty = fields.type == TVM_TYPE_ARRAY && ((TvmArray *)fields.as_pointer)->count == 0;
    if (is_empty || fields.type == TVM_TYPE_NONE) return false;
    if (fields.type != TVM_TYPE_MAP) {
        tvm_raise("the fields of %s must be a table of names and values, but got %s", kind_name,
                  tvm_value_describe(fields));
    }
    const TvmMap *map = fields.as_pointer;
    bool has_dtype = false;
    for (int64_t i = 0; i < map->count; i++) {
        if (strcmp(map->keys[i]->data, "dtype") == 0) {
            TvmArgs dtype = {tvm_format("%s.dtype", kind_name), &map->values[i], 1};
            draft->node.header.dtype = tvm_arg_dtype(dtype, 0);
            has_dtype = true;
        } else {
            set_field(draft, field_named(draft->kind, map->keys[i]->data), map->values[i]);
        }
    }
    return has_dtype;
}

static TvmNode *finish(Draft *draft, TvmValue fields) {
    bool has_dtype = set_fields(draft, fields);
    TvmAnyNode *node = &draft->node;
    DLDataType given = node->header.dtype;
    tvm_verify(draft->kind, node);
    if (has_dtype && !tvm_dtype_equal(given, node->header.dtype)) {
        tvm_raise("these fields give %s the dtype %s, not %s", tvm_kind_name(draft->kind),
                  tvm_dtype_text(node->header.dtype), tvm_dtype_text(given));
    }
    /* Constants must be rounded or wrapped. */
    switch (draft->kind) {
    case TVM_NODE_IntImm: return tvm_int_of(given, node->as_IntImm.value);
    case TVM_NODE_FloatImm: return tvm_float_of(given, node->as_FloatImm.value);
    default: return tvm_node_make(draft->kind, node);
    }
}

static TvmValue flattened(const TvmNode *node) {
    const TvmSeqNode *sequence = TVM_AS(Seq, node);
    return tvm_value_object(sequence ? tvm_seq(sequence->statements) : node);
}

TvmNode *tvm_node_from_fields(TvmNodeKind kind, TvmValue fields) {
    Draft draft;
    memset(&draft, 0, sizeof(draft));
    draft.kind = kind;
    for (const TvmField *field = tvm_kinds[kind].fields; field->name; field++) {
        if (field->type == TVM_FIELD_list || field->type == TVM_FIELD_binders) {
            TVM_FIELD_OF(list, &draft.node, field) = tvm_list(NULL, 0);
        }
    }
    return finish(&draft, fields);
}

/* (kind, fields) */
TVM_REGISTER(make, "ir.make") {
    return flattened(tvm_node_from_fields(tvm_arg_kind(args, 0), tvm_arg(args, 1)));
}

/* (node, fields) */
TVM_REGISTER(with, "ir.with") {
    const TvmNode *node = tvm_arg_any_node(args, 0);
    Draft draft = {.kind = tvm_kind(node)};
    memcpy(&draft.node, node, tvm_info(node)->size);
    return flattened(finish(&draft, tvm_arg(args, 1)));
}
