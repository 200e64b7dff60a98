/* csrc/ir/scratch.c: lists, and the pool's vectors and hash tables.
 *
 * A container starts in storage of its own and then grows on the heap, never in the pool, where
 * draining a later mark would take the memory from under it. */
#include <stdlib.h>
#include <string.h>

#include "ir/error.h"
#include "ir/node.h"

enum { FIRST_CAPACITY = 8 };

TvmArray *tvm_list(TvmNode *const *nodes, int64_t count) {
    TvmArray *list = tvm_array_of(NULL, count);
    for (int64_t i = 0; i < count; i++) {
        list->items[i] = tvm_value_retain(tvm_value_object(nodes[i]));
    }
    return list;
}

int64_t tvm_list_find(const TvmArray *list, const TvmNode *node) {
    for (int64_t i = 0; i < list->count; i++) {
        if (tvm_at(list, i) == node) return i;
    }
    return -1;
}

TvmArray *tvm_list_splice(const TvmArray *list, int64_t position, int64_t removed,
                          const TvmArray *inserted) {
    TvmVector *items = tvm_vector();
    for (int64_t i = 0; i < position; i++) {
        tvm_vector_push(items, tvm_at(list, i));
    }
    for (int64_t i = 0; inserted && i < inserted->count; i++) {
        tvm_vector_push(items, tvm_at(inserted, i));
    }
    for (int64_t i = position + removed; i < list->count; i++) {
        tvm_vector_push(items, tvm_at(list, i));
    }
    return tvm_vector_to_list(items);
}

/* ---- Vectors ---- */

typedef struct Vector {
    TvmVector vector;
    void *first_items[FIRST_CAPACITY];
} Vector;

static void clear_vector(void *resource) {
    Vector *self = resource;
    if (self->vector.items != self->first_items) free(self->vector.items);
    self->vector = (TvmVector){.items = self->first_items, .capacity = FIRST_CAPACITY};
}

void tvm_vector_clear(TvmVector *vector) {
    clear_vector(vector);
}

TvmVector *tvm_vector(void) {
    Vector *self = TVM_ALLOCATE(Vector, 1);
    self->vector = (TvmVector){.items = self->first_items, .capacity = FIRST_CAPACITY};
    tvm_pool_defer(clear_vector, self);
    return &self->vector;
}

static void grow_vector(TvmVector *vector) {
    TvmVector grown = {.count = vector->count, .capacity = 4 * vector->capacity};
    grown.items = malloc((size_t)grown.capacity * sizeof(void *));
    if (!grown.items) tvm_raise_out_of_memory();
    memcpy(grown.items, vector->items, (size_t)vector->count * sizeof(void *));
    clear_vector(vector);
    *vector = grown;
}

void tvm_vector_push(TvmVector *vector, const void *item) {
    if (vector->count == vector->capacity) grow_vector(vector);
    vector->items[vector->count++] = (void *)item;
}

int64_t tvm_vector_find(const TvmVector *vector, const void *item) {
    for (int64_t i = 0; i < vector->count; i++) {
        if (vector->items[i] == item) return i;
    }
    return -1;
}

TvmArray *tvm_vector_to_list(const TvmVector *nodes) {
    return tvm_list((TvmNode *const *)nodes->items, nodes->count);
}

TvmVector *tvm_vector_from_list(const TvmArray *list) {
    TvmVector *vector = tvm_vector();
    for (int64_t i = 0; i < list->count; i++)
        tvm_vector_push(vector, tvm_at(list, i));
    return vector;
}

/* ---- Tables: open addressing, at most three quarters full ---- */

typedef struct Slot {
    const void *key;
    const void *value;
    uint64_t hash; /* 0 marks a free slot */
} Slot;

struct TvmTable {
    uint64_t (*hash)(const void *key); /* both are NULL if keys are compared by address */
    bool (*equal)(const void *a, const void *b);
    Slot *slots;
    size_t count, capacity;
    Slot first_slots[FIRST_CAPACITY];
};

static void free_slots(void *resource) {
    TvmTable *table = resource;
    if (table->slots != table->first_slots) free(table->slots);
}

void tvm_table_clear(TvmTable *table) {
    free_slots(table);
    table->slots = memset(table->first_slots, 0, sizeof(table->first_slots));
    table->count = 0;
    table->capacity = FIRST_CAPACITY;
}

TvmTable *tvm_table_keyed(uint64_t (*hash)(const void *key),
                          bool (*equal)(const void *a, const void *b)) {
    TvmTable *table = TVM_ALLOCATE(TvmTable, 1);
    table->hash = hash;
    table->equal = equal;
    table->slots = table->first_slots;
    table->capacity = FIRST_CAPACITY;
    tvm_pool_defer(free_slots, table);
    return table;
}

TvmTable *tvm_table(void) {
    return tvm_table_keyed(NULL, NULL);
}

static uint64_t hash_node_key(const void *key) {
    return tvm_node_hash(key);
}

static bool equal_node_keys(const void *a, const void *b) {
    return tvm_node_equal(a, b);
}

TvmTable *tvm_table_structural(void) {
    return tvm_table_keyed(hash_node_key, equal_node_keys);
}

static uint64_t hash_key(const TvmTable *table, const void *key) {
    uint64_t hash = table->hash ? table->hash(key) : tvm_hash_mix(0, (uintptr_t)key);
    return hash | (uint64_t)1 << 63;
}

/* The key's slot, or the free one where it would go. */
static Slot *find_slot(const TvmTable *table, const void *key, uint64_t hash) {
    for (size_t position = hash;; position++) {
        Slot *slot = &table->slots[position & (table->capacity - 1)];
        if (slot->hash == 0) return slot;
        if (slot->hash != hash) continue;
        if (slot->key == key || (table->equal && table->equal(slot->key, key))) return slot;
    }
}

static void grow_table(TvmTable *table) {
    size_t capacity = table->capacity * (table->capacity < 4096 ? 4 : 2);
    Slot *slots = calloc(capacity, sizeof(Slot));
    if (!slots) tvm_raise_out_of_memory();
    for (size_t i = 0; i < table->capacity; i++) {
        size_t position = table->slots[i].hash;
        if (position == 0) continue;
        while (slots[position & (capacity - 1)].hash)
            position++;
        slots[position & (capacity - 1)] = table->slots[i];
    }
    free_slots(table);
    table->slots = slots;
    table->capacity = capacity;
}

void *tvm_table_get(const TvmTable *table, const void *key) {
    return (void *)find_slot(table, key, hash_key(table, key))->value;
}

void tvm_table_set(TvmTable *table, const void *key, const void *value) {
    if (4 * table->count >= 3 * table->capacity) grow_table(table);
    uint64_t hash = hash_key(table, key);
    Slot *slot = find_slot(table, key, hash);
    if (slot->hash == 0) {
        *slot = (Slot){.key = key, .hash = hash};
        table->count++;
    }
    slot->value = value;
}

static uint64_t hash_text(const void *key) {
    uint64_t hash = 0;
    for (const unsigned char *byte = key; *byte; byte++)
        hash = tvm_hash_mix(hash, *byte);
    return hash;
}

static bool equal_texts(const void *a, const void *b) {
    return strcmp(a, b) == 0;
}

TvmTable *tvm_table_of_texts(void) {
    return tvm_table_keyed(hash_text, equal_texts);
}
