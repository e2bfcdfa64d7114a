/* A graph's nodes. Each comes after its inputs, so every pass is a loop and none recurses. */
#ifndef PK_GRAPH_GRAPH_H
#define PK_GRAPH_GRAPH_H

#include "src/graph/kind.h"

enum { PK_NO_NODE = -1 };

struct pk_graph {
    int count, capacity, input_count;
    pk_node_desc **nodes; /* each in one block with its inputs and its name */
    pk_layout *layouts;   /* for the inputs' own dims; of rank -1 after an unknown one */
};

pk_status pk_graph_check_node(const pk_graph *graph, pk_node node);

/* Puts the node's name before the message of a failure. */
pk_status pk_blame(const pk_node_desc *desc, pk_node node, pk_status status);

/* Adds to uses[n], for each node n, the number of times that a node with uses takes it. */
void pk_graph_count_uses(const pk_graph *graph, int *uses);

/* Infers the layouts of the inputs, from those given, and of the other nodes with uses. */
pk_status pk_graph_infer(const pk_graph *graph, const pk_layout *inputs, const int *uses,
                         pk_layout *layouts);

/* Makes room for one more element in an array from pk_alloc, or NULL. On failure it stays. */
pk_status pk_reserve(void *array_pointer, size_t size, int count, int *capacity);

#endif
