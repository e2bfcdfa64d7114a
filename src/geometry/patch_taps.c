/* Where a patch's taps read. */
#include "src/base/error.h"
#include "src/geometry/patch.h"

static int64_t tap_coord(const pk_patch *patch, int a, int64_t k) {
    return k * patch->spec.window.dilation[a] - patch->pad_before[a];
}

int64_t pk_far_tap_offset(const pk_patch *patch, int64_t number) {
    int64_t offset = 0;
    for (int a = patch->spec.rank - 1; a >= 0; number /= patch->axes[a--].kernel)
        offset = pk_wrapping_sum(offset, tap_coord(patch, a, number % patch->axes[a].kernel),
                                 patch->input_storage_strides[a]);
    return offset;
}

void pk_patch_list_taps(const pk_patch *patch, const pk_range *box, int64_t center, int64_t *taps,
                        int64_t *offsets) {
    for (pk_taps tap = pk_taps_of(patch, box); pk_next_tap(&tap);) {
        if (taps)
            *taps++ = tap.number;
        if (offsets)
            *offsets++ = pk_wrapping_sum(center, 1, tap.offset);
    }
}

void pk_patch_data_field(const pk_patch *patch, int64_t *coords) {
    pk_range kernel[PK_MAX_SPATIAL] = {0};
    pk_whole_kernel(patch, kernel);
    for (pk_taps tap = pk_taps_of(patch, kernel); pk_next_tap(&tap);)
        for (int a = 0; a < patch->spec.rank; a++)
            *coords++ = tap_coord(patch, a, tap.at[a]);
}

void pk_patch_standard_layout_data_field(const pk_patch *patch, int64_t *offsets) {
    for (int64_t tap = 0; tap < patch->tap_count; tap++)
        offsets[tap] = pk_tap_offset(patch, tap);
}

void pk_patch_centers_offsets(const pk_patch *patch, int64_t *offsets) {
    int rank = patch->spec.rank;
    pk_range box[PK_MAX_SPATIAL] = {0};
    int64_t coords[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < rank; a++)
        box[a].end = patch->output_shape[a];
    for (bool more = patch->output_count > 0; more; more = pk_next_point(rank, box, coords))
        *offsets++ = pk_center(patch, rank, coords);
}

static pk_status check_query(const pk_patch *patch, const int64_t *coords, const int64_t *result) {
    PK_REQUIRE(patch, coords, result);
    for (int a = 0; a < patch->spec.rank; a++)
        if (coords[a] < 0 || coords[a] >= patch->output_shape[a])
            return pk_fail(PK_INVALID, "coords[%d] is %" PRId64 "; it must lie in 0..%" PRId64, a,
                           coords[a], patch->output_shape[a]);
    return PK_OK;
}

pk_status pk_patch_at_hint(const pk_patch *patch, const int64_t *coords, pk_hint hint,
                           int64_t *offsets) {
    PK_TRY(check_query(patch, coords, offsets));
    PK_TRY(pk_check_enum("hint", hint, PK_HINT_INVALID));
    pk_range live[PK_MAX_SPATIAL] = {0};
    if (hint == PK_HINT_VALID)
        pk_whole_kernel(patch, live);
    else
        pk_live_box(patch, patch->spec.rank, coords, live);
    for (int64_t tap = 0; tap < patch->tap_count; tap++)
        offsets[tap] = PK_DEAD_TAP;
    int64_t center = pk_center(patch, patch->spec.rank, coords);
    for (pk_taps tap = pk_taps_of(patch, live); pk_next_tap(&tap);)
        offsets[tap.number] = pk_wrapping_sum(center, 1, tap.offset);
    return PK_OK;
}

pk_status pk_patch_at(const pk_patch *patch, const int64_t *coords, int64_t *offsets) {
    return pk_patch_at_hint(patch, coords, PK_HINT_NONE, offsets);
}

pk_status pk_patch_global_offset_for(const pk_patch *patch, const int64_t *coords, int64_t tap,
                                     int64_t *offset) {
    PK_TRY(check_query(patch, coords, offset));
    if (tap < 0 || tap >= patch->tap_count)
        return pk_fail(PK_INVALID, "tap is %" PRId64 "; it must lie in 0..%" PRId64, tap,
                       patch->tap_count);
    *offset =
        pk_wrapping_sum(pk_center(patch, patch->spec.rank, coords), 1, pk_tap_offset(patch, tap));
    for (int a = patch->spec.rank - 1; a >= 0; tap /= patch->axes[a--].kernel) {
        pk_range live = pk_live_taps(patch, a, coords[a]);
        int64_t k = tap % patch->axes[a].kernel;
        if (k < live.begin || k >= live.end)
            *offset = PK_DEAD_TAP;
    }
    return PK_OK;
}
