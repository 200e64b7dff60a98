/* csrc/codegen/export/seal.c: let a loader notice damage to the library that carries a module. */
#include "codegen/files.h"
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/module/format.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct Mapping {
    char *bytes;
    size_t size;
    int descriptor;
} Mapping;

static void unmap(void *data) {
    const Mapping *mapping = data;
    if (mapping->bytes != MAP_FAILED) munmap(mapping->bytes, mapping->size);
    if (mapping->descriptor >= 0) close(mapping->descriptor);
}

static Mapping *map_file(const char *path) {
    Mapping *mapping = TVM_ALLOCATE(Mapping, 1);
    *mapping = (Mapping){MAP_FAILED, 0, open(path, O_RDWR | O_CLOEXEC)};
    tvm_pool_defer(unmap, mapping);
    struct stat facts = {0};
    tvm_check_system(mapping->descriptor >= 0 && fstat(mapping->descriptor, &facts) == 0, path);
    mapping->size = (size_t)facts.st_size;
    mapping->bytes = mmap(NULL, mapping->size, PROT_READ, MAP_PRIVATE, mapping->descriptor, 0);
    tvm_check_system(mapping->bytes != MAP_FAILED, path);
    return mapping;
}

/* (path): notes the size and checksum of a library in the header of the module that it carries. */
TVM_REGISTER(seal_carrier, "codegen.seal_carrier") {
    const char *path = tvm_arg_string(args, 0);
    const Mapping *file = map_file(path);
    TvmModuleHeader header;
    for (size_t start = 0; start + sizeof header <= file->size; start += sizeof header) {
        memcpy(&header, file->bytes + start, sizeof header);
        if (header.checksum != tvm_header_checksum(&header)) continue;
        size_t end = start + header.size;
        header.carrier_size = file->size;
        header.carrier_checksum =
            tvm_checksum(tvm_checksum(0, file->bytes, start), file->bytes + end, file->size - end);
        header.checksum = tvm_header_checksum(&header);
        tvm_check_system(pwrite(file->descriptor, &header, sizeof header, (off_t)start) > 0, path);
        return tvm_value_none();
    }
    tvm_raise("%s: the linker has lost the module", path);
}
