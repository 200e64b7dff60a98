/* csrc/codegen/llvm/announce.h: telling gdb and perf about code that was linked in memory. */
#ifndef TVM_CODEGEN_LLVM_ANNOUNCE_H
#define TVM_CODEGEN_LLVM_ANNOUNCE_H

#include <stddef.h>
#include <stdint.h>

typedef struct TvmAnnouncement TvmAnnouncement;

/* Keeps a copy of an ELF object that LLVM made. The caller owns the result. */
TvmAnnouncement *tvm_announcement_new(const char *object, size_t size);
/* Announces the object's functions, one of which, `symbol`, was linked at `address`. */
void tvm_announce(TvmAnnouncement *announcement, const char *symbol, uint64_t address);
/* Withdraws it from gdb. It comes before the code is freed, and accepts NULL. */
void tvm_announcement_free(TvmAnnouncement *announcement);

#endif
