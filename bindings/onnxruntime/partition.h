#ifndef PK_ORT_PARTITION_H
#define PK_ORT_PARTITION_H

#include "options.h"

typedef struct pk_ort_verdict {
    bool claims;
    char reason[320]; /* why nothing is claimed */
} pk_ort_verdict;

/* Tells the runtime which subgraphs the plugin takes, and logs why it leaves each other node. */
OrtStatus *pk_ort_claim(const OrtGraph *graph, bool is_nested, const pk_ort_options *options,
                        OrtEpGraphSupportInfo *claims, pk_ort_verdict *verdict);

#endif
