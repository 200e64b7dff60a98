/* csrc/codegen/gpu/glslang.c: turn GLSL into SPIR-V with glslang's program.
 *
 * One runs for each processor at a time, on a shader each, in a private temporary folder. */
#include "codegen/files.h"
#include "codegen/gpu/kernel.h"
#include "ir/error.h"
#include "runtime/platform.h"

#include <string.h>
#include <unistd.h>

static const char program[] = "glslangValidator";

typedef struct Shader {
    const char *source, *module, *log; /* paths */
    pid_t process;                     /* 0 unless it has yet to be waited for */
} Shader;

static void remove_folder(void *folder) {
    rmdir(folder);
}

static void remove_shader(void *data) {
    const Shader *shader = data;
    if (shader->process) tvm_program_succeeds(shader->process);
    unlink(shader->source);
    unlink(shader->module);
    unlink(shader->log);
}

static Shader *start(const char *stem, const char *text) {
    Shader *shader = TVM_ALLOCATE(Shader, 1);
    *shader = (Shader){tvm_format("%s.comp", stem), tvm_format("%s.spv", stem),
                       tvm_format("%s.log", stem), 0};
    tvm_pool_defer(remove_shader, shader);
    tvm_write_file(shader->source, text);
    const char *words[] = {program, "--quiet",      "--target-env", "vulkan1.1",
                           "-o",    shader->module, shader->source, NULL};
    pid_t process = 0;
    int error = tvm_start_program(words, shader->log, &process);
    if (error)
        tvm_raise("the target 'vulkan' cannot run '%s': %s; install the package glslang-tools",
                  program, strerror(error));
    shader->process = process;
    return shader;
}

static TvmString *finish(Shader *shader) {
    pid_t process = shader->process;
    shader->process = 0;
    if (!tvm_program_succeeds(process))
        tvm_raise("'%s' failed: %s", program, tvm_read_log(shader->log));
    return tvm_spirv_keep_fused(tvm_read_file(shader->module));
}

TvmVector *tvm_glslang_compile(const TvmVector *texts) {
    const char *folder = tvm_private_folder();
    tvm_pool_defer(remove_folder, (void *)folder);
    TvmVector *shaders = tvm_vector(), *modules = tvm_vector();
    int64_t most_running = tvm_platform_cpu_count();
    while (modules->count < texts->count) {
        int64_t next = shaders->count;
        if (next < texts->count && next - modules->count < most_running)
            tvm_vector_push(shaders,
                            start(tvm_format("%s/%d", folder, (int)next), texts->items[next]));
        else
            tvm_vector_push(modules, finish(shaders->items[modules->count]));
    }
    return modules;
}
