/* Choosing the subgraphs to claim. */
#ifndef PK_ORT_PARTITION_H
#define PK_ORT_PARTITION_H

#include "runtime.h"

/* With `all`, it claims every node that it can run, even where that gains nothing. */
OrtStatus *pk_ort_claim(const OrtGraph *graph, bool all, const OrtLogger *logger,
                        OrtEpGraphSupportInfo *claims);

#endif
