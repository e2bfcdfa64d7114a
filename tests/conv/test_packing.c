/* Weights that are packed in two steps, or into panels that were not zeroed. */
#include "tests/support/conv/trial.h"
#include "tests/support/test.h"

static void short_kernels_on_many_channels(void **state) {
    (void)state;
    const int64_t channels[][2] = {{16, 16}, {50, 64}, {37, 150}, {130, 24}};
    for (int i = 0; i < 4 * PK_COUNT(channels); i++) {
        int64_t groups = 1 + i % 2;
        const int64_t *widths = channels[i / 4];
        pk_test_problem problem =
            pk_test_cube(1, groups * widths[0], groups * widths[1], 20, 2 + i / 2 % 2);
        problem.desc.groups = groups;
        pk_test_allocator_count(); /* which fills new blocks with NaN */
        pk_test_try_all_ways(&problem);
    }
    pk_test_allocator_restore();
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(short_kernels_on_many_channels)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
