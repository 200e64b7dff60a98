/* csrc/arith/state.c: the analyzer's memory, and the trail that undoes facts as scopes end. */
#include "arith/state.h"

#include <stdlib.h>

#include "ir/error.h"

enum { BLOCK_SIZE = 16384 };

typedef struct Undo {
    TvmContext context;
    TvmAtom *atom;
    TvmRange known;
    bool has_own_range;
} Undo;

static void free_analyzer(void *resource) {
    TvmAnalyzer *analyzer = resource;
    for (int64_t i = 0; i < analyzer->kept->count; i++)
        tvm_object_release(analyzer->kept->items[i]);
    for (int64_t i = 0; i < analyzer->blocks->count; i++)
        free(analyzer->blocks->items[i]);
}

TvmAnalyzer *tvm_analyzer(void) {
    TvmAnalyzer *analyzer = TVM_ALLOCATE(TvmAnalyzer, 1);
    analyzer->blocks = tvm_vector();
    analyzer->kept = tvm_vector();
    analyzer->trail = tvm_vector();
    analyzer->atoms_by_address = tvm_table();
    analyzer->atoms_by_structure = tvm_table_structural();
    analyzer->summaries = tvm_table();
    analyzer->forms = tvm_table();
    analyzer->context.epoch = analyzer->epoch_count = 1;
    tvm_pool_defer(free_analyzer, analyzer);
    return analyzer;
}

void *tvm_analyzer_allocate(TvmAnalyzer *analyzer, size_t size) {
    size = (size + sizeof(int64_t) - 1) / sizeof(int64_t) * sizeof(int64_t);
    if (size > analyzer->free_size) {
        size_t block_size = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        char *block = calloc(1, block_size);
        if (!block) tvm_raise_out_of_memory();
        tvm_vector_push(analyzer->blocks, block);
        analyzer->free_space = block;
        analyzer->free_size = block_size;
    }
    void *memory = analyzer->free_space;
    analyzer->free_space += size;
    analyzer->free_size -= size;
    return memory;
}

TvmNode *tvm_analyzer_keep(TvmAnalyzer *analyzer, TvmNode *node) {
    tvm_vector_push(analyzer->kept, node);
    return tvm_object_retain(node);
}

void tvm_analyzer_save(TvmAnalyzer *analyzer, TvmAtom *atom) {
    Undo *undo = tvm_analyzer_allocate(analyzer, sizeof(Undo));
    *undo = (Undo){.context = analyzer->context, .atom = atom};
    if (atom) {
        undo->known = atom->known;
        undo->has_own_range = atom->has_own_range;
    }
    tvm_vector_push(analyzer->trail, undo);
}

void tvm_analyzer_advance(TvmAnalyzer *analyzer, TvmAtom *atom) {
    tvm_analyzer_save(analyzer, atom);
    analyzer->context.epoch = ++analyzer->epoch_count;
}

size_t tvm_analyzer_enter(TvmAnalyzer *analyzer) {
    return (size_t)analyzer->trail->count;
}

void tvm_analyzer_leave(TvmAnalyzer *analyzer, size_t scope) {
    TvmVector *trail = analyzer->trail;
    while ((size_t)trail->count > scope) {
        const Undo *undo = trail->items[--trail->count];
        analyzer->context = undo->context;
        if (!undo->atom) continue;
        undo->atom->known = undo->known;
        undo->atom->has_own_range = undo->has_own_range;
        undo->atom->range_epoch = 0;
    }
}
