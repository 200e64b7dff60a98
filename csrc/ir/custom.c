/* csrc/ir/custom.c: the names of custom dtypes, and the codes that stand for them. */
#include "ir/custom.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "ir/error.h"
#include "ir/register.h"

enum { CODE_COUNT = UINT8_MAX + 1 - TVM_FIRST_CUSTOM_CODE };

/* A name stays for the life of the process, so reading one needs no lock. */
static _Atomic(const char *) names[CODE_COUNT];
static atomic_bool has_names;

bool tvm_has_custom_names(void) {
    return atomic_load(&has_names);
}

const char *tvm_custom_name(DLDataType dtype) {
    return tvm_is_custom(dtype) ? atomic_load(&names[dtype.code - TVM_FIRST_CUSTOM_CODE]) : NULL;
}

/* The slot that holds the name, or else the free one for it; -1 if there is neither. The search
 * starts from its letters, so that its code, and so the hashes of nodes, are the same in another
 * process unless two names collide. */
static int slot_for(const char *name) {
    unsigned start = 0;
    for (const char *letter = name; *letter; letter++)
        start = (start * 31 + (unsigned char)*letter) % CODE_COUNT;
    for (unsigned step = 0; step < CODE_COUNT; step++) {
        int slot = (int)((start + step) % CODE_COUNT);
        const char *held = atomic_load(&names[slot]);
        if (!held || strcmp(held, name) == 0) return slot;
    }
    return -1;
}

static bool is_held(int slot, const char *name) {
    const char *held = slot < 0 ? NULL : atomic_load(&names[slot]);
    return held && strcmp(held, name) == 0;
}

/* (name) */
TVM_REGISTER(add_custom_name, "ir.add_custom_name") {
    const char *name = tvm_arg_string(args, 0);
    for (int slot = slot_for(name); !is_held(slot, name); slot = slot_for(name)) {
        if (slot < 0) tvm_raise("a process can name at most %d custom datatypes", CODE_COUNT);
        char *copy = strdup(name);
        if (!copy) tvm_raise_out_of_memory();
        const char *vacant = NULL;
        if (!atomic_compare_exchange_strong(&names[slot], &vacant, copy)) free(copy);
    }
    atomic_store(&has_names, true);
    return tvm_value_none();
}

DLDataType tvm_dtype_of_text(const char *text) {
    static const char prefix[] = "custom[";
    DLDataType dtype = {0};
    if (strncmp(text, prefix, strlen(prefix)) != 0) {
        tvm_check(tvm_dtype_parse(text, &dtype));
        return dtype;
    }
    const char *first = text + strlen(prefix), *end = strchr(first, ']');
    if (!end || tvm_dtype_parse(tvm_format("uint%s", end + 1), &dtype) != TVM_OK) {
        tvm_raise("unknown dtype '%.200s'; a custom one has a name and 8, 16, 32 or 64 bits, as in "
                  "'custom[posit]16'",
                  text);
    }
    const char *name = tvm_format("%.*s", (int)(end - first), first);
    int slot = slot_for(name);
    if (!is_held(slot, name)) {
        tvm_raise("the datatype '%.200s' is not registered; call tvm.target.datatype.register",
                  name);
    }
    dtype.code = (uint8_t)(TVM_FIRST_CUSTOM_CODE + slot);
    return dtype;
}
