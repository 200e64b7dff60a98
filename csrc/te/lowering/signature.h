/* csrc/te/lowering/signature.h: what a lowered schedule promises to, and needs from, its caller. */
#ifndef TVM_TE_LOWERING_SIGNATURE_H
#define TVM_TE_LOWERING_SIGNATURE_H

#include "te/schedule.h"

/* Raises unless `arguments` are distinct tensors and variables that give the schedule all its
 * inputs, and take its outputs whole. */
void tvm_te_check_arguments(const TvmSchedule *schedule, const TvmArray *arguments);
/* The InPlace pairs of the schedule. `buffers` maps each argument tensor to its buffer. */
TvmArray *tvm_te_in_place_pairs(const TvmSchedule *schedule, const TvmTable *buffers);

#endif
