/* csrc/codegen/files.c: temporary folders, and writing text into them. */
#include "codegen/files.h"

#include "ir/error.h"
#include "ir/pool.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *tvm_private_folder(void) {
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/') parent = "/tmp";
    char *folder = (char *)tvm_format("%s/tvm-XXXXXX", parent);
    if (!mkdtemp(folder))
        tvm_raise("cannot make a temporary folder in '%s': %s", parent, strerror(errno));
    return folder;
}

void tvm_write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "we");
    bool is_written = file && fputs(text, file) >= 0;
    if ((file && fclose(file) != 0) || !is_written)
        tvm_raise("cannot write '%s': %s", path, strerror(errno));
}
