/* A patch's zones, made on request from the regions of its axes. */
#include "src/base/error.h"
#include "src/geometry/patch.h"

/* Sets the fields that follow from a zone's coords and ranges on its first `count` axes. */
static void complete(const pk_patch *patch, int count, pk_zone *zone) {
    zone->id = zone->input_zone_offset = zone->output_zone_offset = 0;
    zone->tap_count = 1;
    zone->valid = true;
    for (int a = 0; a < count; a++) {
        int64_t taps = pk_range_size(zone->tap_ranges[a]);
        zone->id += zone->coords[a] * patch->zone_strides[a];
        zone->output_shape[a] = pk_range_size(zone->output_ranges[a]);
        zone->output_zone_offset += zone->output_ranges[a].begin * patch->output_storage_strides[a];
        zone->tap_count = pk_wrapping_sum(0, zone->tap_count, taps);
        zone->valid &= taps == patch->axes[a].kernel;
    }
}

/* Moves a zone on to the next region of an axis, whose outputs begin where the zone's end. */
static void enter_next(const pk_patch *patch, int a, pk_zone *zone) {
    int64_t index = ++zone->coords[a];
    pk_region region = patch->regions[a]
                           ? patch->regions[a][index]
                           : pk_axis_region_from(&patch->axes[a], zone->output_ranges[a].end);
    zone->output_ranges[a] = region.outputs;
    zone->tap_ranges[a] = region.taps;
}

/* Puts a zone in the region that holds an output. Without a table, its coordinate is found only if
 * `numbered`, since that takes a walk from the start. */
static void enter(const pk_patch *patch, int a, int64_t output, bool numbered, pk_zone *zone) {
    zone->coords[a] = (patch->regions[a] ? pk_region_index(patch, a, output) : 0) - 1;
    zone->output_ranges[a].end = numbered ? 0 : output;
    do
        enter_next(patch, a, zone);
    while (zone->output_ranges[a].end <= output);
    zone->output_ranges[a].begin = output;
}

void pk_zone_fill(const pk_patch *patch, pk_zone *zone) {
    for (int a = 0; a < patch->spec.rank; a++) {
        int64_t index = zone->coords[a];
        zone->coords[a] = (patch->regions[a] ? index : 0) - 1;
        zone->output_ranges[a].end = 0;
        while (zone->coords[a] < index)
            enter_next(patch, a, zone);
    }
    complete(patch, patch->spec.rank, zone);
}

/* A zeroed zone has no outputs, and so stands before the first. */
static bool next_zone(const pk_patch *patch, int count, const pk_range *box, bool numbered,
                      pk_zone *zone) {
    bool is_first = zone->output_ranges[0].end == 0;
    int a = is_first ? -1 : count - 1;
    while (a >= 0 && zone->output_ranges[a].end == box[a].end)
        a--;
    if (a >= 0)
        enter_next(patch, a, zone);
    else if (!is_first)
        return false;
    while (++a < count)
        enter(patch, a, box[a].begin, numbered, zone);
    for (; is_first && a < PK_MAX_SPATIAL; a++)
        zone->output_ranges[a] = zone->tap_ranges[a] = (pk_range){0, 1};
    for (a = 0; a < count; a++)
        zone->output_ranges[a].end = pk_min(zone->output_ranges[a].end, box[a].end);
    complete(patch, count, zone);
    return true;
}

bool pk_next_zone(const pk_patch *patch, int count, const pk_range *box, pk_zone *zone) {
    return next_zone(patch, count, box, false, zone);
}

bool pk_patch_next_zone(const pk_patch *patch, const pk_range *box, pk_zone *zone) {
    if (!patch || !box || !zone)
        return false;
    pk_range inside[PK_MAX_SPATIAL];
    for (int a = 0; a < patch->spec.rank; a++)
        inside[a] = pk_range_clip(box[a], (pk_range){0, patch->output_shape[a]});
    return pk_ranges_size(patch->spec.rank, inside) > 0 &&
           next_zone(patch, patch->spec.rank, inside, true, zone);
}

bool pk_patch_first_zone(const pk_patch *patch, const pk_range *box, pk_zone *zone) {
    if (zone)
        *zone = (pk_zone){0};
    return pk_patch_next_zone(patch, box, zone);
}

pk_status pk_patch_zone(const pk_patch *patch, int64_t id, pk_zone *zone) {
    PK_REQUIRE(patch, zone);
    if (id < 0 || id >= patch->zone_count)
        return pk_fail(PK_INVALID, "the zone's id is %" PRId64 "; it must lie in 0..%" PRId64, id,
                       patch->zone_count);
    *zone = (pk_zone){0};
    for (int a = 0; a < patch->spec.rank; a++)
        zone->coords[a] = id / patch->zone_strides[a] % patch->region_counts[a];
    pk_zone_fill(patch, zone);
    return PK_OK;
}

bool pk_patch_valid_zone(const pk_patch *patch, pk_zone *zone) {
    return patch && patch->valid_zone_id >= 0 &&
           pk_patch_zone(patch, patch->valid_zone_id, zone) == PK_OK;
}

void pk_zone_values_offsets(const pk_patch *patch, const pk_zone *zone, int64_t *taps,
                            int64_t *offsets) {
    pk_patch_list_taps(patch, zone->tap_ranges, 0, taps, offsets);
}
