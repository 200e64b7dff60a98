/* csrc/codegen/files.h: the files that back ends write, and the programs that they run on them. */
#ifndef TVM_CODEGEN_FILES_H
#define TVM_CODEGEN_FILES_H

#include "tvm/runtime.h"

#include <stdbool.h>
#include <sys/types.h>

/* Makes a folder that only this user can enter, in TMPDIR or /tmp. The pool owns its path. */
const char *tvm_private_folder(void);
/* Unless a system call on the file has succeeded, raises with its path and the reason. */
void tvm_check_system(bool has_succeeded, const char *path);
void tvm_write_bytes(const char *path, const char *bytes, size_t size);
void tvm_write_file(const char *path, const char *text);
TvmString *tvm_read_file(const char *path); /* the pool owns it */

/* Starts words[0], which is looked for in PATH, with its output in the file `log`. The words end
 * with NULL. Gives 0 or an errno. */
int tvm_start_program(const char *const *words, const char *log, pid_t *process);
/* Waits for it. A host that reaps its children leaves no status, and that counts as success. */
bool tvm_program_succeeds(pid_t process);
/* Its start, for a message. */
const char *tvm_read_log(const char *log);
/* Fills in words[0], runs the linker, and raises if it fails. */
void tvm_run_lld(const char **words, const char *log);

#endif
