/* csrc/arith/rules.h: the rewrites that are data rather than code.
 *
 * Rules are written in Lua's syntax. x, y and z match scalar integers of any dtype, p and q match
 * bools, and u and v match anything. Commutative operators match either way round. */
#ifndef TVM_ARITH_RULES_H
#define TVM_ARITH_RULES_H

#include "arith/form.h"

typedef struct TvmRule {
    const char *from, *to;
    const char *when; /* must be proved; NULL if the rule always holds */
} TvmRule;

enum { TVM_MAX_RULES = 64 };

extern const TvmRule tvm_rules[];
extern const int tvm_rule_count;

/* Sets `form` to that of the first matching rule's result, or leaves it if no rule matches. */
void tvm_rules_apply(TvmAnalyzer *analyzer, TvmExpr *expr, TvmForm *form);

#endif
