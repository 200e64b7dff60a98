/* csrc/ir/pool.h: the thread's pool, and the scratch containers that live in it.
 *
 * Whatever the compiler makes belongs to the pool until the enclosing mark is drained, which
 * each packed call does as it ends, by error or not. So passes neither retain nor release. */
#ifndef TVM_IR_POOL_H
#define TVM_IR_POOL_H

#include <stdarg.h>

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
const char *tvm_format_list(const char *format, va_list arguments);
TvmString *tvm_string(const char *text);
/* As the runtime's tvm_string_new, tvm_array_new and tvm_map_new, but the pool owns each. */
TvmString *tvm_string_of(const char *bytes, size_t size);
TvmArray *tvm_array_of(const TvmValue *items, int64_t count);
TvmMap *tvm_map_of(TvmString *const *keys, const TvmValue *values, int64_t count);
const char *tvm_dtype_text(DLDataType dtype);

/* ---- Lists: arrays of nodes ---- */

TvmArray *tvm_list(TvmNode *const *nodes, int64_t count);
#define TVM_LIST(...)                                                                              \
    tvm_list((TvmNode *[]){__VA_ARGS__}, sizeof((TvmNode *[]){__VA_ARGS__}) / sizeof(TvmNode *))

static inline TvmNode *tvm_at(const TvmArray *list, int64_t index) {
    return (TvmNode *)list->items[index].as_object;
}

int64_t tvm_list_find(const TvmArray *list, const TvmNode *node); /* -1 if absent */
/* The list with `removed` items from `position` on replaced by `inserted` (which may be NULL). */
TvmArray *tvm_list_splice(const TvmArray *list, int64_t position, int64_t removed,
                          const TvmArray *inserted);

/* ---- A growing vector of pointers. It retains nothing, and may grow under a later mark. ---- */

typedef struct TvmVector {
    void **items;
    int64_t count;
    int64_t capacity;
} TvmVector;

TvmVector *tvm_vector(void);
void tvm_vector_push(TvmVector *vector, const void *item);
int64_t tvm_vector_find(const TvmVector *vector, const void *item); /* -1 if absent */
void tvm_vector_clear(TvmVector *vector); /* empties it, and gives its memory back */
TvmArray *tvm_vector_to_list(const TvmVector *nodes);
TvmVector *tvm_vector_from_list(const TvmArray *list);

/* ---- A hash table of pointers. It retains nothing, and may grow under a later mark. ---- */

typedef struct TvmTable TvmTable;

TvmTable *tvm_table(void);            /* keys are compared by address */
TvmTable *tvm_table_structural(void); /* keys are nodes, compared by tvm_node_equal */
TvmTable *tvm_table_of_texts(void);   /* keys are C strings */
TvmTable *tvm_table_keyed(uint64_t (*hash)(const void *key),
                          bool (*equal)(const void *a, const void *b));
void *tvm_table_get(const TvmTable *table, const void *key); /* NULL if absent */
void tvm_table_set(TvmTable *table, const void *key, const void *value);
void tvm_table_clear(TvmTable *table); /* empties it, and gives its memory back */

static inline uint64_t tvm_hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash * 0x2545f4914f6cdd1dU + word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32);
}

#endif
