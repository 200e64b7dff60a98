/* csrc/ir/pool.h: the thread's pool, and the scratch containers that live in it.
 *
 * Whatever the compiler makes belongs to the pool until the enclosing mark is drained, which
 * each packed call does as it ends, by error or not. So passes neither retain nor release. */
#ifndef TVM_IR_POOL_H
#define TVM_IR_POOL_H

#include "tvm/runtime.h"

typedef struct TvmNode TvmNode;

size_t tvm_pool_mark(void);
/* Frees all that was made since the mark, newest first. */
void tvm_pool_drain(size_t mark);
/* The same, but `object` survives, and is returned. */
void *tvm_pool_drain_keeping(size_t mark, void *object);

/* Takes over the caller's reference. NULL, the runtime's failure, unwinds with its error. */
void *tvm_pool_adopt(void *object);
/* Calls cleanup(resource) when drained: for files, locks and LLVM handles. */
void tvm_pool_defer(void (*cleanup)(void *resource), void *resource);
void *tvm_pool_allocate(size_t count, size_t size); /* zeroed */
#define TVM_ALLOCATE(Type, count) ((Type *)tvm_pool_allocate((size_t)(count), sizeof(Type)))

const char *tvm_format(const char *format, ...) TVM_PRINTF(1);
TvmString *tvm_string(const char *text);
const char *tvm_dtype_text(DLDataType dtype);

/* ---- Lists: arrays of nodes ---- */

TvmArray *tvm_list(TvmNode *const *nodes, int64_t count);
#define TVM_LIST(...)                                                                              \
    tvm_list((TvmNode *[]){__VA_ARGS__}, sizeof((TvmNode *[]){__VA_ARGS__}) / sizeof(TvmNode *))

static inline TvmNode *tvm_at(const TvmArray *list, int64_t index) {
    return (TvmNode *)list->items[index].as_object;
}

/* ---- A growing vector of pointers. It retains nothing, and may grow under a later mark. ---- */

typedef struct TvmVector {
    void **items;
    int64_t count;
    int64_t capacity;
} TvmVector;

TvmVector *tvm_vector(void);
void tvm_vector_push(TvmVector *vector, const void *item);
int64_t tvm_vector_find(const TvmVector *vector, const void *item); /* -1 if absent */
TvmArray *tvm_vector_to_list(const TvmVector *nodes);
TvmVector *tvm_vector_from_list(const TvmArray *list);

/* ---- A hash table of pointers. It retains nothing, and may grow under a later mark. ---- */

typedef struct TvmTable TvmTable;

TvmTable *tvm_table(void);            /* keys are compared by address */
TvmTable *tvm_table_structural(void); /* keys are nodes, compared by tvm_node_equal */
void *tvm_table_get(const TvmTable *table, const void *key); /* NULL if absent */
void tvm_table_set(TvmTable *table, const void *key, const void *value);

#endif
