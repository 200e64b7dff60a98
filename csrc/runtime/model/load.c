/* csrc/runtime/model/load.c: the calls of tvm/runtime.h that load an exported module. */
#include "runtime/instance.h"
#include "runtime/model/model.h"
#include "runtime/module/module.h"

#include <string.h>

/* The code that it runs, borrowed; NULL, with an error, if the module is NULL or of another kind.
 */
static TvmObject *first_part(const TvmModule *module, const char *kind) {
    if (!module) return NULL;
    TvmValue noted = tvm_map_get(module->notes, "kind");
    const char *held = noted.type == TVM_TYPE_STRING ? ((TvmString *)noted.as_object)->data : "";
    if (strcmp(held, kind) == 0) return module->parts->items[0].as_object;
    tvm_fail("the module holds a %s, not a %s; load it with tvm_%s_load", held, kind, held);
    return NULL;
}

/* These two release the module. */

static TvmModel *model_from(TvmModule *module) {
    const TvmObject *part = first_part(module, "model");
    TvmModel *model = part ? tvm_model_new(part) : NULL;
    tvm_object_release(module);
    return model;
}

static TvmFunction *kernel_from(TvmModule *module) {
    TvmObject *part = first_part(module, "kernel");
    TvmInstance *instance = part ? tvm_instance_new((TvmExecutable *)part) : NULL;
    TvmFunction *kernel = instance ? tvm_instance_function_new(instance) : NULL;
    tvm_object_release(instance);
    tvm_object_release(module);
    return kernel;
}

static TvmModule *load(TvmSource source) {
    return tvm_module_load(&source, NULL);
}

TvmModel *tvm_model_load(const char *path) {
    return model_from(load((TvmSource){.path = path}));
}

TvmModel *tvm_model_load_bytes(const void *bytes, size_t size) {
    return model_from(load(tvm_bytes_source(bytes, size)));
}

TvmModel *tvm_model_load_linked(const TvmLinked *linked) {
    return model_from(load(tvm_linked_source(linked)));
}

TvmModel *tvm_model_load_with_weights(const char *path, const char *weights_path) {
    TvmSource source = {.path = path}, weights = {.path = weights_path};
    return model_from(tvm_module_load(&source, &weights));
}

TvmModel *tvm_model_load_bytes_with_weights(const void *bytes, size_t size, const void *weights,
                                            size_t weights_size) {
    TvmSource source = tvm_bytes_source(bytes, size);
    TvmSource apart = tvm_bytes_source(weights, weights_size);
    return model_from(tvm_module_load(&source, &apart));
}

TvmFunction *tvm_kernel_load(const char *path) {
    return kernel_from(load((TvmSource){.path = path}));
}

TvmFunction *tvm_kernel_load_bytes(const void *bytes, size_t size) {
    return kernel_from(load(tvm_bytes_source(bytes, size)));
}

TvmFunction *tvm_kernel_load_linked(const TvmLinked *linked) {
    return kernel_from(load(tvm_linked_source(linked)));
}
