/* csrc/runtime/module/reader.h: finding a module in a file or in memory, and reading its sections.
 *
 * Everything is copied out and checked, and nothing is mapped: what happens to the file afterwards
 * cannot harm the process. Errors say "it ...", and leave naming the file to the caller. */
#ifndef TVM_RUNTIME_MODULE_READER_H
#define TVM_RUNTIME_MODULE_READER_H

#include "runtime/module/format.h"
#include "runtime/module/module.h"

typedef struct TvmReader {
    const char *bytes;
    struct TvmFile *file; /* in place of them */
    int64_t size, start;  /* of all the source, and where the module starts in it */
    TvmModuleHeader header;
    TvmManifest manifest;
    TvmExecutable *storage; /* owns the manifest's arrays */
} TvmReader;

/* Reads as far as the manifest. Whether it fails or not, the reader must be closed. */
TvmStatus tvm_reader_open(TvmReader *reader, const TvmSource *source);
void tvm_reader_close(TvmReader *reader);
/* An aligned copy, for tvm_free; NULL if it is damaged. */
void *tvm_reader_copy(const TvmReader *reader, const TvmSection *section);
TvmStatus tvm_reader_verify(const TvmReader *reader, const TvmSection *section);

#endif
