/* spec/standalone/failing_llvm.c: preloaded, it has LLVM's back ends fail as $FAILURE says, in a
 * host that has its own ways with signals. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef int Emit(void *machine, void *module, int file_type, char **message, void **code);
Emit LLVMTargetMachineEmitToMemoryBuffer;

static pid_t host;

static void announce_crash(int signal_number) {
    static const char text[] = "the host's handler ran\n";
    _exit(signal_number + (int)write(STDOUT_FILENO, text, sizeof text - 1));
}

__attribute__((constructor)) static void set_up_host(void) {
    host = getpid();
    (void)signal(SIGSEGV, announce_crash);
    (void)signal(SIGALRM, SIG_IGN);
}

static int is_failure(const char *name) {
    const char *failure = getenv("FAILURE");
    return failure && strcmp(failure, name) == 0;
}

/* Lua loads LLVM privately, so RTLD_NEXT would not find it. */
static Emit *real_emit(void *caller) {
    Dl_info library;
    dladdr(caller, &library);
    return (Emit *)dlsym(dlopen(library.dli_fname, RTLD_LAZY),
                         "LLVMTargetMachineEmitToMemoryBuffer");
}

int LLVMTargetMachineEmitToMemoryBuffer(void *machine, void *module, int file_type, char **message,
                                        void **code) {
    if (is_failure(getpid() == host ? "crash in the host" : "crash")) (void)raise(SIGSEGV);
    if (is_failure("delay")) (void)raise(SIGALRM);
    if (!is_failure("error"))
        return real_emit(__builtin_return_address(0))(machine, module, file_type, message, code);
    *message = strdup("no room");
    return 1;
}
