/* Bad descriptors and calls get a message that names the cause, and change nothing. */
#include "tests/support/test.h"

enum { FRAMES = 300, ROOM = 400 };
static const pk_resampler_desc STEREO = {44100, 48000, .channels = 2};

static void expect_refused(pk_resampler_desc desc, pk_status status, const char *text) {
    pk_resampler *resampler = NULL;
    assert_refused(pk_resampler_create(&desc, &resampler), status, text);
    assert_null(resampler);
}

static void bad_descriptors(void **state) {
    (void)state;
    expect_refused((pk_resampler_desc){0, 1}, PK_INVALID, "in_rate is 0");
    expect_refused((pk_resampler_desc){1, -2}, PK_INVALID, "out_rate is -2");
    expect_refused((pk_resampler_desc){NAN, 1}, PK_INVALID, "in_rate is nan");
    expect_refused((pk_resampler_desc){1, INFINITY}, PK_INVALID, "out_rate is inf");
    expect_refused((pk_resampler_desc){1, 2e6}, PK_TOO_LARGE, "a factor of 1048576");
    expect_refused((pk_resampler_desc){1e300, 1e-300}, PK_TOO_LARGE, "a factor of 1048576");
    expect_refused((pk_resampler_desc){1, 2, "superb"}, PK_INVALID, "medium");
    expect_refused((pk_resampler_desc){1, 2, .channels = -1}, PK_INVALID, "channels is -1");
    expect_refused((pk_resampler_desc){1, 2, .channels = 1 << 21}, PK_TOO_LARGE, "channels");
    expect_refused((pk_resampler_desc){1, 2, .block = -1}, PK_INVALID, "block is -1");
    expect_refused((pk_resampler_desc){1, 2, .min_ratio = 3}, PK_INVALID, "min_ratio is 3");
    expect_refused((pk_resampler_desc){1, 2, .min_ratio = 1e-3}, PK_INVALID, "min_ratio");
    assert_refused(pk_resampler_create(NULL, &(pk_resampler *){NULL}), PK_INVALID, "desc is NULL");
    assert_refused(pk_resample_frames(&STEREO, -1, &(int64_t){0}), PK_INVALID, "frames is -1");
    assert_refused(pk_resample_frames(&STEREO, INT64_MAX, &(int64_t){0}), PK_TOO_LARGE, "too many");
}

static void any_block_is_a_fair_hint(void **state) {
    (void)state;
    for (int bits = 0; bits < 63; bits++) {
        pk_resampler *resampler = NULL;
        pk_resampler_desc desc = {44100, 48000, .block = (int64_t)1 << bits};
        assert_ok(pk_resampler_create(&desc, &resampler));
        assert_int_equal(pk_resampler_get_info(resampler)->delay, 115);
        pk_resampler_destroy(resampler);
    }
}

static void null_resamplers(void **state) {
    (void)state;
    assert_refused(pk_resampler_process(NULL, NULL, 0, NULL, 0, NULL), PK_INVALID, "resampler");
    assert_refused(pk_resampler_flush(NULL, NULL, 0, NULL), PK_INVALID, "resampler");
    assert_refused(pk_resampler_set_ratio(NULL, 1), PK_INVALID, "resampler");
    assert_int_equal(pk_resampler_output_frames(NULL, 1), -1);
    assert_int_equal(pk_resampler_flush_frames(NULL), -1);
    assert_null(pk_resampler_get_info(NULL));
    pk_resampler_reset(NULL);
    pk_resampler_destroy(NULL);
}

static void make_bad_calls(pk_resampler *resampler, float *x, float *y) {
    assert_refused(pk_resampler_process(resampler, x, FRAMES, y, FRAMES, NULL), PK_INVALID, "room");
    assert_refused(pk_resampler_process(resampler, x, -1, y, ROOM, NULL), PK_INVALID, "frames");
    assert_refused(pk_resampler_process(resampler, NULL, 9, y, ROOM, NULL), PK_INVALID,
                   "the input is NULL");
    assert_refused(pk_resampler_process(resampler, x, 9, (float *)((char *)y + 1), ROOM, NULL),
                   PK_INVALID, "the output is misaligned");
    assert_refused(pk_resampler_process(resampler, x, 9, x + 3, 20, NULL), PK_INVALID,
                   "overlaps the input");
    pk_fir_chunk chunk = {x, 9, {1, 9}, y, ROOM, {1, 2}};
    assert_refused(pk_resampler_process_strided(resampler, &chunk, NULL), PK_INVALID,
                   "overlaps itself");
    chunk.input_strides.frame = INT64_MIN;
    assert_refused(pk_resampler_process_strided(resampler, &chunk, NULL), PK_TOO_LARGE, "stride");
    assert_refused(pk_resampler_flush(resampler, y, 5, NULL), PK_INVALID, "room for 5");
    const double ratios[] = {0, -1, NAN, INFINITY, 0.97, 18};
    for (int i = 0; i < PK_COUNT(ratios); i++)
        assert_refused(pk_resampler_set_ratio(resampler, ratios[i]), PK_INVALID, "ratio is");
}

static void refused_calls_change_nothing(void **state) {
    (void)state;
    float x[2 * FRAMES];
    float y[2][2 * ROOM] = {0};
    pk_random_fill(&(pk_random){1}, x, PK_COUNT(x), -1, 1);
    for (int disturbed = 0; disturbed < 2; disturbed++) {
        pk_resampler *resampler = NULL;
        assert_ok(pk_resampler_create(&STEREO, &resampler));
        assert_ok(pk_resampler_process(resampler, x, FRAMES, y[disturbed], ROOM, NULL));
        if (disturbed)
            make_bad_calls(resampler, x, y[disturbed]);
        assert_ok(pk_resampler_process(resampler, x, FRAMES, y[disturbed], ROOM, NULL));
        pk_resampler_destroy(resampler);
    }
    assert_memory_equal(y[0], y[1], sizeof y[0]);
}

static void bad_lowpass_designs(void **state) {
    (void)state;
    static const struct {
        pk_lowpass_desc desc;
        pk_status status;
        const char *text;
    } cases[] = {{{0.2, 0.1}, PK_INVALID, "passband is 0.2"},
                 {{-0.1, 0.1}, PK_INVALID, "passband is -0.1"},
                 {{0.1, 0.6}, PK_INVALID, "half the rate"},
                 {{0.1, 0.2, -1}, PK_INVALID, "rate is -1"},
                 {{0.1, 0.2, .attenuation = 200}, PK_INVALID, "attenuation is 200"},
                 {{0.1, 0.2, .gain = INFINITY}, PK_INVALID, "gain is inf"},
                 {{0.1, 0.1 + 1e-9}, PK_TOO_LARGE, "2^26 taps"}};
    for (int i = 0; i < PK_COUNT(cases); i++)
        assert_refused(pk_lowpass(&cases[i].desc, NULL, 0, &(int64_t){0}), cases[i].status,
                       cases[i].text);
}

static pk_status resample_by_stages(void *context) {
    (void)context;
    static const float x[2 * FRAMES];
    float y[2];
    return pk_resample(&(pk_resampler_desc){384000, 100, .complex_samples = true}, x, FRAMES, y, 1,
                       NULL);
}

static pk_status create_for_short_blocks(void *context) {
    (void)context;
    pk_resampler *resampler = NULL;
    pk_status status = pk_resampler_create(&(pk_resampler_desc){2, 3, .block = 64}, &resampler);
    pk_resampler_destroy(resampler);
    return status;
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    assert_true(pk_test_fail_each_allocation(create_for_short_blocks, NULL) > 5);
    assert_true(pk_test_fail_each_allocation(resample_by_stages, NULL) > 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(bad_descriptors),     pk_unit_test(any_block_is_a_fair_hint),
        pk_unit_test(null_resamplers),     pk_unit_test(refused_calls_change_nothing),
        pk_unit_test(bad_lowpass_designs), pk_unit_test(each_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
