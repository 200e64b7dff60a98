/* csrc/formats/zip.c: the bytes of a zip archive, to and from a map of its files, by libzip. */
#include "ir/error.h"
#include "ir/pool.h"
#include "ir/register.h"

#include <string.h>
#include <zip.h>

/* No deflated stream expands by more, so a larger size in a header is damage. */
enum { MOST_EXPANSION = 1032 };

static void free_source(void *source) {
    zip_source_free(source);
}

static void close_file(void *file) {
    zip_fclose(file);
}

static void discard(void *archive) {
    if (*(zip_t **)archive) zip_discard(*(zip_t **)archive);
}

static zip_source_t *new_source(const char *data, size_t size) {
    zip_source_t *source = zip_source_buffer_create(data, size, 0, NULL);
    if (!source) tvm_raise_out_of_memory();
    tvm_pool_defer(free_source, source);
    return source;
}

/* The pool discards the archive, unless the result is set to NULL. */
static zip_t **open_archive(zip_source_t *source, int flags) {
    zip_t **archive = TVM_ALLOCATE(zip_t *, 1);
    tvm_pool_defer(discard, (void *)archive);
    *archive = zip_open_from_source(source, flags, NULL);
    if (!*archive) tvm_raise("it is not a zip archive, or is truncated");
    zip_source_keep(source); /* for the archive, which takes one reference */
    return archive;
}

static TvmString *read_entry(zip_t *archive, const zip_stat_t *entry, size_t archive_size) {
    if (entry->size / MOST_EXPANSION > archive_size) tvm_raise("'%s' is damaged", entry->name);
    size_t mark = tvm_pool_mark();
    zip_file_t *file = zip_fopen_index(archive, entry->index, 0);
    if (!file) tvm_raise("'%s': %s", entry->name, zip_strerror(archive));
    tvm_pool_defer(close_file, file);
    /* The checksum is compared only by a read that meets the end. */
    char *data = TVM_ALLOCATE(char, entry->size + 1);
    if (zip_fread(file, data, entry->size) != (zip_int64_t)entry->size ||
        zip_fread(file, data + entry->size, 1) != 0) {
        tvm_raise("'%s' is damaged", entry->name);
    }
    return tvm_pool_drain_keeping(mark, tvm_string_of(data, entry->size));
}

TVM_REGISTER(zip_decode, "zip.decode") {
    const TvmString *bytes = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    if (bytes->size == 0) tvm_raise("it is empty");
    zip_t *archive = *open_archive(new_source(bytes->data, bytes->size), ZIP_RDONLY);
    int64_t count = zip_get_num_entries(archive, 0);
    TvmString **names = TVM_ALLOCATE(TvmString *, count);
    TvmValue *contents = TVM_ALLOCATE(TvmValue, count);
    for (int64_t index = 0; index < count; index++) {
        zip_stat_t entry;
        if (zip_stat_index(archive, index, 0, &entry)) tvm_raise("%s", zip_strerror(archive));
        names[index] = tvm_string(entry.name);
        contents[index] = tvm_value_object(read_entry(archive, &entry, bytes->size));
    }
    return tvm_value_object(tvm_map_of(names, contents, count));
}

static void add_entry(zip_t *archive, const TvmString *name, TvmValue content) {
    if (content.type != TVM_TYPE_STRING) tvm_raise("a file's content must be a string");
    if (strlen(name->data) != name->size) tvm_raise("a name contains a zero byte");
    const TvmString *bytes = (const TvmString *)content.as_object;
    zip_source_t *source = zip_source_buffer(archive, bytes->data, bytes->size, 0);
    int64_t index = source ? zip_file_add(archive, name->data, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive, index, ZIP_CM_STORE, 0)) {
        tvm_raise("'%s': %s", name->data, zip_strerror(archive));
    }
}

/* zip.encode(files): at least one. They are stored, and not compressed. */
TVM_REGISTER(zip_encode, "zip.encode") {
    const TvmMap *files = tvm_arg_object(args, 0, TVM_TYPE_MAP);
    zip_source_t *output = new_source(NULL, 0);
    zip_t **archive = open_archive(output, ZIP_TRUNCATE);
    for (int64_t index = 0; index < files->count; index++) {
        add_entry(*archive, files->keys[index], files->values[index]);
    }
    if (zip_close(*archive)) tvm_raise("%s", zip_strerror(*archive));
    *archive = NULL;
    zip_stat_t written;
    if (zip_source_stat(output, &written) || zip_source_open(output)) tvm_raise_out_of_memory();
    char *data = TVM_ALLOCATE(char, written.size);
    bool is_whole = zip_source_read(output, data, written.size) == (zip_int64_t)written.size;
    zip_source_close(output);
    if (!is_whole) tvm_raise_out_of_memory();
    return tvm_value_object(tvm_string_of(data, written.size));
}
