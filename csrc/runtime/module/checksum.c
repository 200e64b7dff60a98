/* csrc/runtime/module/checksum.c: XXH64, block by block, on a little-endian machine. */
#include "runtime/module/checksum.h"

#include <string.h>

#define PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define PRIME_3 UINT64_C(0x165667b19e3779f9)
#define PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define PRIME_5 UINT64_C(0x27d4eb2f165667c5)

enum { STRIPE = 32 };

static inline uint64_t rotate(uint64_t word, int bits) {
    return word << bits | word >> (64 - bits);
}

static inline uint64_t word_at(const uint8_t *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static inline uint64_t mix(uint64_t lane, uint64_t word) {
    return rotate(lane + word * PRIME_2, 31) * PRIME_1;
}

static inline uint64_t merge(uint64_t hash, uint64_t lane) {
    return (hash ^ mix(0, lane)) * PRIME_1 + PRIME_4;
}

static uint64_t hash_stripes(uint64_t seed, const uint8_t *bytes, size_t count) {
    uint64_t a = seed + PRIME_1 + PRIME_2, b = seed + PRIME_2, c = seed, d = seed - PRIME_1;
    for (; count > 0; count--, bytes += STRIPE) {
        a = mix(a, word_at(bytes, 8));
        b = mix(b, word_at(bytes + 8, 8));
        c = mix(c, word_at(bytes + 16, 8));
        d = mix(d, word_at(bytes + 24, 8));
    }
    uint64_t hash = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18);
    return merge(merge(merge(merge(hash, a), b), c), d);
}

static uint64_t xxh64(uint64_t seed, const uint8_t *bytes, size_t size) {
    uint64_t hash = size < STRIPE ? seed + PRIME_5 : hash_stripes(seed, bytes, size / STRIPE);
    const uint8_t *end = bytes + size, *at = end - size % STRIPE;
    for (hash += size; end - at >= 8; at += 8)
        hash = rotate(hash ^ mix(0, word_at(at, 8)), 27) * PRIME_1 + PRIME_4;
    for (; end - at >= 4; at += 4)
        hash = rotate(hash ^ word_at(at, 4) * PRIME_1, 23) * PRIME_2 + PRIME_3;
    for (; at < end; at++)
        hash = rotate(hash ^ *at * PRIME_5, 11) * PRIME_1;
    hash = (hash ^ hash >> 33) * PRIME_2;
    hash = (hash ^ hash >> 29) * PRIME_3;
    return hash ^ hash >> 32;
}

uint64_t tvm_checksum(uint64_t sum, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += TVM_CHECKSUM_BLOCK) {
        size_t rest = size - at;
        sum = xxh64(sum, (const uint8_t *)bytes + at,
                    rest < TVM_CHECKSUM_BLOCK ? rest : TVM_CHECKSUM_BLOCK);
    }
    return sum;
}
