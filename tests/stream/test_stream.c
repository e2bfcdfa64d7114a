/* Streams: random chunkings, their timing, and what they refuse. */
#include <float.h>

#include "src/system/system.h"
#include "tests/stream/chunking.h"
#include "tests/support/report.h"
#include "tests/support/test.h"

static void check_case(pk_random *random) {
    pk_test_random_stream(random, 1e5, NULL);
}

static void random_chunkings_match_the_oracle_without_allocating(void **state) {
    (void)state;
    pk_test_run_cases(400, check_case);
}

static const float taps[] = {1, 10, 100};

/* One channel and three taps. */
static pk_status open_stream(pk_conv_desc desc, bool keep_denormals, pk_stream **stream) {
    pk_conv *conv = NULL;
    desc.weights = desc.weights ? desc.weights : taps;
    desc.weight_shape = pk_shape_new(3, (int64_t[]){1, 1, 3});
    pk_stream_desc usual = {pk_shape_new(3, (int64_t[]){1, 1, 32}), NULL, keep_denormals};
    pk_status status = pk_conv_create(&desc, &conv);
    if (status == PK_OK)
        status = pk_stream_create(conv, &usual, stream);
    pk_conv_destroy(conv);
    return status;
}

static void expect_delay(pk_conv_desc desc, int64_t delay, int64_t of_twenty, int64_t rest) {
    pk_stream *stream = NULL;
    float input[20] = {0};
    float output[64];
    int64_t written = 0;
    assert_ok(open_stream(desc, false, &stream));
    assert_int_equal(pk_stream_get_info(stream)->delay, delay);
    assert_int_equal(pk_stream_flush_frames(stream), 0);
    assert_ok(pk_stream_process(stream, &(pk_stream_chunk){input, 20, NULL, output, 64}, &written));
    assert_int_equal(written, of_twenty);
    assert_int_equal(pk_stream_flush_frames(stream), rest);
    pk_stream_destroy(stream);
}

static void outputs_come_as_soon_as_they_are_known(void **state) {
    (void)state;
    expect_delay((pk_conv_desc){.window = {.dilation = {4}, .pad_before = {8}}}, 0, 20, 0);
    expect_delay((pk_conv_desc){.window = {.dilation = {4}, .padding = PK_PAD_SAME_UPPER}}, 4, 16,
                 4);
    expect_delay((pk_conv_desc){.window.stride = {2}}, 2, 9, 0);
    expect_delay((pk_conv_desc){.window.stride = {1LL << 50}}, 2, 1, 0);
    expect_delay((pk_conv_desc){.window.stride = {2}, .transposed = true}, 0, 40, 1);
    expect_delay((pk_conv_desc){.window = {.stride = {2}, .pad_before = {2}}, .transposed = true},
                 1, 38, 1);
}

static void padding_that_needs_the_length_is_refused(void **state) {
    (void)state;
    pk_stream *stream = NULL;
    const struct {
        pk_conv_desc desc;
        pk_status status;
        const char *text;
    } cases[] = {
        {{.window.pad_after = {1}, .border = PK_BORDER_CIRCULAR}, PK_INVALID, "circular"},
        {{.window = {.stride = {2}, .padding = PK_PAD_SAME_LOWER}}, PK_INVALID, "stride[0] is 2"},
        {{.transposed = true, .output_size = {9}}, PK_INVALID, "output_size[0] is 9"},
        {{.window.dilation = {1 << 24}}, PK_TOO_LARGE, "span"},
        {{(float[]){INFINITY, 0, 0}, .window.pad_before = {2}}, PK_UNSUPPORTED, "not finite"},
    };
    for (int i = 0; i < PK_COUNT(cases); i++)
        assert_refused(open_stream(cases[i].desc, false, &stream), cases[i].status, cases[i].text);
    assert_null(stream);
}

static void a_bad_call_leaves_the_stream_as_it_was(void **state) {
    (void)state;
    pk_stream *stream = NULL;
    float x[] = {1, 2, 3, 4};
    float y[2] = {0};
    assert_ok(open_stream((pk_conv_desc){.window.pad_before = {2}}, false, &stream));
    assert_ok(pk_stream_process(stream, &(pk_stream_chunk){x, 2, NULL, y, 2}, NULL));
    const struct {
        pk_stream_chunk chunk;
        const char *text;
    } cases[] = {
        {{x, -1, NULL, y, 2}, "frames is -1"},
        {{x, 3, NULL, y, 2}, "room for 2 frames; this call gives 3"},
        {{NULL, 2, NULL, y, 2}, "input is NULL"},
        {{x, 2, NULL, NULL, 2}, "output is NULL"},
        {{x, 2, NULL, x + 1, 2}, "shares elements"},
        {{x, 2, NULL, y, 2, (int64_t[]){0, 0, 0}}, "overlap"},
    };
    for (int i = 0; i < PK_COUNT(cases); i++)
        assert_refused(pk_stream_process(stream, &cases[i].chunk, NULL), PK_INVALID, cases[i].text);
    assert_refused(pk_stream_process(stream, &(pk_stream_chunk){x, INT64_MAX}, NULL), PK_TOO_LARGE,
                   "frames is");
    assert_true(y[0] == 100 && y[1] == 210);
    assert_ok(pk_stream_process(stream, &(pk_stream_chunk){x + 2, 2, NULL, y, 2}, NULL));
    assert_true(y[0] == 321 && y[1] == 432);
    pk_stream_destroy(stream);
}

static void denormals_are_flushed_by_default_and_only_in_the_call(void **state) {
    (void)state;
    for (int keep = 0; keep < 2; keep++) {
        pk_stream *stream = NULL;
        float x = FLT_TRUE_MIN;
        float y = 1;
        assert_ok(open_stream((pk_conv_desc){.window.pad_before = {2}}, keep, &stream));
        assert_ok(pk_stream_process(stream, &(pk_stream_chunk){&x, 1, NULL, &y, 1}, NULL));
        assert_int_equal(y > 0, keep);
        assert_true(pk_float_mode_get() != pk_float_mode_flushing(pk_float_mode_get()));
        pk_stream_destroy(stream);
    }
}

static pk_status create(void *context) {
    pk_stream *stream = NULL;
    pk_status status = open_stream(*(pk_conv_desc *)context, false, &stream);
    pk_stream_destroy(stream);
    return status;
}

static void each_allocation_may_fail(void **state) {
    (void)state;
    assert_true(pk_test_fail_each_allocation(create, &(pk_conv_desc){.window.pad_before = {2}}) >
                4);
    assert_true(pk_test_fail_each_allocation(
                    create, &(pk_conv_desc){.window.stride = {2}, .transposed = true}) > 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(random_chunkings_match_the_oracle_without_allocating),
        pk_unit_test(outputs_come_as_soon_as_they_are_known),
        pk_unit_test(padding_that_needs_the_length_is_refused),
        pk_unit_test(a_bad_call_leaves_the_stream_as_it_was),
        pk_unit_test(denormals_are_flushed_by_default_and_only_in_the_call),
        pk_unit_test(each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
