/* Finding the nodes that the plugin could run, but must leave to the runtime because of where they
 * lie in the model. */
#ifndef PK_ORT_RESERVE_H
#define PK_ORT_RESERVE_H

#include "model.h"

/* Sets the field `reserved` of each such node. */
OrtStatus *pk_ort_reserve_nodes(pk_ort_model *model);

#endif
