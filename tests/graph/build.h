/* Short ways to add nodes and run graphs. Any failure fails the test. */
#ifndef PK_TEST_GRAPH_BUILD_H
#define PK_TEST_GRAPH_BUILD_H

#include "tests/support/test.h"

pk_graph *new_graph(void);
pk_node add_node(pk_graph *graph, pk_node_desc desc);
pk_node add_image(pk_graph *graph, int64_t channels, int64_t height, int64_t width);
pk_node add_pair(pk_graph *graph, pk_op op, pk_node a, pk_node b); /* joins on the channels */
pk_node add_activation(pk_graph *graph, pk_node x, pk_activation_kind kind);

/* A conv with seeded weights that keep the size of the values. `desc` has all but the weights. */
pk_status new_conv(pk_conv_desc desc, int rank, int64_t in, int64_t out, int64_t kernel,
                   pk_conv **conv);

/* Square, and padded to keep the size at stride 1. */
pk_node add_conv(pk_graph *graph, pk_node x, int64_t out, int64_t kernel, int64_t stride,
                 int64_t groups);

pk_program *compile_one(const pk_graph *graph, pk_node output, pk_compile_desc desc);

#endif
