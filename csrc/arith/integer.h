/* csrc/arith/integer.h: arithmetic on constants, and on the ends of bounds. */
#ifndef TVM_ARITH_INTEGER_H
#define TVM_ARITH_INTEGER_H

#include <stdint.h>

typedef __int128 TvmWide;

static inline int64_t tvm_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t tvm_greatest(int64_t a, int64_t b) {
    return a > b ? a : b;
}

/* The divisor must be positive. */
static inline int64_t tvm_floor_quotient(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

static inline int64_t tvm_ceil_quotient(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor > 0);
}

static inline int64_t tvm_gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a < 0 ? -a : a;
}

/* Both round outwards, so that a lower end is never "plus infinity", nor the reverse. */
static inline int64_t tvm_lower_end(TvmWide value) {
    if (value <= INT64_MIN) return INT64_MIN;
    return value >= INT64_MAX ? INT64_MAX - 1 : (int64_t)value;
}

static inline int64_t tvm_upper_end(TvmWide value) {
    if (value >= INT64_MAX) return INT64_MAX;
    return value <= INT64_MIN ? INT64_MIN + 1 : (int64_t)value;
}

#endif
