/* Random filters and calls, on every ISA. */
#include "tests/fir/scenario.h"

static void on_each_isa(pk_random *random) {
    for_each_isa(isa) {
        pk_random same = *random;
        pk_test_fir_scenario(&same, isa);
    }
}

static void random_streams_match_the_definition(void **state) {
    (void)state;
    pk_test_run_cases(300, on_each_isa);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_streams_match_the_definition)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
