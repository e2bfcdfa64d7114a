/* Adding nodes to a graph whose shapes are known. The first failure is kept, later nodes are
 * dropped, and the caller looks once at the end. */
#ifndef PK_ORT_BUILDER_H
#define PK_ORT_BUILDER_H

#include "runtime.h"

typedef struct pk_ort_list {
    bool given;
    int count;
    int64_t items[PK_ORT_LONGEST_LIST];
} pk_ort_list;

typedef struct pk_ort_builder {
    pk_graph *graph;
    const char *name; /* for the nodes being added, and for their errors */
    OrtStatus *failure;
    const pk_ort_list *lists; /* by step of the recipe, for those whose elements are needed */
    const pk_node *operands;  /* the steps that the current one reads */
} pk_ort_builder;

/* The elements of an input that the current step takes as a list. */
static inline const pk_ort_list *pk_ort_list_of(const pk_ort_builder *builder, int input) {
    return &builder->lists[builder->operands[input]];
}

/* Records a failure with that reason unless the condition holds. Returns false after any
 * failure. */
bool pk_ort_insist(pk_ort_builder *builder, bool condition, const char *reason);

/* The same for one of the library's statuses. */
bool pk_ort_succeeds(pk_ort_builder *builder, pk_status status);

/* Adds a node. pk_ort_build takes the inputs from the desc, and pk_ort_build_on takes one. */
pk_node pk_ort_build(pk_ort_builder *builder, pk_node_desc desc);
pk_node pk_ort_build_on(pk_ort_builder *builder, pk_node input, pk_node_desc desc);

pk_node pk_ort_build_reshape(pk_ort_builder *builder, pk_node input, int rank, const int64_t *dims);

/* A node's shape, which has rank 0 after a failure. */
pk_shape pk_ort_shape_of(pk_ort_builder *builder, pk_node node);

#endif
