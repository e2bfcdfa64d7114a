/* A patch's zones, made on request from the regions of its axes. */
#include "src/base/error.h"
#include "src/geometry/box.h"
#include "src/geometry/patch.h"

void pk_zone_fill(const pk_patch *patch, pk_zone *zone) {
    int rank = patch->spec.rank;
    zone->id = pk_dot(rank, zone->coords, patch->zone_strides);
    zone->valid = zone->id == patch->valid_zone_id;
    zone->output_zone_offset = 0;
    for (int a = 0; a < rank; a++) {
        pk_region region = patch->regions[a][zone->coords[a]];
        zone->output_ranges[a] = region.outputs;
        zone->output_shape[a] = pk_range_size(region.outputs);
        zone->tap_ranges[a] = region.taps;
        zone->output_zone_offset += region.outputs.begin * patch->output_storage_strides[a];
    }
    zone->tap_count = pk_ranges_size(rank, zone->tap_ranges);
}

pk_status pk_patch_zone(const pk_patch *patch, int64_t id, pk_zone *zone) {
    if (!patch || !zone)
        return pk_fail(PK_INVALID, "%s is NULL", patch ? "zone" : "patch");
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
