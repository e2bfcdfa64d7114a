/* The constants of a model. A session may replace any of the model's with its own, which the
 * plugin first sees among the inputs of a run. A digest tells whether it did. */
#ifndef PK_ORT_CONSTANTS_H
#define PK_ORT_CONSTANTS_H

#include "model.h"
#include "tensor.h"

typedef struct pk_ort_constants {
    const pk_ort_model *model;
    const OrtKernelContext *run; /* that gives them; NULL for the model's graph, which must live */
    pk_ort_tensor *tensors;      /* by value, once they are fetched */
} pk_ort_constants;

/* Release them even when this fails. */
OrtStatus *pk_ort_constants_start(pk_ort_constants *constants, const pk_ort_model *model,
                                  const OrtKernelContext *run);
void pk_ort_constants_release(pk_ort_constants *constants);

/* The tensor lasts as long as `constants`. */
OrtStatus *pk_ort_constants_get(const pk_ort_constants *constants, const pk_ort_value *value,
                                const pk_ort_tensor **tensor);

/* A hash of the types, the dims and the elements of them all. */
OrtStatus *pk_ort_constants_digest(const pk_ort_constants *constants, uint64_t *digest);

#endif
