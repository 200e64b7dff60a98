/* spec/device/ptx/instructions.h: the instructions that take more than one operator of C's, from
 * their definitions in the PTX ISA. */
#include "thread.h"

#include <math.h>
#include <string.h>

#define VIEW(name, Float, Bits)                                                                    \
    static Float as_##name(Word word) {                                                            \
        return (union {                                                                            \
                   Bits bits;                                                                      \
                   Float value;                                                                    \
               }){.bits = word}                                                                    \
            .value;                                                                                \
    }                                                                                              \
    static Word from_##name(Float value) {                                                         \
        return (union {                                                                            \
                   Bits bits;                                                                      \
                   Float value;                                                                    \
               }){.value = value}                                                                  \
            .bits;                                                                                 \
    }
VIEW(f16, _Float16, uint16_t)
VIEW(f32, float, uint32_t)
VIEW(f64, double, uint64_t)

static bool is_within(Word address, size_t bytes, const char *array, size_t size) {
    return address >= (Word)array && address + bytes <= (Word)array + size;
}

static Word saturate(long double value, long double lowest, long double highest) {
    value = isnan(value) ? 0 : fminl(fmaxl(value, lowest), highest);
    return value < 0 ? (Word)(int64_t)value : (Word)value;
}

static Word permute(Word low, Word high, Word selectors) {
    Word result = 0;
    for (int i = 0; i < 4; i++) {
        int selector = selectors >> 4 * i & 15;
        uint8_t byte = (low | high << 32) >> 8 * (selector & 7);
        result |= (Word)(selector < 8 ? byte : byte < 128 ? 0 : 255) << 8 * i;
    }
    return result;
}

/* ---- A warp's instructions. Each replaces its operands with its results. ---- */

static void post(const Thread *thread, const Word *operands, const char *site) {
    ptx_meet(false, site); /* all have read what was posted before */
    memcpy(thread->posted[thread->lane], operands, sizeof *thread->posted);
    ptx_meet(false, site);
}

static void shuffle(const Thread *thread, Word *operands, const char *site) {
    ptx_require(operands[2] == LANES - 1 && (int32_t)operands[3] == -1, "all lanes", site);
    post(thread, operands, site);
    operands[0] = thread->posted[operands[1] % LANES][0];
}

/* Lanes 8 * m to 8 * m + 7 give the rows of matrix m, and each four lanes get one row. */
static void load_matrices(const Thread *thread, Word *operands, bool is_transposed,
                          const char *site) {
    post(thread, operands, site);
    for (int matrix = 0; matrix < 4; matrix++) {
        operands[matrix] = 0;
        for (int half = 0; half < 2; half++) {
            int line = thread->lane / 4, place = thread->lane % 4 * 2 + half;
            Word row = thread->posted[8 * matrix + (is_transposed ? place : line)][0];
            operands[matrix] |= (Word)((uint16_t *)row)[is_transposed ? line : place] << 16 * half;
        }
    }
}

static float factor(const Thread *thread, int line, int term, int operand, bool is_bfloat) {
    Word bits = thread->posted[line % 8 * 4 + term % 8 / 2][operand] >> 16 * (term % 2);
    return is_bfloat ? as_f32(bits << 16) : as_f16(bits);
}

/* m16n8k16: four registers of A, two of B, and four sums. */
static void multiply_matrices(const Thread *thread, Word *operands, bool is_bfloat,
                              const char *site) {
    post(thread, operands, site);
    for (int i = 0; i < 4; i++) {
        int row = thread->lane / 4 + i / 2 * 8, column = thread->lane % 4 * 2 + i % 2;
        float sum = as_f32(operands[6 + i]);
        for (int term = 0; term < 16; term++) {
            sum += factor(thread, row, term, row / 8 + term / 8 * 2, is_bfloat) *
                   factor(thread, column, term, 4 + term / 8, is_bfloat);
        }
        operands[i] = from_f32(sum);
    }
}
