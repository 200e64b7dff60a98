/* csrc/te/scan.h: recurrences, whose steps read the results of earlier ones. */
#ifndef TVM_TE_SCAN_H
#define TVM_TE_SCAN_H

#include "te/operation.h"

/* The computes that run once in each step: the updates, and all between them and the states. */
TvmVector *tvm_scan_cells(const TvmScanOpNode *scan);
/* The first step that an update computes. Those before it are the inits. */
TvmExpr *tvm_scan_first_step(const TvmScanOpNode *scan);

#endif
