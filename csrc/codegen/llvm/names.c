/* csrc/codegen/llvm/names.c: refusing the triples, CPUs and features that would harm LLVM.
 *
 * LLVM-C lists neither CPUs nor features. Given an unknown one it warns on standard error as the
 * target machine is made, and may abort later. So the check is to listen for that warning. */
#include "codegen/llvm/machine.h"

#include "ir/error.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static const char *const name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
enum { LONGEST_NAME = 64 };

/* Parts of names that LLVM knows, but that change how code is called rather than which
 * instructions it has, or that make LLVM print its manual. */
static const char *const refused_parts[] = {"help",       "-mode",         "-64bit",
                                            "soft-float", "retpoline",     "lvi-",
                                            "reserve-",   "hvx-length64b", NULL};

static const char *const systems[] = {"-linux",      "-darwin",      "-macos", "-ios",
                                      "-windows",    "-freebsd",     "-none",  "-wasi",
                                      "-emscripten", "-unknown-elf", NULL};
/* A triple may end with an object format, and LLVM aborts on one that its system lacks. */
static const char *const object_formats[] = {"coff", "goff", "macho", "wasm", "spirv", "32", NULL};
/* It also aborts on an architecture that the system's object format does not know. */
static const char *const desktop_systems[] = {"-darwin", "-macos", "-ios", "-windows", NULL};

static bool contains_any(const char *text, const char *const *parts) {
    for (; *parts; parts++)
        if (strstr(text, *parts)) return true;
    return false;
}

static bool is_plain_name(const char *name) {
    size_t length = strlen(name);
    return length > 0 && length <= LONGEST_NAME && strspn(name, name_characters) == length;
}

static bool names_system(TvmMachine machine, const char *rest) {
    if (tvm_machine_is_of_family(machine, "wasm"))
        return !contains_any(rest, desktop_systems) && !strstr(rest, "elf");
    bool is_on_desktops =
        tvm_machine_is_of_family(machine, "x86_64") || tvm_machine_is_of_family(machine, "aarch64");
    return contains_any(rest, systems) && (is_on_desktops || !contains_any(rest, desktop_systems));
}

static void check_triple(TvmMachine machine) {
    const char *rest = machine.triple + strlen(tvm_machine_architecture(machine)->name);
    if (!is_plain_name(machine.triple) || !names_system(machine, rest) ||
        contains_any(rest, object_formats))
        tvm_raise("target: unknown triple '%s'; write one like aarch64-linux-gnu", machine.triple);
}

static void check_feature_spelling(const char *features) {
    enum { MOST_FEATURES = 256 }; /* LLVM's complaints about so many still fit in a pipe */
    for (int count = 1; *features; count++) {
        if (count > MOST_FEATURES) tvm_raise("target: more than %d features", MOST_FEATURES);
        int length = (int)strcspn(features, ",");
        const char *feature = tvm_format("%.*s", length, features);
        if ((*feature != '+' && *feature != '-') || !is_plain_name(feature + 1))
            tvm_raise("target: bad feature '%s'; write +name or -name", feature);
        if (contains_any(feature, refused_parts))
            tvm_raise("target: the feature '%s' cannot be changed", feature);
        features += length + (features[length] == ',');
    }
}

typedef struct Request {
    TvmMachine machine;
    const char *gpu_back_end; /* NULL for a CPU */
} Request;

static void make_target_machine(void *data) {
    const Request *request = data;
    if (request->gpu_back_end)
        tvm_llvm_gpu_machine(request->machine, request->gpu_back_end);
    else
        tvm_llvm_target_machine(request->machine);
}

/* What is written to standard error while the target machine is made. */
static const char *complaints_about(Request request) {
    static pthread_mutex_t redirected = PTHREAD_MUTEX_INITIALIZER;
    enum { CAPACITY = 4096 };
    char *text = TVM_ALLOCATE(char, CAPACITY + 1);
    /* Starts the back end, so that standard error is away for less time. */
    const char *generic =
        request.gpu_back_end ? "" : tvm_machine_architecture(request.machine)->generic_cpu;
    make_target_machine(&(Request){{request.machine.triple, generic, ""}, request.gpu_back_end});
    int ends[2];
    if (pipe(ends) != 0) tvm_raise("target: cannot make a pipe: %s", strerror(errno));
    fcntl(ends[0], F_SETFL, O_NONBLOCK);

    pthread_mutex_lock(&redirected);
    int standard_error = dup(STDERR_FILENO);
    TvmStatus status = standard_error < 0 || dup2(ends[1], STDERR_FILENO) < 0
                           ? tvm_fail("target: cannot redirect errors: %s", strerror(errno))
                           : tvm_protect(make_target_machine, &request);
    if (standard_error >= 0) {
        dup2(standard_error, STDERR_FILENO);
        close(standard_error);
    }
    pthread_mutex_unlock(&redirected);

    ssize_t size = read(ends[0], text, CAPACITY);
    close(ends[0]);
    close(ends[1]);
    tvm_check(status);
    return size > 0 ? text : "";
}

/* The name in LLVM's "'name' is not a recognized <what>", or NULL if it did not say that. */
static const char *unrecognized(const char *complaints, const char *what) {
    const char *end = strstr(complaints, tvm_format("' is not a recognized %s", what));
    if (!end) return NULL;
    const char *start = end;
    while (start > complaints && start[-1] != '\'')
        start--;
    return tvm_format("%.*s", (int)(end - start), start);
}

static TvmString *use_machine(void *machine) {
    tvm_machine_has(*(TvmMachine *)machine, "m");
    return NULL;
}

/* RISC-V has names that are each known, and that LLVM aborts on together. */
static void check_combination(TvmMachine machine) {
    const char *reason = tvm_llvm_trial(use_machine, &machine).fatal_error;
    if (reason)
        tvm_raise("target: the CPU '%s' and its features do not suit %s (LLVM: %s)", machine.cpu,
                  machine.triple, reason);
}

static bool is_plain_cpu(const char *cpu) {
    return is_plain_name(cpu) && !contains_any(cpu, refused_parts);
}

static TvmString *try_request(void *request) {
    make_target_machine(request);
    return NULL;
}

/* Hexagon's back end does not warn of an unknown one, but crashes. */
static bool may_ask_about_cpu(TvmMachine machine) {
    Request alone = {{machine.triple, machine.cpu, ""}, NULL};
    return is_plain_cpu(machine.cpu) && !(tvm_machine_is_of_family(machine, "hexagon") &&
                                          tvm_llvm_trial(try_request, &alone).fatal_error);
}

bool tvm_machine_is_known_gpu(TvmMachine machine, const char *back_end) {
    return is_plain_cpu(machine.cpu) &&
           !unrecognized(complaints_about((Request){machine, back_end}), "processor");
}

void tvm_machine_check_names(TvmMachine machine) {
    if (tvm_machine_is_host(machine)) return;
    check_triple(machine);
    check_feature_spelling(machine.features);

    bool may_ask = may_ask_about_cpu(machine);
    const char *complaints = may_ask ? complaints_about((Request){machine, NULL}) : "";
    if (!may_ask || unrecognized(complaints, "processor"))
        tvm_raise("target: unknown CPU '%s' for %s; `llc -mtriple=%s -mcpu=help` lists them",
                  machine.cpu, machine.triple, machine.triple);
    const char *feature = unrecognized(complaints, "feature");
    if (feature)
        tvm_raise("target: unknown feature '%s' for %s; `llc -mtriple=%s -mattr=help` lists them",
                  feature, machine.triple, machine.triple);
    if (tvm_machine_is_of_family(machine, "riscv")) check_combination(machine);
}
