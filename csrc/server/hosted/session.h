/* csrc/server/hosted/session.h: the server of a device that has an operating system.
 *
 *   main.c         tvm-server: standard input and output as the line
 *   session.c      the loop, and what is kept for the client
 *   values.c       the runtime's values, to and from the wire
 *   calls.c        calling, timing and profiling
 *   describe.c     the processor, and what was loaded */
#ifndef TVM_SERVER_HOSTED_SESSION_H
#define TVM_SERVER_HOSTED_SESSION_H

#include "runtime/module/module.h"
#include "server/wire.h"

typedef struct TvmSession {
    const TvmLine *line;
    TvmArray *kept; /* by handle; none in a free place */
    TvmWireWriter reply;
} TvmSession;

/* Answers requests until the line ends, and leaves nothing allocated. */
void tvm_serve(const TvmLine *line);

/* What is kept under the handle, borrowed; none, with an error, if nothing is. */
TvmValue tvm_session_find(const TvmSession *session, int64_t handle);

/* The caller owns the value, even after a failure. */
TvmStatus tvm_session_read(const TvmSession *session, TvmWireReader *reader, TvmValue *value);
/* Fails for a value that cannot leave the process. */
TvmStatus tvm_session_write(TvmSession *session, TvmValue value);

/* Each of these takes arguments of the types that session.c lists, and writes the reply. */
TvmStatus tvm_session_call(TvmSession *session, const TvmValue *args);
TvmStatus tvm_session_time(TvmSession *session, const TvmValue *args);
TvmStatus tvm_session_repeat(TvmSession *session, const TvmValue *args);
TvmStatus tvm_session_profile(TvmSession *session, const TvmValue *args);

void tvm_session_describe_machine(TvmSession *session);
/* `loaded` is the module's model, or its kernel's instance. */
TvmStatus tvm_session_describe(TvmSession *session, const TvmModule *module, int64_t handle,
                               TvmValue loaded);

#endif
