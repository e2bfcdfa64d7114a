/* Unfolding goes zone by zone, or tap by tap. The live elements of either are one strided copy, and
 * the rest is padding. */
#include "src/unfold/unfold.h"

#include <string.h>

/* Pads all of a slab that lies outside `live`. `ranges` points at the slab's own outputs or taps,
 * which this shrinks to `live`. */
static void pad_around(const pk_unfolding *run, pk_slab *slab, pk_range *ranges,
                       const pk_range *live) {
    if (pk_ranges_size(run->plan->rank, live) == 0) {
        pk_slab_pad(run, slab);
        return;
    }
    for (int a = 0; a < run->plan->rank; a++) {
        pk_range sides[] = {{ranges[a].begin, live[a].begin}, {live[a].end, ranges[a].end}};
        for (int side = 0; side < 2; side++) {
            ranges[a] = sides[side];
            if (pk_range_size(sides[side]) > 0)
                pk_slab_pad(run, slab);
        }
        ranges[a] = live[a];
    }
}

/* Where the rows of the image and of the patches are dense and equally long, this stretches a tap's
 * first live row over all the others, to make one long copy. The gaps between the rows then get
 * cells of the image, which are padded over afterwards. */
static void bridge_rows(const pk_unfolding *run, const pk_box *box, pk_range *live) {
    int last = run->plan->rank - 1;
    const pk_axis *axes = run->plan->axes;
    const int64_t *image = run->image.strides + PK_SPACE;
    const int64_t *patches = run->patches.strides + PK_SPACE;
    int64_t width = pk_range_size(box->axes[PK_SPACE + last]);
    if (last > 0 && axes[last].stride == 1 && axes[last - 1].stride == 1 &&
        axes[last].output == width && image[last] == 1 && patches[last] == 1 &&
        image[last - 1] == width && patches[last - 1] == width && axes[last].input == width) {
        live[last].end += (pk_range_size(live[last - 1]) - 1) * width;
        live[last - 1].end = live[last - 1].begin + 1;
    }
}

static void unfold_tap(const pk_unfolding *run, const pk_box *box, const int64_t *tap) {
    const pk_unfold *plan = run->plan;
    pk_slab slab = {*box};
    pk_range live[PK_MAX_SPATIAL] = {{0}};
    for (int a = 0; a < plan->rank; a++) {
        slab.taps[a] = (pk_range){tap[a], tap[a] + 1};
        live[a] = pk_range_clip(pk_axis_live_outputs(&plan->patch->axes[a], tap[a]),
                                box->axes[PK_SPACE + a]);
    }
    if (pk_ranges_size(plan->rank, live) > 0) {
        pk_slab copied = slab;
        memcpy(copied.box.axes + PK_SPACE, live, sizeof live);
        bridge_rows(run, box, copied.box.axes + PK_SPACE);
        pk_slab_copy(run, &copied);
    }
    pad_around(run, &slab, slab.box.axes + PK_SPACE, live);
}

/* The channels whose element for that tap lies in a range of a patch's elements. */
static pk_range channels_of(const pk_unfold *plan, int64_t tap, pk_range elements) {
    if (plan->is_tap_major)
        return (pk_range){elements.begin - tap * plan->channels,
                          elements.end - tap * plan->channels};
    return (pk_range){pk_ceil_div(elements.begin - tap, plan->taps),
                      pk_ceil_div(elements.end - tap, plan->taps)};
}

static void unfold_by_taps(const pk_unfolding *run, const pk_box *block, pk_range elements) {
    pk_box box = *block;
    for (pk_taps tap = pk_taps_of(run->plan->patch, run->plan->kernel); pk_next_tap(&tap);) {
        box.axes[PK_CHANNEL] =
            pk_range_clip(channels_of(run->plan, tap.number, elements), block->axes[PK_CHANNEL]);
        if (pk_range_size(box.axes[PK_CHANNEL]) > 0)
            unfold_tap(run, &box, tap.at);
    }
}

static void unfold_by_zones(const pk_unfolding *run, const pk_box *block) {
    const pk_unfold *plan = run->plan;
    pk_slab slab = {*block};
    for (pk_zone zone = {0};
         pk_next_zone(plan->patch, plan->rank, block->axes + PK_SPACE, &zone);) {
        memcpy(slab.box.axes + PK_SPACE, zone.output_ranges, sizeof zone.output_ranges);
        memcpy(slab.taps, plan->kernel, sizeof slab.taps);
        if (!zone.valid)
            pad_around(run, &slab, slab.taps, zone.tap_ranges);
        if (zone.tap_count > 0)
            pk_slab_copy(run, &slab);
    }
}

static pk_box input_box(const pk_plan *base, const pk_box *output) {
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_box box = *output;
    pk_range elements = output->axes[PK_CHANNEL];
    box.axes[PK_CHANNEL] = plan->is_tap_major ? (pk_range){0, plan->channels}
                                              : (pk_range){elements.begin / plan->taps,
                                                           pk_ceil_div(elements.end, plan->taps)};
    for (int a = 0; a < plan->rank; a++)
        box.axes[PK_SPACE + a] = pk_axis_inputs(&plan->axes[a], output->axes[PK_SPACE + a]);
    return box;
}

static void run_box(const pk_plan *base, const pk_pointers *buffers, const pk_box *output,
                    char *scratch) {
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_unfolding run = pk_unfolding_of(plan, buffers);
    pk_box box = *output;
    box.axes[PK_CHANNEL] = input_box(base, output).axes[PK_CHANNEL];
    bool all_taps =
        pk_range_size(box.axes[PK_CHANNEL]) * plan->taps == pk_range_size(output->axes[PK_CHANNEL]);
    for (pk_blocks block = pk_blocks_of(PK_SPACE + plan->rank, &box, plan->block);
         pk_next_block(&block);) {
        if (!all_taps || !(plan->has_channels_last || plan->abuts)) {
            unfold_by_taps(&run, &block.box, output->axes[PK_CHANNEL]);
        } else if (plan->transposes) {
            pk_unfolding staged = pk_unfolding_in_scratch(&run, &block.box, scratch);
            unfold_by_zones(&staged, &block.box);
            pk_stage_patches(plan, &block.box, &run.patches, &staged.patches);
        } else {
            unfold_by_zones(&run, &block.box);
        }
    }
}

const pk_plan_ops pk_unfold_ops = {.run = run_box, .input_box = {input_box}};
