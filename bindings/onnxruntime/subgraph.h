/* A claimed subgraph, as the runtime runs it. */
#ifndef PK_ORT_SUBGRAPH_H
#define PK_ORT_SUBGRAPH_H

#include "options.h"

/* Packs the weights of `graph`, for which the runtime made the node `fused`. The options must
 * outlive the subgraph. */
OrtStatus *pk_ort_subgraph_create(const OrtGraph *graph, const OrtNode *fused,
                                  const pk_ort_options *options, OrtNodeComputeInfo **compute_info);

/* Accepts NULL. */
void pk_ort_subgraph_destroy(OrtNodeComputeInfo *compute_info);

#endif
