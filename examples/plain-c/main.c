/* examples/plain-c/main.c: reads a digit drawn in text, with no Lua, no runtime and no malloc. */
#include "digits.h"

#include <stdio.h>

enum { SIDE = 16 };

/* The model learned from drawings on grey paper. */
static const float paper = 0.15F, ink = 1.0F;

static _Alignas(DIGITS_ALIGN) char arena[DIGITS_ARENA_BYTES];

/* A '#' is ink. What lies beyond 16 rows and columns is ignored. */
static void read_drawing(float *pixels) {
    for (int i = 0; i < DIGITS_IN_PIXELS_COUNT; i++)
        pixels[i] = paper;
    int row = 0, column = 0;
    for (int mark = getchar(); mark != EOF && row < SIDE; mark = getchar()) {
        if (mark == '#' && column < SIDE) pixels[row * SIDE + column] = ink;
        row += mark == '\n';
        column = mark == '\n' ? 0 : column + (column < SIDE);
    }
}

int main(void) {
    float pixels[DIGITS_IN_PIXELS_COUNT], probabilities[DIGITS_OUT_PROBABILITIES_COUNT];
    read_drawing(pixels);

    int status = digits_init(arena);
    if (status == DIGITS_OK) status = digits_run(arena, pixels, probabilities);
    if (status != DIGITS_OK) {
        fprintf(stderr, "the model failed with status %d\n", status);
        return 1;
    }

    int best = 0;
    for (int digit = 1; digit < DIGITS_OUT_PROBABILITIES_COUNT; digit++)
        if (probabilities[digit] > probabilities[best]) best = digit;
    printf("That is a %d (%.0f%% sure).\n", best, 100.0 * probabilities[best]);
    return 0;
}
