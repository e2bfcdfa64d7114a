/* Random patches against brute force: every tap of every output. */
#include "src/geometry/box.h"
#include "src/geometry/patch.h"
#include "tests/support/test.h"

enum { MOST_TAPS = 256 };

typedef struct {
    const pk_patch *patch;
    pk_shape outputs, kernel;
    int64_t visits;
    char *seen;
} survey;

static pk_patch_spec random_spec(pk_random *random, int64_t *strides) {
    pk_patch_spec spec = {.rank = (int)pk_random_pick(random, 1, 1, 2, 2, 3, 4)};
    pk_window *window = &spec.window;
    window->padding = pk_random_int(random, PK_PAD_EXPLICIT, PK_PAD_POOL_CEIL);
    bool takes_pads = window->padding == PK_PAD_EXPLICIT || window->padding >= PK_PAD_POOL_FLOOR;
    int64_t most = 12 / spec.rank;
    for (int a = 0; a < spec.rank; a++) {
        spec.input_shape[a] = pk_random_int(random, 0, 2 * most);
        window->kernel[a] = pk_random_int(random, 1, most);
        window->stride[a] = pk_random_pick(random, 1, 1, 2, 3, 5);
        window->dilation[a] = pk_random_pick(random, 1, 1, 1, 2, 4);
        window->pad_before[a] = takes_pads ? pk_random_int(random, 0, most) : 0;
        window->pad_after[a] = takes_pads ? pk_random_int(random, 0, most) : 0;
        strides[a] = pk_random_int(random, -99, 99);
        strides[PK_MAX_SPATIAL + a] = pk_random_int(random, -99, 99);
    }
    if (pk_random_chance(random, 50)) {
        spec.input_storage_strides = strides;
        spec.output_storage_strides = strides + PK_MAX_SPATIAL;
    } else {
        spec.input_inner_stride = pk_random_int(random, -2, 5);
        spec.output_inner_stride = pk_random_int(random, -2, 5);
    }
    return spec;
}

/* Slides the window until it no longer counts. */
static void check_axis_size(const pk_patch *patch, int a) {
    const pk_window *window = &patch->spec.window;
    int64_t input = patch->spec.input_shape[a];
    int64_t stride = window->stride[a];
    int64_t span = (window->kernel[a] - 1) * window->dilation[a] + 1;
    int64_t before = patch->pad_before[a];
    int64_t after = patch->pad_after[a];
    bool same = window->padding == PK_PAD_SAME_UPPER || window->padding == PK_PAD_SAME_LOWER;
    int64_t overhang = window->padding == PK_PAD_POOL_CEIL ? stride - 1 : 0;
    int64_t count = 0;
    while (same ? count * stride < input
                : count * stride + span <= before + input + after + overhang)
        count++;
    if (window->padding == PK_PAD_POOL_CEIL && count > 0 && (count - 1) * stride >= before + input)
        count--;
    assert_int_equal(patch->output_shape[a], count);
    if (same) {
        assert_int_equal(before + after, pk_max(0, (count - 1) * stride + span - input));
        assert_in_range(window->padding == PK_PAD_SAME_UPPER ? after - before : before - after, 0,
                        1);
    } else {
        assert_true(before == window->pad_before[a] && after == window->pad_after[a]);
    }
}

static int64_t read_coord(const pk_patch *patch, int a, int64_t output, int64_t k) {
    const pk_window *window = &patch->spec.window;
    return output * window->stride[a] + k * window->dilation[a] - patch->pad_before[a];
}

static pk_range taps_not_outside(const pk_patch *patch, int a, int64_t output) {
    pk_range taps = {0, patch->spec.window.kernel[a]};
    for (int64_t k = 0; k < patch->spec.window.kernel[a]; k++) {
        taps.begin += read_coord(patch, a, output, k) < 0;
        taps.end -= read_coord(patch, a, output, k) >= patch->spec.input_shape[a];
    }
    return taps;
}

static void check_regions(const pk_patch *patch, int a) {
    int64_t index = -1;
    pk_range previous = {-1, -1};
    for (int64_t output = 0; output < patch->output_shape[a]; output++) {
        pk_range taps = taps_not_outside(patch, a, output);
        index += taps.begin != previous.begin || taps.end != previous.end;
        previous = taps;
        assert_true(index < patch->region_counts[a]);
        const pk_region *region = &patch->regions[a][index];
        assert_in_range(output, region->outputs.begin, region->outputs.end - 1);
        assert_memory_equal(&region->taps, &taps, sizeof taps);
    }
    assert_int_equal(patch->region_counts[a], index + 1);
}

static int64_t brute_offset(const survey *all, const int64_t *coords, int64_t tap, bool checked) {
    int64_t offset = 0;
    for (int a = 0; a < all->kernel.rank; a++) {
        int64_t k = tap / all->kernel.strides[a] % all->kernel.dims[a];
        int64_t coord = read_coord(all->patch, a, coords[a], k);
        if (checked && (coord < 0 || coord >= all->patch->spec.input_shape[a]))
            return PK_DEAD_TAP;
        offset += coord * all->patch->input_storage_strides[a];
    }
    return offset;
}

static int holds(int rank, const pk_range *box, const int64_t *coords) {
    for (int a = 0; a < rank; a++)
        if (coords[a] < box[a].begin || coords[a] >= box[a].end)
            return 0;
    return 1;
}

static void check_taps(const survey *all, const pk_scanner *scanner) {
    const pk_patch *patch = all->patch;
    const int64_t *coords = scanner->output_coords;
    int64_t at[3][MOST_TAPS];
    int64_t taps[MOST_TAPS];
    int64_t offsets[MOST_TAPS];
    for (pk_hint hint = PK_HINT_NONE; hint <= PK_HINT_INVALID; hint++)
        assert_ok(pk_patch_at_hint(patch, coords, hint, at[hint]));
    pk_scanner_valid_offsets(scanner, taps, offsets);
    int64_t live = 0;
    for (int64_t tap = 0; tap < patch->tap_count; tap++) {
        int64_t want = brute_offset(all, coords, tap, true);
        int64_t single = 0;
        assert_ok(pk_patch_global_offset_for(patch, coords, tap, &single));
        assert_true(single == want && at[PK_HINT_NONE][tap] == want);
        assert_true(at[PK_HINT_INVALID][tap] == want);
        assert_true(at[PK_HINT_VALID][tap] == brute_offset(all, coords, tap, false));
        if (want == PK_DEAD_TAP)
            continue;
        assert_true(live < scanner->zone.tap_count && taps[live] == tap && offsets[live] == want);
        live++;
    }
    assert_int_equal(scanner->zone.tap_count, live);
    assert_int_equal(scanner->zone.valid, live == patch->tap_count);
}

static int64_t brute_center(const pk_patch *patch, const int64_t *coords) {
    int64_t center = 0;
    for (int a = 0; a < patch->spec.rank; a++)
        center += coords[a] * patch->spec.window.stride[a] * patch->input_storage_strides[a];
    return center;
}

static void visit_point(void *user, const pk_scanner *scanner) {
    survey *all = user;
    const pk_patch *patch = all->patch;
    const int64_t *coords = scanner->output_coords;
    int rank = patch->spec.rank;
    assert_int_equal(pk_dot(rank, coords, all->outputs.strides), all->visits++);
    assert_int_equal(scanner->output_offset, pk_dot(rank, coords, patch->output_storage_strides));
    assert_int_equal(scanner->input_center_offset, brute_center(patch, coords));
    assert_int_equal(scanner->input_center_offset,
                     pk_dot(rank, scanner->input_coords, patch->input_storage_strides));
    assert_true(holds(rank, scanner->zone.output_ranges, coords));
    check_taps(all, scanner);
    int slabs = 0;
    for (int i = 0; i < patch->invalid_output_zone_count; i++)
        slabs += holds(rank, patch->invalid_output_zones[i], coords);
    assert_int_equal(slabs, !scanner->zone.valid);
    assert_int_equal(holds(rank, patch->valid_output_zone, coords), scanner->zone.valid);
    assert_true(scanner->zone.valid || patch->padded);
}

static void visit_zone_point(void *user, const pk_zone_scanner *scanner) {
    survey *all = user;
    const int64_t *coords = scanner->output_coords;
    int rank = all->outputs.rank;
    assert_true(holds(rank, scanner->zone.output_ranges, coords));
    assert_int_equal(all->seen[pk_dot(rank, coords, all->outputs.strides)]++, 0);
    assert_int_equal(scanner->output_offset,
                     pk_dot(rank, coords, all->patch->output_storage_strides));
    assert_int_equal(scanner->input_center_offset, brute_center(all->patch, coords));
    all->visits++;
}

static void check_lines(const pk_patch *patch, const pk_zone *zone) {
    pk_zone_scanner scanner;
    pk_zone_scanner_start(&scanner, patch, zone);
    for (int a = 0; a < patch->spec.rank; a++)
        assert_true(zone->output_shape[a] == 1 ||
                    (scanner.inner_loop_len > 1 && pk_abs(scanner.inner_loop_output_stride) <=
                                                       pk_abs(patch->output_storage_strides[a])));
    pk_zone_scanner_next(&scanner);
    pk_zone_scanner_reset(&scanner);
    assert_int_equal(scanner.output_offset, zone->output_zone_offset);
    int64_t points = 0;
    do
        points += scanner.inner_loop_len;
    while (pk_zone_scanner_next_line(&scanner));
    assert_int_equal(points, pk_ranges_size(patch->spec.rank, zone->output_ranges));
}

/* The walk over a box gives each zone that meets it, clipped, and in order. */
static void check_clipping(pk_random *random, const pk_patch *patch) {
    int rank = patch->spec.rank;
    pk_range box[PK_MAX_SPATIAL];
    for (int a = 0; a < rank; a++) {
        box[a].begin = pk_random_int(random, -1, patch->output_shape[a]);
        box[a].end = pk_random_int(random, box[a].begin, patch->output_shape[a] + 1);
    }
    pk_zone walk;
    bool more = pk_patch_first_zone(patch, box, &walk);
    for (int64_t id = 0; id < patch->zone_count; id++) {
        pk_zone zone;
        assert_ok(pk_patch_zone(patch, id, &zone));
        bool meets = true;
        for (int a = 0; a < rank; a++) {
            pk_range *outputs = &zone.output_ranges[a];
            *outputs =
                (pk_range){pk_max(outputs->begin, box[a].begin), pk_min(outputs->end, box[a].end)};
            meets &= outputs->begin < outputs->end;
        }
        if (!meets)
            continue;
        assert_true(more);
        assert_int_equal(walk.id, id);
        assert_memory_equal(walk.output_ranges, zone.output_ranges, (size_t)rank * sizeof *box);
        assert_memory_equal(walk.tap_ranges, zone.tap_ranges, (size_t)rank * sizeof *box);
        check_lines(patch, &walk);
        more = pk_patch_next_zone(patch, box, &walk);
    }
    assert_false(more);
}

static void check_zones(survey *all) {
    const pk_patch *patch = all->patch;
    bool any_border = false;
    for (int64_t id = 0; id < patch->zone_count; id++) {
        pk_zone zone;
        assert_ok(pk_patch_zone(patch, id, &zone));
        assert_int_equal(zone.id, id);
        pk_zone_visit_output(patch, &zone, visit_zone_point, all);
        check_lines(patch, &zone);
        any_border |= !zone.valid;
    }
    assert_int_equal(patch->padded, any_border);
}

static void check_case(pk_random *random) {
    int64_t strides[2 * PK_MAX_SPATIAL];
    pk_patch_spec spec = random_spec(random, strides);
    const pk_patch *patch = NULL;
    assert_ok(pk_patch_create(&spec, &patch));
    for (int a = 0; a < spec.rank; a++) {
        check_axis_size(patch, a);
        check_regions(patch, a);
        assert_true(!spec.input_storage_strides || patch->input_storage_strides[a] == strides[a]);
    }
    survey all = {.patch = patch,
                  .outputs = pk_shape_new(spec.rank, patch->output_shape),
                  .kernel = pk_shape_new(spec.rank, spec.window.kernel),
                  .seen = pk_test_calloc(patch->output_count, 1)};
    pk_patch_visit_output(patch, visit_point, &all);
    assert_int_equal(all.visits, pk_shape_size(&all.outputs));
    check_zones(&all);
    check_clipping(random, patch);
    assert_int_equal(all.visits, 2 * patch->output_count);
    pk_zone valid;
    assert_int_equal(pk_patch_valid_zone(patch, &valid),
                     pk_ranges_size(spec.rank, patch->valid_output_zone) > 0);
    free(all.seen);
    pk_patch_destroy(patch);
}

static void random_patches_match_brute_force(void **state) {
    (void)state;
    pk_test_run_cases(5000, check_case);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(random_patches_match_brute_force)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
