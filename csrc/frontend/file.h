/* csrc/frontend/file.h: the files of a model. Each function raises on failure. */
#ifndef TVM_FRONTEND_FILE_H
#define TVM_FRONTEND_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct TvmModelFile {
    const char *path;
    int descriptor;
    int64_t size;
} TvmModelFile;

/* Opens a regular file. The pool closes it. */
TvmModelFile *tvm_model_file_open(const char *path);
/* Opens `location`, which must lie in the folder of the file `model_path`, or below it. */
TvmModelFile *tvm_model_file_open_beside(const char *model_path, const char *location);
/* That the file reaches so far. Comes before memory is taken for a read. */
void tvm_model_file_expect(const TvmModelFile *file, int64_t offset, int64_t size);
void tvm_model_file_read(const TvmModelFile *file, int64_t offset, void *data, size_t size);

static inline bool tvm_starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

#endif
