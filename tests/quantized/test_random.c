/* Random quantized layers against the int64 oracle: every level, layout and way to run. */
#include "tests/quantized/layer.h"
#include "tests/support/test.h"

static void random_layers_have_the_oracles_bits(void **state) {
    (void)state;
    pk_test_run_cases(500, check_random_layer);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_layers_have_the_oracles_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
