/* spec/hosts/bionic/android/dlext.h: stands in, over glibc, for the one header that the runtime
 * needs of Android's own. The flags have Bionic's values. */
#ifndef TVM_SPEC_DLEXT_H
#define TVM_SPEC_DLEXT_H

#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { ANDROID_DLEXT_USE_LIBRARY_FD = 0x10, ANDROID_DLEXT_FORCE_LOAD = 0x40 };

typedef struct {
    uint64_t flags;
    int library_fd;
} android_dlextinfo;

/* It keeps a duplicate of the descriptor open, so that glibc never sees one path twice. */
static inline void *android_dlopen_ext(const char *name, int flags, const android_dlextinfo *info) {
    if (!(info->flags & ANDROID_DLEXT_USE_LIBRARY_FD)) return dlopen(name, flags);
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", dup(info->library_fd));
    return dlopen(path, flags);
}

#endif
