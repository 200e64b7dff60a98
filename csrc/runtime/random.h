/* csrc/runtime/random.h: SplitMix64, a generator whose whole state is one counter. */
#ifndef TVM_RUNTIME_RANDOM_H
#define TVM_RUNTIME_RANDOM_H

#include <stdint.h>

/* A packed step with this callee calls nothing: its operand gets the next number of the instance's
 * generator. Kernels derive their random elements from such a key and their position. */
#define TVM_RANDOM_KEY "runtime.random_key"

static inline uint64_t tvm_random_next(uint64_t *state) {
    uint64_t bits = *state += UINT64_C(0x9E3779B97F4A7C15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94D049BB133111EB);
    return bits ^ bits >> 31;
}

#endif
