/* Every short filter, at each alignment of a long chunk's end, before a guard page. The data are
 * small integers and one NaN, so the results must be exact. */
#include <math.h>

#include "patchkern/fir.h"
#include "tests/support/guard.h"
#include "tests/support/test.h"

enum { MOST_TAPS = 34, LEAST_FRAMES = 1500 };

static void check_outputs(const float *taps, int64_t count, const float *x, const float *y,
                          int64_t frames) {
    for (int64_t i = 0; i < frames; i++) {
        float want = 0;
        for (int64_t k = 0; k < count && k <= i; k++)
            want += taps[k] * x[i - k];
        if (isnan(want) ? !isnan(y[i]) : y[i] != want)
            pk_test_fail("%" PRId64 " taps: output %" PRId64 " of %" PRId64 " is %g, not %g", count,
                         i, frames, y[i], want);
    }
}

static void try_filter(const char *isa, int64_t count, int64_t frames) {
    pk_random random = pk_random_for_case(count * frames);
    float taps[MOST_TAPS];
    float *x = pk_guard_alloc((size_t)frames * sizeof *x, PK_GUARD_AFTER);
    float *y = pk_guard_alloc((size_t)frames * sizeof *y, PK_GUARD_AFTER);
    for (int64_t k = 0; k < count; k++)
        taps[k] = (float)pk_random_int(&random, 1, 9);
    for (int64_t i = 0; i < frames; i++)
        x[i] = (float)pk_random_int(&random, -9, 9);
    x[pk_random_int(&random, 0, frames - 1)] = NAN;
    pk_fir *fir = NULL;
    assert_ok(pk_fir_create(&(pk_fir_desc){taps, count, .algorithm = "direct", .isa = isa}, &fir));
    assert_ok(pk_fir_process(fir, x, frames, y, frames, NULL));
    check_outputs(taps, count, x, y, frames);
    pk_fir_destroy(fir);
    pk_guard_free(x);
    pk_guard_free(y);
}

static void every_count_of_taps(void **state) {
    (void)state;
    for_each_isa(isa) {
        for (int64_t count = 1; count <= MOST_TAPS; count++)
            for (int64_t more = 0; more < (pk_test_brief() ? 2 : 64); more++)
                try_filter(isa, count, LEAST_FRAMES + more);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(every_count_of_taps)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
