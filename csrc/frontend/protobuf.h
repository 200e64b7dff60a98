/* csrc/frontend/protobuf.h: an unpacked message as maps and arrays, named as in its schema.
 *
 * A repeated field is an array, and an absent field has no key. protobuf-c has no limit on depth,
 * so no schema is recursive: such a field is declared as `bytes`, and unpacked by a reader that
 * counts its levels. So are long packed lists of floats, which then need no conversion. */
#ifndef TVM_FRONTEND_PROTOBUF_H
#define TVM_FRONTEND_PROTOBUF_H

#include "ir/node.h"

#include <protobuf-c/protobuf-c.h>

/* A format's own conversion of one item of a field, or none to leave it to the general one. */
typedef TvmValue (*TvmProtobufOverride)(const ProtobufCFieldDescriptor *field, const void *item,
                                        void *data);

/* The pool owns the results. `override` may be NULL. */
TvmValue tvm_protobuf_convert(const ProtobufCMessage *message, TvmProtobufOverride override,
                              void *data);
TvmValue tvm_protobuf_convert_bytes(ProtobufCBinaryData bytes);

/* ---- unpack.c ---- */

/* The message that a whole file holds, which the pool owns. Its parts come from malloc.
 * `what` is such as "an ONNX model", for the error that says what the file is instead. */
void *tvm_model_file_unpack(const char *path, const ProtobufCMessageDescriptor *descriptor,
                            const char *what);
/* For tvm_pool_defer. */
void tvm_model_file_free_message(void *message);

#endif
