/* csrc/device/pool.c: device memory for tensors.
 *
 * Drivers allocate slowly, some allow only 4,096 allocations, and freeing waits for the device. So
 * small pieces are cut from slabs that stay, and a few large blocks are kept for reuse. Work on
 * the default stream is in order, so a piece may be reused before its last work is finished. */
#include "device/device.h"

#include "device/addresses.h"
#include "runtime/memory.h"

#include <inttypes.h>

enum { SMALLEST_SHIFT = 8, LARGEST_SHIFT = 16, SLAB_BYTES = 1 << 20, PIECES_PER_SLAB = 256 };
enum { MOST_KEPT_BLOCKS = 64, MOST_KEPT_BYTES = 256 << 20 };

typedef struct Piece {
    struct Piece *next;
    TvmBlock block;
} Piece;

typedef struct Slab {
    struct Slab *next;
    TvmBlock block;
    Piece pieces[];
} Slab;

typedef struct TvmPool {
    TvmLock lock;
    Slab *slabs;
    Piece *small[LARGEST_SHIFT + 1]; /* free pieces, by the power of two of their size */
    Piece *kept;                     /* free blocks, the latest first */
} Pool;

typedef struct Lease {
    TvmObject object;
    TvmDevice *device;
    Piece *piece;
} Lease;

/* ---- The driver's blocks ---- */

void tvm_block_free(TvmDevice *device, TvmBlock *block) {
    if (block->host && device->driver->stages_on_host)
        tvm_free(block->host);
    else if (block->address && tvm_device_is_usable(device))
        device->driver->free(device, block);
    *block = (TvmBlock){0};
}

/* Frees the kept blocks that are past the limits. */
static void trim(TvmDevice *device, int most_blocks) {
    Pool *pool = device->pool;
    tvm_lock(&pool->lock);
    Piece **link = &pool->kept;
    for (int64_t room = MOST_KEPT_BYTES; *link && most_blocks-- > 0; link = &(*link)->next) {
        room -= (*link)->block.bytes;
        if (room < 0) break;
    }
    Piece *surplus = *link;
    *link = NULL;
    tvm_unlock(&pool->lock);
    if (surplus) (void)tvm_device_settle(device); /* a device that is lost does no more work */
    for (Piece *next; surplus; surplus = next) {
        next = surplus->next;
        tvm_block_free(device, &surplus->block);
        tvm_free(surplus);
    }
}

static TvmStatus allocate(TvmDevice *device, TvmBlock *block, int64_t bytes, bool is_staging) {
    int64_t limit = device->driver->has_handles ? TVM_MAX_BUFFER_BYTES : INT64_MAX;
    if (!is_staging && device->info.memory_bytes < limit) limit = device->info.memory_bytes;
    if (bytes > limit) return tvm_fail("it can hold %" PRId64, limit);
    *block = (TvmBlock){.bytes = bytes};
    if (is_staging && device->driver->stages_on_host) {
        size_t size = (size_t)tvm_round_up(bytes, TVM_ALIGNMENT); /* a copy may take whole words */
        block->address = block->host = tvm_memory_allocate_aligned(size);
        return block->address ? TVM_OK : TVM_FAILED;
    }
    if (device->driver->allocate(device, block, is_staging) == TVM_OK) return TVM_OK;
    trim(device, 0);
    return device->driver->allocate(device, block, is_staging);
}

static TvmStatus fail_memory(const TvmDevice *device, int64_t bytes) {
    char name[TVM_DEVICE_TEXT_SIZE];
    return tvm_fail("out of memory on %s: cannot allocate %" PRId64 " bytes: %s",
                    tvm_device_text(device->info.device, name), bytes, tvm_error_message());
}

TvmStatus tvm_block_reserve(TvmDevice *device, TvmBlock *block, int64_t bytes, bool is_staging) {
    if (bytes <= block->bytes) return TVM_OK;
    tvm_block_free(device, block);
    if (allocate(device, block, bytes, is_staging) == TVM_OK) return TVM_OK;
    *block = (TvmBlock){0};
    return fail_memory(device, bytes);
}

/* ---- Pieces ---- */

static bool is_small(int64_t bytes) {
    return bytes <= 1 << LARGEST_SHIFT;
}

static Piece **list_for(Pool *pool, int64_t bytes) {
    return is_small(bytes) ? &pool->small[__builtin_ctzll((uint64_t)bytes)] : &pool->kept;
}

/* A power of two if it is small, and otherwise within a sixteenth, so that sizes recur. */
static int64_t rounded_size(const TvmDevice *device, int64_t bytes) {
    int64_t size =
        device->alignment > 1 << SMALLEST_SHIFT ? device->alignment : 1 << SMALLEST_SHIFT;
    while (size < bytes && is_small(2 * size))
        size *= 2;
    if (size >= bytes || bytes > MOST_KEPT_BYTES)
        return tvm_round_up(bytes > size ? bytes : 1, size);
    return tvm_round_up(bytes, (INT64_C(1) << (63 - __builtin_clzll((uint64_t)bytes))) / 16);
}

static void put_back(Pool *pool, Piece *piece) {
    tvm_lock(&pool->lock);
    Piece **list = list_for(pool, piece->block.bytes);
    piece->next = *list;
    *list = piece;
    tvm_unlock(&pool->lock);
}

static Piece *find_free(Pool *pool, int64_t bytes) {
    tvm_lock(&pool->lock);
    Piece **link = list_for(pool, bytes);
    while (*link && (*link)->block.bytes != bytes)
        link = &(*link)->next;
    Piece *piece = *link;
    if (piece) *link = piece->next;
    tvm_unlock(&pool->lock);
    return piece;
}

static Piece *cut_slab(TvmDevice *device, int64_t bytes) {
    int64_t count = SLAB_BYTES / bytes < PIECES_PER_SLAB ? SLAB_BYTES / bytes : PIECES_PER_SLAB;
    Slab *slab = tvm_memory_allocate(1, sizeof(Slab) + (size_t)count * sizeof(Piece));
    if (!slab || tvm_block_reserve(device, &slab->block, count * bytes, false)) {
        tvm_free(slab);
        return NULL;
    }
    for (int64_t i = count - 1; i >= 0; i--) {
        slab->pieces[i].block = (TvmBlock){slab->block.address + i * bytes, NULL, bytes};
        if (i > 0) put_back(device->pool, &slab->pieces[i]);
    }
    tvm_lock(&device->pool->lock);
    slab->next = device->pool->slabs;
    device->pool->slabs = slab;
    tvm_unlock(&device->pool->lock);
    return slab->pieces;
}

static Piece *take_piece(TvmDevice *device, int64_t bytes) {
    Piece *piece = find_free(device->pool, bytes);
    if (piece) return piece;
    if (is_small(bytes)) return cut_slab(device, bytes);
    piece = tvm_memory_allocate(1, sizeof(Piece));
    if (piece && tvm_block_reserve(device, &piece->block, bytes, false) == TVM_OK) return piece;
    tvm_free(piece);
    return NULL;
}

static void delete_lease(void *self, int flags) {
    (void)flags;
    Lease *lease = self;
    if (lease->piece) {
        int64_t bytes = lease->piece->block.bytes;
        tvm_memory_count(-bytes);
        if (lease->device->streams) (void)tvm_device_settle(lease->device);
        put_back(lease->device->pool, lease->piece);
        if (!is_small(bytes)) trim(lease->device, MOST_KEPT_BLOCKS);
    }
    tvm_object_release(lease->device);
    tvm_free(self);
}

TvmObject *tvm_pool_take(TvmDevice *device, int64_t bytes, char **address) {
    Lease *lease = tvm_object_new(sizeof(Lease), TVM_TYPE_FIRST_OBJECT, delete_lease);
    if (!lease) return NULL;
    lease->device = tvm_object_retain(device);
    bool is_possible = bytes <= device->info.memory_bytes;
    lease->piece = take_piece(device, is_possible ? rounded_size(device, bytes) : bytes);
    if (!lease->piece) {
        tvm_object_release(lease);
        return NULL;
    }
    tvm_memory_count(lease->piece->block.bytes);
    *address = lease->piece->block.address;
    return &lease->object;
}

TvmStatus tvm_pool_open(TvmDevice *device) {
    device->pool = tvm_memory_allocate(1, sizeof(Pool));
    return device->pool ? TVM_OK : TVM_FAILED;
}

void tvm_pool_close(TvmDevice *device) {
    if (!device->pool) return;
    trim(device, 0);
    for (Slab *slab = device->pool->slabs, *next; slab; slab = next) {
        next = slab->next;
        tvm_block_free(device, &slab->block);
        tvm_free(slab);
    }
    tvm_free(device->pool);
}
