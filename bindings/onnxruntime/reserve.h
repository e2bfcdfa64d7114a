/* Nodes that the plugin could run, but that their place in the model keeps with the runtime. */
#ifndef PK_ORT_RESERVE_H
#define PK_ORT_RESERVE_H

#include "model.h"

/* Sets their `reserved`. */
OrtStatus *pk_ort_reserve_nodes(pk_ort_model *model);

#endif
