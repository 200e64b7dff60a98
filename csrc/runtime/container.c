/* csrc/runtime/container.c: strings, arrays and maps. Each is one block, contents included. */
#include "runtime/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An object of `header_size` bytes with `count` items after it. */
static void *container_new(int32_t type, void (*deleter)(void *self, int flags), size_t header_size,
                           int64_t count, size_t item_size) {
    if (count < 0 || (uint64_t)count > (PTRDIFF_MAX - header_size) / item_size) {
        tvm_fail("%s: %" PRId64 " is not a possible size", tvm_type_name(type), count);
        return NULL;
    }
    return tvm_object_new(header_size + (size_t)count * item_size, type, deleter);
}

/* ---- Strings ---- */

static void delete_string(void *self, int flags) {
    (void)flags;
    tvm_free(self);
}

TvmString *tvm_string_new(const char *data, size_t size) {
    TvmString *string =
        container_new(TVM_TYPE_STRING, delete_string, sizeof(TvmString) + 1, (int64_t)size, 1);
    if (!string) return NULL;
    if (size > 0) memcpy(string + 1, data, size);
    string->data = (const char *)(string + 1);
    string->size = size;
    return string;
}

int tvm_string_compare(const TvmString *a, const TvmString *b) {
    int order = memcmp(a->data, b->data, a->size < b->size ? a->size : b->size);
    return order != 0 ? order : (a->size > b->size) - (a->size < b->size);
}

/* ---- Arrays ---- */

static void delete_array(void *self, int flags) {
    (void)flags;
    TvmArray *array = self;
    for (int64_t i = 0; i < array->count; i++) {
        tvm_value_release(array->items[i]);
    }
    tvm_free(self);
}

TvmArray *tvm_array_new(const TvmValue *items, int64_t count) {
    TvmArray *array =
        container_new(TVM_TYPE_ARRAY, delete_array, sizeof(TvmArray), count, sizeof(TvmValue));
    if (!array) return NULL;
    array->items = (TvmValue *)(array + 1);
    array->count = count;
    for (int64_t i = 0; items && i < count; i++) {
        array->items[i] = tvm_value_retain(items[i]);
    }
    return array;
}

/* ---- Maps ---- */

typedef struct Entry {
    TvmString *key;
    int64_t position;
} Entry;

static int compare_entries(const void *first, const void *second) {
    const Entry *a = first, *b = second;
    int order = tvm_string_compare(a->key, b->key);
    return order != 0 ? order : (a->position > b->position) - (a->position < b->position);
}

static void delete_map(void *self, int flags) {
    (void)flags;
    TvmMap *map = self;
    for (int64_t i = 0; i < map->count; i++) {
        tvm_object_release(map->keys[i]);
        tvm_value_release(map->values[i]);
    }
    tvm_free(self);
}

TvmMap *tvm_map_new(TvmString *const *keys, const TvmValue *values, int64_t count) {
    TvmMap *map = container_new(TVM_TYPE_MAP, delete_map, sizeof(TvmMap), count,
                                sizeof(TvmValue) + sizeof(TvmString *));
    Entry *entries = map ? tvm_memory_allocate((size_t)count, sizeof(Entry)) : NULL;
    if (!entries) {
        tvm_object_release(map);
        return NULL;
    }
    for (int64_t i = 0; i < count; i++) {
        entries[i] = (Entry){.key = keys[i], .position = i};
    }
    qsort(entries, (size_t)count, sizeof(Entry), compare_entries);

    map->values = (TvmValue *)(map + 1);
    map->keys = (TvmString **)(map->values + count);
    for (int64_t i = 0; i < count; i++) {
        if (i + 1 < count && tvm_string_compare(entries[i].key, entries[i + 1].key) == 0) continue;
        map->keys[map->count] = tvm_object_retain(entries[i].key);
        map->values[map->count++] = tvm_value_retain(values[entries[i].position]);
    }
    tvm_free(entries);
    return map;
}

static int compare_to_key(const void *wanted, const void *key) {
    return tvm_string_compare(wanted, *(TvmString *const *)key);
}

TvmValue tvm_map_get(const TvmMap *map, const char *key) {
    TvmString wanted = {.data = key, .size = strlen(key)};
    TvmString **found = (TvmString **)bsearch(&wanted, (const void *)map->keys, (size_t)map->count,
                                              sizeof(TvmString *), compare_to_key);
    return found ? map->values[found - map->keys] : tvm_value_none();
}
