/* csrc/runtime/module/reader.c: from a source's bytes to a checked header, manifest or section. */
#include "runtime/module/reader.h"

#include "runtime/memory.h"
#include "runtime/platform.h"

#include <string.h>

enum { BLOCK = TVM_CHECKSUM_BLOCK, LARGE_READ = 8 * BLOCK };

static int64_t at_most(int64_t size, int64_t most) {
    return size < most ? size : most;
}

static TvmStatus read_at(const TvmReader *reader, int64_t offset, void *into, int64_t size) {
    if (offset > reader->size - size) return tvm_fail("it is damaged: it is cut short");
    if (reader->file) return tvm_platform_read_file(reader->file, offset, into, (size_t)size);
    memcpy(into, reader->bytes + offset, (size_t)size);
    return TVM_OK;
}

/* Adds a range to `sum`, and keeps its bytes unless `into` is NULL. */
static TvmStatus sum_range(const TvmReader *reader, int64_t offset, int64_t size, char *into,
                           uint64_t *sum) {
    char block[BLOCK];
    int64_t step = into ? LARGE_READ : BLOCK;
    for (int64_t done = 0; done < size; done += step) {
        char *place = into ? into + done : block;
        int64_t length = at_most(size - done, step);
        if (read_at(reader, offset + done, place, length)) return TVM_FAILED;
        *sum = tvm_checksum(*sum, place, (size_t)length);
    }
    return TVM_OK;
}

static TvmStatus fail_checksum(void) {
    return tvm_fail("it is damaged: a checksum does not match");
}

static TvmStatus read_section(const TvmReader *reader, const TvmSection *section, char *into) {
    uint64_t sum = 0;
    if (sum_range(reader, reader->start + section->offset, section->size, into, &sum))
        return TVM_FAILED;
    return sum == section->checksum ? TVM_OK : fail_checksum();
}

TvmStatus tvm_reader_verify(const TvmReader *reader, const TvmSection *section) {
    return read_section(reader, section, NULL);
}

void *tvm_reader_copy(const TvmReader *reader, const TvmSection *section) {
    if (section->size > reader->size) {
        tvm_fail("it is damaged: it is cut short");
        return NULL;
    }
    char *copy = tvm_memory_allocate_resident((size_t)section->size);
    if (copy && read_section(reader, section, copy) == TVM_OK) return copy;
    tvm_free(copy);
    return NULL;
}

/* ---- The header ---- */

/* Code in the library around a module may hold the magic too, but not with a checksum. `sum` gets
 * that of what comes before the header. */
static TvmStatus find_header(TvmReader *reader, uint64_t *sum) {
    TvmModuleHeader block[BLOCK / sizeof(TvmModuleHeader)];
    bool has_magic = false;
    for (int64_t offset = 0; offset < reader->size; offset += BLOCK) {
        int64_t length = at_most(reader->size - offset, BLOCK);
        if (read_at(reader, offset, block, length)) return TVM_FAILED;
        for (size_t i = 0; i < (size_t)length / sizeof *block; i++) {
            if (memcmp(block[i].magic, TVM_MODULE_MAGIC, sizeof block->magic) != 0) continue;
            has_magic = true;
            if (block[i].checksum != tvm_header_checksum(&block[i])) continue;
            reader->header = block[i];
            reader->start = offset + (int64_t)(i * sizeof *block);
            *sum = tvm_checksum(*sum, block, i * sizeof *block);
            return TVM_OK;
        }
        *sum = tvm_checksum(*sum, block, (size_t)length);
    }
    return has_magic ? fail_checksum() : tvm_fail("it is not a tvm module, or it is damaged");
}

/* Packaging tools strip libraries. What they leave has another size, and ends with its table of
 * sections, which a file that was cut or added to does not. */
static bool was_rewritten(const TvmReader *reader) {
    enum { TABLE_OFFSET = 40, ENTRY_SIZE = 58, ENTRY_COUNT = 60 };
    uint8_t elf[64];
    uint64_t offset = 0;
    uint16_t size = 0, count = 0;
    if (read_at(reader, 0, elf, sizeof elf)) return false;
    memcpy(&offset, elf + TABLE_OFFSET, sizeof offset);
    memcpy(&size, elf + ENTRY_SIZE, sizeof size);
    memcpy(&count, elf + ENTRY_COUNT, sizeof count);
    return offset + (uint64_t)size * count == (uint64_t)reader->size;
}

static TvmStatus check_carrier(const TvmReader *reader, uint64_t sum) {
    const TvmModuleHeader *header = &reader->header;
    if (header->carrier_size == 0 || reader->start == 0) return TVM_OK; /* it has none here */
    if (header->carrier_size != (uint64_t)reader->size) {
        return was_rewritten(reader) ? TVM_OK
                                     : tvm_fail("it is damaged: it is cut short, or too long");
    }
    int64_t end = reader->start + (int64_t)header->size;
    if (sum_range(reader, end, reader->size - end, NULL, &sum)) return TVM_FAILED;
    return sum == header->carrier_checksum ? TVM_OK : fail_checksum();
}

static TvmStatus read_header(TvmReader *reader) {
    const TvmModuleHeader *header = &reader->header;
    uint64_t sum = 0;
    if (find_header(reader, &sum)) return TVM_FAILED;
    if (header->version != TVM_MODULE_VERSION) {
        return tvm_fail("it needs a newer runtime: its format is version %u, and this one reads %d",
                        (unsigned)header->version, TVM_MODULE_VERSION);
    }
    if (header->size > (uint64_t)(reader->size - reader->start) ||
        header->manifest_size > header->size)
        return tvm_fail("it is damaged: it is cut short");
    return check_carrier(reader, sum);
}

static TvmStatus read_manifest(TvmReader *reader) {
    const TvmModuleHeader *header = &reader->header;
    TvmSection section = {(int64_t)(header->size - header->manifest_size), header->manifest_size,
                          header->manifest_checksum};
    reader->storage = tvm_executable_new();
    TvmCodec codec = {.bytes = reader->storage ? tvm_reader_copy(reader, &section) : NULL,
                      .end = header->manifest_size,
                      .owner = reader->storage};
    if (!codec.bytes) return TVM_FAILED;
    tvm_code_manifest(&codec, &reader->manifest);
    tvm_free(codec.bytes);
    return codec.status;
}

TvmStatus tvm_reader_open(TvmReader *reader, const TvmSource *source) {
    *reader = (TvmReader){.bytes = source->bytes, .size = (int64_t)source->size};
    if (!source->bytes) {
        reader->file = tvm_platform_open_file(source->path, &reader->size);
        if (!reader->file) return TVM_FAILED;
    }
    return read_header(reader) || read_manifest(reader) ? TVM_FAILED : TVM_OK;
}

void tvm_reader_close(TvmReader *reader) {
    if (reader->file) tvm_platform_close_file(reader->file);
    tvm_value_release(reader->manifest.notes);
    tvm_object_release(reader->storage);
}
