/* csrc/ir/print/node.c: prints values and declarations, and any node from the table.
 *
 *   Requirement { condition = n % 4 == 0, message = "n must be a multiple of 4" } */
#include <string.h>

#include "ir/error.h"
#include "ir/expr.h"
#include "ir/print/printer.h"

enum { MOST_ELEMENTS_SHOWN = 8 };

void tvm_print_items(TvmPrinter *printer, const TvmArray *items) {
    for (int64_t i = 0; i < items->count; i++) {
        if (i > 0) tvm_print(printer, ", ");
        tvm_print_value(printer, items->items[i]);
    }
}

void tvm_print_shaped(TvmPrinter *printer, DLDataType dtype, const TvmArray *shape) {
    tvm_print(printer, "%s[", tvm_dtype_text(dtype));
    tvm_print_items(printer, shape);
    tvm_print(printer, "]");
}

static void print_declaration(TvmPrinter *printer, const TvmNode *unique) {
    tvm_print(printer, "%s: ", tvm_printer_name(printer, unique));
    const TvmField *shape = tvm_find_field(tvm_kind(unique), "shape");
    if (shape) {
        tvm_print_shaped(printer, unique->dtype, TVM_FIELD_OF(list, unique, shape));
    } else if (TVM_IS(GraphVar, unique)) {
        tvm_print_node(printer, TVM_CAST(GraphVar, unique)->type);
    } else {
        bool is_size = TVM_IS(Var, unique) && TVM_CAST(Var, unique)->role == TVM_ROLE_SIZE;
        tvm_print(printer, "%s", is_size ? "size" : tvm_dtype_text(unique->dtype));
    }
    const TvmBufferNode *buffer = TVM_AS(Buffer, unique);
    if (buffer && buffer->strides->count > 0) {
        tvm_print(printer, " strides[");
        tvm_print_items(printer, buffer->strides);
        tvm_print(printer, "]");
    }
    if (buffer && buffer->scope != TVM_SCOPE_GLOBAL)
        tvm_print(printer, " scope[\"%s\"]", tvm_enum_texts(TVM_FIELD_Scope)[buffer->scope]);
}

void tvm_print_params(TvmPrinter *printer, const TvmArray *params) {
    tvm_print(printer, "(");
    for (int64_t i = 0; i < params->count; i++) {
        if (i > 0) tvm_print(printer, ", ");
        print_declaration(printer, tvm_at(params, i));
    }
    tvm_print(printer, ")");
}

static void print_tensor(TvmPrinter *printer, const DLTensor *tensor) {
    tvm_print(printer, "tensor(");
    int64_t count = tvm_tensor_element_count(tensor);
    if (count > MOST_ELEMENTS_SHOWN) tvm_print(printer, "%lld elements", (long long)count);
    for (int64_t i = 0; count <= MOST_ELEMENTS_SHOWN && i < count; i++) {
        if (i > 0) tvm_print(printer, ", ");
        TvmValue element = tvm_element_load(tensor->dtype, tvm_tensor_element_at(tensor, i));
        if (element.type == TVM_TYPE_FLOAT) {
            tvm_print_real(printer, tensor->dtype, element.as_float);
        } else {
            tvm_print_value(printer, element);
        }
    }
    tvm_print(printer, ")");
}

static bool needs_own_line(TvmValue value) {
    const TvmNode *node = tvm_value_node(value);
    return node && !tvm_is_expr(node) && !tvm_info(node)->is_unique;
}

/* `keys` is NULL for an array. */
static void print_table(TvmPrinter *printer, TvmString *const *keys, const TvmValue *values,
                        int64_t count) {
    bool is_tall = count > 0 && needs_own_line(values[0]);
    tvm_print(printer, "{");
    printer->indent += is_tall;
    for (int64_t i = 0; i < count; i++) {
        tvm_print(printer, "%s%s", i > 0 ? "," : "", is_tall ? "" : " ");
        if (is_tall) tvm_print_newline(printer);
        if (keys) tvm_print(printer, "%s = ", keys[i]->data);
        tvm_print_value(printer, values[i]);
    }
    printer->indent -= is_tall;
    if (is_tall) tvm_print_newline(printer);
    tvm_print(printer, "%s}", is_tall || count == 0 ? "" : " ");
}

void tvm_print_value(TvmPrinter *printer, TvmValue value) {
    tvm_check_depth();
    const TvmArray *array = value.as_pointer;
    const TvmMap *map = value.as_pointer;
    switch (value.type) {
    case TVM_TYPE_NONE: tvm_print(printer, "nil"); break;
    case TVM_TYPE_INT: tvm_print(printer, "%lld", (long long)value.as_int); break;
    case TVM_TYPE_BOOL: tvm_print(printer, "%s", value.as_int ? "true" : "false"); break;
    case TVM_TYPE_FLOAT: tvm_print_real(printer, TVM_FLOAT64, value.as_float); break;
    case TVM_TYPE_DTYPE: tvm_print(printer, "\"%s\"", tvm_dtype_text(value.as_dtype)); break;
    case TVM_TYPE_STRING: tvm_print_quoted(printer, value.as_pointer); break;
    case TVM_TYPE_ARRAY: print_table(printer, NULL, array->items, array->count); break;
    case TVM_TYPE_MAP: print_table(printer, map->keys, map->values, map->count); break;
    case TVM_TYPE_TENSOR: print_tensor(printer, &((TvmTensor *)value.as_pointer)->dl); break;
    default:
        if (tvm_value_node(value)) {
            tvm_print_node(printer, tvm_value_node(value));
        } else {
            tvm_print(printer, "<%s>", tvm_type_name(value.type));
        }
    }
}

void tvm_print_fields(TvmPrinter *printer, const TvmNode *node) {
    tvm_print(printer, "%s {", tvm_kind_name(tvm_kind(node)));
    for (const TvmField *field = tvm_info(node)->fields; field->name; field++) {
        tvm_print(printer, "%s %s = ", field == tvm_info(node)->fields ? "" : ",", field->name);
        if (field->type == TVM_FIELD_binders) {
            tvm_print_params(printer, TVM_FIELD_OF(list, node, field));
        } else {
            tvm_print_value(printer, tvm_field_value(node, field));
        }
    }
    tvm_print(printer, " }");
}

static void print_other(TvmPrinter *printer, const TvmNode *node) {
    switch (tvm_kind(node)) {
    case TVM_NODE_PrimFunc: tvm_print_prim_func(printer, TVM_CAST(PrimFunc, node)); break;
    case TVM_NODE_Function: tvm_print_function(printer, TVM_CAST(Function, node)); break;
    case TVM_NODE_TensorType:
        tvm_print_shaped(printer, node->dtype, TVM_CAST(TensorType, node)->shape);
        break;
    case TVM_NODE_OpenType: tvm_print_open_type(printer, TVM_CAST(OpenType, node)); break;
    case TVM_NODE_TupleType:
        tvm_print(printer, "(");
        tvm_print_items(printer, TVM_CAST(TupleType, node)->fields);
        tvm_print(printer, ")");
        break;
    default: tvm_print_fields(printer, node);
    }
}

void tvm_print_node(TvmPrinter *printer, const TvmNode *node) {
    if (!node) {
        tvm_print(printer, "nil");
    } else if (tvm_info(node)->is_unique) {
        tvm_print(printer, "%s", tvm_printer_name(printer, node));
    } else if (tvm_is_expr(node)) {
        tvm_print_expr(printer, node);
    } else if (tvm_is_stmt(node)) {
        tvm_print_stmt(printer, node);
    } else if (strcmp(tvm_info(node)->type.family, "GraphValue") == 0) {
        tvm_print_graph(printer, node);
    } else if (!tvm_print_elided(printer, node)) {
        print_other(printer, node);
    }
}

void tvm_print_root(TvmPrinter *printer, const TvmNode *node) {
    if (!node || !tvm_info(node)->is_unique || tvm_is_expr(node)) {
        tvm_print_node(printer, node);
    } else if (TVM_IS(GraphVar, node) || tvm_find_field(tvm_kind(node), "shape")) {
        print_declaration(printer, node);
    } else {
        tvm_print_fields(printer, node);
    }
}
