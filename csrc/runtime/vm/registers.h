/* csrc/runtime/vm/registers.h: the values that the VM holds between tables.
 *
 * Registers share nothing, and their memory only grows: once warm, none of this allocates. */
#ifndef TVM_RUNTIME_VM_REGISTERS_H
#define TVM_RUNTIME_VM_REGISTERS_H

#include "runtime/tensor.h"

/* A compact tensor, whose elements are in `storage` unless they are a caller's. */
typedef struct TvmItem {
    TvmNumberedTensor tensor; /* not counted: it is only ever lent to a table */
    int64_t bytes, capacity;
    char *storage;
    TvmTensor *block; /* owns the storage of a model's state, if that is on a device */
    int64_t shape[TVM_MAX_RANK], strides[TVM_MAX_RANK];
} TvmItem;

/* A tensor is one item. Items past `count` are spare, and there is always a first. */
typedef struct TvmRegister {
    TvmItem **items;
    int64_t count, capacity;
    bool is_absent;
    TvmObject *data; /* of a port that `is_data`: borrowed, for the length of a call */
} TvmRegister;

/* Gives the item that layout in its own storage. The elements are not initialised. */
TvmStatus tvm_item_prepare(TvmItem *item, DLDataType dtype, int32_t rank, const int64_t *shape);
/* The same, with compact strides even if the item had that shape with others. */
TvmStatus tvm_item_lay_out(TvmItem *item, const DLTensor *layout);
/* Makes the item a view of the other's storage, with its layout. */
void tvm_item_share(TvmItem *item, const TvmItem *other);
TvmStatus tvm_item_copy(TvmItem *item, const DLTensor *source);
/* Shares the elements of a compact tensor, and copies those of any other. */
TvmStatus tvm_item_borrow(TvmItem *item, const DLTensor *source);
/* Gives the item as much storage as the other has, and keeps its elements. */
TvmStatus tvm_item_match_room(TvmItem *item, const TvmItem *other);
TvmStatus tvm_item_append(TvmItem *item, const TvmItem *row);
/* A new tensor with its elements. */
TvmTensor *tvm_item_to_tensor(const TvmItem *item);

/* A zeroed register needs this first. Items that it gains are empty. It is then present. */
TvmStatus tvm_register_resize(TvmRegister *reg, int64_t count);
void tvm_register_free(TvmRegister *reg);
int64_t tvm_register_bytes(const TvmRegister *reg);
TvmStatus tvm_register_copy(TvmRegister *reg, const TvmRegister *source);
/* The positions must be in range. */
TvmStatus tvm_register_insert(TvmRegister *reg, int64_t position, const DLTensor *tensor);
void tvm_register_erase(TvmRegister *reg, int64_t position);
/* Concatenates the sequence's tensors, or stacks them along a new axis. */
TvmStatus tvm_register_join(const TvmRegister *reg, int32_t axis, bool is_new, TvmItem *result);

#endif
