/* csrc/codegen/llvm/features.c: which features a machine has, as LLVM's own tables have it.
 *
 * LLVM-C has no such query, but the inliner answers one: it inlines a function only into a
 * caller that has all of its features. So turn some off in the caller, and see if that matters. */
#include "codegen/llvm/machine.h"

#include "ir/error.h"

#include <string.h>

/* How the features start that LLVM uses unasked. Others (aes, xsave, pku) need an intrinsic, and
 * virtual machines often hide them. */
static const char *const selected_unasked[] = {
    "sse",    "ssse",  "avx",  "fma",  "f16c", "xop",     "tbm", "bmi", "lzcnt",
    "popcnt", "movbe", "gfni", "egpr", "ndd",  "ccmp",    "ppx", "cf",  "push2",
    "nf",     "zu",    "neon", "fp-",  "sve",  "dotprod", NULL};

static LLVMValueRef add_probe(LLVMModuleRef module, const char *features, LLVMValueRef callee) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context), NULL, 0, false);
    LLVMValueRef function = LLVMAddFunction(module, "probe", type);
    LLVMAddTargetDependentFunctionAttr(function, "target-features", features);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, function, ""));
    if (callee) LLVMBuildCall2(builder, type, callee, NULL, 0, "");
    LLVMBuildRetVoid(builder);
    LLVMDisposeBuilder(builder);
    return function;
}

/* Whether the machine has any of the features that `removals` ("-avx,-fma") turns off. */
static bool has_any(TvmMachine machine, const char *removals) {
    size_t mark = tvm_pool_mark();
    LLVMTargetMachineRef target_machine = tvm_llvm_target_machine(machine);
    LLVMModuleRef module = tvm_llvm_module(target_machine);
    const char *features = tvm_llvm_text(LLVMGetTargetMachineFeatureString(target_machine));
    LLVMValueRef callee = add_probe(module, features, NULL);
    add_probe(module, tvm_format("%s,%s", features, removals), callee);
    tvm_llvm_run_passes(module, target_machine, "cgscc(inline)");
    bool is_still_called = LLVMGetFirstUse(callee) != NULL;
    tvm_pool_drain(mark);
    return is_still_called;
}

/* Hexagon's inliner only compares the texts, so there the list is read. No CPU has HVX unasked, and
 * each of its features builds on "hvx". */
static bool lists_feature(const char *features, const char *feature) {
    bool is_on = false;
    for (const char *rest = features; *rest;) {
        int length = (int)strcspn(rest, ",");
        const char *name = tvm_format("%.*s", length - 1, rest + 1);
        const char *base = *rest == '+' ? feature : name, *built = *rest == '+' ? name : feature;
        if (strcmp(name, feature) == 0 ||
            (strcmp(base, "hvx") == 0 && strstr(built, base) == built))
            is_on = *rest == '+';
        rest += length + (rest[length] == ',');
    }
    return is_on;
}

bool tvm_machine_has(TvmMachine machine, const char *feature) {
    if (tvm_machine_is_of_family(machine, "hexagon"))
        return lists_feature(machine.features, feature);
    return has_any(machine, tvm_format("-%s", feature));
}

static bool is_selected_unasked(const char *feature) {
    for (const char *const *start = selected_unasked; *start; start++)
        if (strncmp(feature, *start, strlen(*start)) == 0) return true;
    return false;
}

/* The names of the features that this machine lacks, and that generated code might use. */
static TvmVector *features_missing_here(void) {
    TvmVector *missing = tvm_vector();
    for (const char *rest = tvm_machine_host().features; *rest;) {
        int length = (int)strcspn(rest, ",");
        if (*rest == '-' && is_selected_unasked(rest + 1))
            tvm_vector_push(missing, tvm_format("%.*s", length - 1, rest + 1));
        rest += length + (rest[length] == ',');
    }
    return missing;
}

/* The third part of a normal triple, without its version: "linux", "darwin". */
static const char *system_of(TvmMachine machine) {
    const char *system = tvm_llvm_text(LLVMNormalizeTargetTriple(machine.triple));
    for (int part = 0; part < 2 && strchr(system, '-'); part++)
        system = strchr(system, '-') + 1;
    return tvm_format("%.*s", (int)strcspn(system, "-0123456789"), system);
}

const char *tvm_machine_obstacle(TvmMachine machine) {
    if (tvm_machine_is_host(machine)) return NULL;
    TvmMachine host = tvm_machine_host();
    if (!tvm_machine_is_of_family(machine, tvm_machine_architecture(host)->family) ||
        !strstr(machine.triple, "android") != !strstr(host.triple, "android") ||
        strcmp(system_of(machine), system_of(host)) != 0)
        return tvm_format("this machine (%s) cannot run code for %s", host.triple, machine.triple);

    TvmVector *missing = features_missing_here();
    const char *removals = "";
    for (int64_t i = 0; i < missing->count; i++)
        removals = tvm_format("%s,-%s", removals, (const char *)missing->items[i]);
    if (!has_any(machine, removals)) return NULL;

    const char *names = "";
    for (int64_t i = 0; i < missing->count; i++)
        if (tvm_machine_has(machine, missing->items[i]))
            names = tvm_format("%s %s", names, (const char *)missing->items[i]);
    return tvm_format("this machine (%s) cannot run the target's code; it lacks:%s", host.cpu,
                      names);
}
