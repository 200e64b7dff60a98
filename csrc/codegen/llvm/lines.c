/* csrc/codegen/llvm/lines.c: DWARF line tables that point into a kernel's printed loops.
 *
 * Each kernel is printed, as it is once lowered, into a file of its own that stays behind. */
#include "codegen/llvm/emitter.h"

#include "codegen/files.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

struct TvmLines {
    LLVMDIBuilderRef builder;
    const char *folder;
    LLVMMetadataRef file; /* of the current kernel */
    TvmTable *of_statements;
};

static void dispose_builder(void *builder) {
    LLVMDisposeDIBuilder(builder);
}

static LLVMMetadataRef describe_file(const TvmLines *lines, const char *name) {
    return LLVMDIBuilderCreateFile(lines->builder, name, strlen(name), lines->folder,
                                   strlen(lines->folder));
}

void tvm_lines_begin(TvmEmitter *emitter) {
    static const char producer[] = "tvm", version_key[] = "Debug Info Version";
    TvmLines *lines = emitter->lines = TVM_ALLOCATE(TvmLines, 1);
    lines->folder = tvm_private_folder();
    lines->builder = LLVMCreateDIBuilder(emitter->module);
    tvm_pool_defer(dispose_builder, lines->builder);
    LLVMDIBuilderCreateCompileUnit(lines->builder, LLVMDWARFSourceLanguageC,
                                   describe_file(lines, "kernels"), producer, strlen(producer),
                                   true, "", 0, 0, "", 0, LLVMDWARFEmissionFull, 0, false, false,
                                   "", 0, "", 0);
    LLVMAddModuleFlag(emitter->module, LLVMModuleFlagBehaviorWarning, version_key,
                      strlen(version_key),
                      LLVMValueAsMetadata(tvm_llvm_int32(emitter, LLVMDebugMetadataVersion())));
}

void tvm_lines_end(TvmEmitter *emitter) {
    if (emitter->lines) LLVMDIBuilderFinalize(emitter->lines->builder);
}

void tvm_lines_enter_kernel(TvmEmitter *emitter, const char *symbol) {
    TvmLines *lines = emitter->lines;
    if (!lines) return;
    const char *name = tvm_format("%s.tir", symbol);
    lines->of_statements = tvm_table();
    const char *text = tvm_node_text_with_lines(&emitter->kernel->header, lines->of_statements);
    tvm_write_file(tvm_format("%s/%s", lines->folder, name), tvm_format("%s\n", text));
    lines->file = describe_file(lines, name);
}

static void move_to(TvmEmitter *emitter, LLVMMetadataRef function, int64_t line) {
    LLVMSetCurrentDebugLocation2(
        emitter->builder,
        LLVMDIBuilderCreateDebugLocation(emitter->context, (unsigned)line, 0, function, NULL));
}

void tvm_lines_enter_function(TvmEmitter *emitter, LLVMValueRef function) {
    const TvmLines *lines = emitter->lines;
    if (!lines) return;
    size_t length = 0;
    const char *name = LLVMGetValueName2(function, &length);
    LLVMMetadataRef type =
        LLVMDIBuilderCreateSubroutineType(lines->builder, lines->file, NULL, 0, LLVMDIFlagZero);
    LLVMMetadataRef scope =
        LLVMDIBuilderCreateFunction(lines->builder, lines->file, name, length, "", 0, lines->file,
                                    1, type, false, true, 1, LLVMDIFlagZero, true);
    LLVMSetSubprogram(function, scope);
    move_to(emitter, scope, 1);
}

void tvm_lines_enter_statement(TvmEmitter *emitter, const TvmStmt *statement) {
    const int64_t *line =
        emitter->lines ? tvm_table_get(emitter->lines->of_statements, statement) : NULL;
    if (line) move_to(emitter, LLVMGetSubprogram(emitter->frame.function), *line);
}
