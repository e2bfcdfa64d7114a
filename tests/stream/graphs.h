/* Streaming random graphs, beside their programs on the whole signal. */
#ifndef PK_TEST_STREAM_GRAPHS_H
#define PK_TEST_STREAM_GRAPHS_H

#include "tests/support/random.h"

/* Draws a graph on small whole numbers, whose sums are exact. Its stream must be refused for a
 * stated reason, or give the program's very values without allocating. Returns whether it streamed.
 */
bool pk_test_random_graph_stream(pk_random *random);

#endif
