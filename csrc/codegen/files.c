/* csrc/codegen/files.c: temporary folders, text in them, and other programs. */
#include "codegen/files.h"

#include "ir/error.h"
#include "ir/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm/Config/llvm-config.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_COMPLAINT = 600 };

const char *tvm_private_folder(void) {
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/') parent = "/tmp";
    char *folder = (char *)tvm_format("%s/tvm-XXXXXX", parent);
    if (!mkdtemp(folder))
        tvm_raise("cannot make a temporary folder in '%s': %s", parent, strerror(errno));
    return folder;
}

void tvm_check_system(bool has_succeeded, const char *path) {
    if (!has_succeeded) tvm_raise("%s: %s", path, strerror(errno));
}

void tvm_write_bytes(const char *path, const char *bytes, size_t size) {
    FILE *file = fopen(path, "we");
    bool is_written = file && fwrite(bytes, 1, size, file) == size;
    if ((file && fclose(file) != 0) || !is_written)
        tvm_raise("cannot write '%s': %s", path, strerror(errno));
}

void tvm_write_file(const char *path, const char *text) {
    tvm_write_bytes(path, text, strlen(text));
}

static void close_file(void *file) {
    (void)fclose(file);
}

TvmString *tvm_read_file(const char *path) {
    struct stat status;
    FILE *file = fopen(path, "re");
    if (file) tvm_pool_defer(close_file, file);
    if (!file || fstat(fileno(file), &status) != 0)
        tvm_raise("cannot read '%s': %s", path, strerror(errno));
    char *bytes = TVM_ALLOCATE(char, status.st_size);
    return tvm_string_of(bytes, fread(bytes, 1, (size_t)status.st_size, file));
}

/* LLVM's programs abort on a full disk, and would leave files in TMPDIR for naming their frames. */
static char **child_environment(void) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **variables = TVM_ALLOCATE(char *, count + 2);
    variables[0] = "LLVM_DISABLE_SYMBOLIZATION=1";
    for (size_t i = 0; i < count; i++)
        variables[i + 1] = environ[i];
    return variables;
}

int tvm_start_program(const char *const *words, const char *log, pid_t *process) {
    char **variables = child_environment();
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_TRUNC,
                                     S_IRUSR | S_IWUSR);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    int error = posix_spawnp(process, words[0], &actions, NULL, (char **)words, variables);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

bool tvm_program_succeeds(pid_t process) {
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0;
}

const char *tvm_read_log(const char *log) {
    char *text = TVM_ALLOCATE(char, LONGEST_COMPLAINT + 1);
    FILE *file = fopen(log, "re");
    if (file) {
        text[fread(text, 1, LONGEST_COMPLAINT, file)] = '\0';
        (void)fclose(file);
    }
    if (!*text) tvm_write_file(log, "\n"); /* raises if the disk had no room for the reason */
    return *text ? text : "it gave no reason";
}

void tvm_run_lld(const char **words, const char *log) {
    pid_t process = 0;
    words[0] = tvm_format("lld-%d", LLVM_VERSION_MAJOR);
    int error = tvm_start_program(words, log, &process);
    words[0] = "lld";
    if (error == ENOENT) error = tvm_start_program(words, log, &process);
    if (error)
        tvm_raise("cannot run the linker 'lld': %s; install the package lld-%d", strerror(error),
                  LLVM_VERSION_MAJOR);
    if (!tvm_program_succeeds(process)) tvm_raise("the linker failed: %s", tvm_read_log(log));
}
