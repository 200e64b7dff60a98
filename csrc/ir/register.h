/* csrc/ir/register.h: offering a compiler function to Lua and other hosts.
 *
 *   TVM_REGISTER(simplify, "arith.simplify") {
 *       return tvm_value_object(tvm_simplify(tvm_analyzer(), tvm_arg_expr(args, 0)));
 *   }
 *
 * The body may unwind, and returns a value that it does not own. */
#ifndef TVM_IR_REGISTER_H
#define TVM_IR_REGISTER_H

#include "ir/node.h"

typedef struct TvmArgs {
    const char *function_name;
    const TvmValue *values;
    int32_t count;
} TvmArgs;

typedef TvmValue (*TvmCompilerFunction)(TvmArgs args);
void tvm_register(const char *name, TvmCompilerFunction function);

#define TVM_REGISTER(identifier, name)                                                             \
    static TvmValue packed_##identifier(TvmArgs args);                                             \
    __attribute__((constructor)) static void register_##identifier(void) {                         \
        tvm_register(name, packed_##identifier);                                                   \
    }                                                                                              \
    static TvmValue packed_##identifier(__attribute__((unused)) TvmArgs args)

/* Calls a packed function, and unwinds with its error. The pool owns the result. */
TvmValue tvm_call_function(const TvmFunction *function, const TvmValue *args, int32_t count);

/* Each raises, with the function's name and what it got, unless the argument fits. */
TvmValue tvm_arg(TvmArgs args, int index);    /* none if absent */
int64_t tvm_arg_int(TvmArgs args, int index); /* takes a whole float */
bool tvm_arg_bool(TvmArgs args, int index);   /* none is false */
const char *tvm_arg_string(TvmArgs args, int index);
DLDataType tvm_arg_dtype(TvmArgs args, int index); /* takes a name */
void *tvm_arg_object(TvmArgs args, int index, int32_t type);
const DLTensor *tvm_arg_tensor(TvmArgs args, int index); /* owned or borrowed */
TvmNode *tvm_arg_node(TvmArgs args, int index, TvmNodeKind kind);
TvmNode *tvm_arg_any_node(TvmArgs args, int index);
const TvmTargetNode *tvm_arg_target(TvmArgs args, int index);
TvmNodeKind tvm_arg_kind(TvmArgs args, int index); /* takes its name */
TvmExpr *tvm_arg_expr(TvmArgs args, int index);    /* an integer is an int64, a float a float32 */
TvmArray *tvm_arg_list(TvmArgs args, int index);   /* of nodes */
TvmArray *tvm_arg_list_of(TvmArgs args, int index, TvmNodeKind kind); /* all of that kind */
TvmArray *tvm_arg_indices(TvmArgs args, int index); /* integers and integer expressions, as int64 */
/* The items of an array, to be read as arguments are. */
TvmArgs tvm_arg_items(TvmArgs args, int index);
/* The position of a string argument among `choices`, which end with NULL. */
int tvm_arg_choice(TvmArgs args, int index, const char *const *choices);

/* The same conversions of any value. Each gives false, NULL or -1 if the value does not fit. */
bool tvm_value_to_int(TvmValue value, int64_t *result);
TvmExpr *tvm_value_to_expr(TvmValue value);
TvmExpr *tvm_value_to_index(TvmValue value);
int tvm_value_to_choice(TvmValue value, const char *const *choices);
/* For messages: "2.5", "'text'", "For"; and "one of 'a', 'b'". */
const char *tvm_value_describe(TvmValue value);
const char *tvm_choices_text(const char *const *choices);

#endif
