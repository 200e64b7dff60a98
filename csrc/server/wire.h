/* csrc/server/wire.h: the values in a frame's payload, read and written in place.
 *
 * docs/remote.md has the layout. Nothing here needs a system or a heap. */
#ifndef TVM_SERVER_WIRE_H
#define TVM_SERVER_WIRE_H

#include "tvm/server.h"

typedef enum TvmWireTag {
    TVM_WIRE_NONE = 'n',
    TVM_WIRE_BOOL = 'b',
    TVM_WIRE_INT = 'i',
    TVM_WIRE_FLOAT = 'f',
    TVM_WIRE_STRING = 's',
    TVM_WIRE_LIST = 'l',   /* so many values follow */
    TVM_WIRE_MAP = 'm',    /* so many pairs of a string and a value follow */
    TVM_WIRE_TENSOR = 't', /* compact */
    TVM_WIRE_HANDLE = 'h', /* what the server keeps under this number */
    TVM_WIRE_SAME = 'r'    /* the item at this earlier place of the same list */
} TvmWireTag;

enum { TVM_WIRE_MOST_RANK = 16, TVM_WIRE_DTYPE_SIZE = 16 };

typedef struct TvmWireItem {
    TvmWireTag tag;
    union {
        int64_t integer; /* or a count, or a rank */
        double real;
    };
    char *bytes; /* of a string or a tensor, inside the payload */
    size_t size;
    char dtype[TVM_WIRE_DTYPE_SIZE];
    int64_t shape[TVM_WIRE_MOST_RANK];
} TvmWireItem;

typedef struct TvmWireReader {
    char *bytes;
    size_t size, position;
} TvmWireReader;

/* Takes one value, or the start of a list or a map. False if the bytes are not one. A count is at
 * most the number of items that the rest could hold. */
bool tvm_wire_read(TvmWireReader *reader, TvmWireItem *item);
/* The same, but false unless it has this tag. */
bool tvm_wire_expect(TvmWireReader *reader, TvmWireTag tag, TvmWireItem *item);

typedef struct TvmWireWriter {
    char *bytes;
    size_t size, capacity;
    bool is_full; /* something did not fit, and nothing more is written */
    /* Raises the capacity to at least so much, if it can. May be NULL. */
    void (*grow)(struct TvmWireWriter *self, size_t capacity);
} TvmWireWriter;

/* For every tag that has only a number, which none ignores. */
void tvm_wire_put(TvmWireWriter *writer, TvmWireTag tag, int64_t number);
void tvm_wire_put_float(TvmWireWriter *writer, double number);
void tvm_wire_put_text(TvmWireWriter *writer, const char *text);
/* These two give the place for the bytes, or NULL if the writer is full. */
void *tvm_wire_put_string(TvmWireWriter *writer, size_t size);
void *tvm_wire_put_tensor(TvmWireWriter *writer, const char *dtype, int32_t rank,
                          const int64_t *shape, size_t size);
/* A map's key and its value. */
void tvm_wire_put_field(TvmWireWriter *writer, const char *key, TvmWireTag tag, int64_t number);
void tvm_wire_put_text_field(TvmWireWriter *writer, const char *key, const char *text);

#endif
