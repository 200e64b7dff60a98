/* csrc/runtime/module/module.h: loading what `export` wrote.
 *
 * A module holds its own copy of the code and the weights, and is read-only. What is made from its
 * parts keeps them alive. Release it with tvm_object_release. */
#ifndef TVM_RUNTIME_MODULE_MODULE_H
#define TVM_RUNTIME_MODULE_MODULE_H

#include "runtime/kernel.h"
#include "tvm/runtime.h"

/* lua/tvm/standalone/linked.lua writes this layout. */
struct TvmLinked {
    uint64_t size;
    const void *bytes;             /* a module whose variants have no libraries */
    const TvmKernelEntry *kernels; /* one for each symbol of each variant in turn */
};

/* The file at `path`, unless `bytes` is set. With bytes, a path only says where they came from. */
typedef struct TvmSource {
    const char *path;
    const void *bytes;
    size_t size;
    const TvmKernelEntry *linked_kernels; /* if set, they and the bytes are part of the program */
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

static inline TvmSource tvm_bytes_source(const void *bytes, size_t size) {
    return (TvmSource){.bytes = bytes ? bytes : "", .size = bytes ? size : 0};
}

static inline TvmSource tvm_linked_source(const TvmLinked *linked) {
    return (TvmSource){
        .bytes = linked->bytes, .size = (size_t)linked->size, .linked_kernels = linked->kernels};
}

TVM_API int32_t tvm_module_type(void);

/* Weights that were exported apart are taken from the module's folder, if they are there. */
TVM_API TvmModule *tvm_module_open(const TvmSource *source);
/* A module with the same code, and the weights of another export of the same network. */
TVM_API TvmModule *tvm_module_with_weights(const TvmModule *module, const TvmSource *weights);

/* With those weights, unless that is NULL. It fails if it would have none. */
TVM_API TvmModule *tvm_module_load(const TvmSource *source, const TvmSource *weights);

#endif
