/* Any spec is refused, or gives a patch whose zones, scanners and taps agree. */
#include "common/integer.h"
#include "tests/fuzz/fuzz.h"

const int pk_fuzz_quick_cases = 20000;

static int64_t number(pk_random *input, int64_t most) {
    return pk_random_chance(input, 8) ? pk_fuzz_absurd(input) : pk_random_int(input, 0, most);
}

/* A random tap of a random output of the zone is live just when the zone says so. */
static void check_zone(const pk_patch *patch, const pk_zone *zone, pk_random *input) {
    const pk_window *window = &patch->spec.window;
    int64_t coords[PK_MAX_SPATIAL] = {0};
    int64_t tap = 0;
    int64_t want = 0;
    bool live = true;
    for (int a = 0; a < patch->spec.rank; a++) {
        coords[a] =
            pk_random_int(input, zone->output_ranges[a].begin, zone->output_ranges[a].end - 1);
        int64_t k = pk_random_int(input, 0, window->kernel[a] - 1);
        int64_t cell =
            coords[a] * window->stride[a] + k * window->dilation[a] - patch->pad_before[a];
        bool inside = cell >= 0 && cell < patch->spec.input_shape[a];
        assert_int_equal(inside, k >= zone->tap_ranges[a].begin && k < zone->tap_ranges[a].end);
        live &= inside;
        tap = tap * window->kernel[a] + k;
        want += cell * patch->input_storage_strides[a];
    }
    int64_t got = 0;
    assert_ok(pk_patch_global_offset_for(patch, coords, tap, &got));
    assert_int_equal(got, live ? want : PK_DEAD_TAP);
    pk_zone_scanner scanner;
    pk_zone_scanner_start(&scanner, patch, zone);
    assert_int_equal(scanner.output_offset, zone->output_zone_offset);
}

void pk_fuzz_target(pk_random *input) {
    int64_t strides[PK_MAX_SPATIAL] = {0};
    pk_patch_spec spec = {.rank = (int)pk_random_int(input, 0, PK_MAX_SPATIAL + 1)};
    spec.window.padding = pk_random_int(input, 0, PK_PAD_POOL_CEIL + 1);
    spec.output_inner_stride = number(input, 4);
    spec.input_storage_strides = pk_random_chance(input, 50) ? strides : NULL;
    int64_t pad = pk_random_pick(input, 0, 9);
    for (int a = 0; a < pk_min(spec.rank, PK_MAX_SPATIAL); a++) {
        spec.input_shape[a] = number(input, 40);
        spec.window.kernel[a] = number(input, 9);
        spec.window.stride[a] = number(input, 4);
        spec.window.dilation[a] = number(input, 4);
        spec.window.pad_before[a] = number(input, pad);
        spec.window.pad_after[a] = number(input, pad);
        strides[a] = number(input, 99);
    }
    const pk_patch *patch = NULL;
    if (pk_patch_create(&spec, &patch) != PK_OK) {
        assert_null(patch);
        return;
    }
    pk_scanner scanner;
    assert_int_equal(pk_scanner_start(&scanner, patch), patch->output_count > 0);
    assert_int_equal(pk_scanner_next(&scanner), patch->output_count > 1);
    for (int i = 0; i < 4 && patch->zone_count > 0; i++) {
        pk_zone zone;
        assert_ok(pk_patch_zone(patch, pk_random_int(input, 0, patch->zone_count - 1), &zone));
        check_zone(patch, &zone, input);
    }
    pk_patch_destroy(patch);
}
