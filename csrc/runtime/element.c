/* csrc/runtime/element.c: reading and writing one element of any dtype, rounding only once. */
#include "runtime/dtype.h"

#include <math.h>
#include <string.h>

/* Elements are copied through this, so that an address needs no alignment. */
typedef union Element {
    uint8_t bits8;
    uint16_t bits16;
    uint32_t bits32;
    uint64_t bits64;
    float float32;
    double float64;
} Element;

/* Copies of a constant size are single moves. */
static void copy_element(void *destination, const void *source, int bits) {
    switch (bits) {
    case 8: memcpy(destination, source, 1); break;
    case 16: memcpy(destination, source, 2); break;
    case 32: memcpy(destination, source, 4); break;
    default: memcpy(destination, source, 8); break;
    }
}

/* ---- Floats of 16 bits: a sign, an exponent, and this many bits of fraction ---- */

static int fraction_bits_of(DLDataType dtype) {
    return dtype.code == kDLBfloat ? 7 : 10;
}

enum { SIGN_BIT = 0x8000 };

/* The exponent of the smallest normal number. */
static int lowest_exponent(int fraction_bits) {
    return 2 - (1 << (14 - fraction_bits));
}

static double widen(uint16_t bits, int fraction_bits) {
    int unit = 1 << fraction_bits;
    int fraction = bits & (unit - 1);
    int biased = (bits & ~SIGN_BIT) >> fraction_bits;
    int scale = lowest_exponent(fraction_bits) - fraction_bits;
    double magnitude;
    if (biased == (SIGN_BIT - 1) >> fraction_bits) {
        magnitude = fraction ? NAN : INFINITY;
    } else if (biased == 0) {
        magnitude = ldexp(fraction, scale);
    } else {
        magnitude = ldexp(unit + fraction, scale + biased - 1);
    }
    return bits & SIGN_BIT ? -magnitude : magnitude;
}

static uint16_t narrow(double number, int fraction_bits) {
    int unit = 1 << fraction_bits;
    int infinity = SIGN_BIT - unit;
    int sign = signbit(number) ? SIGN_BIT : 0;
    if (isnan(number)) return (uint16_t)(sign | infinity | unit / 2);
    if (isinf(number)) return (uint16_t)(sign | infinity);

    int lowest = lowest_exponent(fraction_bits);
    int exponent = number == 0 ? lowest : ilogb(number);
    if (exponent < lowest) exponent = lowest;
    /* The significand's leading bit, and any carry from rounding, add to the exponent's field. */
    int significand = (int)nearbyint(ldexp(fabs(number), fraction_bits - exponent));
    int magnitude = (exponent - lowest) * unit + significand;
    return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

/* ---- Stores ---- */

static void store_bits(DLDataType dtype, void *address, uint64_t bits) {
    Element element;
    switch (dtype.bits) {
    case 8: element.bits8 = (uint8_t)bits; break;
    case 16: element.bits16 = (uint16_t)bits; break;
    case 32: element.bits32 = (uint32_t)bits; break;
    default: element.bits64 = bits; break;
    }
    copy_element(address, &element, dtype.bits);
}

static uint64_t saturate(DLDataType dtype, double number) {
    bool is_signed = dtype.code == kDLInt;
    uint64_t highest = UINT64_MAX >> (64 - dtype.bits + is_signed);
    if (isnan(number)) return 0;
    if (number >= (double)highest) return highest;
    if (number >= 0) return (uint64_t)number;
    if (!is_signed) return 0;
    return number <= -(double)highest - 1 ? ~highest : (uint64_t)(int64_t)number;
}

static void store_float(DLDataType dtype, void *address, double number) {
    if (dtype.code == TVM_DTYPE_BOOL) {
        store_bits(dtype, address, number != 0);
    } else if (!tvm_element_is_float(dtype)) {
        store_bits(dtype, address, saturate(dtype, number));
    } else if (dtype.bits == 16) {
        store_bits(dtype, address, narrow(number, fraction_bits_of(dtype)));
    } else if (dtype.bits == 32) {
        copy_element(address, &(Element){.float32 = (float)number}, 32);
    } else {
        copy_element(address, &(Element){.float64 = number}, 64);
    }
}

/* Bits that a double cannot hold are folded into the lowest one that it can. A narrower float
 * then rounds as it would from the integer itself. */
static double round_to_odd(uint64_t magnitude) {
    const uint64_t excess = 0x7FF;
    if (magnitude >> 53 && magnitude & excess) magnitude = (magnitude & ~excess) | (excess + 1);
    return (double)magnitude;
}

static void store_integer(DLDataType dtype, void *address, uint64_t bits, bool is_negative) {
    if (!tvm_element_is_float(dtype)) {
        store_bits(dtype, address, dtype.code == TVM_DTYPE_BOOL ? bits != 0 : bits);
        return;
    }
    uint64_t magnitude = is_negative ? -bits : bits;
    double number = dtype.bits == 64 ? (double)magnitude : round_to_odd(magnitude);
    store_float(dtype, address, is_negative ? -number : number);
}

void tvm_element_store(DLDataType dtype, void *address, TvmValue value) {
    if (value.type == TVM_TYPE_FLOAT) {
        store_float(dtype, address, value.as_float);
    } else {
        store_integer(dtype, address, (uint64_t)value.as_int, value.as_int < 0);
    }
}

/* ---- Loads ---- */

TvmValue tvm_element_load(DLDataType dtype, const void *address) {
    Element element = {.bits64 = 0};
    copy_element(&element, address, dtype.bits);
    if (dtype.code == TVM_DTYPE_BOOL) return tvm_value_bool(element.bits8 != 0);
    if (tvm_element_is_float(dtype)) {
        if (dtype.bits == 64) return tvm_value_float(element.float64);
        if (dtype.bits == 32) return tvm_value_float(element.float32);
        return tvm_value_float(widen(element.bits16, fraction_bits_of(dtype)));
    }
    bool is_signed = dtype.code == kDLInt;
    switch (dtype.bits) {
    case 8: return tvm_value_int(is_signed ? (int8_t)element.bits8 : element.bits8);
    case 16: return tvm_value_int(is_signed ? (int16_t)element.bits16 : element.bits16);
    case 32: return tvm_value_int(is_signed ? (int32_t)element.bits32 : (int64_t)element.bits32);
    default: return tvm_value_int((int64_t)element.bits64);
    }
}

void tvm_element_convert(DLDataType to, void *destination, DLDataType from, const void *source) {
    TvmValue value = tvm_element_load(from, source);
    if (from.code == kDLUInt) {
        store_integer(to, destination, (uint64_t)value.as_int, false);
    } else {
        tvm_element_store(to, destination, value);
    }
}
