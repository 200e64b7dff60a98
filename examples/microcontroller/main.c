/* examples/microcontroller/main.c: reads digits from a 16 by 16 sensor of one bit a pixel. Two
 * frames in flash stand for the sensor. */
#include "board.h"
#include "digits.h"

enum { SIDE = 16 };

/* The model learned from drawings on grey paper. */
static const float paper = 0.15F, ink = 1.0F;

/* A row to a number, with the leftmost pixel in its highest bit. */
static const uint16_t frames[][SIDE] = {
    {0, 0, 0x0FF0, 0x0030, 0x0060, 0x0060, 0x00C0, 0x00C0, 0x0180, 0x0180, 0x0180, 0x0300, 0x0300},
    {0, 0, 0x0180, 0x03C0, 0x0660, 0x0C30, 0x0C30, 0x0C30, 0x0C30, 0x0C30, 0x0660, 0x03C0, 0x0180},
};

static _Alignas(DIGITS_ALIGN) char arena[DIGITS_ARENA_BYTES];
static float pixels[DIGITS_IN_PIXELS_COUNT], probabilities[DIGITS_OUT_PROBABILITIES_COUNT];

/* -1 if the model fails. */
static int read_digit(const uint16_t *frame) {
    for (int i = 0; i < DIGITS_IN_PIXELS_COUNT; i++)
        pixels[i] = frame[i / SIDE] >> (SIDE - 1 - i % SIDE) & 1 ? ink : paper;
    if (digits_run(arena, pixels, probabilities) != DIGITS_OK) return -1;
    int best = 0;
    for (int digit = 1; digit < DIGITS_OUT_PROBABILITIES_COUNT; digit++)
        if (probabilities[digit] > probabilities[best]) best = digit;
    return best;
}

int main(void) {
    if (digits_init(arena) != DIGITS_OK) return 1;
    board_print("I see:");
    for (unsigned i = 0; i < sizeof frames / sizeof *frames; i++) {
        int digit = read_digit(frames[i]);
        if (digit < 0) return 1;
        board_print((char[]){' ', (char)('0' + digit), '\0'});
    }
    board_print("\n");
    return 0;
}
