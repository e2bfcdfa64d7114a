/* Patches worked out by hand, written as text so that a mismatch is easy to read. */
#include "src/base/error.h"
#include "tests/support/test.h"

enum { MOST = 64 };

static void add_list(pk_text *text, const char *name, int64_t count, const int64_t *values) {
    pk_text_add(text, "%s", name);
    for (int64_t i = 0; i < count; i++)
        pk_text_add(text, " %" PRId64, values[i]);
    pk_text_add(text, "; ");
}

static void add_box(pk_text *text, int rank, const pk_range *box) {
    for (int a = 0; a < rank; a++)
        pk_text_add(text, "%s%" PRId64 "..%" PRId64, a ? "," : " ", box[a].begin, box[a].end);
}

static void expect_fields(const pk_patch *patch, const char *want) {
    char got[1024];
    int64_t values[MOST];
    pk_text text = {got, sizeof got, 0};
    int rank = pk_patch_rank(patch);
    add_list(&text, "before", rank, patch->pad_before);
    add_list(&text, "after", rank, patch->pad_after);
    pk_text_add(&text, "padded %d; ", patch->padded);
    add_list(&text, "output", rank, patch->output_shape);
    pk_patch_data_field(patch, values);
    add_list(&text, "field", patch->tap_count * rank, values);
    memcpy(values, patch->data_field_min_max, sizeof patch->data_field_min_max);
    add_list(&text, "extremes", 2 * rank, values);
    pk_patch_standard_layout_data_field(patch, values);
    add_list(&text, "offsets", patch->tap_count, values);
    add_list(&text, "steps", rank, patch->op_strides_times_input_storage_strides);
    pk_text_add(&text, "valid");
    add_box(&text, rank, patch->valid_output_zone);
    pk_text_add(&text, "; invalid");
    for (int i = 0; i < patch->invalid_output_zone_count; i++)
        add_box(&text, rank, patch->invalid_output_zones[i]);
    add_list(&text, "; id", 1, &patch->valid_zone_id);
    add_list(&text, "zone strides", rank, patch->zone_strides);
    add_list(&text, "in", rank, patch->input_storage_strides);
    add_list(&text, "out", rank, patch->output_storage_strides);
    pk_patch_centers_offsets(patch, values);
    add_list(&text, "centers", patch->output_count, values);
    assert_string_equal(got, want);
}

static void expect_zones(const pk_patch *patch, int count, const char *const *want) {
    assert_int_equal(patch->zone_count, count);
    for (int id = 0; id < count; id++) {
        char got[256];
        int64_t taps[MOST];
        int64_t offsets[MOST];
        pk_text text = {got, sizeof got, 0};
        pk_zone zone;
        assert_ok(pk_patch_zone(patch, id, &zone));
        pk_text_add(&text, "%s", zone.valid ? "valid" : "border");
        add_box(&text, patch->spec.rank, zone.output_ranges);
        pk_text_add(&text, " at %" PRId64 ",", zone.output_zone_offset);
        pk_zone_values_offsets(patch, &zone, taps, offsets);
        for (int64_t i = 0; i < zone.tap_count; i++)
            pk_text_add(&text, " %" PRId64 ":%" PRId64, taps[i], offsets[i]);
        assert_string_equal(got, want[id]);
    }
}

static void expect_at(const pk_patch *patch, const int64_t *coords, const int64_t *want) {
    int64_t got[MOST];
    assert_ok(pk_patch_at(patch, coords, got));
    assert_memory_equal(got, want, (size_t)patch->tap_count * sizeof *got);
}

static const pk_patch *line(int64_t input, pk_window window) {
    const pk_patch *patch = NULL;
    assert_ok(pk_patch_create(&(pk_patch_spec){1, {input}, window}, &patch));
    return patch;
}

static void one_axis_with_padding(void **state) {
    (void)state;
    const pk_patch *patch =
        line(5, (pk_window){.kernel = {3}, .pad_before = {1}, .pad_after = {1}});
    expect_fields(patch, "before 1; after 1; padded 1; output 5; field -1 0 1; extremes -1 1; "
                         "offsets -1 0 1; steps 1; valid 1..4; invalid 0..1 4..5; id 1; "
                         "zone strides 1; in 1; out 1; centers 0 1 2 3 4; ");
    const char *zones[] = {"border 0..1 at 0, 1:0 2:1", "valid 1..4 at 1, 0:-1 1:0 2:1",
                           "border 4..5 at 4, 0:-1 1:0"};
    expect_zones(patch, PK_COUNT(zones), zones);
    pk_patch_destroy(patch);
}

static void two_axes_strided_and_channels_last(void **state) {
    (void)state;
    pk_patch_spec spec = {
        .rank = 2,
        .input_shape = {5, 4},
        .window = {.kernel = {3, 3}, .stride = {2, 2}, .padding = PK_PAD_SAME_UPPER},
        .input_inner_stride = 3,
        .output_inner_stride = 8,
    };
    const pk_patch *patch = NULL;
    assert_ok(pk_patch_create(&spec, &patch));
    expect_fields(patch, "before 1 0; after 1 1; padded 1; output 3 2; "
                         "field -1 0 -1 1 -1 2 0 0 0 1 0 2 1 0 1 1 1 2; extremes -1 1 0 2; "
                         "offsets -12 -9 -6 0 3 6 12 15 18; steps 24 6; valid 1..2,0..1; "
                         "invalid 0..1,0..2 2..3,0..2 1..2,1..2; id 2; zone strides 2 1; "
                         "in 12 3; out 16 8; centers 0 6 24 30 48 54; ");
    const char *zones[] = {
        "border 0..1,0..1 at 0, 3:0 4:3 5:6 6:12 7:15 8:18",
        "border 0..1,1..2 at 8, 3:0 4:3 6:12 7:15",
        "valid 1..2,0..1 at 16, 0:-12 1:-9 2:-6 3:0 4:3 5:6 6:12 7:15 8:18",
        "border 1..2,1..2 at 24, 0:-12 1:-9 3:0 4:3 6:12 7:15",
        "border 2..3,0..1 at 32, 0:-12 1:-9 2:-6 3:0 4:3 5:6",
        "border 2..3,1..2 at 40, 0:-12 1:-9 3:0 4:3",
    };
    expect_zones(patch, PK_COUNT(zones), zones);
    const int64_t dead = PK_DEAD_TAP;
    expect_at(patch, (int64_t[]){0, 1}, (int64_t[]){dead, dead, dead, 6, 9, dead, 18, 21, dead});
    pk_patch_destroy(patch);
}

static void dilated_with_no_valid_zone(void **state) {
    (void)state;
    const pk_patch *patch =
        line(4, (pk_window){.kernel = {3}, .dilation = {2}, .padding = PK_PAD_SAME_UPPER});
    expect_fields(patch, "before 2; after 2; padded 1; output 4; field -2 0 2; extremes -2 2; "
                         "offsets -2 0 2; steps 1; valid 2..2; invalid 0..2 2..4; id -1; "
                         "zone strides 1; in 1; out 1; centers 0 1 2 3; ");
    const char *zones[] = {"border 0..2 at 0, 1:0 2:2", "border 2..4 at 2, 0:-2 1:0"};
    expect_zones(patch, PK_COUNT(zones), zones);
    expect_at(patch, (int64_t[]){3}, (int64_t[]){1, 3, PK_DEAD_TAP});
    pk_patch_destroy(patch);
}

static void an_overhang_counts_as_padding(void **state) {
    (void)state;
    const pk_patch *patch =
        line(5, (pk_window){.kernel = {2}, .stride = {2}, .padding = PK_PAD_POOL_CEIL});
    assert_int_equal(patch->output_shape[0], 3);
    assert_true(patch->padded);
    expect_at(patch, (int64_t[]){2}, (int64_t[]){4, PK_DEAD_TAP});
    pk_patch_destroy(patch);
}

static void padding_wider_than_the_window(void **state) {
    (void)state;
    const pk_patch *patch = line(5, (pk_window){.pad_before = {1}, .pad_after = {1}});
    expect_fields(patch, "before 1; after 1; padded 1; output 7; field -1; extremes -1 -1; "
                         "offsets -1; steps 1; valid 1..6; invalid 0..1 6..7; id 1; "
                         "zone strides 1; in 1; out 1; centers 0 1 2 3 4 5 6; ");
    const char *zones[] = {"border 0..1 at 0,", "valid 1..6 at 1, 0:-1", "border 6..7 at 6,"};
    expect_zones(patch, PK_COUNT(zones), zones);
    pk_patch_destroy(patch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        pk_unit_test(one_axis_with_padding),
        pk_unit_test(two_axes_strided_and_channels_last),
        pk_unit_test(dilated_with_no_valid_zone),
        pk_unit_test(an_overhang_counts_as_padding),
        pk_unit_test(padding_wider_than_the_window),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
