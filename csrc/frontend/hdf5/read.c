/* csrc/frontend/hdf5/read.c: reading an HDF5 file in a child process.
 *
 * libhdf5 trusts its input: a damaged file can crash it, or keep it looping or allocating. So only
 * a child calls it, which can open no file and has limits on its time and memory. */
#include "frontend/hdf5/records.h"
#include "ir/child.h"
#include "ir/register.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LEAST_SECONDS = 2, BYTES_A_SECOND = 4 << 20, LEAST_MEMORY = 512 << 20, MEMORY_A_BYTE = 32 };
enum { PATIENCE = 60 }; /* seconds of waiting for each of processor time */

typedef struct Reading {
    const Hdf5 *hdf5;
    const TvmString *bytes;
    const char *skipped;
} Reading;

static void limit(int resource, rlim_t most) {
    const struct rlimit both = {most, most};
    (void)setrlimit(resource, &both);
}

static void limit_growth(size_t bytes) {
    char pages[64] = "";
    int status = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (status < 0 || read(status, pages, sizeof pages - 1) <= 0) return;
    limit(RLIMIT_AS, strtoull(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) + bytes);
}

static unsigned processor_seconds(const TvmString *bytes) {
    return LEAST_SECONDS + (unsigned)(bytes->size / BYTES_A_SECOND);
}

static void read_confined(void *data, int output) {
    const Reading *reading = data;
    const TvmString *bytes = reading->bytes;
    limit(RLIMIT_CPU, processor_seconds(bytes));
    limit_growth(LEAST_MEMORY + MEMORY_A_BYTE * bytes->size);
    limit(RLIMIT_NOFILE, 0);
    tvm_hdf5_write_records(reading->hdf5, bytes->data, bytes->size, reading->skipped, output);
}

/* (bytes, skipped): the records of records.h. They stop short if the library crashed. */
TVM_REGISTER(hdf5_records, "hdf5.records") {
    const TvmString *bytes = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    const char *skipped = tvm_arg_string(args, 1);
    Reading reading = {tvm_hdf5(), bytes, skipped};
    return tvm_value_object(
        tvm_child_output(read_confined, &reading, PATIENCE * processor_seconds(bytes)));
}
