/* csrc/codegen/export/ffi_object.c: the runtime and csrc/ffi/, as one object file to link with. */
#include "ir/register.h"

/* build.mk makes the file, and tells the assembler where it is. */
__asm__(".section .rodata\n"
        "ffi_object: .incbin \"ffi.o\"\n"
        "ffi_object_end:\n"
        ".previous");

extern const char ffi_object[] __attribute__((visibility("hidden")));
extern const char ffi_object_end[] __attribute__((visibility("hidden")));

TVM_REGISTER(ffi_object, "codegen.ffi_object") {
    size_t size = (uintptr_t)ffi_object_end - (uintptr_t)ffi_object;
    return tvm_value_object(tvm_string_of(ffi_object, size));
}
