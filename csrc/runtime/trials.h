/* csrc/runtime/trials.h: find out whether a brief run is faster on several threads or on one.
 *
 * Passing a few microseconds of work to another core can cost more than it saves, by how far apart
 * the cores are, and that changes as the system moves threads. The results are the same either
 * way. So each period of runs begins with some of both kinds, and goes on with the faster. */
#ifndef TVM_RUNTIME_TRIALS_H
#define TVM_RUNTIME_TRIALS_H

#include <stdbool.h>

/* A trial outlasts the waking of the workers. They can lose one by a passing delay, so a verdict
 * against them stands for fewer runs. */
enum { TVM_TRIAL_RUNS = 32, TVM_PERIOD_SHARED = 4096, TVM_PERIOD_ALONE = 512 };

/* A longer run surely gains, and trying it alone would be felt. In seconds. */
#define TVM_LONGEST_TRIED 300e-6
/* A tie may only mean that the workers had no processor yet, so it goes to them. */
#define TVM_CLEARLY_LESS 0.95

typedef struct TvmTrials {
    int run;         /* within the period */
    double least[2]; /* the seconds of the fastest run that was shared, and that was alone */
} TvmTrials;

static inline bool tvm_trials_are_on(const TvmTrials *trials) {
    return trials->run < 2 * TVM_TRIAL_RUNS;
}

static inline bool tvm_trials_say_alone(const TvmTrials *trials) {
    if (tvm_trials_are_on(trials)) return trials->run >= TVM_TRIAL_RUNS;
    return trials->least[1] < TVM_CLEARLY_LESS * trials->least[0];
}

/* Call it after each run. `seconds` matters only while the trials are on. The first half of each
 * is left out: the caches then hold what the other kind left, and a worker may be asleep. */
static inline void tvm_trials_note(TvmTrials *trials, double seconds) {
    int place = trials->run % TVM_TRIAL_RUNS - TVM_TRIAL_RUNS / 2;
    if (tvm_trials_are_on(trials) && place >= 0) {
        double *least = &trials->least[tvm_trials_say_alone(trials)];
        if (place == 0 || seconds < *least) *least = seconds;
    }
    if (trials->run == TVM_TRIAL_RUNS - 1 && trials->least[0] > TVM_LONGEST_TRIED) {
        trials->least[1] = trials->least[0];
        trials->run += TVM_TRIAL_RUNS;
    }
    trials->run++;
    trials->run %= tvm_trials_say_alone(trials) ? TVM_PERIOD_ALONE : TVM_PERIOD_SHARED;
}

#endif
