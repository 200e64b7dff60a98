/* csrc/runtime/arena.c: plan the arena by playing the program's steps against an allocator.
 *
 * Blocks tile the arena in address order, and free neighbours merge. Free blocks are listed by the
 * power of two of their size, most recently freed first, since those are still in the cache. A
 * tensor takes the best fit among the first few of the first list that has one.
 *
 * Each thread tends to get the same part of every tensor. Were a block cut up anew, a thread would
 * write lines that another's cache holds, at several times the cost. So for threads, blocks of a
 * size that caches hold are kept whole, for later tensors of that very size. */
#include "runtime/arena.h"

enum { SIZE_CLASSES = 64, CANDIDATES = 8 };
enum { SMALLEST_KEPT = 32 << 10, LARGEST_KEPT = 4 << 20, MOST_BYTES_KEPT = 16 << 20 };

typedef struct TvmArenaBlock {
    int64_t offset, size;
    bool is_free, is_kept;
    struct TvmArenaBlock *below, *above; /* by address */
    struct TvmArenaBlock *newer, *older; /* among the free blocks of its class */
} Block;

typedef struct Planner {
    Block *unused; /* placing a tensor takes at most one */
    Block *top;
    Block *newest[SIZE_CLASSES];
    Block *idle;          /* kept blocks that hold no tensor, through `older` */
    int64_t room_to_keep; /* which also bounds that list */
} Planner;

static int class_of(int64_t size) {
    return 63 - __builtin_clzll((unsigned long long)size);
}

static void list_as_free(Planner *planner, Block *block) {
    Block **newest = &planner->newest[class_of(block->size)];
    block->is_free = true;
    block->newer = NULL;
    block->older = *newest;
    if (*newest) (*newest)->newer = block;
    *newest = block;
}

static void unlist(Planner *planner, Block *block) {
    block->is_free = false;
    if (block->older) block->older->newer = block->newer;
    if (block->newer) {
        block->newer->older = block->older;
    } else {
        planner->newest[class_of(block->size)] = block->older;
    }
}

static void link_above(Planner *planner, Block *below, Block *above) {
    if (below) below->above = above;
    if (above) {
        above->below = below;
    } else {
        planner->top = below;
    }
}

static Block *insert_above(Planner *planner, Block *below, int64_t size) {
    Block *block = planner->unused++;
    *block = (Block){.offset = below ? below->offset + below->size : 0, .size = size};
    link_above(planner, block, below ? below->above : NULL);
    link_above(planner, below, block);
    return block;
}

static Block *find_free(const Planner *planner, int64_t size) {
    Block *best = NULL;
    for (int class = class_of(size); class < SIZE_CLASSES && !best; class ++) {
        Block *block = planner->newest[class];
        for (int seen = 0; block && seen < CANDIDATES; seen++, block = block->older) {
            if (block->size >= size && (!best || block->size < best->size)) best = block;
        }
    }
    return best;
}

static Block *take(Planner *planner, int64_t size) {
    Block *block = find_free(planner, size);
    if (!block && planner->top && planner->top->is_free) block = planner->top; /* it can grow */
    if (!block) return insert_above(planner, planner->top, size);
    unlist(planner, block);
    int64_t spare = block->size - size;
    block->size = size;
    if (spare > 0) list_as_free(planner, insert_above(planner, block, spare));
    return block;
}

static Block *take_kept(Planner *planner, int64_t size) {
    for (Block **link = &planner->idle; *link; link = &(*link)->older) {
        Block *block = *link;
        if (block->size != size) continue;
        *link = block->older;
        return block;
    }
    Block *block = take(planner, size);
    block->is_kept = size >= SMALLEST_KEPT && size <= LARGEST_KEPT && size <= planner->room_to_keep;
    if (block->is_kept) planner->room_to_keep -= size;
    return block;
}

static void absorb_above(Planner *planner, Block *block) {
    block->size += block->above->size;
    link_above(planner, block, block->above->above);
}

static void release(Planner *planner, Block *block) {
    if (block->is_kept) {
        block->older = planner->idle;
        planner->idle = block;
        return;
    }
    if (block->above && block->above->is_free) {
        unlist(planner, block->above);
        absorb_above(planner, block);
    }
    if (block->below && block->below->is_free) {
        block = block->below;
        unlist(planner, block);
        absorb_above(planner, block);
    }
    list_as_free(planner, block);
}

size_t tvm_arena_workspace_bytes(const TvmProgram *program) {
    return (size_t)program->tensor_count * sizeof(Block);
}

int64_t tvm_arena_plan(const TvmProgram *program, TvmArenaRegion *regions, void *workspace,
                       bool has_threads) {
    Planner planner = {.unused = workspace, .room_to_keep = has_threads ? MOST_BYTES_KEPT : 0};
    const int32_t *dying = program->release_order;
    for (int32_t i = 0; i < program->tensor_count; i++) {
        /* This stops at tensor i at the latest, as none dies before it is born. */
        for (; program->tensors[*dying].last_step < program->tensors[i].first_step; dying++) {
            if (regions[*dying].block) release(&planner, regions[*dying].block);
        }
        TvmArenaRegion *region = &regions[i];
        region->block = region->size ? take_kept(&planner, region->size) : NULL;
        region->offset = region->block ? region->block->offset : 0;
    }
    return planner.top ? planner.top->offset + planner.top->size : 0;
}
