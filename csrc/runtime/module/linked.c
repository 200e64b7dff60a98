/* csrc/runtime/module/linked.c: models and kernels from exports that the program is linked with. */
#include "runtime/instance.h"
#include "runtime/model/model.h"
#include "runtime/module/module.h"

#include <string.h>

static bool is_of_kind(const TvmModule *module, const char *kind) {
    for (int64_t i = 0; i < module->notes->count; i++) {
        if (strcmp(module->notes->keys[i]->data, "kind") != 0) continue;
        TvmValue value = module->notes->values[i];
        return value.type == TVM_TYPE_STRING &&
               strcmp(((const TvmString *)value.as_object)->data, kind) == 0;
    }
    return false;
}

/* The caller owns the result. */
static void *first_part(const TvmLinked *linked, const char *kind) {
    TvmSource source = tvm_linked_source(linked);
    TvmModule *module = tvm_module_open(&source);
    void *part = NULL;
    if (module && is_of_kind(module, kind))
        part = tvm_object_retain(module->parts->items[0].as_object);
    else if (module)
        tvm_fail("the linked export is not a %s", kind);
    tvm_object_release(module);
    return part;
}

TvmModel *tvm_model_load_linked(const TvmLinked *linked) {
    TvmObject *compiled = first_part(linked, "model");
    TvmModel *model = compiled ? tvm_model_new(compiled) : NULL;
    tvm_object_release(compiled);
    return model;
}

TvmFunction *tvm_kernel_load_linked(const TvmLinked *linked) {
    TvmExecutable *executable = first_part(linked, "kernel");
    TvmInstance *instance = executable ? tvm_instance_new(executable) : NULL;
    TvmFunction *function = instance ? tvm_instance_function_new(instance) : NULL;
    tvm_object_release(instance);
    tvm_object_release(executable);
    return function;
}
