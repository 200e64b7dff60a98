/* csrc/contrib/dnnl_library.h: the part of oneDNN 2's C interface that dnnl.c uses.
 *
 * It is declared here, so that building needs no header of oneDNN. */
#ifndef TVM_CONTRIB_DNNL_LIBRARY_H
#define TVM_CONTRIB_DNNL_LIBRARY_H

#include <stddef.h>
#include <stdint.h>

enum {
    DNNL_CPU = 1,
    DNNL_IN_ORDER = 1,
    DNNL_FLOAT32 = 3,
    DNNL_ANY_FORMAT = 1,
    DNNL_INFERENCE = 96,
    DNNL_DIRECT = 1,
    DNNL_RELU = 31,
    DNNL_MAX_POOL = 511,
    DNNL_PADDED_AVERAGE = 767,
    DNNL_UNPADDED_AVERAGE = 1023,
    DNNL_QUERY_WEIGHTS = 131,
    DNNL_SOURCE = 1,
    DNNL_DESTINATION = 17,
    DNNL_WEIGHTS = 33,
    DNNL_BIAS = 41,
    DNNL_MAX_RANK = 12,
};

/* dnnl_memory_desc_t, and room for the description of any operation. */
typedef struct DnnlLayout {
    int rank;
    int64_t dims[DNNL_MAX_RANK];
    int64_t rest[74];
} DnnlLayout;
typedef struct DnnlOperation {
    int64_t words[1024];
} DnnlOperation;
typedef struct DnnlArgument {
    int role;
    void *memory;
} DnnlArgument;

/* Each has the prefix dnnl_ in the library. An int result is a status, and 0 is success. */
#define DNNL_FUNCTIONS(F)                                                                          \
    F(int, engine_create, void **, int, size_t)                                                    \
    F(int, stream_create, void **, void *, unsigned)                                               \
    F(int, stream_wait, void *)                                                                    \
    F(int, stream_destroy, void *)                                                                 \
    F(int, memory_desc_init_by_strides, DnnlLayout *, int, const int64_t *, int, const int64_t *)  \
    F(int, memory_desc_init_by_tag, DnnlLayout *, int, const int64_t *, int, int)                  \
    F(int, memory_desc_equal, const DnnlLayout *, const DnnlLayout *)                              \
    F(size_t, memory_desc_get_size, const DnnlLayout *)                                            \
    F(int, memory_create, void **, const DnnlLayout *, void *, void *)                             \
    F(int, memory_destroy, void *)                                                                 \
    F(int, dilated_convolution_forward_desc_init, DnnlOperation *, int, int, const DnnlLayout *,   \
      const DnnlLayout *, const DnnlLayout *, const DnnlLayout *, const int64_t *,                 \
      const int64_t *, const int64_t *, const int64_t *)                                           \
    F(int, inner_product_forward_desc_init, DnnlOperation *, int, const DnnlLayout *,              \
      const DnnlLayout *, const DnnlLayout *, const DnnlLayout *)                                  \
    F(int, pooling_forward_desc_init, DnnlOperation *, int, int, const DnnlLayout *,               \
      const DnnlLayout *, const int64_t *, const int64_t *, const int64_t *, const int64_t *)      \
    F(int, post_ops_create, void **)                                                               \
    F(int, post_ops_append_eltwise, void *, float, int, float, float)                              \
    F(int, post_ops_destroy, void *)                                                               \
    F(int, primitive_attr_create, void **)                                                         \
    F(int, primitive_attr_set_post_ops, void *, const void *)                                      \
    F(int, primitive_desc_create, void **, const DnnlOperation *, const void *, void *,            \
      const void *)                                                                                \
    F(int, reorder_primitive_desc_create, void **, const DnnlLayout *, void *, const DnnlLayout *, \
      void *, const void *)                                                                        \
    F(const DnnlLayout *, primitive_desc_query_md, const void *, int, int)                         \
    F(int, primitive_desc_destroy, void *)                                                         \
    F(int, primitive_create, void **, const void *)                                                \
    F(int, primitive_execute, const void *, void *, int, const DnnlArgument *)                     \
    F(int, primitive_destroy, void *)                                                              \
    F(const char *, status2str, int)

typedef struct Dnnl {
#define DNNL_FIELD(Result, name, ...) Result (*name)(__VA_ARGS__);
    DNNL_FUNCTIONS(DNNL_FIELD)
#undef DNNL_FIELD
    void *engine;
    void *with_relu; /* the attributes of a layer that ends in one */
} Dnnl;

/* Opens the library on first use, and raises with the name of its package if it is not there. */
const Dnnl *tvm_dnnl(void);
/* Raises unless the status is success. */
void tvm_dnnl_check(int status, const char *action);
/* The pool destroys one of oneDNN's objects, which is returned. */
void *tvm_dnnl_adopt(void *object, int (*destroy)(void *));

#endif
