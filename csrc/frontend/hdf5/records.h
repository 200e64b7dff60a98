/* csrc/frontend/hdf5/records.h: all that an HDF5 file holds, as a stream of records.
 *
 * A record is a letter, an object's path, and more. Numbers have 8 bytes; a text is its length and
 * then its bytes.
 *
 *   d  dtype, rank, extents..., the elements as a text     a dataset
 *   a  name, count, texts...                               an attribute that holds strings
 *   p  reason                                              a link or dataset that is not read
 *   e  reason                                              the last record, after a failure
 *   z                                                      the last record otherwise
 */
#ifndef TVM_FRONTEND_HDF5_RECORDS_H
#define TVM_FRONTEND_HDF5_RECORDS_H

#include "frontend/hdf5/library.h"

/* Writes the records of a file's bytes to a descriptor, and ends the process. It leaves out the
 * objects at the top whose names start with `skipped`. */
_Noreturn void tvm_hdf5_write_records(const Hdf5 *hdf5, const void *bytes, size_t size,
                                      const char *skipped, int descriptor);

#endif
