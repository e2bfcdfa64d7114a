/* Large patches stay small, and bad ones are refused. */
#include "tests/support/test.h"

static const pk_patch_spec CUBE = {
    .rank = 3,
    .input_shape = {224, 224, 224},
    .window = {.kernel = {31, 31, 31}, .padding = PK_PAD_SAME_UPPER},
};

static void memory_follows_the_sum_of_the_sides(void **state) {
    (void)state;
    const pk_patch *patch = NULL;
    pk_test_allocator_count();
    assert_ok(pk_patch_create(&CUBE, &patch));
    assert_in_range(pk_test_allocator_stats().peak_bytes, 1, 8 << 10);
    print_message("a 31x31x31 patch holds %" PRId64 " bytes\n",
                  pk_test_allocator_stats().peak_bytes);
    pk_test_allocator_trap();
    int64_t live = 0;
    for (int64_t id = 0; id < patch->zone_count; id++) {
        pk_zone zone;
        assert_ok(pk_patch_zone(patch, id, &zone));
        live += zone.tap_count;
    }
    pk_test_allocator_restore();
    assert_int_equal(patch->zone_count, 29791);
    assert_int_equal(live, 374805361);
    pk_patch_destroy(patch);
}

static void offsets_pass_32_bits(void **state) {
    (void)state;
    const int64_t side = (int64_t)1 << 25;
    const pk_patch *patch = NULL;
    pk_patch_spec spec = {2, {side, side}, {.kernel = {3, 3}, .padding = PK_PAD_SAME_LOWER}};
    assert_ok(pk_patch_create(&spec, &patch));
    int64_t offset = 0;
    assert_ok(pk_patch_global_offset_for(patch, (int64_t[]){side - 1, side - 1}, 4, &offset));
    assert_int_equal(offset, side * side - 1);
    assert_int_equal(patch->zone_count, 9);
    pk_patch_destroy(patch);
}

static pk_status make_and_destroy(void *spec) {
    const pk_patch *patch = NULL;
    pk_status status = pk_patch_create(spec, &patch);
    assert_true((status == PK_OK) == (patch != NULL));
    pk_patch_destroy(patch);
    return status;
}

static void bad_specs_are_refused(void **state) {
    (void)state;
    const int64_t huge = (int64_t)1 << 40;
    const struct {
        pk_patch_spec spec;
        pk_status status;
        const char *text;
    } cases[] = {
        {{0}, PK_INVALID, "rank is 0"},
        {{5}, PK_INVALID, "rank is 5"},
        {{1, {-3}}, PK_INVALID, "is -3"},
        {{1, {4}, {.kernel = {-1}}}, PK_INVALID, "kernel[0] is -1"},
        {{2, {4, 4}, {.stride = {1, -2}}}, PK_INVALID, "stride[1] is -2"},
        {{1, {4}, {.dilation = {INT64_MIN}}}, PK_INVALID, "dilation[0] is -9"},
        {{1, {4}, {.pad_after = {-1}}}, PK_INVALID, "pad_after[0] is -1"},
        {{1, {4}, {.pad_before = {1}, .padding = PK_PAD_VALID}}, PK_INVALID, "pad_before[0] is 1"},
        {{1, {4}, {.padding = 9}}, PK_INVALID, "padding is 9"},
        {{1, {4}, {{0}}, 2, 0, &huge}, PK_INVALID, "input_inner_stride is 2"},
        {{1, {huge}, {.kernel = {huge / 2}}}, PK_TOO_LARGE, "kernel[0] is"},
        {{2, {huge, huge}}, PK_TOO_LARGE, "output's size"},
        {{1, {huge}, {{0}}, huge}, PK_TOO_LARGE, "input offsets"},
        {{1, {4}, {{0}}, 1, INT64_MIN}, PK_TOO_LARGE, "output offsets"},
    };
    for (int i = 0; i < PK_COUNT(cases); i++) {
        pk_patch_spec spec = cases[i].spec;
        assert_refused(make_and_destroy(&spec), cases[i].status, cases[i].text);
    }
    assert_refused(make_and_destroy(NULL), PK_INVALID, "spec is NULL");
}

static void questions_outside_the_patch_are_refused(void **state) {
    (void)state;
    const pk_patch *patch = NULL;
    assert_ok(pk_patch_create(&(pk_patch_spec){1, {5}, {.kernel = {3}}}, &patch));
    int64_t offsets[3] = {7, 7, 7};
    pk_zone zone;
    assert_refused(pk_patch_at(patch, (int64_t[]){3}, offsets), PK_INVALID, "coords[0] is 3");
    assert_refused(pk_patch_at(patch, (int64_t[]){-1}, offsets), PK_INVALID, "coords[0] is -1");
    assert_refused(pk_patch_at_hint(patch, (int64_t[]){0}, 3, offsets), PK_INVALID, "hint is 3");
    assert_refused(pk_patch_global_offset_for(patch, (int64_t[]){0}, 3, offsets), PK_INVALID,
                   "tap is 3");
    assert_refused(pk_patch_zone(patch, 1, &zone), PK_INVALID, "id is 1");
    assert_int_equal(offsets[0], 7);
    pk_patch_destroy(patch);
}

static void a_failed_allocation_is_an_error(void **state) {
    (void)state;
    pk_patch_spec spec = CUBE;
    assert_int_equal(pk_test_fail_each_allocation(make_and_destroy, &spec), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(memory_follows_the_sum_of_the_sides),
        pk_unit_test(offsets_pass_32_bits),
        pk_unit_test(bad_specs_are_refused),
        pk_unit_test(questions_outside_the_patch_are_refused),
        pk_unit_test(a_failed_allocation_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
