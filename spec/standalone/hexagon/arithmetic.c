/* spec/standalone/hexagon/arithmetic.c: the routines of compiler-rt and libm that code for Hexagon
 * calls, a bit at a time. Each rounds correctly, but takes a subnormal double for zero. */
#include <stdbool.h>
#include <stdint.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl*, bugprone-macro-parentheses) */

/* ---- Integers ---- */

static uint64_t divide(uint64_t a, uint64_t b) {
    uint64_t quotient = 0;
    for (int bit = 63; bit >= 0; bit--) {
        if (a >> bit < b) continue;
        a -= b << bit;
        quotient |= UINT64_C(1) << bit;
    }
    return quotient;
}

static uint64_t divide_signed(int64_t a, int64_t b) {
    uint64_t quotient =
        divide(a < 0 ? -(uint64_t)a : (uint64_t)a, b < 0 ? -(uint64_t)b : (uint64_t)b);
    return (a < 0) == (b < 0) ? quotient : -quotient;
}

#define DIVISION(Type, quotient, remainder, method)                                                \
    Type quotient(Type a, Type b) {                                                                \
        return (Type)method(a, b);                                                                 \
    }                                                                                              \
    Type remainder(Type a, Type b) {                                                               \
        return (Type)(a - method(a, b) * b);                                                       \
    }
DIVISION(int32_t, __hexagon_divsi3, __hexagon_modsi3, divide_signed)
DIVISION(int64_t, __hexagon_divdi3, __hexagon_moddi3, divide_signed)
DIVISION(uint32_t, __hexagon_udivsi3, __hexagon_umodsi3, divide)
DIVISION(uint64_t, __hexagon_udivdi3, __hexagon_umoddi3, divide)

/* ---- Doubles, which the processor only adds and converts ---- */

enum { FRACTION_BITS = 52, BIAS = 1023, NOT_FINITE = 2047 };

typedef union Double {
    double value;
    uint64_t bits;
} Double;

static int exponent_of(double x) {
    return (int)((Double){x}.bits >> FRACTION_BITS) & NOT_FINITE;
}

/* With its leading one. */
static uint64_t digits_of(double x) {
    uint64_t one = UINT64_C(1) << FRACTION_BITS;
    return ((Double){x}.bits & (one - 1)) | one;
}

/* The conversion rounds, so the lowest digit must be set if any were dropped. */
static double scaled(uint64_t digits, int power) {
    Double result = {(double)digits};
    int exponent = exponent_of(result.value) + power;
    if (exponent <= 0 || exponent >= NOT_FINITE) return exponent <= 0 ? 0 : __builtin_inf();
    result.bits += (uint64_t)power << FRACTION_BITS;
    return result.value;
}

static double with_sign(double magnitude, double a, double b) {
    return ((Double){a}.bits ^ (Double){b}.bits) >> 63 ? -magnitude : magnitude;
}

/* For a product with a zero, an infinity or a NaN. */
static double extreme(double a, double b, bool is_zero, bool is_infinite) {
    if (a != a || b != b || (is_zero && is_infinite)) return __builtin_nan("");
    return with_sign(is_zero ? 0 : __builtin_inf(), a, b);
}

double __hexagon_muldf3(double a, double b) {
    int x = exponent_of(a), y = exponent_of(b);
    bool is_zero = !x || !y, is_infinite = x == NOT_FINITE || y == NOT_FINITE;
    if (is_zero || is_infinite) return extreme(a, b, is_zero, is_infinite);
    uint64_t product = 0;
    for (uint64_t rest = digits_of(b); rest; rest >>= 1)
        product = (product >> 1 | (product & 1)) + (rest & 1 ? digits_of(a) << 8 : 0);
    return with_sign(scaled(product, x + y - 2 * BIAS - FRACTION_BITS - 8), a, b);
}

double __hexagon_divdf3(double a, double b) {
    int x = exponent_of(a), y = exponent_of(b);
    bool is_zero = !x || y == NOT_FINITE, is_infinite = x == NOT_FINITE || !y;
    if (is_zero || is_infinite) return extreme(a, b, is_zero, is_infinite);
    uint64_t quotient = 0, rest = digits_of(a);
    for (int bit = 0; bit <= 60; bit++, rest <<= 1) {
        quotient = quotient << 1 | (rest >= digits_of(b));
        if (quotient & 1) rest -= digits_of(b);
    }
    return with_sign(scaled(quotient | (rest != 0), x - y - 60), a, b);
}

double __hexagon_sqrtdf2(double a) {
    if (!(a > 0) || exponent_of(a) == NOT_FINITE) return a < 0 ? __builtin_nan("") : a;
    int power = exponent_of(a) - BIAS;
    uint64_t root = 0, rest = digits_of(a) << (6 + (power & 1));
    for (uint64_t bit = UINT64_C(1) << 58; bit > 1; bit >>= 1, rest <<= 1) {
        if (rest < 2 * root + bit) continue;
        rest -= 2 * root + bit;
        root += bit;
    }
    return scaled(root | (rest != 0), (power >> 1) - 58);
}

double nearbyint(double x) {
    double size = __builtin_fabs(x);
    return size < 0x1p52 ? __builtin_copysign(size + 0x1p52 - 0x1p52, x) : x;
}

double floor(double x) {
    return nearbyint(x) > x ? nearbyint(x) - 1 : nearbyint(x);
}

double ceil(double x) {
    return -floor(-x);
}

double trunc(double x) {
    return x < 0 ? ceil(x) : floor(x);
}

double round(double x) {
    return __builtin_fabs(x - trunc(x)) >= 0.5 ? trunc(x) + __builtin_copysign(1, x) : trunc(x);
}

/* ---- Floats. A double has over twice their digits, so rounding it again does no harm. ---- */

#define BY_DOUBLES(name, method)                                                                   \
    float name(float x) {                                                                          \
        return (float)method((double)x);                                                           \
    }
BY_DOUBLES(__hexagon_sqrtf, __hexagon_sqrtdf2)
BY_DOUBLES(nearbyintf, nearbyint)
BY_DOUBLES(floorf, floor)
BY_DOUBLES(ceilf, ceil)
BY_DOUBLES(truncf, trunc)
BY_DOUBLES(roundf, round)

float __hexagon_divsf3(float a, float b) {
    return (float)__hexagon_divdf3(a, b);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl*, bugprone-macro-parentheses) */
