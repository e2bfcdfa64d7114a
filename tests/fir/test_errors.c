/* Bad arguments, and running out of memory. */
#include "tests/support/test.h"

static const float three[] = {1, 2, 3};

static void bad_descriptors_are_refused(void **state) {
    (void)state;
    const struct {
        pk_fir_desc desc;
        pk_status status;
        const char *text;
    } cases[] = {
        {{three, 0}, PK_INVALID, "no taps"},
        {{three, -1}, PK_INVALID, "tap_count is -1"},
        {{NULL, 3}, PK_INVALID, "taps is NULL"},
        {{(const float[]){1, INFINITY}, 2}, PK_INVALID, "tap 1 is inf"},
        {{three, PK_FIR_MAX_TAPS + 1}, PK_TOO_LARGE, "tap_count"},
        {{three, 3, .max_taps = 2}, PK_INVALID, "max_taps is 2"},
        {{three, 3, .channels = -2}, PK_INVALID, "channels is -2"},
        {{three, 3, .up = -1}, PK_INVALID, "up is -1"},
        {{three, 3, .down = INT64_MAX}, PK_TOO_LARGE, "down"},
        {{three, 3, .block = -64}, PK_INVALID, "block is -64"},
        {{three, 3, .outputs = -1}, PK_INVALID, "outputs is -1"},
        {{three, 1, .outputs = 2048, .channels = 2048}, PK_TOO_LARGE, "outputs times channels"},
        {{three, 3, .outputs = 1, .separate_taps = true}, PK_INVALID, "separate_taps"},
        {{three, 3, .iq = 4}, PK_INVALID, "iq is 4"},
        {{three, 3, .frequency = 0.1}, PK_INVALID, "complex samples"},
        {{three, 3, .iq = PK_IQ_CI8, .frequency = -1.5}, PK_INVALID, "frequency is -1.5"},
        {{three, 3, .algorithm = "best"}, PK_INVALID, "partitioned"},
        {{three, 3, .up = 5000, .algorithm = "fft"}, PK_UNSUPPORTED, "5000"},
    };
    for (int i = 0; i < PK_COUNT(cases); i++) {
        pk_fir *fir = NULL;
        assert_refused(pk_fir_create(&cases[i].desc, &fir), cases[i].status, cases[i].text);
        assert_null(fir);
    }
}

static void a_refused_call_changes_nothing(void **state) {
    (void)state;
    pk_fir *fir = NULL;
    pk_fir *other = NULL;
    assert_ok(pk_fir_create(&(pk_fir_desc){three, 3, .channels = 2}, &fir));
    assert_ok(pk_fir_copy(fir, &other));
    float x[8] = {1, 10};
    float y[4] = {0};
    assert_ok(pk_fir_process(fir, x, 1, x, 1, NULL));

    assert_refused(pk_fir_process(fir, x, -1, y, 2, NULL), PK_INVALID, "frames is -1");
    assert_refused(pk_fir_process(fir, x, INT64_MAX, y, 2, NULL), PK_TOO_LARGE, "frames");
    assert_refused(pk_fir_process(fir, x, 2, y, 1, NULL), PK_INVALID, "room for 1 frames");
    assert_refused(pk_fir_flush(fir, y, 1, NULL), PK_INVALID, "gives 2");
    assert_refused(pk_fir_process(fir, NULL, 2, y, 2, NULL), PK_INVALID, "input is NULL");
    assert_refused(pk_fir_process(fir, x, 2, NULL, 2, NULL), PK_INVALID, "output is NULL");
    assert_refused(pk_fir_process(fir, x, 2, x + 1, 2, NULL), PK_INVALID, "overlaps the input");
    assert_refused(pk_fir_process(fir, x, 2, x, 3, NULL), PK_INVALID, "overlaps the input");
    pk_fir_chunk chunk = {x, 2, {1, 2}, y, 2, {1, 1}};
    assert_refused(pk_fir_process_strided(fir, &chunk, NULL), PK_INVALID, "overlaps itself");
    chunk.output_strides.frame = INT64_MIN;
    assert_refused(pk_fir_process_strided(fir, &chunk, NULL), PK_TOO_LARGE, "strides");

    pk_fir_taps *prepared = NULL;
    assert_refused(pk_fir_prepare(fir, x, 4, &prepared), PK_INVALID, "max_taps");
    assert_refused(pk_fir_prepare(fir, x, 0, &prepared), PK_INVALID, "0 taps");
    assert_ok(pk_fir_prepare(other, x, 3, &prepared));
    assert_refused(pk_fir_swap(fir, prepared, 0), PK_INVALID, "another filter");
    assert_refused(pk_fir_swap(other, prepared, -1), PK_INVALID, "crossfade");
    pk_fir_taps_destroy(prepared);

    assert_memory_equal(y, ((float[4]){0}), sizeof y);
    assert_ok(pk_fir_flush(fir, y, 2, NULL));
    assert_memory_equal(y, ((float[]){2, 3, 20, 30}), sizeof y);
    pk_fir_destroy(fir);
    pk_fir_destroy(other);
}

static void channels_of_one_buffer_may_feed_each_other(void **state) {
    (void)state;
    pk_fir *fir = NULL;
    float frames[] = {1, 0, 1, 0, 1, 0};
    assert_ok(pk_fir_create(&(pk_fir_desc){three, 3}, &fir));
    assert_ok(
        pk_fir_process_strided(fir, &(pk_fir_chunk){frames, 3, {2}, frames + 1, 3, {2}}, NULL));
    assert_memory_equal(frames, ((float[]){1, 1, 1, 3, 1, 6}), sizeof frames);
    pk_fir_destroy(fir);
}

static void bad_convolutions_are_refused(void **state) {
    (void)state;
    float x[8] = {0};
    pk_signal signal = {x, pk_shape_new(1, (int64_t[]){3})};
    assert_refused(pk_convolve(&(pk_convolve_desc){signal, signal}, x + 2), PK_INVALID, "overlaps");
    assert_refused(pk_convolve(&(pk_convolve_desc){signal, signal}, NULL), PK_INVALID, "output");
    assert_refused(pk_convolve(&(pk_convolve_desc){signal, signal, 3}, x + 3), PK_INVALID, "mode");
    pk_signal missing = {NULL, signal.shape};
    assert_refused(pk_correlate(&(pk_convolve_desc){signal, missing}, x + 3), PK_INVALID, "taps");
}

enum { VALUES = 6000 };
static float values[VALUES];

/* With taps in use, fading out, waiting and retired. */
static pk_status make_swap_and_copy(void *context) {
    const pk_fir_desc *desc = context;
    pk_fir *fir = NULL;
    pk_fir *copy = NULL;
    pk_status status = pk_fir_create(desc, &fir);
    for (int i = 0; i < 3 && status == PK_OK; i++) {
        pk_fir_taps *prepared = NULL;
        status = pk_fir_prepare(fir, values, desc->tap_count, &prepared);
        if (status == PK_OK) {
            assert_ok(pk_fir_swap(fir, prepared, 100));
            assert_ok(pk_fir_process(fir, values, 1, (float[4]){0}, 4, NULL));
        }
    }
    if (status == PK_OK)
        status = pk_fir_copy(fir, &copy);
    pk_fir_destroy(fir);
    pk_fir_destroy(copy);
    return status;
}

static pk_status correlate(void *context) {
    static float output[VALUES];
    return pk_correlate(context, output);
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    pk_fir_desc filters[] = {{values, 8},
                             {values, 60, .up = 3, .down = 2},
                             {values, 500},
                             {values, VALUES, .block = 64}};
    for (int i = 0; i < PK_COUNT(filters); i++)
        assert_true(pk_test_fail_each_allocation(make_swap_and_copy, &filters[i]) >= 9);
    for (int i = 0; i < 4; i++) {
        pk_signal signal = {values, pk_shape_new(1 + i % 2, (int64_t[]){20, 20}), true};
        pk_convolve_desc desc = {signal, signal, .method = i < 2 ? "direct" : "fft", .threads = 1};
        assert_true(pk_test_fail_each_allocation(correlate, &desc) >= (i ? 4 : 3));
    }
}

static void no_filter_is_no_crash(void **state) {
    (void)state;
    assert_null(pk_fir_get_info(NULL));
    assert_int_equal(pk_fir_output_frames(NULL, 1), -1);
    assert_int_equal(pk_fir_flush_frames(NULL), -1);
    pk_fir_reset(NULL);
    assert_refused(pk_fir_flush(NULL, NULL, 0, NULL), PK_INVALID, "fir is NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(bad_descriptors_are_refused),
        pk_unit_test(a_refused_call_changes_nothing),
        pk_unit_test(channels_of_one_buffer_may_feed_each_other),
        pk_unit_test(bad_convolutions_are_refused),
        pk_unit_test(no_filter_is_no_crash),
        pk_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
