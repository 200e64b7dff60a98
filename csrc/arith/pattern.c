/* csrc/arith/pattern.c: parsing the rules, once. Their text is fixed, and a spec tries each. */
#include "arith/pattern.h"

#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERNS = TVM_MAX_RULES * 24, TIGHTEST = 11 };

/* Where one text starts another, the longer comes first. */
static const TvmOperator operators[] = {
    {"select", 3, 0, .kind = TVM_NODE_Select},
    {"min", 2, 0, TVM_NODE_Min, .commutes = true},
    {"max", 2, 0, TVM_NODE_Max, .commutes = true},
    {"abs", 1, 0, TVM_NODE_Call, .intrinsic = TVM_CALL_ABS},
    {"not", 1, 0, .kind = TVM_NODE_Not},
    {"<<", 2, 7, TVM_NODE_Call, .intrinsic = TVM_CALL_SHIFT_LEFT},
    {">>", 2, 7, TVM_NODE_Call, .intrinsic = TVM_CALL_SHIFT_RIGHT},
    {"<=", 2, 3, .kind = TVM_NODE_LE},
    {"<", 2, 3, .kind = TVM_NODE_LT},
    {"==", 2, 3, TVM_NODE_EQ, .commutes = true},
    {"~=", 2, 3, TVM_NODE_NE, .commutes = true},
    {"|", 2, 4, TVM_NODE_Call, TVM_CALL_BITWISE_OR, true},
    {"~", 2, 5, TVM_NODE_Call, TVM_CALL_BITWISE_XOR, true},
    {"&", 2, 6, TVM_NODE_Call, TVM_CALL_BITWISE_AND, true},
    {"+", 2, 9, TVM_NODE_Add, .commutes = true},
    {"-", 2, 9, .kind = TVM_NODE_Sub},
};

static TvmPattern patterns[MAX_PATTERNS];
static int pattern_count;
static TvmParsedRule parsed_rules[TVM_MAX_RULES];

static bool accept(const char **text, const char *token) {
    *text += strspn(*text, " ");
    if (strncmp(*text, token, strlen(token)) != 0) return false;
    *text += strlen(token);
    return true;
}

static const TvmOperator *accept_operator(const char **text) {
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (accept(text, operators[i].text)) return &operators[i];
    return NULL;
}

static const TvmPattern *parse(const char **text, int precedence);

static const TvmPattern *parse_operand(const char **text) {
    if (accept(text, "(")) {
        const TvmPattern *inner = parse(text, 1);
        accept(text, ")");
        return inner;
    }
    TvmPattern *pattern = &patterns[pattern_count++];
    pattern->operation = accept_operator(text);
    if (pattern->operation && pattern->operation->arity == 1) {
        pattern->operands[0] = parse(text, TIGHTEST);
    } else if (pattern->operation) {
        for (int i = 0; accept(text, i == 0 ? "(" : ","); i++)
            pattern->operands[i] = parse(text, 1);
        accept(text, ")");
    } else if (accept(text, "true")) {
        *pattern = (TvmPattern){.literal = 1, .is_bool = true};
    } else if (accept(text, "false")) {
        *pattern = (TvmPattern){.literal = 0, .is_bool = true};
    } else if (isdigit((unsigned char)**text)) {
        char *end;
        pattern->literal = strtoll(*text, &end, 10);
        *text = end;
    } else {
        pattern->variable = *(*text)++;
    }
    return pattern;
}

/* Takes the operators that bind at least as tightly as `precedence`. */
static const TvmPattern *parse(const char **text, int precedence) {
    const TvmPattern *left = parse_operand(text);
    for (;;) {
        const char *rest = *text;
        const TvmOperator *operation = accept_operator(&rest);
        if (!operation || operation->precedence < precedence) return left;
        *text = rest;
        TvmPattern *pattern = &patterns[pattern_count++];
        pattern->operation = operation;
        pattern->operands[0] = left;
        pattern->operands[1] = parse(text, operation->precedence + 1);
        left = pattern;
    }
}

static const TvmPattern *parse_whole(const char *text) {
    return text ? parse(&text, 1) : NULL;
}

static void parse_rules(void) {
    for (int i = 0; i < tvm_rule_count; i++) {
        const TvmRule *rule = &tvm_rules[i];
        parsed_rules[i].from = parse_whole(rule->from);
        parsed_rules[i].to = parse_whole(rule->to);
        parsed_rules[i].when = parse_whole(rule->when);
    }
}

const TvmParsedRule *tvm_parsed_rules(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_rules);
    return parsed_rules;
}
