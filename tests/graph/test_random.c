/* Random graphs give the same compiled as node by node, and the same bits in strips. */
#include "tests/graph/random_graph.h"
#include "tests/support/report.h"

static void check(pk_random *random) {
    for_each_isa(isa) {
        pk_graph *graph = random_graph(random, isa, NULL);
        check_compiled(graph, isa, random);
        pk_graph_destroy(graph);
    }
}

static void random_graphs(void **state) {
    (void)state;
    pk_test_run_cases(1500, check);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_graphs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
