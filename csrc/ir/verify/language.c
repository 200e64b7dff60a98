/* csrc/ir/verify/language.c: the rules for the nodes of the Relay language. They say only what
 * kind of node each field holds: inference checks the rest. */
#include "ir/verify/rules.h"

static void expect_value(const char *place, const TvmNode *child) {
    tvm_expect_family(place, child, "GraphValue");
}

static void expect_type(const char *place, const TvmNode *child) {
    tvm_expect_family(place, child, "GraphType");
}

static void expect_pattern(const char *place, const TvmNode *child) {
    if (!TVM_IS(GraphVar, child)) tvm_expect_family(place, child, "Pattern");
}

static void verify_type(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_FuncType:
        tvm_expect_each_kind("FuncType.type_params", node->as_FuncType.type_params,
                             TVM_NODE_TypeVar);
        tvm_expect_each("FuncType.params", node->as_FuncType.params, expect_type);
        expect_type("FuncType.result", node->as_FuncType.result);
        break;
    case TVM_NODE_RefType: expect_type("RefType.value", node->as_RefType.value); break;
    case TVM_NODE_TypeCall:
        tvm_expect_each("TypeCall.args", node->as_TypeCall.args, expect_type);
        break;
    case TVM_NODE_Variant:
        tvm_expect_each("Variant.fields", node->as_Variant.fields, expect_type);
        break;
    case TVM_NODE_TypeData:
        tvm_expect_each_kind("TypeData.type_params", node->as_TypeData.type_params,
                             TVM_NODE_TypeVar);
        tvm_expect_each_kind("TypeData.variants", node->as_TypeData.variants, TVM_NODE_Variant);
        break;
    default: break;
    }
}

static void verify_term(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_Closure:
        tvm_expect_kind("Closure.func", node->as_Closure.func, TVM_NODE_Function);
        break;
    case TVM_NODE_Apply:
        expect_value("Apply.callee", node->as_Apply.callee);
        tvm_expect_each("Apply.args", node->as_Apply.args, expect_value);
        break;
    case TVM_NODE_OpenCall:
        tvm_expect_each("OpenCall.args", node->as_OpenCall.args, expect_value);
        break;
    case TVM_NODE_GraphLet:
        tvm_expect_kind("GraphLet.var", node->as_GraphLet.var, TVM_NODE_GraphVar);
        expect_value("GraphLet.value", node->as_GraphLet.value);
        expect_value("GraphLet.body", node->as_GraphLet.body);
        break;
    case TVM_NODE_GraphIf:
        expect_value("GraphIf.condition", node->as_GraphIf.condition);
        expect_value("GraphIf.if_true", node->as_GraphIf.if_true);
        expect_value("GraphIf.if_false", node->as_GraphIf.if_false);
        break;
    case TVM_NODE_RefCreate: expect_value("RefCreate.value", node->as_RefCreate.value); break;
    case TVM_NODE_RefRead: expect_value("RefRead.ref", node->as_RefRead.ref); break;
    case TVM_NODE_RefWrite:
        expect_value("RefWrite.ref", node->as_RefWrite.ref);
        expect_value("RefWrite.value", node->as_RefWrite.value);
        break;
    default: break;
    }
}

static void verify_matching(TvmNodeKind kind, const TvmAnyNode *node) {
    switch (kind) {
    case TVM_NODE_Match:
        expect_value("Match.value", node->as_Match.value);
        tvm_expect_each_kind("Match.clauses", node->as_Match.clauses, TVM_NODE_Clause);
        break;
    case TVM_NODE_Clause:
        tvm_expect_each_kind("Clause.params", node->as_Clause.params, TVM_NODE_GraphVar);
        expect_pattern("Clause.pattern", node->as_Clause.pattern);
        expect_value("Clause.body", node->as_Clause.body);
        break;
    case TVM_NODE_PatternTuple:
        tvm_expect_each("PatternTuple.patterns", node->as_PatternTuple.patterns, expect_pattern);
        break;
    case TVM_NODE_PatternConstructor:
        tvm_expect_each("PatternConstructor.patterns", node->as_PatternConstructor.patterns,
                        expect_pattern);
        break;
    default: break;
    }
}

void tvm_verify_language(TvmNodeKind kind, const TvmAnyNode *node) {
    verify_type(kind, node);
    verify_term(kind, node);
    verify_matching(kind, node);
}
