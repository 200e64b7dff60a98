/* csrc/runtime/module/codec.h: the numbers, texts and records that a module's descriptions are.
 *
 * One walk over a structure both writes and reads it, so the two cannot drift apart: each function
 * takes a field's address, and changes the field only when reading. Either way it checks the
 * value's range. After a failure nothing more is read, and every array is NULL.
 *
 * A record may gain fields at its end. A reader takes those that are missing as 0, and refuses
 * those that it does not know unless they are 0. docs/module-format.md has the layout. */
#ifndef TVM_RUNTIME_MODULE_CODEC_H
#define TVM_RUNTIME_MODULE_CODEC_H

#include "runtime/vm/bytecode.h"

typedef struct TvmCodec {
    uint8_t *bytes; /* a writer's are its own, for tvm_free */
    size_t at, end; /* a reader's `end` is that of the open record; a writer's, its capacity */
    TvmStatus status;

    TvmExecutable *owner; /* of what is read; NULL when writing */
    char *spare;          /* the rest of the owner's latest block */
    size_t spare_bytes;

    /* What tables that are read take their shares of, in turn. */
    const char *weights;
    int64_t weight_bytes;
    const TvmKernelEntry *kernels;
    int32_t kernel_count;
} TvmCodec;

static inline bool tvm_codec_is_reading(const TvmCodec *codec) {
#ifdef TVM_RUNTIME_ALONE /* only the compiler writes */
    (void)codec;
    return true;
#else
    return codec->owner != NULL;
#endif
}

/* Fails the codec unless the condition holds. Returns whether it is still sound. */
bool tvm_codec_expect(TvmCodec *codec, bool condition);
/* Fails the codec for something that only a later runtime knows. */
void tvm_codec_fail_newer(TvmCodec *codec, const char *what);

/* From `lowest` up to, not including, `limit`. */
void tvm_code_int(TvmCodec *codec, const int32_t *field, int32_t lowest, int32_t limit);
void tvm_code_count(TvmCodec *codec, const int32_t *field);
void tvm_code_size(TvmCodec *codec, const int64_t *field); /* not negative */
void tvm_code_bits(TvmCodec *codec, const void *field);    /* any 64 */
void tvm_code_bool(TvmCodec *codec, const bool *field);
void tvm_code_dtype(TvmCodec *codec, const DLDataType *field);
void tvm_code_text(TvmCodec *codec, const char *const *field);
void tvm_code_text_or_null(TvmCodec *codec, const char *const *field);
void tvm_code_blob(TvmCodec *codec, const char *const *bytes, const int64_t *size);
/* None, a bool, a number or a string, or arrays and maps of them. The reader's caller owns it. */
void tvm_code_value(TvmCodec *codec, const TvmValue *field);

/* `field` is the address of a pointer. Gives the array, whose items the caller then codes. */
void *tvm_code_array(TvmCodec *codec, const void *field, int32_t count, size_t size);
void tvm_code_ints(TvmCodec *codec, const int32_t *const *field, int32_t count, int32_t lowest,
                   int32_t limit);
void tvm_code_texts(TvmCodec *codec, const char *const *const *field, int32_t count);

/* The result of the first is for the second. */
size_t tvm_code_begin_record(TvmCodec *codec);
void tvm_code_end_record(TvmCodec *codec, size_t begun);

/* Codes each item of an array as a record, by code_item(codec, item, whole). */
#define TVM_CODE_RECORDS(codec, field, count, code_item, whole)                                    \
    for (int32_t i_ = tvm_code_array(codec, &(field), count, sizeof *(field)) ? 0 : (count);       \
         i_ < (count) && (codec)->status == TVM_OK; i_++) {                                        \
        size_t begun_ = tvm_code_begin_record(codec);                                              \
        code_item(codec, &(field)[i_], whole);                                                     \
        tvm_code_end_record(codec, begun_);                                                        \
    }

/* ---- tables.c ---- */

/* What is read goes into a new executable, which the caller owns and which retains `code`. */
void tvm_code_executable(TvmCodec *codec, TvmExecutable **field, TvmObject *code);

/* ---- parts.c ---- */

/* An array of executables and bytecodes, likewise. */
TVM_API void tvm_code_parts(TvmCodec *codec, TvmArray **field, TvmObject *code);

#endif
