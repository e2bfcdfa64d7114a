/* The weights are packed when the session loads. If the session may have replaced some constant,
 * only the first run shows whether it has, and the subgraph is then read again. Weights that
 * the model lists as inputs may be replaced by any run, so every run checks those. */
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
    /* With defaults: the mark of the model's own, and programs for other weights, by their hash. */
    uint64_t mark;
    pk_cache replaced;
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

static void destroy_programs(void *programs) {
    pk_ort_programs_destroy(programs);
}

/* Gives NULL if the run's constants are the model's own. The mark is trusted only once a run has
 * shown that the session still holds them at their first addresses. */
static OrtStatus *find_replacement(subgraph *self, const pk_ort_constants *constants, bool has_mark,
                                   pk_cached **replacement) {
    enum { KEPT = 2 };
    uint64_t digest = 0;
    PK_ORT_TRY(pk_ort_constants_digest(constants, &digest));
    if (digest == self->digest) {
        if (has_mark)
            self->settled = self->loaded;
        return NULL;
    }
    pk_layout key = {{.rank = 1, .dims = {(int64_t)digest}}};
    *replacement = pk_cache_find(&self->replaced, 1, &key);
    if (*replacement)
        return NULL;
    pk_ort_programs *made = NULL;
    PK_ORT_TRY(pk_ort_translate(constants, self->options, &made));
    *replacement = pk_cache_add(&self->replaced, KEPT, 1, &key, made, destroy_programs);
    return *replacement ? NULL : pk_ort_no_memory();
}

static OrtStatus *compute_with_defaults(subgraph *self, OrtKernelContext *context) {
    uint64_t mark = 0;
    PK_ORT_TRY(pk_ort_constants_mark(&(pk_ort_constants){&self->model, context}, &mark));
    if (self->settled && mark == self->mark)
        return pk_ort_call(self->loaded, context);
    pk_ort_constants constants;
    pk_cached *replacement = NULL;
    OrtStatus *status = pk_ort_constants_start(&constants, &self->model, context);
    status = status ? status : find_replacement(self, &constants, mark == self->mark, &replacement);
    pk_ort_constants_release(&constants);
    status =
        status ? status : pk_ort_call(replacement ? replacement->value : self->loaded, context);
    pk_cached_release(replacement);
    return status;
}

static OrtStatus *compute(OrtNodeComputeInfo *base, void *state, OrtKernelContext *context) {
    (void)state;
    subgraph *self = (subgraph *)base;
    if (self->model.result_count == 0) /* the runtime keeps nodes whose results have no use */
        return NULL;
    if (self->model.has_defaults)
        return compute_with_defaults(self, context);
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

static bool runs_give_constants(const pk_ort_model *model) {
    for (int v = 0; v < model->value_count; v++)
        if (model->values[v].constant && model->values[v].port != PK_ORT_NO_PORT)
            return true;
    return false;
}

static OrtStatus *load(subgraph *self, const OrtGraph *graph, const OrtNode *fused) {
    PK_ORT_TRY(pk_ort_model_read(graph, &self->model));
    PK_ORT_TRY(pk_ort_model_bind(&self->model, fused));
    pk_ort_constants constants;
    OrtStatus *status = pk_ort_constants_start(&constants, &self->model, NULL);
    bool may_change = runs_give_constants(&self->model);
    if (!status && may_change)
        status = pk_ort_constants_digest(&constants, &self->digest);
    status = status ? status : pk_ort_constants_mark(&constants, &self->mark);
    status = status ? status : pk_ort_translate(&constants, self->options, &self->loaded);
    pk_ort_constants_release(&constants);
    self->settled = may_change ? NULL : self->loaded;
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
    pk_cache_clear(&self->replaced);
    pk_ort_model_release(&self->model);
    free(self);
}
