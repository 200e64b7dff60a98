/* csrc/ir/visit.h: walking and rewriting any node, from the node table.
 *
 * Children are the `node` and `list` fields, in order. Binders are not children, and a UNIQUE
 * node has none. */
#ifndef TVM_IR_VISIT_H
#define TVM_IR_VISIT_H

#include "ir/node.h"

typedef void (*TvmVisitor)(TvmNode *node, void *data);
typedef TvmNode *(*TvmMutator)(TvmNode *node, void *data);

/* One level, for passes that steer their own recursion. Both check the stack's depth. */
void tvm_visit_children(const TvmNode *node, TvmVisitor visitor, void *data);
/* Returns `node` itself if no child changed, and otherwise a copy, with no folding. */
TvmNode *tvm_mutate_children(TvmNode *node, TvmMutator mutator, void *data);
TvmArray *tvm_mutate_list(TvmArray *list, TvmMutator mutator, void *data);
TvmVector *tvm_children(const TvmNode *node);
/* The variable of a For, a Let or a Bind, or the buffer of an Allocate. Otherwise NULL. */
TvmNode *tvm_binder(const TvmNode *node);

/* Visits each distinct node once, children first. Depth costs no stack. */
void tvm_walk(const TvmNode *root, TvmVisitor visitor, void *data);
/* Rewrites each distinct node once, children first, so what was shared stays shared. */
TvmNode *tvm_rewrite(TvmNode *root, TvmMutator mutator, void *data);
/* Replaces the UNIQUE nodes (variables, buffers, tensors) that are keys of `replacements`. */
TvmNode *tvm_substitute(TvmNode *root, const TvmTable *replacements);
TvmNode *tvm_substitute_one(TvmNode *root, const TvmNode *from, TvmNode *to);

bool tvm_mentions(const TvmNode *root, const TvmNode *unique);
/* Whether the test is true of the root, or of any node under it. */
bool tvm_holds(const TvmNode *root, bool (*test)(const TvmNode *node));
bool tvm_holds_kind(const TvmNode *root, TvmNodeKind kind);
/* The distinct nodes of one kind, children first. */
TvmVector *tvm_collect(const TvmNode *root, TvmNodeKind kind);

#endif
