/* csrc/contrib/dnnl_library.c: opening oneDNN, which starts threads of its own, on first use. */
#include "contrib/dnnl_library.h"

#include "ir/error.h"
#include "ir/pool.h"
#include "runtime/platform.h"

#include <pthread.h>
#include <stdio.h>

static Dnnl dnnl;
static char failure[512];

static bool find_functions(void *library) {
#define FIND(Result, name, ...)                                                                    \
    dnnl.name = tvm_platform_find_symbol(library, "dnnl_" #name);                                  \
    is_complete = is_complete && dnnl.name;
    bool is_complete = true;
    DNNL_FUNCTIONS(FIND)
#undef FIND
    return is_complete;
}

static bool make_shared_objects(void) {
    void *after = NULL;
    bool has_failed = dnnl.engine_create(&dnnl.engine, DNNL_CPU, 0) ||
                      dnnl.post_ops_create(&after) ||
                      dnnl.post_ops_append_eltwise(after, 1, DNNL_RELU, 0, 0) ||
                      dnnl.primitive_attr_create(&dnnl.with_relu) ||
                      dnnl.primitive_attr_set_post_ops(dnnl.with_relu, after);
    dnnl.post_ops_destroy(after);
    if (has_failed) tvm_fail("it has no engine for this processor");
    return !has_failed;
}

static void open_library(void) {
    void *library = tvm_platform_open_library("libdnnl.so.2");
    if (library && find_functions(library) && make_shared_objects()) return;
    (void)snprintf(failure, sizeof failure, "%s", tvm_error_message());
}

const Dnnl *tvm_dnnl(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    if (failure[0]) tvm_raise("dnnl needs oneDNN 2; install the package libdnnl2 (%s)", failure);
    return &dnnl;
}

void tvm_dnnl_check(int status, const char *action) {
    if (status) tvm_raise("dnnl: cannot %s: %s", action, dnnl.status2str(status));
}

typedef struct Owned {
    void *object;
    int (*destroy)(void *);
} Owned;

static void destroy_owned(void *resource) {
    const Owned *owned = resource;
    owned->destroy(owned->object);
}

void *tvm_dnnl_adopt(void *object, int (*destroy)(void *)) {
    Owned *owned = TVM_ALLOCATE(Owned, 1);
    *owned = (Owned){object, destroy};
    tvm_pool_defer(destroy_owned, owned);
    return object;
}
