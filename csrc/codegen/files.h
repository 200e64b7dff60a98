/* csrc/codegen/files.h: the files that back ends write. Failures raise. */
#ifndef TVM_CODEGEN_FILES_H
#define TVM_CODEGEN_FILES_H

/* Makes a folder that only this user can enter, in TMPDIR or /tmp. The pool owns its path. */
const char *tvm_private_folder(void);
void tvm_write_file(const char *path, const char *text);

#endif
