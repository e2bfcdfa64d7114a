/* The tuner's phase after a long time, and calls of the wrong type. */
#include <complex.h>

#include "src/fir/filter.h"
#include "tests/support/test.h"

enum { FRAMES = 3000 };

/* The fractional part of frequency * time. fma gives exactly what the product rounds away. */
static double turns_at(double frequency, int64_t time) {
    double product = frequency * (double)time;
    return fmod(product, 1) + fma(frequency, (double)time, -product);
}

/* Filters ones, whose first frame has had that many turns. */
static void expect_oscillator(pk_fir *fir, double frequency, double turns) {
    static float complex x[FRAMES];
    for (int i = 0; i < FRAMES; i++)
        x[i] = 1;
    assert_ok(pk_fir_process(fir, (float *)x, FRAMES, (float *)x, FRAMES, NULL));
    for (int i = 0; i < FRAMES; i++)
        assert_true(cabs(x[i] - cexp(-2 * M_PI * I * (turns + turns_at(frequency, i)))) < 3e-7);
}

/* The clock is moved on, in place of the samples. */
static void the_phase_does_not_drift(void **state) {
    (void)state;
    const double frequencies[] = {0.1, -1 / M_PI, 0.4999999, 1.234e-7};
    const int64_t later = 10000000000;
    for_each_isa(isa) {
        for (int i = 0; i < PK_COUNT(frequencies); i++) {
            double first = frequencies[i];
            double second = frequencies[(i + 1) % PK_COUNT(frequencies)];
            pk_fir *fir = NULL;
            assert_ok(pk_fir_create(&(pk_fir_desc){&(float){1}, 1, .complex_samples = true,
                                                   .frequency = first, .isa = isa},
                                    &fir));
            fir->clock.time = later - FRAMES;
            expect_oscillator(fir, first, turns_at(first, later - FRAMES));
            assert_ok(pk_fir_set_frequency(fir, second));
            expect_oscillator(fir, second, turns_at(first, later));
            fir->clock.time = 2 * later;
            expect_oscillator(fir, second, turns_at(first, later) + turns_at(second, later));
            pk_fir_destroy(fir);
        }
    }
}

static void samples_of_another_type_are_refused(void **state) {
    (void)state;
    pk_fir *radio = NULL;
    pk_fir *plain = NULL;
    assert_ok(pk_fir_create(&(pk_fir_desc){(float[]){2, 4}, 2, .iq = PK_IQ_CI16}, &radio));
    assert_ok(pk_fir_create(&(pk_fir_desc){&(float){1}, 1}, &plain));
    const int16_t iq[] = {16384, -32768, 0, 0};
    float y[4] = {0};
    assert_ok(pk_fir_process_iq(radio, iq, 1, y, 1, NULL));
    assert_refused(pk_fir_process(radio, y + 2, 1, y, 1, NULL), PK_INVALID, "pk_fir_process_iq");
    assert_refused(pk_fir_process_iq(plain, iq, 1, y, 1, NULL), PK_INVALID, "takes floats");
    assert_refused(pk_fir_process_iq(radio, (const char *)iq + 1, 1, y, 1, NULL), PK_INVALID,
                   "misaligned");
    assert_refused(pk_fir_process_iq(radio, y, 1, y, 1, NULL), PK_INVALID, "overlaps the input");
    assert_refused(pk_fir_process_iq(NULL, iq, 1, y, 1, NULL), PK_INVALID, "fir is NULL");
    assert_refused(pk_fir_set_frequency(NULL, 0), PK_INVALID, "fir is NULL");
    assert_refused(pk_fir_set_frequency(radio, NAN), PK_INVALID, "frequency is nan");
    assert_ok(pk_fir_process_iq(radio, iq + 2, 1, y + 2, 1, NULL));
    assert_memory_equal(y, ((float[]){1, -2, 2, -4}), sizeof y);
    pk_fir_destroy(radio);
    pk_fir_destroy(plain);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(the_phase_does_not_drift),
                                       pk_unit_test(samples_of_another_type_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
