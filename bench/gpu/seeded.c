/* bench/gpu/seeded.c: between words and their codes, and between codes and runs. */
#include "seeded.h"

#include <string.h>

enum { MASK = 0xFFFFFF, FRACTION = 0x7FFFFF, BIAS = 127, ROUNDS = 3, BLOCK_WORDS = 4096 };

static const uint32_t SEED = 0x5EED11, FACTOR = 0x9E3779;

/* `count` codes, each `step` past the one before. With no count, `step` is a last odd byte. */
typedef struct Run {
    uint32_t count, step;
} Run;

static uint32_t word_of(uint32_t code) {
    uint32_t bits = (code + SEED) & MASK;
    for (int round = 0; round < ROUNDS; round++) {
        bits = bits * FACTOR & MASK;
        bits ^= bits >> 12;
    }
    return bits >> 23 << 31 | code >> 24 << 23 | (bits & FRACTION);
}

static uint32_t code_of(uint32_t word) {
    uint32_t inverse = FACTOR; /* each of Newton's steps doubles its right bits, from three */
    for (int step = 0; step < 3; step++)
        inverse *= 2 - FACTOR * inverse;
    uint32_t bits = word >> 31 << 23 | (word & FRACTION);
    for (int round = 0; round < ROUNDS; round++) {
        bits ^= bits >> 12;
        bits = bits * inverse & MASK;
    }
    return word >> 23 << 24 | ((bits - SEED) & MASK);
}

float seeded_number(uint32_t position, int exponent) {
    uint32_t word = word_of((uint32_t)(exponent + BIAS) << 24 | (position & MASK));
    float number;
    memcpy(&number, &word, sizeof number);
    return number;
}

bool seeded_write_layout(FILE *weights, FILE *layout) {
    uint32_t word = 0, before = 0;
    Run run = {0, 0};
    size_t size;
    while ((size = fread(&word, 1, sizeof word, weights)) == sizeof word) {
        uint32_t step = code_of(word) - before;
        before += step;
        if (run.count > 0 && step != run.step) {
            fwrite(&run, sizeof run, 1, layout);
            run.count = 0;
        }
        run = (Run){run.count + 1, step};
    }
    if (run.count > 0) fwrite(&run, sizeof run, 1, layout);
    for (size_t i = 0; i < size; i++)
        fwrite(&(Run){0, word >> 8 * i & UINT8_MAX}, sizeof run, 1, layout);
    return !ferror(weights) && fflush(layout) == 0 && !ferror(layout);
}

bool seeded_fill(FILE *layout, FILE *weights) {
    uint32_t code = 0, block[BLOCK_WORDS];
    for (Run run; fread(&run, sizeof run, 1, layout) == 1;) {
        if (run.count == 0) fputc((int)run.step, weights);
        while (run.count > 0) {
            size_t count = 0;
            for (; count < BLOCK_WORDS && run.count > 0; run.count--)
                block[count++] = word_of(code += run.step);
            fwrite(block, sizeof *block, count, weights);
        }
    }
    return !ferror(layout) && fflush(weights) == 0 && !ferror(weights);
}
