/* csrc/codegen/llvm/address.h: which elements an access touches, and their addresses. */
#ifndef TVM_CODEGEN_LLVM_ADDRESS_H
#define TVM_CODEGEN_LLVM_ADDRESS_H

#include "codegen/llvm/emitter.h"

/* An offset in elements. The constant is kept apart so that unrolled accesses share one address,
 * and differ only in the instruction's displacement. */
typedef struct TvmOffset {
    LLVMValueRef varying; /* NULL if there is no such part */
    int64_t constant;
} TvmOffset;

typedef struct TvmAccess {
    DLDataType dtype;  /* with the access's lanes */
    LLVMValueRef base; /* the buffer's address */
    LLVMValueRef mask; /* a bool for each lane, or NULL for all */
    /* Either the lanes are evenly spaced from `first`, or `offsets` has each one's distance. */
    TvmOffset first, stride;
    LLVMValueRef offsets;
} TvmAccess;

/* Evaluates the offset and the predicate, which may be NULL. A scalar has stride 1. */
TvmAccess tvm_emit_access(TvmEmitter *emitter, const TvmNode *buffer, TvmExpr *offset,
                          TvmExpr *predicate);
bool tvm_access_has_stride(const TvmAccess *access, int64_t stride);
/* Whether the lanes are adjacent, and all within a buffer on the stack whatever the mask. */
bool tvm_access_is_within_stack(const TvmAccess *access);

/* The address `distance` elements past the first, and that of one of evenly spaced lanes. */
LLVMValueRef tvm_access_address(TvmEmitter *emitter, const TvmAccess *access, int64_t distance);
LLVMValueRef tvm_access_lane_address(TvmEmitter *emitter, const TvmAccess *access, int lane);
/* A vector of every lane's address. */
LLVMValueRef tvm_access_addresses(TvmEmitter *emitter, const TvmAccess *access);
LLVMValueRef tvm_access_mask_or_all(TvmEmitter *emitter, const TvmAccess *access);

/* ---- pattern.c ---- */

typedef struct TvmLanePlace {
    int64_t distance; /* from `first` */
    bool is_on;
} TvmLanePlace;

/* One for each lane. NULL unless the distances and the mask are constants. */
const TvmLanePlace *tvm_access_pattern(const TvmAccess *access);
LLVMValueRef tvm_load_pattern(TvmEmitter *emitter, const TvmAccess *access,
                              const TvmLanePlace *places);
void tvm_store_pattern(TvmEmitter *emitter, const TvmAccess *access, const TvmLanePlace *places,
                       LLVMValueRef value);

/* The address of one element of a flattened buffer, which may lie outside it. */
LLVMValueRef tvm_element_address(TvmEmitter *emitter, const TvmNode *buffer,
                                 const TvmArray *indices);

/* The value as it is stored: a bool becomes a byte. */
LLVMValueRef tvm_to_memory(TvmEmitter *emitter, DLDataType dtype, LLVMValueRef value);

#endif
