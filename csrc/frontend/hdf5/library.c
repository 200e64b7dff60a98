/* csrc/frontend/hdf5/library.c: opening libhdf5, which brings some thirty others, on first use. */
#include "frontend/hdf5/library.h"

#include "ir/error.h"
#include "runtime/platform.h"

#include <pthread.h>
#include <stdio.h>

static Hdf5 hdf5;
static char failure[512];

/* Each release has a number of its own, so the name is the one that its development files give. */
static void open_library(void) {
    void *library = tvm_platform_open_library("libhdf5_serial.so");
    if (!library) library = tvm_platform_open_library("libhdf5.so");
    bool is_complete = library != NULL;
#define FIND(Result, name, ...)                                                                    \
    hdf5.name = is_complete ? tvm_platform_find_symbol(library, "H5" #name) : NULL;                \
    is_complete = hdf5.name != NULL;
    HDF5_FUNCTIONS(FIND)
#undef FIND
    if (is_complete) {
        hdf5.file_access_class = tvm_platform_find_symbol(library, "H5P_CLS_FILE_ACCESS_ID_g");
    }
    if (!hdf5.file_access_class) (void)snprintf(failure, sizeof failure, "%s", tvm_error_message());
}

const Hdf5 *tvm_hdf5(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_library);
    if (failure[0]) tvm_raise("it needs HDF5; install the package libhdf5-dev (%s)", failure);
    return &hdf5;
}
