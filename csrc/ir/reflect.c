/* csrc/ir/reflect.c: builds the table of node kinds, and shows each node's fields to hosts. */
#include "ir/reflect.h"

#include <string.h>

#include "ir/custom.h"
#include "ir/error.h"

TvmKindInfo tvm_kinds[TVM_NODE_KIND_COUNT];

#define MEMBER(constant, text) text,
#define ENUM(Name, members) [TVM_FIELD_##Name] = (const char *const[]){members NULL},
static const char *const *const enum_texts[TVM_FIELD_TYPE_COUNT] = {
#include "ir/enums.def"
};
#undef ENUM
#undef MEMBER

const char *const *tvm_enum_texts(TvmFieldType type) {
    return enum_texts[type];
}

const TvmField *tvm_find_field(TvmNodeKind kind, const char *name) {
    for (const TvmField *field = tvm_kinds[kind].fields; field->name; field++) {
        if (strcmp(field->name, name) == 0) return field;
    }
    return NULL;
}

static TvmArray *shape_with_integers(const TvmArray *shape) {
    TvmArray *extents = tvm_array_of(NULL, shape->count);
    for (int64_t i = 0; i < shape->count; i++) {
        const TvmIntImmNode *fixed = TVM_AS(IntImm, tvm_at(shape, i));
        extents->items[i] = fixed ? tvm_value_int(fixed->value) : tvm_value_retain(shape->items[i]);
    }
    return extents;
}

TvmValue tvm_field_value(const TvmNode *node, const TvmField *field) {
    switch (field->type) {
    case TVM_FIELD_node:
    case TVM_FIELD_binder: return tvm_value_object(TVM_FIELD_OF(node, node, field));
    case TVM_FIELD_list:
    case TVM_FIELD_binders: {
        const TvmArray *list = TVM_FIELD_OF(list, node, field);
        bool is_shape = strcmp(field->name, "shape") == 0;
        return tvm_value_object(is_shape ? shape_with_integers(list) : list);
    }
    case TVM_FIELD_integer: return tvm_value_int(TVM_FIELD_OF(integer, node, field));
    case TVM_FIELD_real: return tvm_value_float(TVM_FIELD_OF(real, node, field));
    case TVM_FIELD_flag: return tvm_value_bool(TVM_FIELD_OF(flag, node, field));
    case TVM_FIELD_string: return tvm_value_object(TVM_FIELD_OF(string, node, field));
    case TVM_FIELD_value: return TVM_FIELD_OF(value, node, field);
    default: {
        const char *text = enum_texts[field->type][TVM_FIELD_OF(member, node, field)];
        return tvm_value_object(tvm_string(text));
    }
    }
}

typedef struct FieldRequest {
    const TvmNode *node;
    const TvmField *field; /* NULL for a custom dtype, which the runtime could not spell */
    TvmValue *result;
} FieldRequest;

static void answer_request(void *data) {
    FieldRequest *request = data;
    const TvmNode *node = request->node;
    *request->result = tvm_value_retain(
        request->field ? tvm_field_value(node, request->field)
                       : tvm_value_object(tvm_string(tvm_dtype_text(node->dtype))));
}

static bool get_field(const TvmObject *self, const char *name, TvmValue *result) {
    const TvmNode *node = (const TvmNode *)self;
    bool is_dtype = strcmp(name, "dtype") == 0;
    if (is_dtype && !tvm_is_custom(node->dtype)) {
        *result = node->dtype.lanes ? tvm_value_dtype(node->dtype) : tvm_value_none();
        return true;
    }
    FieldRequest request = {node, tvm_find_field(tvm_kind(node), name), result};
    if (!request.field && !is_dtype) return false;
    if (tvm_protect(answer_request, &request) == TVM_OK) return true;
    result->type = TVM_TYPE_ERROR;
    return false;
}

typedef enum Sameness { VALUE, UNIQUE } Sameness;

static void describe(TvmNodeKind kind, TvmTypeInfo type, Sameness sameness, size_t size,
                     TvmField *fields) {
    TvmKindInfo *info = &tvm_kinds[kind];
    *info = (TvmKindInfo){.type = type, .fields = fields, .size = size};
    info->is_unique = sameness == UNIQUE;
    info->is_expr = strcmp(type.family, "Expr") == 0;
    info->is_stmt = strcmp(type.family, "Stmt") == 0;
    for (TvmField *field = fields; field->name; field++) {
        /* A size's origin names the value that it was first read from, which passes replace. */
        field->is_label = (strcmp(field->name, "name") == 0 && kind != TVM_NODE_CallPacked) ||
                          strcmp(field->name, "origin") == 0;
        info->has_binder |= field->type == TVM_FIELD_binder || field->type == TVM_FIELD_binders;
    }
    tvm_type_register(TVM_TYPE_FIRST_NODE + (int32_t)kind, &info->type);
}

/* It runs before the other constructors, which may make nodes. */
__attribute__((constructor(101))) static void describe_kinds(void) {
#define FIELD(type, name) {#name, TVM_FIELD_##type, offsetof(Self, name), false},
#define NODE(Kind, Family, sameness, fields)                                                       \
    {                                                                                              \
        typedef Tvm##Kind##Node Self;                                                              \
        static TvmField rows[] = {fields{0}}; /* NOLINT(bugprone-macro-parentheses) */             \
        TvmTypeInfo type = {.name = #Kind, .family = #Family, .get_field = get_field};             \
        describe(TVM_NODE_##Kind, type, sameness, sizeof(Self), rows);                             \
    }
#include "ir/nodes.def"
#undef NODE
#undef FIELD
}
