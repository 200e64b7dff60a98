/* csrc/ir/node.h: the structs that derive from nodes.def, and what works on every node.
 *
 * Nodes are immutable. A new one belongs to the thread's pool (pool.h), and retains its
 * children. Failures unwind (error.h). */
#ifndef TVM_IR_NODE_H
#define TVM_IR_NODE_H

#include "ir/pool.h"

typedef enum TvmNodeKind {
#define NODE(Kind, Family, sameness, fields) TVM_NODE_##Kind,
#include "ir/nodes.def"
#undef NODE
    TVM_NODE_KIND_COUNT
} TvmNodeKind;

#define MEMBER(constant, text) constant,
#define ENUM(Name, members)                                                                        \
    typedef enum Tvm##Name{members} Tvm##Name;                                                     \
    typedef Tvm##Name TvmField_##Name;
#include "ir/enums.def"
#undef ENUM
#undef MEMBER

struct TvmNode {
    TvmObject object;
    uint64_t hash;    /* structural */
    uint64_t outline; /* the same, but blind to which UNIQUE nodes appear */
    uint64_t serial;  /* grows with each node made: a repeatable order, unlike addresses */
    uint64_t uniques; /* a Bloom filter of the UNIQUE nodes that a walk from here would reach */
    DLDataType dtype;
    uint16_t weight;  /* at least the number of nodes in its tree, up to TVM_HEAVY */
    bool has_calls;   /* a walk from here would reach a Foreign call */
    bool has_effects; /* ... and one that is impure */
};
/* A lighter node is cheap to treat as a tree, by plain recursion. */
enum { TVM_HEAVY = 48 };
typedef TvmNode TvmExpr;
typedef TvmNode TvmStmt;

typedef TvmNode *TvmField_node, *TvmField_binder;
typedef TvmArray *TvmField_list, *TvmField_binders;
typedef int64_t TvmField_integer;
typedef double TvmField_real;
typedef bool TvmField_flag;
typedef TvmString *TvmField_string;
typedef TvmValue TvmField_value;

/* TvmForNode, TvmLoadNode, ... */
#define FIELD(type, name) TvmField_##type name;
#define NODE(Kind, Family, sameness, fields)                                                       \
    typedef struct Tvm##Kind##Node {                                                               \
        TvmNode header;                                                                            \
        fields                                                                                     \
    } Tvm##Kind##Node;
#include "ir/nodes.def"
#undef NODE
#undef FIELD

/* The layout of every kind from Add to Or. */
typedef struct __attribute__((may_alias)) TvmBinaryNode {
    TvmNode header;
    TvmExpr *a, *b;
} TvmBinaryNode;

static inline TvmNodeKind tvm_kind(const TvmNode *node) {
    return (TvmNodeKind)(node->object.type - TVM_TYPE_FIRST_NODE);
}

static inline const void *tvm_node_as(const TvmNode *node, TvmNodeKind kind) {
    return node && tvm_kind(node) == kind ? node : NULL;
}

static inline const TvmBinaryNode *tvm_as_binary(const TvmNode *node) {
    bool is_binary = tvm_kind(node) >= TVM_NODE_Add && tvm_kind(node) <= TVM_NODE_Or;
    return is_binary ? (const TvmBinaryNode *)node : NULL;
}

/* The node as that kind, or NULL if it is another kind, or NULL. */
#define TVM_AS(Kind, node) ((const Tvm##Kind##Node *)tvm_node_as(node, TVM_NODE_##Kind))
#define TVM_IS(Kind, node) (tvm_node_as(node, TVM_NODE_##Kind) != NULL)
/* The same, for a node that is known to be of that kind. */
#define TVM_CAST(Kind, node) ((const Tvm##Kind##Node *)(node))

/* TVM_NEW(Let, .var = v, .value = x, .body = b). A NULL list or string becomes an empty one. */
#define TVM_NEW(Kind, ...) tvm_node_make(TVM_NODE_##Kind, &(Tvm##Kind##Node){__VA_ARGS__})
/* Makes a node from the dtype and fields of `prototype`, which may be an edited copy of one. */
TvmNode *tvm_node_make(TvmNodeKind kind, const void *prototype);

const char *tvm_kind_name(TvmNodeKind kind);
TvmNodeKind tvm_kind_named(const char *name); /* TVM_NODE_KIND_COUNT if there is none */
bool tvm_is_expr(const TvmNode *node);
bool tvm_is_stmt(const TvmNode *node);
void tvm_sort_by_age(TvmVector *nodes); /* oldest first, so each follows its children */

/* Both ignore fields called `name` (except CallPacked's), and which variables the binders use.
 * A shared subgraph costs once, and depth costs no stack. */
uint64_t tvm_node_hash(const TvmNode *node);
bool tvm_node_equal(const TvmNode *a, const TvmNode *b);

/* Readable text, in Lua's syntax where it has one. The pool owns it. */
const char *tvm_node_text(const TvmNode *node);
/* The same. `lines` gets an int64_t for each statement: the first line, from 1, that shows it. */
const char *tvm_node_text_with_lines(const TvmNode *node, TvmTable *lines);

#endif
