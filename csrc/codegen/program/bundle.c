/* csrc/codegen/program/bundle.c: give planned tables their machine code, here or as objects. */
#include "codegen/program/bundle.h"

#include "codegen/callees.h"
#include "codegen/codegen.h"
#include "codegen/inputs.h"
#include "codegen/llvm/machine.h"
#include "codegen/program/builder.h"
#include "ir/error.h"
#include "ir/register.h"
#include "runtime/random.h"
#include "runtime/vm/bytecode.h"

#include <string.h>

TvmVector *tvm_tables_of(const TvmArray *parts) {
    TvmVector *tables = tvm_vector();
    TvmArgs items = {"the parts", parts->items, (int32_t)parts->count};
    for (int i = 0; i < items.count; i++) {
        const TvmBytecode *bytecode = items.values[i].as_pointer;
        bool is_bytecode = items.values[i].type == tvm_bytecode_type();
        for (int32_t table = 0; is_bytecode && table < bytecode->table_count; table++)
            tvm_vector_push(tables, bytecode->tables[table]);
        if (!is_bytecode) tvm_vector_push(tables, tvm_arg_object(items, i, tvm_executable_type()));
    }
    if (tables->count == 0) tvm_raise("there are no parts");
    return tables;
}

TvmBundle tvm_bundle(const TvmArray *parts) {
    TvmBundle bundle = {.tables = tvm_tables_of(parts), .symbols = tvm_vector()};
    bundle.target = tvm_compiled_target(bundle.tables->items[0]);
    TvmVector *all = tvm_vector(), *distinct = tvm_vector();
    for (int64_t i = 0; i < bundle.tables->count; i++) {
        const TvmArray *own = tvm_compiled_kernels(bundle.tables->items[i]);
        for (int64_t k = 0; k < own->count; k++)
            tvm_vector_push(all, tvm_at(own, k));
    }
    TvmTable *known = tvm_table_structural();
    bundle.positions = TVM_ALLOCATE(int32_t, all->count);
    for (int64_t i = 0; i < all->count; i++)
        bundle.positions[i] = tvm_intern(distinct, known, all->items[i]);
    bundle.kernels = tvm_vector_to_list(distinct);
    for (int64_t i = 0; i < all->count; i++)
        tvm_vector_push(bundle.symbols, tvm_kernel_symbol(bundle.kernels, bundle.positions[i]));
    return bundle;
}

static void hand_out(const TvmBundle *bundle, TvmObject *code, const TvmKernelEntry *entries) {
    const int32_t *position = bundle->positions;
    for (int64_t i = 0; i < bundle->tables->count; i++) {
        TvmExecutable *table = bundle->tables->items[i];
        TvmKernelEntry *own = (TvmKernelEntry *)table->program.kernels;
        for (int32_t k = 0; k < table->program.kernel_count; k++)
            own[k] = entries[*position++];
        table->code = tvm_object_retain(code);
        table->obstacle = NULL;
    }
}

static void note_obstacle(const TvmBundle *bundle, const char *obstacle) {
    for (int64_t i = 0; i < bundle->tables->count; i++) {
        TvmBuilder memory = {.executable = bundle->tables->items[i]};
        memory.executable->obstacle =
            tvm_builder_keep_text(&memory, tvm_format("%s; export it, and run it there", obstacle));
    }
}

/* (parts): makes them ready to run, unless they are for another machine. They must not have been
 * shared yet. Gives the object files, if there were any. */
TVM_REGISTER(load, "codegen.load") {
    TvmBundle bundle = tvm_bundle(tvm_arg_object(args, 0, TVM_TYPE_ARRAY));
    const char *obstacle = tvm_machine_obstacle(tvm_machine_of(bundle.target));
    if (obstacle) {
        note_obstacle(&bundle, obstacle);
        return tvm_value_none();
    }
    tvm_check_extern_callees(bundle.kernels);
    TvmKernelEntry *entries = TVM_ALLOCATE(TvmKernelEntry, bundle.kernels->count);
    if (strcmp(bundle.target->kind->data, "c") == 0) {
        hand_out(&bundle, tvm_c_load(bundle.kernels, bundle.target, entries), entries);
        return tvm_value_none();
    }
    TvmArray *objects = tvm_llvm_objects(bundle.kernels, bundle.target);
    hand_out(&bundle, tvm_llvm_load(objects, bundle.kernels, entries), entries);
    return tvm_value_object(objects);
}

/* (parts): their code, for any machine, as a list of object files. */
TVM_REGISTER(objects, "codegen.objects") {
    TvmBundle bundle = tvm_bundle(tvm_arg_object(args, 0, TVM_TYPE_ARRAY));
    return tvm_value_object(tvm_llvm_objects(bundle.kernels, bundle.target));
}

/* (parts): the kernels that `codegen.objects` compiles. */
TVM_REGISTER(kernels, "codegen.kernels") {
    return tvm_value_object(tvm_bundle(tvm_arg_object(args, 0, TVM_TYPE_ARRAY)).kernels);
}

/* (parts): the names of the registered functions that they call. */
TVM_REGISTER(callees, "codegen.callees") {
    TvmBundle bundle = tvm_bundle(tvm_arg_object(args, 0, TVM_TYPE_ARRAY));
    TvmVector *names = tvm_vector(), *strings = tvm_vector();
    TvmTable *known = tvm_table_of_texts();
    for (int64_t i = 0; i < bundle.kernels->count; i++) {
        const TvmVector *own = tvm_callees(tvm_at(bundle.kernels, i), TVM_LINK_PACKED);
        for (int64_t k = 0; k < own->count; k++)
            tvm_intern(names, known, own->items[k]);
    }
    for (int64_t i = 0; i < bundle.tables->count; i++) {
        const TvmProgram *program = &((const TvmExecutable *)bundle.tables->items[i])->program;
        for (int32_t k = 0; k < program->step_count; k++) {
            const char *callee = program->steps[k].callee;
            if (callee && strcmp(callee, TVM_RANDOM_KEY) != 0) tvm_intern(names, known, callee);
        }
    }
    for (int64_t i = 0; i < names->count; i++)
        tvm_vector_push(strings, tvm_string(names->items[i]));
    return tvm_value_object(tvm_vector_to_list(strings));
}
