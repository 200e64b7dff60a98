/* csrc/server/sampling.c: repeating a call until it can be timed. */
#include "server/sampling.h"

/* The most repeats also end the search on a board whose clock stands still. */
enum { MOST_SAMPLES = 64, MOST_REPEATS = 1 << 20 };

/* A sample is long beside the clock's own cost, and short beside the scheduler's slices. */
static const double sample_seconds = 0.002;

double tvm_time_repeats(const TvmLine *line, bool (*call)(void *data), void *data, int repeats) {
    double start = line->seconds(line->user);
    for (int i = 0; i < repeats; i++)
        if (!call(data)) return -1;
    double spent = line->seconds(line->user) - start;
    return spent > 0 ? spent : 0;
}

bool tvm_sample_calls(const TvmLine *line, bool (*call)(void *data), void *data, double seconds,
                      TvmWireWriter *writer) {
    if (!call(data)) return false;
    int repeats = 1, taken = 0;
    double latest = tvm_time_repeats(line, call, data, repeats);
    while (latest >= 0 && latest < sample_seconds && repeats < MOST_REPEATS)
        latest = tvm_time_repeats(line, call, data, repeats *= 2);
    double samples[MOST_SAMPLES], spent = 0;
    while (latest >= 0 && taken < MOST_SAMPLES && tvm_wants_sample(taken, spent, seconds)) {
        latest = tvm_time_repeats(line, call, data, repeats);
        samples[taken++] = latest / repeats;
        spent += latest;
    }
    tvm_wire_put(writer, TVM_WIRE_LIST, taken);
    for (int i = 0; i < taken; i++)
        tvm_wire_put_float(writer, samples[i]);
    return latest >= 0;
}
