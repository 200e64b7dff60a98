/* csrc/codegen/sharing.c: which values that a back end has emitted it may use again. */
#include "codegen/sharing.h"

#include "ir/expr.h"
#include "ir/visit.h"

typedef struct Region {
    struct Region *outer;
    bool is_open;
} Region;

typedef struct Emitted {
    void *value;
    const Region *region;
} Emitted;

struct TvmSharing {
    Region *region;
    TvmTable *emitted;
    TvmTable *bound_in; /* the region of each variable's latest Bind */
    TvmTable *reads_memory;
};

TvmSharing *tvm_sharing(void) {
    TvmSharing *sharing = TVM_ALLOCATE(TvmSharing, 1);
    *sharing = (TvmSharing){NULL, tvm_table(), tvm_table(), tvm_table()};
    return sharing;
}

void tvm_sharing_open(TvmSharing *sharing) {
    Region *region = TVM_ALLOCATE(Region, 1);
    *region = (Region){.outer = sharing->region, .is_open = true};
    sharing->region = region;
}

void tvm_sharing_close(TvmSharing *sharing) {
    sharing->region->is_open = false;
    sharing->region = sharing->region->outer;
}

void *tvm_sharing_find(const TvmSharing *sharing, const TvmExpr *expr) {
    const Emitted *emitted = tvm_table_get(sharing->emitted, expr);
    return emitted && emitted->region->is_open ? emitted->value : NULL;
}

void tvm_sharing_remember(TvmSharing *sharing, const TvmExpr *expr, void *value) {
    Emitted *emitted = TVM_ALLOCATE(Emitted, 1);
    *emitted = (Emitted){value, sharing->region};
    tvm_table_set(sharing->emitted, expr, emitted);
}

/* A Bind opens no region, or what its body shares with the rest would be emitted for each. */
void tvm_sharing_bind(TvmSharing *sharing, const TvmExpr *var) {
    const Region *earlier = tvm_table_get(sharing->bound_in, var);
    if (earlier && earlier->is_open) tvm_table_clear(sharing->emitted);
    tvm_table_set(sharing->bound_in, var, sharing->region);
}

typedef struct ReadSearch {
    TvmSharing *sharing;
    bool found;
} ReadSearch;

static void search_child(TvmNode *child, void *data) {
    ReadSearch *search = data;
    search->found = search->found || tvm_sharing_reads_memory(search->sharing, child);
}

bool tvm_sharing_reads_memory(TvmSharing *sharing, const TvmExpr *expr) {
    static const bool answers[] = {false, true};
    if (expr->has_calls) return true;
    if (TVM_IS(Load, expr) || tvm_is_call(expr, TVM_CALL_CHECKED_INDEX)) return true;
    const bool *known = tvm_table_get(sharing->reads_memory, expr);
    if (known) return *known;
    ReadSearch search = {sharing, false};
    tvm_visit_children(expr, search_child, &search);
    tvm_table_set(sharing->reads_memory, expr, &answers[search.found]);
    return search.found;
}
