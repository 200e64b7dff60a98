/* csrc/ir/print/graph.c: prints a graph as a flat, numbered list of its values.
 *
 *   function(x: float32[1, 4], w: float32[2, 4])
 *     %1 = nn.dense(x, w) -- float32[1, 2], "fc"
 *     %2 = nn.softmax(%1, { axis = 1 }) -- float32[1, 2]
 *     return %2
 *   end */
#include <string.h>

#include "ir/error.h"
#include "ir/print/printer.h"
#include "ir/visit.h"

static bool is_empty(TvmValue attrs) {
    if (attrs.type == TVM_TYPE_ARRAY) return ((const TvmArray *)attrs.as_pointer)->count == 0;
    if (attrs.type == TVM_TYPE_MAP) return ((const TvmMap *)attrs.as_pointer)->count == 0;
    return attrs.type == TVM_TYPE_NONE;
}

static const char *next_number(TvmPrinter *printer) {
    return tvm_format("%%%lld", (long long)++printer->listed);
}

/* A called function is listed once, before its first call. */
static void list_callee(TvmPrinter *printer, const TvmNode *callee) {
    if (!callee || tvm_table_get(printer->names, callee)) return;
    const char *number = next_number(printer);
    tvm_print(printer, "%s = ", number);
    tvm_print_node(printer, callee);
    tvm_print_newline(printer);
    tvm_table_set(printer->names, callee, number);
}

/* So are the bodies of a branch or a loop. */
static void list_bodies(TvmPrinter *printer, TvmValue bodies) {
    const TvmArray *list = bodies.type == TVM_TYPE_ARRAY ? bodies.as_pointer : NULL;
    for (int64_t i = 0; list && i < list->count; i++) {
        list_callee(printer, tvm_value_node(list->items[i]));
    }
}

/* branch(condition, captures..., if_true, if_false), and likewise repeat. */
static void print_control(TvmPrinter *printer, const char *word, const TvmArray *args,
                          TvmValue bodies) {
    tvm_print(printer, "%s(", word);
    tvm_print_items(printer, args);
    const TvmArray *list = bodies.type == TVM_TYPE_ARRAY ? bodies.as_pointer : NULL;
    for (int64_t i = 0; list && i < list->count; i++) {
        const TvmNode *body = tvm_value_node(list->items[i]);
        tvm_print(printer, ", %s", body ? (char *)tvm_table_get(printer->names, body) : "nil");
    }
    tvm_print(printer, ")");
}

static void print_call(TvmPrinter *printer, const TvmGraphCallNode *call) {
    if (tvm_value_node(call->op)) {
        tvm_print(printer, "%s", (char *)tvm_table_get(printer->names, call->op.as_pointer));
    } else if (call->op.type == TVM_TYPE_STRING) {
        tvm_print(printer, "%s", ((const TvmString *)call->op.as_pointer)->data);
    } else {
        tvm_print_value(printer, call->op);
    }
    tvm_print(printer, "(");
    tvm_print_items(printer, call->args);
    if (!is_empty(call->attrs)) {
        if (call->args->count > 0) tvm_print(printer, ", ");
        tvm_print_value(printer, call->attrs);
    }
    tvm_print(printer, ")");
}

static void print_definition(TvmPrinter *printer, const TvmNode *value) {
    switch (tvm_kind(value)) {
    case TVM_NODE_GraphCall: print_call(printer, TVM_CAST(GraphCall, value)); break;
    case TVM_NODE_Branch: {
        const TvmBranchNode *branch = TVM_CAST(Branch, value);
        print_control(printer, "branch", branch->args, branch->bodies);
        break;
    }
    case TVM_NODE_Repeat: {
        const TvmRepeatNode *loop = TVM_CAST(Repeat, value);
        print_control(printer, "repeat", loop->args, loop->bodies);
        break;
    }
    case TVM_NODE_Builtin: {
        const TvmBuiltinNode *builtin = TVM_CAST(Builtin, value);
        print_call(printer, &(TvmGraphCallNode){.op = tvm_value_object(builtin->op),
                                                .args = builtin->args,
                                                .attrs = builtin->attrs});
        break;
    }
    case TVM_NODE_Constant: tvm_print_value(printer, TVM_CAST(Constant, value)->data); break;
    case TVM_NODE_Tuple:
        tvm_print(printer, "tuple(");
        tvm_print_items(printer, TVM_CAST(Tuple, value)->fields);
        tvm_print(printer, ")");
        break;
    case TVM_NODE_Item:
        tvm_print(printer, "item(");
        tvm_print_node(printer, TVM_CAST(Item, value)->tuple);
        tvm_print(printer, ", %lld)", (long long)TVM_CAST(Item, value)->index);
        break;
    default: tvm_print_fields(printer, value);
    }
}

static void list_value(TvmNode *value, void *data) {
    TvmPrinter *printer = data;
    const TvmKindInfo *info = tvm_info(value);
    if (info->is_unique || strcmp(info->type.family, "GraphValue") != 0) return;
    if (tvm_table_get(printer->names, value)) return;
    const TvmGraphCallNode *call = TVM_AS(GraphCall, value);
    if (call) list_callee(printer, tvm_value_node(call->op));
    if (TVM_IS(Branch, value)) list_bodies(printer, TVM_CAST(Branch, value)->bodies);
    if (TVM_IS(Repeat, value)) list_bodies(printer, TVM_CAST(Repeat, value)->bodies);
    const char *number = next_number(printer);
    tvm_print(printer, "%s = ", number);
    print_definition(printer, value);
    tvm_print(printer, " -- ");
    tvm_print_node(printer, TVM_FIELD_OF(node, value, tvm_find_field(tvm_kind(value), "type")));
    if (call && call->name->size > 0) {
        tvm_print(printer, ", ");
        tvm_print_quoted(printer, call->name);
    }
    tvm_print_newline(printer);
    tvm_table_set(printer->names, value, number);
}

static void print_listing(TvmPrinter *printer, const TvmNode *result) {
    tvm_check_depth();
    tvm_walk(result, list_value, printer);
    tvm_print(printer, "return ");
    tvm_print_node(printer, result);
}

void tvm_print_graph(TvmPrinter *printer, const TvmNode *value) {
    const char *number = tvm_table_get(printer->names, value);
    if (number) {
        tvm_print(printer, "%s", number);
    } else {
        print_listing(printer, value);
    }
}

#define SIZE_SOURCES "size_sources"

/* The sources of its sizes are values of the function, and are listed among the others. */
static TvmValue without_size_sources(TvmValue attrs) {
    if (attrs.type != TVM_TYPE_MAP) return attrs;
    const TvmMap *map = attrs.as_pointer;
    TvmString **keys = TVM_ALLOCATE(TvmString *, map->count);
    TvmValue *values = TVM_ALLOCATE(TvmValue, map->count);
    int64_t count = 0;
    for (int64_t i = 0; i < map->count; i++) {
        if (strcmp(map->keys[i]->data, SIZE_SOURCES) == 0) continue;
        keys[count] = map->keys[i];
        values[count++] = map->values[i];
    }
    return tvm_value_object(tvm_map_of(keys, values, count));
}

static void list_size_sources(TvmPrinter *printer, TvmValue attrs) {
    if (attrs.type != TVM_TYPE_MAP) return;
    TvmValue sources = tvm_map_get(attrs.as_pointer, SIZE_SOURCES);
    const TvmArray *list = sources.type == TVM_TYPE_ARRAY ? sources.as_pointer : NULL;
    for (int64_t i = 0; list && i < list->count; i++) {
        const TvmNode *source = tvm_value_node(list->items[i]);
        if (source) tvm_walk(source, list_value, printer);
        tvm_print(printer, "size %lld from ", (long long)i + 1);
        tvm_print_node(printer, source);
        tvm_print_newline(printer);
    }
}

/* "optional sequence float32[?, 4]" */
void tvm_print_open_type(TvmPrinter *printer, const TvmOpenTypeNode *type) {
    tvm_print(printer, "%s%s%s%s", type->is_empty ? "empty " : "",
              type->is_optional ? "optional " : "", type->is_sequence ? "sequence " : "",
              tvm_dtype_text(type->header.dtype));
    if (type->extents.type != TVM_TYPE_ARRAY) return;
    const TvmArray *extents = type->extents.as_pointer;
    tvm_print(printer, "[");
    for (int64_t axis = 0; axis < extents->count; axis++) {
        bool is_open = extents->items[axis].type == TVM_TYPE_BOOL;
        tvm_print(printer, "%s%s", axis > 0 ? ", " : "", is_open ? "?" : "");
        if (!is_open) tvm_print_value(printer, extents->items[axis]);
    }
    tvm_print(printer, "]");
}

void tvm_print_function(TvmPrinter *printer, const TvmFunctionNode *function) {
    tvm_print(printer, "function");
    tvm_print_params(printer, function->params);
    if (!is_empty(function->attrs)) {
        tvm_print(printer, " -- ");
        tvm_print_value(printer, without_size_sources(function->attrs));
    }
    printer->indent++;
    tvm_print_newline(printer);
    list_size_sources(printer, function->attrs);
    print_listing(printer, function->body);
    printer->indent--;
    tvm_print_newline(printer);
    tvm_print(printer, "end");
}
