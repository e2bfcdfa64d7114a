/* The constants of a model. A session may replace any of them, and the plugin first sees the
 * replacements among the inputs of a run. Comparing hashes tells whether there are any. */
#ifndef PK_ORT_CONSTANTS_H
#define PK_ORT_CONSTANTS_H

#include "model.h"
#include "tensor.h"

typedef struct pk_ort_constants {
    const pk_ort_model *model;
    /* The run that supplies the constants. If it is NULL, they come from the model's graph, which
     * must still exist. */
    const OrtKernelContext *run;
    pk_ort_tensor *tensors; /* indexed by value; each is fetched at its first use */
} pk_ort_constants;

/* Release them even when this fails. */
OrtStatus *pk_ort_constants_start(pk_ort_constants *constants, const pk_ort_model *model,
                                  const OrtKernelContext *run);
void pk_ort_constants_release(pk_ort_constants *constants);

/* The tensor lasts as long as `constants`, or until it is forgotten. */
OrtStatus *pk_ort_constants_get(const pk_ort_constants *constants, const pk_ort_value *value,
                                const pk_ort_tensor **tensor);

/* Frees the plugin's copies of a node's constants, such as widened float16 weights. */
void pk_ort_constants_forget(const pk_ort_constants *constants, const pk_ort_node *node);

/* A hash of the types, the dims and the elements of them all. */
OrtStatus *pk_ort_constants_digest(const pk_ort_constants *constants, uint64_t *digest);

/* A hash that is quick enough for every run. It covers only the defaults: the elements of the small
 * ones, and the addresses of the others. */
OrtStatus *pk_ort_constants_mark(const pk_ort_constants *constants, uint64_t *mark);

#endif
