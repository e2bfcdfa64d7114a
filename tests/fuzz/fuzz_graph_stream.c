/* Any graph over time, in any chunks and layouts, streams to its program's result or is refused. */
#include "tests/fuzz/fuzz.h"
#include "tests/stream/graphs.h"

const int pk_fuzz_quick_cases = 300;

void pk_fuzz_target(pk_random *input) {
    (void)pk_test_random_graph_stream(input);
}
