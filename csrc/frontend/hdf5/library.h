/* csrc/frontend/hdf5/library.h: what we call of libhdf5, declared so that a build needs no header.
 * These functions and numbers are the same from HDF5 1.10 on. */
#ifndef TVM_FRONTEND_HDF5_LIBRARY_H
#define TVM_FRONTEND_HDF5_LIBRARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t Hdf5Id;

enum { HDF5_DEFAULT = 0, HDF5_MOST_AXES = 32, HDF5_VIRTUAL_LAYOUT = 3, HDF5_LITTLE_ENDIAN = 0 };
enum { HDF5_GROUP = 0, HDF5_DATASET = 1, HDF5_NAMED_TYPE = 2 };
enum { HDF5_INTEGER = 0, HDF5_FLOAT = 1, HDF5_STRING = 3, HDF5_OPAQUE = 5, HDF5_ENUM = 8 };

typedef struct Hdf5Status {
    unsigned long file[2], object[2];
    unsigned links;
    int kind;
    uint64_t unread[16];
} Hdf5Status;

typedef int (*Hdf5VisitLink)(Hdf5Id group, const char *name, void *data);
typedef int (*Hdf5VisitAttribute)(Hdf5Id owner, const char *name, const void *info, void *data);

#define HDF5_FUNCTIONS(X)                                                                          \
    X(int, open, void)                                                                             \
    X(int, PLset_loading_state, unsigned)                                                          \
    X(Hdf5Id, Pcreate, Hdf5Id)                                                                     \
    X(int, Pset_fapl_core, Hdf5Id, size_t, bool)                                                   \
    X(int, Pset_file_image, Hdf5Id, const void *, size_t)                                          \
    X(int, Pget_layout, Hdf5Id)                                                                    \
    X(int, Pget_external_count, Hdf5Id)                                                            \
    X(Hdf5Id, Fopen, const char *, unsigned, Hdf5Id)                                               \
    X(int, Idec_ref, Hdf5Id)                                                                       \
    X(Hdf5Id, Oopen, Hdf5Id, const char *, Hdf5Id)                                                 \
    X(int, Giterate, Hdf5Id, const char *, int *, Hdf5VisitLink, void *)                           \
    X(int, Gget_objinfo, Hdf5Id, const char *, bool, Hdf5Status *)                                 \
    X(int, Aiterate2, Hdf5Id, int, int, uint64_t *, Hdf5VisitAttribute, void *)                    \
    X(Hdf5Id, Aopen, Hdf5Id, const char *, Hdf5Id)                                                 \
    X(Hdf5Id, Aget_type, Hdf5Id)                                                                   \
    X(Hdf5Id, Aget_space, Hdf5Id)                                                                  \
    X(int, Aread, Hdf5Id, Hdf5Id, void *)                                                          \
    X(Hdf5Id, Dget_create_plist, Hdf5Id)                                                           \
    X(Hdf5Id, Dget_type, Hdf5Id)                                                                   \
    X(Hdf5Id, Dget_space, Hdf5Id)                                                                  \
    X(uint64_t, Dget_storage_size, Hdf5Id)                                                         \
    X(int, Dread, Hdf5Id, Hdf5Id, Hdf5Id, Hdf5Id, Hdf5Id, void *)                                  \
    X(int, Sget_simple_extent_dims, Hdf5Id, uint64_t *, uint64_t *)                                \
    X(int64_t, Sget_simple_extent_npoints, Hdf5Id)                                                 \
    X(int, Tget_class, Hdf5Id)                                                                     \
    X(size_t, Tget_size, Hdf5Id)                                                                   \
    X(int, Tget_sign, Hdf5Id)                                                                      \
    X(int, Tget_order, Hdf5Id)                                                                     \
    X(int, Tis_variable_str, Hdf5Id)

typedef struct Hdf5 {
#define DECLARE(Result, name, ...) Result (*name)(__VA_ARGS__);
    HDF5_FUNCTIONS(DECLARE)
#undef DECLARE
    const Hdf5Id *file_access_class; /* valid after `open` */
} Hdf5;

/* Loads the library on first use, and calls nothing in it. Raises if it is not installed. */
const Hdf5 *tvm_hdf5(void);

#endif
