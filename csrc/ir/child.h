/* csrc/ir/child.h: work that may crash, done in a copy of the process. */
#ifndef TVM_IR_CHILD_H
#define TVM_IR_CHILD_H

#include "ir/pool.h"

/* All that `body` writes to the descriptor `output` in a child process, before it returns or dies.
 * SIGALRM comes after `seconds`: a lock that another thread held at the fork is never released. */
TvmString *tvm_child_output(void (*body)(void *data, int output), void *data, unsigned seconds);

#endif
