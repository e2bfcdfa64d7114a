/* Random convolutions against the float64 oracle: every ISA, algorithm, layout and way to run. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void check_case(pk_random *random) {
    double work = 1e5 * (double)pk_random_pick(random, 1, 1, 3, 3, 3, 10, 10, 10, 30, 150);
    pk_test_problem problem = pk_test_random_shapes(random, work);
    pk_test_random_data(&problem, random);
    for_each_isa(isa) {
        pk_random ways = *random; /* the same on each ISA, so that a replay may choose one */
        pk_test_try_random_ways(&problem, isa, &ways);
    }
    pk_test_problem_free(&problem);
}

static void random_convolutions_match_the_oracle(void **state) {
    (void)state;
    pk_test_run_cases(600, check_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_convolutions_match_the_oracle)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
