/* csrc/arith/pattern.h: the parsed text of a rule. */
#ifndef TVM_ARITH_PATTERN_H
#define TVM_ARITH_PATTERN_H

#include "arith/rules.h"

typedef struct TvmOperator {
    const char *text;
    int arity;
    int precedence; /* as in Lua; 0 for what is written before its operands */
    TvmNodeKind kind;
    TvmIntrinsic intrinsic; /* of a Call */
    bool commutes;
} TvmOperator;

/* An operation, a variable or a literal. */
typedef struct TvmPattern {
    const TvmOperator *operation;
    const struct TvmPattern *operands[3];
    char variable;
    int64_t literal;
    bool is_bool; /* whether the literal is written as true or false */
} TvmPattern;

typedef struct TvmParsedRule {
    const TvmPattern *from, *to, *when;
} TvmParsedRule;

/* One for each of tvm_rules. They last as long as the process. */
const TvmParsedRule *tvm_parsed_rules(void);

#endif
