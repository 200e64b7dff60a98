/* csrc/runtime/module/format.h: a module's header and manifest; see docs/module-format.md. */
#ifndef TVM_RUNTIME_MODULE_FORMAT_H
#define TVM_RUNTIME_MODULE_FORMAT_H

#include "runtime/module/checksum.h"
#include "runtime/module/codec.h"

enum { TVM_MODULE_VERSION = 1 };

#define TVM_MODULE_MAGIC "\x89TVM module\r\n\x1a\n"

/* Every later version keeps the magic, the version and the last checksum where they are. */
typedef struct TvmModuleHeader {
    char magic[sizeof TVM_MODULE_MAGIC];
    uint32_t version;
    uint32_t manifest_size; /* it ends the module */
    uint64_t size;
    uint64_t manifest_checksum;
    /* Of the whole library around the module, and of its bytes before and after it; or 0. */
    uint64_t carrier_size, carrier_checksum;
    uint64_t checksum; /* of the fields above */
} TvmModuleHeader;

_Static_assert(sizeof(TvmModuleHeader) == TVM_ALIGNMENT, "a header is found at aligned offsets");

static inline uint64_t tvm_header_checksum(const TvmModuleHeader *header) {
    return tvm_checksum(0, header, offsetof(TvmModuleHeader, checksum));
}

typedef struct TvmSection {
    int64_t offset, size; /* the offset is from the header */
    uint64_t checksum;
} TvmSection;

/* The code for one kind of processor. */
typedef struct TvmVariant {
    const char *name;
    int32_t feature_count, symbol_count;
    const char *const *features; /* of features.def */
    const char *const *symbols;  /* of the kernels of each table in turn */
    TvmSection library, parts;
} TvmVariant;

/* That of a file of weights has no variants. */
typedef struct TvmManifest {
    const char *machine;      /* like TVM_THIS_MACHINE */
    TvmValue notes;           /* a map, which tells a host what the parts are */
    TvmSection weights;       /* only the size counts if they are in another file */
    const char *weights_file; /* its name, or NULL */
    const char *network;      /* equal for weights that fit the same code; NULL if none other do */
    int32_t variant_count;
    const TvmVariant *variants; /* the fastest first */
} TvmManifest;

TVM_API void tvm_code_manifest(TvmCodec *codec, const TvmManifest *manifest);

#endif
