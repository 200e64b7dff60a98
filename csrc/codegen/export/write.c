/* csrc/codegen/export/write.c: write a module: its weights, its variants and its manifest. */
#include "codegen/files.h"
#include "codegen/program/bundle.h"
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/module/format.h"

#include <stdio.h>
#include <string.h>

typedef struct Writer {
    const char *path;
    FILE *file;
    int64_t size;
} Writer;

static void close_writer(void *data) {
    const Writer *writer = data;
    if (writer->file) (void)fclose(writer->file);
}

static void append(Writer *writer, const void *bytes, int64_t size) {
    tvm_check_system(size == 0 || fwrite(bytes, (size_t)size, 1, writer->file) == 1, writer->path);
    writer->size += size;
}

static TvmSection append_section(Writer *writer, const void *bytes, size_t size) {
    TvmSection section = {writer->size, (int64_t)size, tvm_checksum(0, bytes, size)};
    append(writer, bytes, section.size);
    return section;
}

static TvmSection append_coded(Writer *writer, const TvmCodec *codec) {
    tvm_pool_defer(tvm_free, codec->bytes);
    if (codec->status) tvm_raise("the module cannot be described: %s", tvm_error_message());
    return append_section(writer, codec->bytes, codec->at);
}

/* ---- Weights ---- */

static const TvmProgram *program_at(const TvmVector *tables, int64_t index) {
    return &((const TvmExecutable *)tables->items[index])->program;
}

static int64_t count_weight_bytes(const TvmVector *tables) {
    int64_t size = 0;
    for (int64_t i = 0; i < tables->count; i++)
        size += program_at(tables, i)->weight_bytes;
    return size;
}

/* A checksum runs over whole blocks, which a table's weights need not fill. */
static TvmSection append_weights(Writer *writer, const TvmVector *tables) {
    TvmSection section = {writer->size, count_weight_bytes(tables), 0};
    char *block = TVM_ALLOCATE(char, TVM_CHECKSUM_BLOCK);
    size_t filled = 0;
    for (int64_t i = 0; i < tables->count; i++) {
        const TvmProgram *program = program_at(tables, i);
        append(writer, program->weights, program->weight_bytes);
        for (size_t done = 0, size = (size_t)program->weight_bytes; done < size;) {
            size_t room = TVM_CHECKSUM_BLOCK - filled;
            size_t length = size - done < room ? size - done : room;
            memcpy(block + filled, program->weights + done, length);
            done += length;
            filled = (filled + length) % TVM_CHECKSUM_BLOCK;
            if (!filled)
                section.checksum = tvm_checksum(section.checksum, block, TVM_CHECKSUM_BLOCK);
        }
    }
    section.checksum = tvm_checksum(section.checksum, block, filled);
    return section;
}

static void check_same_weights(const TvmVector *tables, const TvmVector *others) {
    bool is_same = tables->count == others->count;
    for (int64_t i = 0; is_same && i < tables->count; i++) {
        const TvmProgram *a = program_at(tables, i), *b = program_at(others, i);
        is_same = a->weight_bytes == b->weight_bytes &&
                  (a->weights == b->weights ||
                   memcmp(a->weights, b->weights, (size_t)a->weight_bytes) == 0);
    }
    if (!is_same) tvm_raise("the variants do not share their weights; name one target");
}

/* ---- Variants ---- */

static const char *const *texts_of(const TvmArray *strings) {
    const char **texts = TVM_ALLOCATE(const char *, strings->count);
    for (int64_t i = 0; i < strings->count; i++)
        texts[i] =
            tvm_arg_string((TvmArgs){"a name", strings->items, (int32_t)strings->count}, (int)i);
    return texts;
}

/* (name, features, library, parts) */
static TvmVariant append_variant(Writer *writer, TvmArgs args, const TvmVector *weight_tables) {
    const TvmArray *features = tvm_arg_object(args, 1, TVM_TYPE_ARRAY);
    const TvmString *library = tvm_arg_object(args, 2, TVM_TYPE_STRING);
    TvmArray *parts = tvm_arg_object(args, 3, TVM_TYPE_ARRAY);
    TvmBundle bundle = tvm_bundle(parts);
    check_same_weights(weight_tables, bundle.tables);
    TvmVariant variant = {.name = tvm_arg_string(args, 0),
                          .feature_count = (int32_t)features->count,
                          .features = texts_of(features),
                          .symbol_count = (int32_t)bundle.symbols->count,
                          .symbols = (const char *const *)bundle.symbols->items,
                          .library = append_section(writer, library->data, library->size)};
    TvmCodec codec = {0};
    tvm_code_parts(&codec, &parts, NULL);
    variant.parts = append_coded(writer, &codec);
    return variant;
}

static const char *text_or_null(TvmArgs args, int index) {
    return tvm_arg(args, index).type == TVM_TYPE_NONE ? NULL : tvm_arg_string(args, index);
}

static void finish(Writer *writer, const TvmManifest *manifest) {
    TvmCodec codec = {0};
    tvm_code_manifest(&codec, manifest);
    TvmSection section = append_coded(writer, &codec);
    TvmModuleHeader header = {.magic = TVM_MODULE_MAGIC,
                              .version = TVM_MODULE_VERSION,
                              .manifest_size = (uint32_t)section.size,
                              .size = (uint64_t)writer->size,
                              .manifest_checksum = section.checksum};
    header.checksum = tvm_header_checksum(&header);
    tvm_check_system(fseek(writer->file, 0, SEEK_SET) == 0, writer->path);
    append(writer, &header, sizeof header);
    FILE *file = writer->file;
    writer->file = NULL;
    tvm_check_system(fclose(file) == 0, writer->path);
}

/* (path, machine, notes, parts, variants, network or none, name of the weights' file or none)
 * The weights are those of `parts`, and are left out if their file is named. */
TVM_REGISTER(write_module, "codegen.write_module") {
    Writer *writer = TVM_ALLOCATE(Writer, 1);
    tvm_pool_defer(close_writer, writer);
    const TvmVector *tables = tvm_tables_of(tvm_arg_object(args, 3, TVM_TYPE_ARRAY));
    const TvmArray *given = tvm_arg_object(args, 4, TVM_TYPE_ARRAY);
    TvmVariant *variants = TVM_ALLOCATE(TvmVariant, given->count);
    TvmManifest manifest = {.machine = tvm_arg_string(args, 1),
                            .notes = tvm_value_object(tvm_arg_object(args, 2, TVM_TYPE_MAP)),
                            .weights = {.size = count_weight_bytes(tables)},
                            .network = text_or_null(args, 5),
                            .weights_file = text_or_null(args, 6),
                            .variant_count = (int32_t)given->count,
                            .variants = variants};
    writer->path = tvm_arg_string(args, 0);
    writer->file = fopen(writer->path, "wbe");
    tvm_check_system(writer->file != NULL, writer->path);
    append(writer, &(TvmModuleHeader){0}, sizeof(TvmModuleHeader));
    if (!manifest.weights_file) manifest.weights = append_weights(writer, tables);
    for (int i = 0; i < given->count; i++)
        variants[i] = append_variant(writer, tvm_arg_items(tvm_arg_items(args, 4), i), tables);
    finish(writer, &manifest);
    return tvm_value_none();
}
