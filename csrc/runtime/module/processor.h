/* csrc/runtime/module/processor.h: what code this machine can run. */
#ifndef TVM_RUNTIME_MODULE_PROCESSOR_H
#define TVM_RUNTIME_MODULE_PROCESSOR_H

#include "tvm/runtime.h"

#if defined(__x86_64__)
#define TVM_THIS_ARCHITECTURE "x86_64"
#elif defined(__aarch64__)
#define TVM_THIS_ARCHITECTURE "aarch64"
#elif defined(__riscv) && __riscv_xlen == 64
#define TVM_THIS_ARCHITECTURE "riscv64"
#else
#define TVM_THIS_ARCHITECTURE "unknown"
#endif

#if defined(_WIN32)
#define TVM_THIS_SYSTEM "windows"
#elif defined(__APPLE__)
#define TVM_THIS_SYSTEM "darwin"
#elif defined(__ANDROID__)
#define TVM_THIS_SYSTEM "android"
#else
#define TVM_THIS_SYSTEM "linux"
#endif

/* As a module names the machine that it is for. */
#define TVM_THIS_MACHINE TVM_THIS_ARCHITECTURE "-" TVM_THIS_SYSTEM

/* Whether the processor has a feature of features.def, and the system lets programs use it. */
TVM_API bool tvm_processor_has(const char *feature);

#endif
