/* csrc/runtime/module/module.c: pick a variant, load its code, and join it with weights. */
#include "runtime/memory.h"
#include "runtime/module/processor.h"
#include "runtime/module/reader.h"
#include "runtime/platform.h"

#include <stdio.h>
#include <string.h>

/* What all modules with the same code share. */
typedef struct TvmModuleCode {
    TvmObject object;
    TvmExecutable *storage; /* owns the manifest's arrays */
    TvmManifest manifest;
    const TvmVariant *variant;
    TvmImage *image;
    TvmKernelEntry *kernels;
    uint8_t *parts;
    const TvmKernelEntry *linked_kernels; /* of all variants, if the program was linked with them */
} Code;

/* All that a module's executables point into. */
typedef struct Contents {
    TvmObject object;
    Code *code;
    const char *weights;
    char *own_weights; /* the same, unless they are part of the program */
    TvmExecutable *storage;
} Contents;

static int32_t module_type, inner_type;

__attribute__((constructor)) static void register_module_types(void) {
    static const TvmTypeInfo module = {.name = "LoadedModule"}, inner = {.name = "ModuleContents"};
    module_type = tvm_type_register(-1, &module);
    inner_type = tvm_type_register(-1, &inner);
}

int32_t tvm_module_type(void) {
    return module_type;
}

static void delete_code(void *self, __attribute__((unused)) int flags) {
    Code *code = self;
    if (code->image) tvm_platform_close_image(code->image);
    tvm_value_release(code->manifest.notes);
    tvm_object_release(code->storage);
    tvm_free(code->kernels);
    tvm_free(code->parts);
    tvm_free(self);
}

static void delete_contents(void *self, __attribute__((unused)) int flags) {
    Contents *contents = self;
    tvm_object_release(contents->code);
    tvm_object_release(contents->storage);
    tvm_free(contents->own_weights);
    tvm_free(self);
}

static void delete_module(void *self, __attribute__((unused)) int flags) {
    TvmModule *module = self;
    tvm_object_release(module->parts);
    tvm_object_release(module->code);
    tvm_free(self);
}

/* ---- Code ---- */

static const char *missing_feature(const TvmVariant *variant) {
    for (int32_t i = 0; i < variant->feature_count; i++)
        if (!tvm_processor_has(variant->features[i])) return variant->features[i];
    return NULL;
}

static TvmStatus pick_variant(Code *code) {
    const TvmManifest *manifest = &code->manifest;
    if (manifest->variant_count == 0)
        return tvm_fail("it holds only weights; give it to load_weights");
    if (!code->linked_kernels && strcmp(manifest->machine, TVM_THIS_MACHINE) != 0)
        return tvm_fail("it is for %s, but this machine is " TVM_THIS_MACHINE, manifest->machine);
    for (int32_t i = 0; i < manifest->variant_count; i++) {
        code->variant = &manifest->variants[i];
        if (!missing_feature(code->variant)) return TVM_OK;
    }
    return tvm_fail("its code is for %s, and this processor lacks %s; export it with no target",
                    code->variant->name, missing_feature(code->variant));
}

/* A file that is damaged for some machines is refused on all. */
static TvmStatus verify_other_variants(const Code *code, const TvmReader *reader) {
    for (int32_t i = 0; i < code->manifest.variant_count; i++) {
        const TvmVariant *other = &code->manifest.variants[i];
        if (other == code->variant) continue;
        if (tvm_reader_verify(reader, &other->library) || tvm_reader_verify(reader, &other->parts))
            return TVM_FAILED;
    }
    return TVM_OK;
}

static TvmStatus load_kernels(Code *code, const TvmReader *reader) {
    const TvmVariant *variant = code->variant;
    code->kernels = tvm_memory_allocate(variant->symbol_count, sizeof(TvmKernelEntry));
    if (!code->kernels) return TVM_FAILED;
    if (variant->symbol_count == 0) return TVM_OK;
    if (code->linked_kernels) {
        const TvmKernelEntry *own = code->linked_kernels;
        for (const TvmVariant *other = code->manifest.variants; other < variant; other++)
            own += other->symbol_count;
        memcpy(code->kernels, own, variant->symbol_count * sizeof(TvmKernelEntry));
        return TVM_OK;
    }
    void *library = tvm_reader_copy(reader, &variant->library);
    if (library) code->image = tvm_platform_open_image(library, (size_t)variant->library.size);
    tvm_free(library);
    if (!code->image) return TVM_FAILED;
    for (int32_t i = 0; i < variant->symbol_count; i++) {
        code->kernels[i] =
            (TvmKernelEntry)tvm_platform_find_in_image(code->image, variant->symbols[i]);
        if (!code->kernels[i]) return TVM_FAILED;
    }
    return TVM_OK;
}

static TvmStatus load_code(Code *code, const TvmReader *reader) {
    code->storage = tvm_object_retain(reader->storage);
    code->manifest = reader->manifest;
    tvm_value_retain(code->manifest.notes);
    if (pick_variant(code) || verify_other_variants(code, reader)) return TVM_FAILED;
    code->parts = tvm_reader_copy(reader, &code->variant->parts);
    return code->parts ? load_kernels(code, reader) : TVM_FAILED;
}

/* ---- Weights ---- */

static TvmStatus read_parts(TvmModule *module, Contents *contents) {
    const Code *code = module->code;
    TvmCodec codec = {.bytes = code->parts,
                      .end = (size_t)code->variant->parts.size,
                      .owner = contents->storage,
                      .weights = contents->weights,
                      .weight_bytes = code->manifest.weights.size,
                      .kernels = code->kernels,
                      .kernel_count = code->variant->symbol_count};
    tvm_code_parts(&codec, &module->parts, &contents->object);
    return codec.status;
}

static TvmStatus fill_module(TvmModule *module, Contents *contents, const TvmReader *weights) {
    const Code *code = module->code;
    module->notes = (TvmMap *)code->manifest.notes.as_object;
    module->variant = code->variant->name;
    module->missing_weights = weights ? NULL : code->manifest.weights_file;
    contents->code = tvm_object_retain(code);
    contents->storage = tvm_executable_new();
    if (weights && code->linked_kernels && !code->manifest.weights_file) {
        contents->weights = weights->bytes + weights->start + weights->manifest.weights.offset;
    } else {
        contents->weights = contents->own_weights =
            weights ? tvm_reader_copy(weights, &weights->manifest.weights)
                    : tvm_memory_allocate_aligned(0);
    }
    return contents->storage && contents->weights ? read_parts(module, contents) : TVM_FAILED;
}

/* `weights` may be NULL. */
static TvmModule *join(Code *code, const TvmReader *weights) {
    TvmModule *module = tvm_object_new(sizeof(TvmModule), module_type, delete_module);
    Contents *contents = tvm_object_new(sizeof(Contents), inner_type, delete_contents);
    if (module) module->code = tvm_object_retain(code);
    TvmStatus status = module && contents ? fill_module(module, contents, weights) : TVM_FAILED;
    tvm_object_release(contents);
    if (status == TVM_OK) return module;
    tvm_object_release(module);
    return NULL;
}

static TvmStatus check_weights_fit(const TvmManifest *module, const TvmManifest *given) {
    if (!module->network)
        return tvm_fail("the module's weights are fixed; export it with the option `weights`");
    if (given->variant_count > 0) return tvm_fail("it is a module, not a file of weights");
    if (given->network && strcmp(given->network, module->network) == 0 &&
        given->weights.size == module->weights.size)
        return TVM_OK;
    return tvm_fail("they are for other code: the layers, shapes, compiled-in constants, options "
                    "or the compiler's version differ; ship the module exported with them");
}

static void *fail_source(const char *what, const TvmSource *source) {
    if (source->path)
        tvm_fail("cannot load %s'%s': %s", what, source->path, tvm_error_message());
    else
        tvm_fail("cannot load %sthe bytes: %s", what, tvm_error_message());
    return NULL;
}

static TvmModule *join_with_file(Code *code, const TvmSource *weights) {
    TvmReader reader;
    bool fits = tvm_reader_open(&reader, weights) == TVM_OK &&
                check_weights_fit(&code->manifest, &reader.manifest) == TVM_OK;
    TvmModule *module = fits ? join(code, &reader) : NULL;
    tvm_reader_close(&reader);
    return module ? module : fail_source("weights from ", weights);
}

TvmModule *tvm_module_with_weights(const TvmModule *module, const TvmSource *weights) {
    return join_with_file(module->code, weights);
}

static size_t folder_length(const char *path) {
    size_t length = strlen(path);
    while (length > 0 && !strchr(TVM_PLATFORM_SEPARATORS, path[length - 1]))
        length--;
    return length;
}

static TvmModule *join_with_neighbour(Code *code, const char *module_path) {
    const char *name = code->manifest.weights_file;
    size_t length = folder_length(module_path), size = length + strlen(name) + 1;
    char *path = tvm_memory_allocate(1, size);
    if (!path) return NULL;
    (void)snprintf(path, size, "%.*s%s", (int)length, module_path, name + folder_length(name));
    int64_t file_size = 0;
    TvmFile *file = tvm_platform_open_file(path, &file_size);
    if (file) tvm_platform_close_file(file);
    TvmModule *module = file ? join_with_file(code, &(TvmSource){.path = path}) : join(code, NULL);
    tvm_free(path);
    return module;
}

/* ---- Loading ---- */

static TvmModule *read_module(const TvmReader *reader, const TvmSource *source,
                              const TvmSource *weights) {
    Code *code = tvm_object_new(sizeof(Code), inner_type, delete_code);
    if (code) code->linked_kernels = source->linked_kernels;
    TvmModule *module = NULL;
    if (code && load_code(code, reader) == TVM_OK) {
        if (weights)
            module = join_with_file(code, weights);
        else if (!code->manifest.weights_file)
            module = join(code, reader);
        else
            module = source->path ? join_with_neighbour(code, source->path) : join(code, NULL);
    }
    tvm_object_release(code);
    return module;
}

static TvmModule *open_module(const TvmSource *source, const TvmSource *weights) {
    TvmReader reader;
    TvmModule *module = NULL;
    if (tvm_reader_open(&reader, source) == TVM_OK) module = read_module(&reader, source, weights);
    tvm_reader_close(&reader);
    return module ? module : fail_source("", source);
}

TvmModule *tvm_module_open(const TvmSource *source) {
    return open_module(source, NULL);
}

TvmModule *tvm_module_load(const TvmSource *source, const TvmSource *weights) {
    TvmModule *module = open_module(source, weights);
    if (!module || !module->missing_weights) return module;
    tvm_fail("its weights, '%s', are not beside it", module->missing_weights);
    tvm_object_release(module);
    return fail_source("", source);
}
