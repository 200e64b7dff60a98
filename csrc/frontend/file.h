/* csrc/frontend/file.h: the files of a model. Each function raises on failure. */
#ifndef TVM_FRONTEND_FILE_H
#define TVM_FRONTEND_FILE_H

#include <protobuf-c/protobuf-c.h>

typedef struct TvmModelFile {
    const char *path;
    int descriptor;
    int64_t size;
} TvmModelFile;

/* Opens a regular file. The pool closes it. */
TvmModelFile *tvm_model_file_open(const char *path);
/* Opens `location`, which must lie in the folder of the file `model_path`, or below it. */
TvmModelFile *tvm_model_file_open_beside(const char *model_path, const char *location);
void tvm_model_file_read(const TvmModelFile *file, int64_t offset, void *data, size_t size);

/* The message that a whole file holds, which the pool owns. Its parts come from malloc.
 * `what` is such as "an ONNX model", for the error that says what the file is instead. */
void *tvm_model_file_unpack(const char *path, const ProtobufCMessageDescriptor *descriptor,
                            const char *what);
/* For tvm_pool_defer. */
void tvm_model_file_free_message(void *message);

#endif
