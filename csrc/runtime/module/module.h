/* csrc/runtime/module/module.h: loading what `export` wrote.
 *
 * A module holds its own copy of the code and the weights, and is read-only. What is made from its
 * parts keeps them alive. Release it with tvm_object_release. */
#ifndef TVM_RUNTIME_MODULE_MODULE_H
#define TVM_RUNTIME_MODULE_MODULE_H

#include "tvm/runtime.h"

/* The file at `path`, unless `bytes` is set. With bytes, a path only says where they came from. */
typedef struct TvmSource {
    const char *path;
    const void *bytes;
    size_t size;
} TvmSource;

typedef struct TvmModule {
    TvmObject object;
    /* A model's TvmExecutable or TvmBytecode; or a kernel's executable for compact tensors, and
     * then the one for padded rows. */
    TvmArray *parts;
    TvmMap *notes;       /* "kind" is "model" or "kernel"; docs/module-format.md has the rest */
    const char *variant; /* the name of the one that was picked */
    /* The file of weights that it names and lacks. If that is not NULL, no part may be run. */
    const char *missing_weights;
    struct TvmModuleCode *code;
} TvmModule;

TVM_API int32_t tvm_module_type(void);

/* Weights that were exported apart are taken from the module's folder, if they are there. */
TVM_API TvmModule *tvm_module_open(const TvmSource *source);
/* A module with the same code, and the weights of another export of the same network. */
TVM_API TvmModule *tvm_module_with_weights(const TvmModule *module, const TvmSource *weights);

/* These two fail if weights are missing. */
TVM_API TvmModule *tvm_module_load(const char *path);
TVM_API TvmModule *tvm_module_load_bytes(const void *bytes, size_t size);

#endif
