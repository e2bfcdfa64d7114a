/* A graph's nodes. Each comes after its inputs, so every pass is a loop and none recurses. */
#ifndef PK_GRAPH_GRAPH_H
#define PK_GRAPH_GRAPH_H

#include "src/graph/kind.h"

enum { PK_NO_NODE = -1 };

/* Gives a node's layout, from those of the nodes before it. */
typedef pk_status pk_infer(const pk_node_desc *node, const pk_layout *layouts, pk_layout *result);
pk_infer pk_infer_node;

struct pk_graph {
    pk_infer *infer; /* pk_infer_node, but for a stream */
    int count, input_count;
    pk_node_desc **nodes; /* each is one allocation, with its inputs and its name */
    /* By node, for the dims that the inputs were made with. The rank is -1 where a node depends on
     * an unknown dim. */
    pk_layout *layouts;
};

/* As pk_graph_add, for any operation and with its input_count given. A failure is not blamed. */
pk_status pk_graph_append(pk_graph *graph, const pk_node_desc *desc);

pk_status pk_graph_check_node(const pk_graph *graph, pk_node node);

/* Puts the node's name before the message of a failure. */
pk_status pk_blame(const pk_node_desc *desc, pk_node node, pk_status status);

/* Counts each node's readers into `uses`. Only a reader that has uses itself counts, so the caller
 * first marks the nodes that it wants. */
void pk_graph_count_uses(const pk_graph *graph, int *uses);

/* Infers the layout of each input, from those given, and of each other node that has uses. */
pk_status pk_graph_infer(const pk_graph *graph, const pk_layout *inputs, const int *uses,
                         pk_layout *layouts);

/* pk_grow, within the limit on a graph's size. */
pk_status pk_reserve(void *array_pointer, size_t size, int count);

#endif
