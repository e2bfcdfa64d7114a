/* One run of a subgraph, on the runtime's tensors and threads. */
#ifndef PK_ORT_CALL_H
#define PK_ORT_CALL_H

#include "programs.h"

OrtStatus *pk_ort_call(pk_ort_programs *programs, OrtKernelContext *context);

#endif
