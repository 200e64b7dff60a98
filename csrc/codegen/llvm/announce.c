/* csrc/codegen/llvm/announce.c: gdb's JIT interface, and perf's map of symbols.
 *
 * gdb reads an object file from our memory, with the address of its code filled in. LLVM can hand
 * it one too, but its linker never takes it back, so the list is kept here. */
#include "codegen/llvm/announce.h"

#include "codegen/debugging.h"
#include "ir/error.h"
#include "ir/pool.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* ---- The layouts and the two names are from "JIT Compilation Interface" in gdb's manual. ---- */

struct TvmAnnouncement {
    TvmAnnouncement *next, *previous;
    const char *object; /* NULL until it is in the list */
    uint64_t size;
    alignas(Elf64_Ehdr) char bytes[];
};

enum { INTERFACE_VERSION = 1, REGISTER = 1, UNREGISTER = 2 };

typedef struct Descriptor {
    uint32_t version, action;
    TvmAnnouncement *subject, *first;
} Descriptor;

/* Protected: they outlast stripping, and are not confused with those of another JIT. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__attribute__((visibility("protected")))
Descriptor __jit_debug_descriptor = {.version = INTERFACE_VERSION};

/* gdb keeps a breakpoint here. */
__attribute__((visibility("protected"), noinline)) void __jit_debug_register_code(void) {
    __asm__ volatile("" ::: "memory");
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;

static void tell_debugger(uint32_t action, TvmAnnouncement *subject) {
    Descriptor *list = &__jit_debug_descriptor;
    pthread_mutex_lock(&list_lock);
    if (action == REGISTER) {
        subject->object = subject->bytes;
        subject->next = list->first;
        if (subject->next) subject->next->previous = subject;
        list->first = subject;
    } else {
        if (subject->next) subject->next->previous = subject->previous;
        *(subject->previous ? &subject->previous->next : &list->first) = subject->next;
    }
    list->action = action;
    list->subject = subject;
    __jit_debug_register_code();
    pthread_mutex_unlock(&list_lock);
}

/* ---- The object file ---- */

typedef struct Object {
    Elf64_Shdr *sections;
    int section_count;
    const Elf64_Sym *symbols;
    size_t symbol_count;
    const char *names;
} Object;

static Object read_object(char *bytes) {
    const Elf64_Ehdr *header = (void *)bytes;
    Object object = {.sections = (void *)(bytes + header->e_shoff),
                     .section_count = header->e_shnum};
    for (int i = 0; i < object.section_count; i++) {
        const Elf64_Shdr *section = &object.sections[i];
        if (section->sh_type != SHT_SYMTAB) continue;
        object.symbols = (void *)(bytes + section->sh_offset);
        object.symbol_count = section->sh_size / sizeof(Elf64_Sym);
        object.names = bytes + object.sections[section->sh_link].sh_offset;
    }
    return object;
}

static const Elf64_Sym *find_symbol(const Object *object, const char *name) {
    for (size_t i = 0; i < object->symbol_count; i++)
        if (strcmp(object->names + object->symbols[i].st_name, name) == 0)
            return &object->symbols[i];
    tvm_raise("LLVM's object file lacks '%s'", name);
}

/* Only the code's address is known, so no other section may claim to be in memory. The unwind
 * tables point at the code by distance, which any address near it lets gdb work out. */
static void place_code(const Object *object, int code_section, uint64_t address) {
    for (int i = 0; i < object->section_count; i++) {
        Elf64_Shdr *section = &object->sections[i];
        if (!(section->sh_flags & SHF_ALLOC)) continue;
        section->sh_addr = address;
        if (i != code_section) section->sh_flags &= ~(Elf64_Xword)SHF_ALLOC;
    }
}

/* perf looks in this one place, where anyone may have left a link or a file of their own. */
static void tell_perf(const Object *object, uint64_t address) {
    const char *path = tvm_format("/tmp/perf-%ld.map", (long)getpid());
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
                    S_IRUSR | S_IWUSR);
    if (file < 0) tvm_raise("TVM_PERF: cannot write '%s': %s", path, strerror(errno));
    struct stat status;
    bool is_written = fstat(file, &status) == 0 && status.st_uid == geteuid();
    for (size_t i = 0; is_written && i < object->symbol_count; i++) {
        const Elf64_Sym *symbol = &object->symbols[i];
        if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
        is_written = dprintf(file, "%" PRIx64 " %" PRIx64 " %s\n", address + symbol->st_value,
                             symbol->st_size, object->names + symbol->st_name) > 0;
    }
    close(file);
    if (!is_written) tvm_raise("TVM_PERF: cannot write '%s'", path);
}

TvmAnnouncement *tvm_announcement_new(const char *object, size_t size) {
    TvmAnnouncement *announcement = calloc(1, sizeof *announcement + size);
    if (!announcement) tvm_raise_out_of_memory();
    announcement->size = size;
    memcpy(announcement->bytes, object, size);
    return announcement;
}

void tvm_announce(TvmAnnouncement *announcement, const char *symbol, uint64_t address) {
    Object object = read_object(announcement->bytes);
    const Elf64_Sym *known = find_symbol(&object, symbol);
    uint64_t start = address - known->st_value;
    place_code(&object, known->st_shndx, start);
    tell_debugger(REGISTER, announcement);
    if (tvm_serves_perf()) tell_perf(&object, start);
}

void tvm_announcement_free(TvmAnnouncement *announcement) {
    if (announcement && announcement->object) tell_debugger(UNREGISTER, announcement);
    free(announcement);
}
