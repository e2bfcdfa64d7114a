/* Adding nodes to a graph whose shapes are known. The first failure is kept, later nodes are
 * dropped, and the caller looks once at the end. */
#ifndef PK_ORT_BUILDER_H
#define PK_ORT_BUILDER_H

#include "runtime.h"

typedef struct pk_ort_builder {
    pk_graph *graph;
    const char *name; /* for the nodes being added, and for their errors */
    OrtStatus *failure;
} pk_ort_builder;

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
