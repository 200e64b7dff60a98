/* bench/gpu/seeded.h: numbers from a seed, and files of them in a small part of their size.
 *
 * A float's sign and fraction are a reversible scrambling of its position, so every 32-bit word has
 * a code, and weights in any packing have codes that go in even steps. A layout is a file's codes
 * as runs of such steps. It holds any other bytes too, only not briefly. */
#ifndef BENCH_GPU_SEEDED_H
#define BENCH_GPU_SEEDED_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Of either sign, and from 2^exponent up to twice that. */
float seeded_number(uint32_t position, int exponent);
bool seeded_write_layout(FILE *weights, FILE *layout);
bool seeded_fill(FILE *layout, FILE *weights);

#endif
