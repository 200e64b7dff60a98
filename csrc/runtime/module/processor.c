/* csrc/runtime/module/processor.c: asking the processor, or the system, for features. */
#include "runtime/module/processor.h"

#include <string.h>

#if defined(__x86_64__)

#include <cpuid.h>
#include <stdatomic.h>

enum {
    BASIC_ECX,
    SEVENTH_EBX,
    SEVENTH_ECX,
    SEVENTH_EDX,
    SEVENTH_1_EAX,
    SEVENTH_1_EDX,
    EXTENDED_ECX,
    WORD_COUNT
};

/* Bits of XCR0. Every x86-64 system saves XMM. */
enum { XMM = 0, YMM = 0x06, ZMM = 0xe6, HAS_XGETBV = 1 << 27 };

static const struct {
    char name[16];
    uint8_t word, bit, saved;
} features[] = {
#define X86(name, word, bit, saved) {name, word, bit, saved},
#define HWCAP(architecture, name, word, bit)
#include "runtime/module/features.def"
};

enum { FEATURE_COUNT = sizeof features / sizeof *features };

static void read_words(unsigned words[WORD_COUNT]) {
    unsigned last_leaf = 0, last_subleaf = 0, other = 0;
    __cpuid(0, last_leaf, other, other, other);
    __cpuid(1, other, other, words[BASIC_ECX], other);
    __cpuid(0x80000001, other, other, words[EXTENDED_ECX], other);
    if (last_leaf >= 7)
        __cpuid_count(7, 0, last_subleaf, words[SEVENTH_EBX], words[SEVENTH_ECX],
                      words[SEVENTH_EDX]);
    if (last_subleaf >= 1)
        __cpuid_count(7, 1, words[SEVENTH_1_EAX], other, other, words[SEVENTH_1_EDX]);
}

/* A bit for each feature, and one more so that it is never 0. */
static uint64_t find_features(void) {
    unsigned words[WORD_COUNT] = {0}, saved = 0;
    read_words(words);
    if (words[BASIC_ECX] & HAS_XGETBV) __asm__("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    uint64_t present = UINT64_C(1) << FEATURE_COUNT;
    for (int i = 0; i < FEATURE_COUNT; i++) {
        bool is_saved = (saved & features[i].saved) == features[i].saved;
        present |= (uint64_t)(is_saved && (words[features[i].word] >> features[i].bit & 1)) << i;
    }
    return present;
}

bool tvm_processor_has(const char *feature) {
    /* CPUID traps in a virtual machine, and is slow there. */
    static _Atomic uint64_t present;
    if (!present) present = find_features();
    for (int i = 0; i < FEATURE_COUNT; i++)
        if (strcmp(features[i].name, feature) == 0) return present >> i & 1;
    return false;
}

#elif defined(__linux__)

#include <sys/auxv.h>

bool tvm_processor_has(const char *feature) {
#define X86(name, word, bit, saved)
#define HWCAP(architecture, name, word, bit)                                                       \
    if (strcmp(architecture, TVM_THIS_ARCHITECTURE) == 0 && strcmp(name, feature) == 0)            \
        return getauxval(word) >> (bit)&1;
#include "runtime/module/features.def"
    return false;
}

#else

bool tvm_processor_has(const char *feature) {
    (void)feature;
    return false;
}

#endif
