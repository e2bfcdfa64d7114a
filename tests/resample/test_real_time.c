/* What a callback relies on: no allocation, no lock, bounded memory, and a clock that is exact. */
#include <dlfcn.h>
#include <pthread.h>

#include "src/resample/clock.h"
#include "src/system/system.h"
#include "tests/support/test.h"

enum { BLOCK = 64, ROOM = 4096 };
static int locks;

int pthread_mutex_lock(pthread_mutex_t *mutex) {
    static int (*real)(pthread_mutex_t *);
    if (!real)
        *(void **)&real = dlsym(RTLD_NEXT, "pthread_mutex_lock");
    locks++;
    return real(mutex);
}

static void running_takes_no_memory_and_no_lock(void **state) {
    (void)state;
    static const double out_rates[] = {44100, 16000, 48001, 96000, 100};
    static float x[2 * BLOCK];
    static float y[2 * ROOM];
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    assert_true(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0 && locks > 0);
    pk_random_fill(&(pk_random){1}, x, PK_COUNT(x), -1, 1);
    for (int r = 0; r < PK_COUNT(out_rates); r++) {
        pk_resampler *resampler = NULL;
        pk_resampler_desc desc = {48000, out_rates[r], .channels = 2, .block = BLOCK};
        assert_ok(pk_resampler_create(&desc, &resampler));
        pk_float_mode mode = pk_float_mode_get();
        pk_test_allocator_trap();
        locks = 0;
        for (int call = 0; call < 60; call++) {
            if (call >= 30)
                assert_ok(pk_resampler_set_ratio(resampler, out_rates[r] / (47950 + call)));
            assert_ok(pk_resampler_process(resampler, x, BLOCK, y, ROOM, NULL));
            if (call % 20 == 19)
                assert_ok(pk_resampler_flush(resampler, y, ROOM, NULL));
        }
        pk_resampler_reset(resampler);
        int taken = locks;
        pk_test_allocator_restore();
        assert_int_equal(taken, 0);
        assert_true(pk_float_mode_get() == mode);
        pk_resampler_destroy(resampler);
    }
}

static void memory_does_not_grow_with_the_ratio(void **state) {
    (void)state;
    static const double ratios[] = {0x1p-20,         1 / 3840.0, 1 / 127.0, 0.501,
                                    48001 / 44100.0, M_PI,       1000,      0x1p20};
    for (int r = 0; r < PK_COUNT(ratios); r++) {
        pk_resampler *resampler = NULL;
        pk_test_allocator_limit(1 << 20);
        assert_ok(pk_resampler_create(&(pk_resampler_desc){1, ratios[r], "best"}, &resampler));
        pk_resampler_destroy(resampler);
        pk_test_allocator_restore();
    }
}

static int64_t outputs_of(double in_rate, double out_rate, int64_t frames) {
    int64_t outputs = 0;
    assert_ok(pk_resample_frames(&(pk_resampler_desc){in_rate, out_rate}, frames, &outputs));
    return outputs;
}

static void counts_are_exact_for_ever(void **state) {
    (void)state;
    const int64_t many = 1000000000;
    assert_int_equal(outputs_of(44100, 48001, 44100 * many), 48001 * many);
    assert_int_equal(outputs_of(44100, 48001, 44100 * many + 1), 48001 * many + 2);
    assert_int_equal(outputs_of(384000, 100, 3840 * many + 1), many + 1);
    assert_int_equal(outputs_of(1e9 + 7, 1e9 + 9, (many + 7) * 1000), (many + 9) * 1000);
    assert_int_equal(outputs_of(1, 1.1, 10 * many), 11 * many);
    assert_int_equal(outputs_of(44.1e-300, 48e-300, 147 * many), 160 * many);
    assert_int_equal(outputs_of(1, M_PI, 1000 * many), 3141592653590);
}

/* A year of audio in a few steps, of which each changes the ratio. */
static void a_changed_ratio_does_not_drift(void **state) {
    (void)state;
    pk_resampler_design design;
    assert_ok(pk_resampler_design_init(&design, &(pk_resampler_desc){44100, 48000}));
    pk_resampler_clock clock = pk_clock_start(&design, design.info.ratio);
    const int64_t day = (int64_t)44100 * 86400;
    long double time = 0;
    for (int64_t days = 1; days <= 365; days++) {
        double ratio = design.info.ratio * (1 + 1e-4 * sin((double)days));
        pk_clock_set_ratio(&clock, &design, ratio);
        int64_t due = pk_clock_due(&clock, day);
        pk_clock_take(&clock, day, day * design.up);
        clock.next += (pk_ticks)due * clock.output;
        time += due / (long double)ratio - day;
        double ahead = (double)(clock.next - clock.lead) / (double)clock.input;
        assert_true(fabs(ahead - (double)time) < 1e-4);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(running_takes_no_memory_and_no_lock),
                                       pk_unit_test(memory_does_not_grow_with_the_ratio),
                                       pk_unit_test(counts_are_exact_for_ever),
                                       pk_unit_test(a_changed_ratio_does_not_drift)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
