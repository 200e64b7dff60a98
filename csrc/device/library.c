/* csrc/device/library.c: load a driver's library, and find its functions. */
#include "device/driver.h"

#include <string.h>

static TvmStatus load(const TvmLibrary *library) {
    void *opened = tvm_platform_open_library(library->file);
    if (!opened) return tvm_fail("%s (%s)", library->advice, tvm_error_message());
    for (size_t i = 0; library->names[i]; i++) {
        void *function = tvm_platform_find_symbol(opened, library->names[i]);
        if (!function) return tvm_fail("%s is too old: %s", library->file, tvm_error_message());
        memcpy((char *)library->table + i * sizeof function, (void *)&function, sizeof function);
    }
    return TVM_OK;
}

TvmStatus tvm_library_load(TvmLibrary *library) {
    tvm_lock(&library->lock);
    TvmStatus status = library->is_loaded ? TVM_OK : load(library);
    library->is_loaded = status == TVM_OK;
    tvm_unlock(&library->lock);
    return status;
}

TvmStatus tvm_library_load_newest(TvmLibrary *versions) {
    for (TvmLibrary *version = versions; version->file; version++) {
        if (tvm_library_load(version) == TVM_OK) return TVM_OK;
    }
    return TVM_FAILED;
}
