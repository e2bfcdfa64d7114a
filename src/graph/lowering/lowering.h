/* Lowering writes the caller's graph anew once its shapes are known, in the few kinds of node that
 * the later passes handle. The first failure is kept and later nodes are dropped, so that a kind's
 * `lower` needs no checks. Its node's inputs are nodes of the caller's graph, here called sources,
 * and its result is not empty. */
#ifndef PK_GRAPH_LOWERING_LOWERING_H
#define PK_GRAPH_LOWERING_LOWERING_H

#include "src/graph/compiler.h"

typedef struct pk_mapping pk_mapping;

struct pk_lowering {
    pk_compiler *compiler;
    pk_status status;
    pk_node current; /* the source that is being lowered */
    /* By source: */
    const pk_layout *layouts;
    const int *uses;
    pk_node *results;
    pk_node *columns;      /* the same result in the form that pk_columns_of gives, or PK_NO_NODE */
    pk_mapping **mappings; /* by lowered node; NULL unless it is a function of one byte */
};

static inline pk_node pk_lowered(const pk_lowering *lowering, pk_node source) {
    return lowering->results[source];
}

static inline const pk_node_desc *pk_source_node(const pk_lowering *lowering, pk_node source) {
    return lowering->compiler->source->nodes[source];
}

static inline const pk_shape *pk_source_shape(const pk_lowering *lowering, pk_node source) {
    return &lowering->layouts[source].shape;
}

static inline const pk_shape *pk_result_shape(const pk_lowering *lowering) {
    return pk_source_shape(lowering, lowering->current);
}

/* A lowered node's shape, with the strides that would suit it best. */
static inline pk_shape pk_lowered_shape(const pk_lowering *lowering, pk_node node) {
    return lowering->status == PK_OK ? lowering->compiler->graph->layouts[node].shape
                                     : (pk_shape){0};
}

/* Keeps a failure. Returns false after any. */
bool pk_lowering_check(pk_lowering *lowering, pk_status status);

/* Each of these adds lowered nodes, and takes lowered inputs. */

pk_node pk_lower_node(pk_lowering *lowering, pk_node_desc desc);
pk_node pk_lower_on(pk_lowering *lowering, pk_node input, pk_node_desc desc);
pk_node pk_lower_pair(pk_lowering *lowering, pk_op op, pk_node a, pk_node b);

/* To the dims of `shape`. It adds nothing where it would only undo other reshapes. */
pk_node pk_lower_reshape(pk_lowering *lowering, pk_node input, const pk_shape *shape);

/* `count` cells of an axis, from `first` on. */
pk_node pk_lower_slice(pk_lowering *lowering, pk_node input, int axis, int64_t first, int64_t count,
                       int64_t step);

/* A constant with the dims and the type of `like`. A value other than 0 needs float32. */
pk_node pk_lower_filled(pk_lowering *lowering, const pk_layout *like, float value);

/* columns.c. A tensor's columns have the dims (1, its last axis, all of its others). That is how
 * a conv takes a matrix product, and the form in which a run of nodes can go by strips. */

pk_node pk_columns_of(pk_lowering *lowering, pk_node source);

/* Turns columns into the current source's result. */
pk_node pk_from_columns(pk_lowering *lowering, pk_node columns);

/* For a reshape of that source: the columns stay the same if the last axis does. */
void pk_keep_columns(pk_lowering *lowering, pk_node source);

/* Whether an element-wise source has an input that was made as columns, and its other input can be
 * viewed as columns too. */
bool pk_suits_columns(const pk_lowering *lowering, const pk_node_desc *node);

/* tables.c: element-wise work on 8-bit tensors. */

/* Gives a new lowered node its mapping, if it has one. */
void pk_map_node(pk_lowering *lowering, pk_node n);

/* A Quantize of a lowered node, as a table where it can be one. */
pk_node pk_lower_quantize(pk_lowering *lowering, pk_node_desc quantize);

/* convs.c: fusing a conv with the nodes around it that only move data. */

/* Takes in a Pad and an Upsample that come before it. */
pk_node pk_lower_conv(pk_lowering *lowering, const pk_node_desc *node);

/* A DepthToSpace with the conv before it, or PK_NO_NODE if there is none or that would be slower.
 */
pk_node pk_lower_shuffled_conv(pk_lowering *lowering, const pk_node_desc *node);

#endif
