/* rocks/tensorflow/tensors.c: TensorFlow's tensors as the runtime's, and back, with no copy. */
#include "tensors.h"

static const struct {
    TF_DataType theirs;
    DLDataType ours;
} dtypes[] = {
    {TF_FLOAT, {kDLFloat, 32, 1}},     {TF_DOUBLE, {kDLFloat, 64, 1}},
    {TF_HALF, {kDLFloat, 16, 1}},      {TF_BFLOAT16, {kDLBfloat, 16, 1}},
    {TF_INT8, {kDLInt, 8, 1}},         {TF_INT16, {kDLInt, 16, 1}},
    {TF_INT32, {kDLInt, 32, 1}},       {TF_INT64, {kDLInt, 64, 1}},
    {TF_UINT8, {kDLUInt, 8, 1}},       {TF_UINT16, {kDLUInt, 16, 1}},
    {TF_UINT32, {kDLUInt, 32, 1}},     {TF_UINT64, {kDLUInt, 64, 1}},
    {TF_BOOL, {TVM_DTYPE_BOOL, 8, 1}},
};

enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

static TvmStatus their_dtype(DLDataType dtype, TF_DataType *theirs) {
    for (int i = 0; i < DTYPE_COUNT; i++) {
        *theirs = dtypes[i].theirs;
        if (tvm_dtype_equal(dtypes[i].ours, dtype)) return TVM_OK;
    }
    char name[TVM_DTYPE_NAME_SIZE];
    return tvm_fail("TensorFlow has no dtype %s", tvm_dtype_name(dtype, name));
}

/* `description` has room for its shape. */
static TvmStatus describe(const TF_Tensor *theirs, DLTensor *description) {
    description->data = TF_TensorData(theirs);
    description->ndim = TF_NumDims(theirs);
    if (description->ndim > TVM_MAX_RANK) {
        return tvm_fail("a tensor has 0 to %d axes, not %d", TVM_MAX_RANK, description->ndim);
    }
    for (int axis = 0; axis < description->ndim; axis++) {
        description->shape[axis] = TF_Dim(theirs, axis);
    }
    for (int i = 0; i < DTYPE_COUNT; i++) {
        description->dtype = dtypes[i].ours;
        if (dtypes[i].theirs == TF_TensorType(theirs)) return TVM_OK;
    }
    return tvm_fail("a tensor cannot have TensorFlow's dtype number %d", TF_TensorType(theirs));
}

typedef struct Owner {
    TvmObject object;
    TF_Tensor *theirs;
} Owner;

static void delete_owner(void *self, int flags) {
    (void)flags;
    TF_DeleteTensor(((Owner *)self)->theirs);
    tvm_free(self);
}

TvmTensor *tvm_tensorflow_import(TF_Tensor *theirs) {
    Owner *owner = tvm_object_new(sizeof(Owner), TVM_TYPE_FIRST_OBJECT, delete_owner);
    if (!owner) {
        TF_DeleteTensor(theirs);
        return NULL;
    }
    owner->theirs = theirs;
    int64_t shape[TVM_MAX_RANK];
    DLTensor description = {.device = {kDLCPU, 0}, .shape = shape};
    TvmTensor *ours =
        describe(theirs, &description) ? NULL : tvm_tensor_view_new(&description, owner);
    tvm_object_release(owner);
    return ours;
}

static void release(void *data, size_t size, void *ours) {
    (void)data, (void)size;
    tvm_object_release(ours);
}

TF_Tensor *tvm_tensorflow_export(TvmTensor *ours) {
    const DLTensor *tensor = &ours->dl;
    TF_DataType dtype;
    if (their_dtype(tensor->dtype, &dtype)) return NULL;
    size_t size = (size_t)tvm_tensor_element_count(tensor) * (tensor->dtype.bits / 8);
    TF_Tensor *theirs = TF_NewTensor(dtype, tensor->shape, tensor->ndim, tensor->data, size,
                                     release, tvm_object_retain(ours));
    if (!theirs) tvm_fail("TensorFlow refused a tensor");
    return theirs;
}
