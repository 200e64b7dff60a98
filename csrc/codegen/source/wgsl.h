/* csrc/codegen/source/wgsl.h: how WGSL, whose numbers all have 32 bits, holds the others.
 *
 *   64 bits        a vec2u, with the low word first
 *   8 or 16 bits   an i32 or a u32 whose value is in range; in a buffer or a shared array, a field
 *                  of a word, as on the CPU */
#ifndef TVM_CODEGEN_SOURCE_WGSL_H
#define TVM_CODEGEN_SOURCE_WGSL_H

#include "codegen/source/c_family.h"
#include "codegen/source/writer.h"

/* The row of that name, or NULL. The rows end with one that has no name. */
const TvmSpelling *tvm_wgsl_find(const TvmSpelling *rows, const char *name);

/* ---- wgsl_pairs.c ---- */

/* An operation on integers of 64 bits; NULL if WGSL's own serves. */
const TvmSpelling *tvm_wgsl_pair_operation(const char *name, DLDataType operand);
/* One of the two has 64 bits. */
const TvmSpelling *tvm_wgsl_pair_conversion(DLDataType from, DLDataType to);

#endif
