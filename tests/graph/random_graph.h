/* Random graphs, and the check that one gives the same compiled as node by node. */
#ifndef PK_TEST_RANDOM_GRAPH_H
#define PK_TEST_RANDOM_GRAPH_H

#include "tests/graph/build.h"

enum { MOST_NODES = 24 };

/* `spoil`, unless NULL, may change each node before it is added. Refused nodes are left out. */
pk_graph *random_graph(pk_random *random, const char *isa,
                       void (*spoil)(pk_random *random, pk_node_desc *desc));

/* Compiles for random outputs, layouts and strips. A graph of huge tensors is only compiled. */
void check_compiled(const pk_graph *graph, const char *isa, pk_random *random);

#endif
