/* csrc/codegen/scratch.h: where a kernel's own buffers live, for any back end.
 *
 * Small buffers of constant size go on the stack, and the rest into the context's scratch. Both
 * grow with the nesting of Allocates only, so buffers whose lives do not overlap share space. */
#ifndef TVM_CODEGEN_SCRATCH_H
#define TVM_CODEGEN_SCRATCH_H

#include "ir/node.h"

/* What the enclosing Allocates take. All zero is a kernel's start. */
typedef struct TvmFootprint {
    int64_t tile_bytes;     /* on the stack, in the register scope */
    int64_t stack_bytes;    /* on the stack, in other scopes */
    TvmExpr *scratch_bytes; /* NULL while there are none */
} TvmFootprint;

typedef struct TvmPlacement {
    TvmExpr *scratch_offset; /* in bytes, a multiple of TVM_ALIGNMENT; NULL if on the stack */
    int64_t stack_elements;
} TvmPlacement;

/* Places the buffer of an Allocate, and adds it to `footprint` for the Allocate's body. */
TvmPlacement tvm_place_buffer(TvmFootprint *footprint, const TvmNode *buffer);

#endif
