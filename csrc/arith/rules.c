/* csrc/arith/rules.c: the rewrite rules. Each holds even where integers wrap, and evaluates nothing
 * that its pattern would not have. */
#include "arith/rules.h"

const TvmRule tvm_rules[] = {
    /* An index gets these from its sum, but a narrow integer that may wrap has none. */
    {.from = "(x + y) - y", .to = "x"},
    {.from = "(x - y) + y", .to = "x"},
    {.from = "x - (x - y)", .to = "y"},
    {.from = "x - (x + y)", .to = "0 - y"},

    {.from = "min(min(x, y), z)", .to = "min(x, z)", .when = "z <= y"},
    {.from = "max(max(x, y), z)", .to = "max(x, z)", .when = "y <= z"},
    {.from = "min(max(x, y), max(x, z))", .to = "max(x, min(y, z))"},
    {.from = "max(min(x, y), min(x, z))", .to = "min(x, max(y, z))"},
    {.from = "min(max(min(x, y), z), y)", .to = "min(max(x, z), y)"},
    {.from = "max(min(max(x, y), z), y)", .to = "max(min(x, z), y)"},

    {.from = "not (x < y)", .to = "y <= x"},
    {.from = "not (x <= y)", .to = "y < x"},
    {.from = "not (x == y)", .to = "x ~= y"},
    {.from = "not (x ~= y)", .to = "x == y"},

    {.from = "select(p, u, u)", .to = "u"},
    {.from = "select(not p, u, v)", .to = "select(p, v, u)"},
    {.from = "select(p, true, false)", .to = "p"},
    {.from = "select(p, false, true)", .to = "not p"},
    {.from = "select(x < y, x, y)", .to = "min(x, y)"},
    {.from = "select(x <= y, x, y)", .to = "min(x, y)"},
    {.from = "select(x < y, y, x)", .to = "max(x, y)"},
    {.from = "select(x <= y, y, x)", .to = "max(x, y)"},
    {.from = "select(x == y, x, y)", .to = "y"},
    {.from = "select(x ~= y, x, y)", .to = "x"},

    {.from = "abs(x)", .to = "x", .when = "0 <= x"},
    {.from = "abs(x)", .to = "0 - x", .when = "x <= 0"},
    {.from = "x & x", .to = "x"},
    {.from = "x & 0", .to = "0"},
    {.from = "x | x", .to = "x"},
    {.from = "x | 0", .to = "x"},
    {.from = "x ~ x", .to = "0"},
    {.from = "x ~ 0", .to = "x"},
    {.from = "(x ~ y) ~ y", .to = "x"},
    {.from = "x << 0", .to = "x"},
    {.from = "x >> 0", .to = "x"},
};

const int tvm_rule_count = sizeof tvm_rules / sizeof *tvm_rules;

_Static_assert(sizeof tvm_rules / sizeof *tvm_rules <= TVM_MAX_RULES, "raise TVM_MAX_RULES");
