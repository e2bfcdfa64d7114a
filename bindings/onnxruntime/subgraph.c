/* The weights are packed when the session loads. Only the first run shows whether the session has
 * replaced any constant, and if it has, the subgraph is read again. */
#include "subgraph.h"

#include <stdlib.h>

#include "call.h"
#include "translate.h"

typedef struct {
    OrtNodeComputeInfo base;
    const pk_ort_options *options;
    pk_ort_model model;
    uint64_t digest;                  /* the hash of the model's own constants */
    pk_ort_programs *loaded;          /* made from those; NULL once they prove to be replaced */
    pk_ort_programs *_Atomic settled; /* made from the session's constants; NULL before a run */
} subgraph;

/* Several first runs may race. They all see the same constants, so either all of them choose the
 * loaded programs, or none touches those but the winner. */
static OrtStatus *settle(subgraph *self, const pk_ort_constants *constants) {
    uint64_t digest = 0;
    PK_ORT_TRY(pk_ort_constants_digest(constants, &digest));
    if (digest == self->digest) {
        self->settled = self->loaded;
        return NULL;
    }
    pk_ort_programs *made = NULL;
    PK_ORT_TRY(pk_ort_translate(constants, self->options, &made));
    pk_ort_programs *unused = made;
    if (atomic_compare_exchange_strong(&self->settled, &(pk_ort_programs *){NULL}, made)) {
        unused = self->loaded;
        self->loaded = NULL;
    }
    pk_ort_programs_destroy(unused);
    return NULL;
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context) {
    (void)state;
    subgraph *self = (subgraph *)base;
    if (self->model.result_count == 0) /* the runtime keeps nodes whose results have no use */
        return NULL;
    if (!self->settled) {
        pk_ort_constants constants;
        OrtStatus *status = pk_ort_constants_start(&constants, &self->model, context);
        status = status ? status : settle(self, &constants);
        pk_ort_constants_release(&constants);
        PK_ORT_TRY(status);
    }
    return pk_ort_call(self->settled, context);
}

static OrtStatus *create_state(OrtNodeComputeInfo *base, OrtNodeComputeContext *context,
                               void **state) {
    (void)context;
    *state = base;
    return NULL;
}

static void release_state(OrtNodeComputeInfo *base, void *state) {
    (void)base;
    (void)state;
}

static OrtStatus *load(subgraph *self, const OrtGraph *graph, const OrtNode *fused) {
    PK_ORT_TRY(pk_ort_model_read(graph, &self->model));
    PK_ORT_TRY(pk_ort_model_bind(&self->model, fused));
    pk_ort_constants constants;
    OrtStatus *status = pk_ort_constants_start(&constants, &self->model, NULL);
    status = status ? status : pk_ort_constants_digest(&constants, &self->digest);
    status = status ? status : pk_ort_translate(&constants, self->options, &self->loaded);
    pk_ort_constants_release(&constants);
    return status;
}

OrtStatus *pk_ort_subgraph_create(const OrtGraph *graph, const OrtNode *fused,
                                  const pk_ort_options *options,
                                  OrtNodeComputeInfo **compute_info) {
    subgraph *self = malloc(sizeof *self);
    if (!self)
        return pk_ort_no_memory();
    *self = (subgraph){{PK_ORT_VERSION, create_state, compute, release_state}, options};
    OrtStatus *status = load(self, graph, fused);
    if (status)
        pk_ort_subgraph_destroy(&self->base);
    else
        *compute_info = &self->base;
    return status;
}

void pk_ort_subgraph_destroy(OrtNodeComputeInfo *compute_info) {
    subgraph *self = (subgraph *)compute_info;
    if (!self)
        return;
    pk_ort_programs_destroy(self->settled ? self->settled : self->loaded);
    pk_ort_model_release(&self->model);
    free(self);
}
