/* Reading a whole claimed subgraph into a recipe. */
#ifndef PK_ORT_TRANSLATE_H
#define PK_ORT_TRANSLATE_H

#include "constants.h"
#include "programs.h"

/* Packs the weights of the constants' model, which is bound to its fused node. The options must
 * outlive the programs. */
OrtStatus *pk_ort_translate(const pk_ort_constants *constants, const pk_ort_options *options,
                            pk_ort_programs **programs);

#endif
