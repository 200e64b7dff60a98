/* csrc/codegen/standalone/object.c: one object file from a driver, kernels and weights.
 *
 * All goes through one LLVM module, since only ELF has a linker that joins objects into an object.
 * Each function names its own processor, so the variants can differ in theirs. */
#include "codegen/codegen.h"
#include "codegen/llvm/compile.h"
#include "codegen/program/bundle.h"
#include "ir/error.h"
#include "ir/register.h"

#include <llvm-c/Linker.h>
#include <string.h>

/* With no room for more, x86-64's and AArch64's usual addressing reaches 2 GiB. */
#define MOST_BYTES (INT64_C(15) << 27)

static void link_part(LLVMModuleRef module, LLVMModuleRef part) {
    if (LLVMLinkModules2(module, part)) tvm_raise("export: two of its symbols have one name");
}

static const char *name_of(LLVMValueRef value) {
    size_t length = 0;
    return LLVMGetValueName2(value, &length);
}

static void set_processor(LLVMValueRef function, const char *cpu, const char *features) {
    LLVMAddTargetDependentFunctionAttr(function, "target-cpu", cpu);
    LLVMAddTargetDependentFunctionAttr(function, "target-features", features);
}

/* On x86-64 it must run anywhere, if only to refuse a processor that the kernels do not suit. */
static void add_driver(LLVMModuleRef module, const char *text, TvmMachine machine) {
    LLVMModuleRef part = tvm_llvm_parse(module, text);
    for (LLVMValueRef f = LLVMGetFirstFunction(part); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && tvm_machine_is_of_family(machine, "x86_64"))
            set_processor(f, tvm_machine_architecture(machine)->generic_cpu, "");
    link_part(module, part);
}

/* Only the driver will see the kernels. Their names end with ".POSITION". */
static void add_variant(LLVMModuleRef module, TvmBundle bundle, int position) {
    const TvmTargetNode *target = bundle.target;
    const char *text = tvm_llvm_source(bundle.kernels, target, "ll");
    LLVMModuleRef part = tvm_llvm_parse(module, text);
    /* On a bare ARM processor, unwind tables would bring the unwinder of C++ with them. */
    bool is_bare = tvm_machine_is_bare(tvm_machine_of(target));
    unsigned tables = LLVMGetEnumAttributeKindForName("uwtable", strlen("uwtable"));
    for (LLVMValueRef f = LLVMGetFirstFunction(part); f; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f)) continue;
        const char *name = tvm_format("%s.%d", name_of(f), position);
        LLVMSetValueName2(f, name, strlen(name));
        set_processor(f, target->cpu->data, target->features->data);
        if (is_bare) LLVMRemoveEnumAttributeAtIndex(f, LLVMAttributeFunctionIndex, tables);
    }
    link_part(module, part);
}

static void hide_definitions(LLVMModuleRef module, const TvmTable *shown) {
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && !tvm_table_get(shown, name_of(f)))
            LLVMSetLinkage(f, LLVMInternalLinkage);
}

static TvmTable *public_functions(LLVMModuleRef module) {
    TvmTable *names = tvm_table_of_texts();
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        if (!LLVMIsDeclaration(f) && LLVMGetLinkage(f) == LLVMExternalLinkage)
            tvm_table_set(names, tvm_format("%s", name_of(f)), f);
    return names;
}

/* Gives the driver's `@tvm_data` its contents. */
static void define_data(LLVMModuleRef module, const TvmString *bytes) {
    if ((int64_t)bytes->size > MOST_BYTES)
        tvm_raise("export: an object file holds at most %d MiB of weights",
                  (int)(MOST_BYTES >> 20));
    LLVMValueRef declared = LLVMGetNamedGlobal(module, "tvm_data");
    if (!declared) return;
    LLVMValueRef contents = LLVMConstStringInContext(LLVMGetModuleContext(module), bytes->data,
                                                     (unsigned)bytes->size, true);
    LLVMValueRef data = LLVMAddGlobal(module, LLVMTypeOf(contents), "tvm_weights");
    LLVMSetInitializer(data, contents);
    LLVMSetGlobalConstant(data, true);
    LLVMSetLinkage(data, LLVMInternalLinkage);
    LLVMSetAlignment(data, TVM_ALIGNMENT);
    LLVMReplaceAllUsesWith(declared, data);
    LLVMDeleteGlobal(declared);
}

static TvmBundle bundle_at(TvmArgs args, int index) {
    return tvm_bundle(tvm_arg_object(args, index, TVM_TYPE_ARRAY));
}

/* (the driver as LLVM IR, its data, the parts of each variant...) */
TVM_REGISTER(standalone_object, "codegen.standalone_object") {
    enum { FIRST_VARIANT = 2 };
    const TvmTargetNode *target = bundle_at(args, FIRST_VARIANT).target;
    TvmCompilation *compilation = tvm_llvm_begin(target);
    LLVMModuleRef module = compilation->module;
    add_driver(module, tvm_arg_string(args, 0), tvm_machine_of(target));
    const TvmTable *shown = public_functions(module);
    for (int i = FIRST_VARIANT; i < args.count; i++) {
        size_t mark = tvm_pool_mark();
        add_variant(module, bundle_at(args, i), i - FIRST_VARIANT);
        tvm_pool_drain(mark);
    }
    hide_definitions(module, shown);
    tvm_llvm_run_passes(module, compilation->target_machine, "globaldce");
    /* There it runs on one thread, and no library does the atomics that the processor lacks. */
    if (tvm_machine_is_bare(tvm_machine_of(target)))
        tvm_llvm_run_passes(module, compilation->target_machine, "function(lower-atomic)");
    define_data(module, tvm_arg_object(args, 1, TVM_TYPE_STRING));
    return tvm_value_object(tvm_llvm_finish(compilation, LLVMObjectFile));
}

/* (parts): the symbol of each kernel of each table. */
TVM_REGISTER(bundle_symbols, "codegen.bundle_symbols") {
    TvmVector *symbols = bundle_at(args, 0).symbols;
    for (int64_t i = 0; i < symbols->count; i++)
        symbols->items[i] = tvm_string(symbols->items[i]);
    return tvm_value_object(tvm_vector_to_list(symbols));
}

/* (): "NAME WORD BIT REGISTERS" for each feature of x86-64 that code can need. */
TVM_REGISTER(cpuid_bits, "codegen.cpuid_bits") {
    TvmVector *rows = tvm_vector();
#define HWCAP(architecture, name, word, bit)
#define X86(name, word, bit, saved)                                                                \
    tvm_vector_push(rows, tvm_string(name " " #word " " #bit " " #saved));
#include "runtime/module/features.def"
    return tvm_value_object(tvm_vector_to_list(rows));
}
