/* What operators ask of a patch as they run. Nothing here checks its arguments or allocates. */
#ifndef PK_GEOMETRY_PATCH_H
#define PK_GEOMETRY_PATCH_H

#include "src/geometry/box.h"

/* A patch for resolved axes, which may be lowered ones. The strides are those of the spatial axes.
 * Its tables are bounded, and its offsets wrap around where only dead taps could overflow. */
pk_status pk_patch_of_axes(int rank, const pk_axis *axes, const int64_t *input_strides,
                           const int64_t *output_strides, const pk_patch **patch);

static inline int64_t pk_wrapping_sum(int64_t sum, int64_t count, int64_t step) {
    return (int64_t)((uint64_t)sum + (uint64_t)count * (uint64_t)step);
}

/* The index of the region that holds an output, on an axis that has a table of them. */
static inline int64_t pk_region_index(const pk_patch *patch, int a, int64_t output) {
    const pk_region *regions = patch->regions[a];
    int64_t low = 0;
    for (int64_t high = patch->region_counts[a] - 1; low < high;) {
        int64_t middle = (low + high) / 2;
        if (regions[middle].outputs.end <= output)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The live taps of an output, on an axis. */
static inline pk_range pk_live_taps(const pk_patch *patch, int a, int64_t output) {
    if (output >= patch->valid_output_zone[a].begin && output < patch->valid_output_zone[a].end)
        return (pk_range){0, patch->axes[a].kernel};
    return patch->regions[a] ? patch->regions[a][pk_region_index(patch, a, output)].taps
                             : pk_axis_live_taps(&patch->axes[a], output);
}

/* For kernels that slide along an axis: of `count` cells that lie `step` apart, from the one under
 * an output's tap on, those that are inside the input. */
static inline pk_range pk_live_cells(const pk_patch *patch, int a, int64_t output, int64_t tap,
                                     int64_t step, int64_t count) {
    const pk_axis *axis = &patch->axes[a];
    return pk_live_steps(pk_axis_start(axis, output) + tap * axis->dilation, step, count,
                         axis->input);
}

/* Walks the zones that meet a box of outputs, each clipped to the box:
 *
 *     for (pk_zone zone = {0}; pk_next_zone(patch, count, box, &zone);)
 *
 * Only the first `count` axes are walked, and their ranges are not empty; on the others, a zone has
 * output 0 and tap 0. Its id and coords are right only where the patch has tables of its regions.
 */
bool pk_next_zone(const pk_patch *patch, int count, const pk_range *box, pk_zone *zone);

/* Completes a zone from its coords. */
void pk_zone_fill(const pk_patch *patch, pk_zone *zone);

/* The offset of an output's center in the input, from its coordinates on the first `count` axes. */
static inline int64_t pk_center(const pk_patch *patch, int count, const int64_t *coords) {
    int64_t offset = 0;
    for (int a = 0; a < count; a++)
        offset =
            pk_wrapping_sum(offset, coords[a], patch->op_strides_times_input_storage_strides[a]);
    return offset;
}

/* One tap's entry in the data field: its offset from the center. */
int64_t pk_far_tap_offset(const pk_patch *patch, int64_t number);

static inline int64_t pk_tap_offset(const pk_patch *patch, int64_t number) {
    return patch->tap_offsets ? patch->tap_offsets[number] : pk_far_tap_offset(patch, number);
}

/* The number of the first tap in a box of the kernel. */
static inline int64_t pk_first_tap_number(const pk_patch *patch, const pk_range *taps) {
    int64_t number = 0;
    for (int a = 0; a < patch->spec.rank; a++)
        number = number * patch->axes[a].kernel + taps[a].begin;
    return number;
}

/* A walk over a box of taps, in the order of their numbers:
 *
 *     for (pk_taps tap = pk_taps_of(patch, box); pk_next_tap(&tap);)
 *
 * To visit only the first tap of each row, give the box one tap on the last axis. */
typedef struct pk_taps {
    int64_t number, offset; /* the offset is from the center */
    int64_t index;          /* counts the taps of the walk from 0 */

    const pk_patch *patch;
    const pk_range *box;
    int64_t count, at[PK_MAX_SPATIAL];
} pk_taps;

static inline pk_taps pk_taps_of(const pk_patch *patch, const pk_range *box) {
    return (pk_taps){.number = pk_first_tap_number(patch, box),
                     .index = -1,
                     .patch = patch,
                     .box = box,
                     .count = pk_ranges_size(patch->spec.rank, box)};
}

static inline bool pk_next_tap(pk_taps *taps) {
    if (++taps->index == taps->count)
        return false;
    int64_t stride = 1;
    for (int a = taps->patch->spec.rank - 1; taps->index > 0;
         stride *= taps->patch->axes[a--].kernel) {
        int64_t move = taps->at[a] + 1 < pk_range_size(taps->box[a]) ? 1 : -taps->at[a];
        taps->at[a] += move;
        taps->number += move * stride;
        if (move > 0)
            break;
    }
    taps->offset = pk_tap_offset(taps->patch, taps->number);
    return true;
}

/* The box of all the taps. */
static inline void pk_whole_kernel(const pk_patch *patch, pk_range *taps) {
    for (int a = 0; a < patch->spec.rank; a++)
        taps[a] = (pk_range){0, patch->axes[a].kernel};
}

/* The box of taps that are live for an output, from its coordinates on the first `count` axes. On
 * the other axes it has only tap 0, live or not. */
static inline void pk_live_box(const pk_patch *patch, int count, const int64_t *coords,
                               pk_range *taps) {
    for (int a = 0; a < patch->spec.rank; a++)
        taps[a] = a < count ? pk_live_taps(patch, a, coords[a]) : (pk_range){0, 1};
}

/* The numbers of a box of taps, and their offsets plus `center`. Either array may be NULL. */
void pk_patch_list_taps(const pk_patch *patch, const pk_range *box, int64_t center, int64_t *taps,
                        int64_t *offsets);

#endif
