/* csrc/ir/arguments.c: reading a registered function's arguments, or saying what is wrong. */
#include "ir/custom.h"
#include "ir/error.h"
#include "ir/expr.h"
#include "ir/reflect.h"
#include "ir/register.h"

#include <string.h>

/* ---- Values ---- */

bool tvm_value_to_int(TvmValue value, int64_t *result) {
    if (value.type == TVM_TYPE_INT) {
        *result = value.as_int;
        return true;
    }
    if (value.type != TVM_TYPE_FLOAT || !(value.as_float >= -0x1p63 && value.as_float < 0x1p63)) {
        return false;
    }
    *result = (int64_t)value.as_float;
    return (double)*result == value.as_float;
}

TvmExpr *tvm_value_to_expr(TvmValue value) {
    switch (value.type) {
    case TVM_TYPE_INT: return tvm_int(value.as_int);
    case TVM_TYPE_BOOL: return tvm_bool(value.as_int);
    case TVM_TYPE_FLOAT: return tvm_float_of(TVM_FLOAT32, value.as_float);
    default: return tvm_is_expr(tvm_value_node(value)) ? tvm_value_node(value) : NULL;
    }
}

TvmExpr *tvm_value_to_index(TvmValue value) {
    int64_t number = 0;
    if (tvm_value_to_int(value, &number)) return tvm_int(number);
    TvmExpr *expr = tvm_value_node(value);
    return tvm_is_expr(expr) && tvm_is_integer(expr->dtype) ? tvm_cast(TVM_INDEX, expr) : NULL;
}

const char *tvm_value_describe(TvmValue value) {
    const TvmNode *node = tvm_value_node(value);
    if (tvm_is_expr(node)) {
        return tvm_format("the %s expression %.200s", tvm_dtype_text(node->dtype),
                          tvm_node_text(node));
    }
    switch (value.type) {
    case TVM_TYPE_NONE: return "nothing";
    case TVM_TYPE_BOOL: return value.as_int ? "true" : "false";
    case TVM_TYPE_INT: return tvm_format("%lld", (long long)value.as_int);
    case TVM_TYPE_FLOAT: return tvm_format("%.14g", value.as_float);
    case TVM_TYPE_STRING: return tvm_format("'%.200s'", ((TvmString *)value.as_object)->data);
    default: return tvm_type_name(value.type);
    }
}

int tvm_value_to_choice(TvmValue value, const char *const *choices) {
    for (int i = 0; value.type == TVM_TYPE_STRING && choices[i]; i++) {
        if (strcmp(choices[i], ((TvmString *)value.as_object)->data) == 0) return i;
    }
    return -1;
}

const char *tvm_choices_text(const char *const *choices) {
    const char *text = "one of";
    for (int i = 0; choices[i]; i++)
        text = tvm_format("%s%s '%s'", text, i ? "," : "", choices[i]);
    return text;
}

/* ---- Arguments ---- */

static _Noreturn void refuse(TvmArgs args, int index, const char *wanted) {
    tvm_raise("%s: argument %d must be %s, but got %s", args.function_name, index + 1, wanted,
              tvm_value_describe(tvm_arg(args, index)));
}

static _Noreturn void refuse_item(TvmArgs args, int index, const char *wanted, TvmValue item) {
    tvm_raise("%s: argument %d must be a list of %s, but holds %s", args.function_name, index + 1,
              wanted, tvm_value_describe(item));
}

TvmValue tvm_arg(TvmArgs args, int index) {
    return index < args.count ? args.values[index] : tvm_value_none();
}

int64_t tvm_arg_int(TvmArgs args, int index) {
    int64_t number = 0;
    if (!tvm_value_to_int(tvm_arg(args, index), &number)) refuse(args, index, "an integer");
    return number;
}

bool tvm_arg_bool(TvmArgs args, int index) {
    TvmValue value = tvm_arg(args, index);
    if (value.type == TVM_TYPE_NONE) return false;
    if (value.type != TVM_TYPE_BOOL) refuse(args, index, "a boolean");
    return value.as_int != 0;
}

const char *tvm_arg_string(TvmArgs args, int index) {
    TvmValue value = tvm_arg(args, index);
    if (value.type != TVM_TYPE_STRING) refuse(args, index, "a string");
    return ((TvmString *)value.as_object)->data;
}

DLDataType tvm_arg_dtype(TvmArgs args, int index) {
    TvmValue value = tvm_arg(args, index);
    if (value.type == TVM_TYPE_DTYPE) return value.as_dtype;
    if (value.type != TVM_TYPE_STRING) refuse(args, index, "a dtype such as 'float32'");
    return tvm_dtype_of_text(tvm_arg_string(args, index));
}

void *tvm_arg_object(TvmArgs args, int index, int32_t type) {
    TvmValue value = tvm_arg(args, index);
    if (value.type != type) refuse(args, index, tvm_format("of type %s", tvm_type_name(type)));
    return value.as_object;
}

TvmArgs tvm_arg_items(TvmArgs args, int index) {
    const TvmArray *list = tvm_arg_object(args, index, TVM_TYPE_ARRAY);
    return (TvmArgs){args.function_name, list->items, (int32_t)list->count};
}

const DLTensor *tvm_arg_tensor(TvmArgs args, int index) {
    TvmValue value = tvm_arg(args, index);
    if (value.type == TVM_TYPE_DLTENSOR) return value.as_pointer;
    return &((TvmTensor *)tvm_arg_object(args, index, TVM_TYPE_TENSOR))->dl;
}

TvmNode *tvm_arg_node(TvmArgs args, int index, TvmNodeKind kind) {
    return tvm_arg_object(args, index, TVM_TYPE_FIRST_NODE + (int32_t)kind);
}

const TvmTargetNode *tvm_arg_target(TvmArgs args, int index) {
    return TVM_CAST(Target, tvm_arg_node(args, index, TVM_NODE_Target));
}

TvmNode *tvm_arg_any_node(TvmArgs args, int index) {
    TvmNode *node = tvm_value_node(tvm_arg(args, index));
    if (!node) refuse(args, index, "a node");
    return node;
}

TvmNodeKind tvm_arg_kind(TvmArgs args, int index) {
    TvmNodeKind kind = tvm_kind_named(tvm_arg_string(args, index));
    if (kind == TVM_NODE_KIND_COUNT) refuse(args, index, "a kind of node, such as 'For'");
    return kind;
}

TvmExpr *tvm_arg_expr(TvmArgs args, int index) {
    TvmExpr *expr = tvm_value_to_expr(tvm_arg(args, index));
    if (!expr) refuse(args, index, "a number or an expression");
    return expr;
}

static TvmArray *arg_array(TvmArgs args, int index) {
    TvmValue value = tvm_arg(args, index);
    if (value.type != TVM_TYPE_ARRAY) refuse(args, index, "a list");
    return (TvmArray *)value.as_object;
}

TvmArray *tvm_arg_list(TvmArgs args, int index) {
    TvmArray *list = arg_array(args, index);
    for (int64_t i = 0; i < list->count; i++) {
        if (!tvm_value_node(list->items[i])) refuse_item(args, index, "nodes", list->items[i]);
    }
    return list;
}

TvmArray *tvm_arg_list_of(TvmArgs args, int index, TvmNodeKind kind) {
    TvmArray *list = arg_array(args, index);
    for (int64_t i = 0; i < list->count; i++) {
        if (!tvm_node_as(tvm_value_node(list->items[i]), kind)) {
            refuse_item(args, index, tvm_kind_name(kind), list->items[i]);
        }
    }
    return list;
}

TvmArray *tvm_arg_indices(TvmArgs args, int index) {
    const TvmArray *given = arg_array(args, index);
    TvmExpr **indices = TVM_ALLOCATE(TvmExpr *, given->count);
    for (int64_t i = 0; i < given->count; i++) {
        indices[i] = tvm_value_to_index(given->items[i]);
        if (!indices[i]) refuse_item(args, index, "integers", given->items[i]);
    }
    return tvm_list(indices, given->count);
}

int tvm_arg_choice(TvmArgs args, int index, const char *const *choices) {
    int choice = tvm_value_to_choice(tvm_arg(args, index), choices);
    if (choice < 0) refuse(args, index, tvm_choices_text(choices));
    return choice;
}
