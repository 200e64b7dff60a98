/* csrc/device/addresses.c: an address is a mark, a place in one table, and an offset. */
#include "device/addresses.h"

#include "runtime/memory.h"

#include <string.h>

enum { OFFSET_BITS = 37, MOST_BUFFERS = 1 << 18, FEWEST_BUFFERS = 64 };

/* Not canonical on x86-64, and the kernel's on AArch64 whatever its top byte. */
static const uint64_t MARK = UINT64_C(0x4080) << 48;

typedef struct Entry {
    TvmBuffer buffer;
    int32_t users; /* 0 if it is free */
    int32_t next_free;
    bool is_foreign;
} Entry;

static TvmLock lock;
static Entry *entries;
static int32_t capacity, first_free; /* `capacity` ends the list of free ones */
static uint64_t latest_serial;

static char *address_of(int32_t place) {
    return (char *)(uintptr_t)(MARK | (uint64_t)place << OFFSET_BITS); /* NOLINT(*-int-to-ptr) */
}

static uint64_t place_of(const char *address) {
    return ((uintptr_t)address ^ MARK) >> OFFSET_BITS;
}

static TvmStatus grow(void) {
    if (sizeof(void *) < sizeof MARK) return tvm_fail("devices need a 64-bit program");
    if (capacity == MOST_BUFFERS) return tvm_fail("there are already %d buffers", MOST_BUFFERS);
    int32_t count = capacity ? 2 * capacity : FEWEST_BUFFERS;
    Entry *larger = tvm_memory_allocate((size_t)count, sizeof(Entry));
    if (!larger) return TVM_FAILED;
    if (entries) memcpy(larger, entries, (size_t)capacity * sizeof(Entry));
    tvm_free(entries);
    for (entries = larger; capacity < count; capacity++) {
        entries[capacity].next_free = capacity + 1;
    }
    return TVM_OK;
}

static char *add(TvmBuffer buffer, bool is_foreign) {
    if (first_free == capacity && grow()) return NULL;
    int32_t place = first_free;
    first_free = entries[place].next_free;
    buffer.serial = ++latest_serial;
    entries[place] = (Entry){buffer, 1, 0, is_foreign};
    return address_of(place);
}

static char *share(TvmBuffer buffer) {
    for (int32_t place = 0; place < capacity; place++) {
        Entry *entry = &entries[place];
        if (entry->buffer.handle != buffer.handle || entry->buffer.device != buffer.device)
            continue;
        if (entry->is_foreign && buffer.bytes > entry->buffer.bytes) {
            entry->buffer.bytes = buffer.bytes;
        }
        entry->users++;
        return address_of(place);
    }
    return add(buffer, true);
}

char *tvm_address_add(TvmBuffer buffer) {
    tvm_lock(&lock);
    char *address = add(buffer, false);
    tvm_unlock(&lock);
    return address;
}

char *tvm_address_share(TvmBuffer buffer) {
    tvm_lock(&lock);
    char *address = share(buffer);
    tvm_unlock(&lock);
    return address;
}

void tvm_address_remove(const char *address) {
    int32_t place = (int32_t)place_of(address);
    tvm_lock(&lock);
    if (--entries[place].users == 0) {
        entries[place] = (Entry){.next_free = first_free};
        first_free = place;
    }
    tvm_unlock(&lock);
}

TvmBuffer tvm_address_find(const char *address) {
    uint64_t place = place_of(address);
    tvm_lock(&lock);
    TvmBuffer buffer = place < (uint64_t)capacity ? entries[place].buffer : (TvmBuffer){0};
    tvm_unlock(&lock);
    buffer.offset = (int64_t)((uintptr_t)address & ((UINT64_C(1) << OFFSET_BITS) - 1));
    return buffer.device && buffer.offset <= buffer.bytes ? buffer : (TvmBuffer){0};
}
