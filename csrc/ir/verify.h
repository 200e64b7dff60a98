/* csrc/ir/verify.h: the typing rules of nodes. */
#ifndef TVM_IR_VERIFY_H
#define TVM_IR_VERIFY_H

#include "ir/node.h"

/* Raises unless the prototype's fields suit the kind and each other; its children are trusted.
 * Sets the prototype's dtype where the fields decide it. No list may be NULL. */
void tvm_verify(TvmNodeKind kind, void *prototype);

/* Like TVM_NEW, but verified. */
#define TVM_NEW_VERIFIED(Kind, ...)                                                                \
    tvm_node_make_verified(TVM_NODE_##Kind, &(Tvm##Kind##Node){__VA_ARGS__})
TvmNode *tvm_node_make_verified(TvmNodeKind kind, void *prototype);
/* A verified node from a map of its fields and `dtype`. An absent field is zero, or empty. */
TvmNode *tvm_node_from_fields(TvmNodeKind kind, TvmValue fields);

#endif
