/* csrc/server/sampling.h: timing a call on the device, where no line's delay is in the figures. */
#ifndef TVM_SERVER_SAMPLING_H
#define TVM_SERVER_SAMPLING_H

#include "server/wire.h"

enum { TVM_FEWEST_SAMPLES = 5 };

/* Whether to take another sample, when `taken` have taken `spent` of the seconds allowed. */
static inline bool tvm_wants_sample(int taken, double spent, double seconds) {
    return taken < TVM_FEWEST_SAMPLES || spent < seconds;
}

/* The seconds of so many calls; negative as soon as one gives false. */
double tvm_time_repeats(const TvmLine *line, bool (*call)(void *data), void *data, int repeats);

/* Writes a list of the seconds that one call takes, as lua/tvm/runtime/timer.lua would find them,
 * going on for about `seconds`. False as soon as a call gives false. */
bool tvm_sample_calls(const TvmLine *line, bool (*call)(void *data), void *data, double seconds,
                      TvmWireWriter *writer);

#endif
