/* csrc/codegen/export/linker.c: running lld, and what its command line must know of objects. */
#include "codegen/codegen.h"
#include "codegen/files.h"
#include "codegen/llvm/machine.h"
#include "ir/error.h"
#include "ir/register.h"

#include <llvm-c/Object.h>

TVM_REGISTER(private_folder, "codegen.private_folder") {
    return tvm_value_object(tvm_string(tvm_private_folder()));
}

/* (path of a log, words...) */
TVM_REGISTER(run_lld, "codegen.run_lld") {
    const char **words = TVM_ALLOCATE(const char *, args.count + 1);
    for (int i = 1; i < args.count; i++)
        words[i] = tvm_arg_string(args, i);
    tvm_run_lld(words, tvm_arg_string(args, 0));
    return tvm_value_none();
}

static void dispose_buffer(void *buffer) {
    LLVMDisposeMemoryBuffer(buffer);
}

static void dispose_binary(void *binary) {
    LLVMDisposeBinary(binary);
}

static void dispose_symbols(void *symbols) {
    LLVMDisposeSymbolIterator(symbols);
}

static void dispose_sections(void *sections) {
    LLVMDisposeSectionIterator(sections);
}

/* (object): the names of its symbols that are in no section, its imports among them. */
TVM_REGISTER(object_imports, "codegen.object_imports") {
    const TvmString *object = tvm_arg_object(args, 0, TVM_TYPE_STRING);
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(object->data, object->size, "object", false);
    tvm_pool_defer(dispose_buffer, buffer);
    char *problem = NULL;
    LLVMBinaryRef binary = LLVMCreateBinary(buffer, NULL, &problem);
    if (!binary) tvm_raise("LLVM: %s", tvm_llvm_text(problem));
    tvm_pool_defer(dispose_binary, binary);
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(binary);
    LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(binary);
    if (symbol) tvm_pool_defer(dispose_symbols, symbol);
    if (section) tvm_pool_defer(dispose_sections, section);

    TvmVector *names = tvm_vector();
    for (; symbol && section && !LLVMObjectFileIsSymbolIteratorAtEnd(binary, symbol);
         LLVMMoveToNextSymbol(symbol)) {
        LLVMMoveToContainingSection(section, symbol);
        if (LLVMObjectFileIsSectionIteratorAtEnd(binary, section))
            tvm_vector_push(names, tvm_string(LLVMGetSymbolName(symbol)));
    }
    return tvm_value_object(tvm_vector_to_list(names));
}

/* (): for each feature that a module can ask for, its family and its name. */
TVM_REGISTER(module_features, "codegen.module_features") {
    TvmVector *words = tvm_vector();
#define HWCAP(architecture, name, word, bit)                                                       \
    tvm_vector_push(words, tvm_string(architecture " " name));
#define X86(name, word, bit, saved) HWCAP("x86_64", name, word, bit)
#include "runtime/module/features.def"
    return tvm_value_object(tvm_vector_to_list(words));
}

/* (target) */
TVM_REGISTER(empty_object, "codegen.empty_object") {
    const TvmTargetNode *target = tvm_arg_target(args, 0);
    return tvm_llvm_objects(tvm_list(NULL, 0), target)->items[0];
}
