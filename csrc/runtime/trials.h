/* csrc/runtime/trials.h: find out whether a brief run is faster on several threads or on one.
 *
 * Passing a few microseconds of work to another core can cost more than it saves, by how far apart
 * the cores are, and that changes as the system moves threads. The results are the same either
 * way. So each period of runs begins with some of both kinds, and goes on with the faster. */
#ifndef TVM_RUNTIME_TRIALS_H
#define TVM_RUNTIME_TRIALS_H

#include <stdbool.h>

/* A trial outlasts the waking of the workers, and is under a hundredth of its period. */
enum { TVM_TRIAL_RUNS = 32, TVM_TRIAL_PERIOD = 4096 };

/* A longer run surely gains, and trying it alone would be felt. In seconds. */
#define TVM_LONGEST_TRIED 300e-6

typedef struct TvmTrials {
    int run;         /* within the period */
    double least[2]; /* the seconds of the fastest run that was shared, and that was alone */
} TvmTrials;

static inline bool tvm_trials_are_on(const TvmTrials *trials) {
    return trials->run < 2 * TVM_TRIAL_RUNS;
}

static inline bool tvm_trials_say_alone(const TvmTrials *trials) {
    if (tvm_trials_are_on(trials)) return trials->run >= TVM_TRIAL_RUNS;
    return trials->least[1] < trials->least[0];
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
    trials->run = (trials->run + 1) % TVM_TRIAL_PERIOD;
}

#endif
