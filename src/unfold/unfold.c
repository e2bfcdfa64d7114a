/* Unfolding. The live elements of a zone, or of a tap, are one strided copy; padding is the rest.
 */
#include "src/unfold/unfold.h"

#include <string.h>

#include "src/geometry/old_zone.h"

static void pad(const pk_unfolding *run, const pk_slab *slab) {
    pk_slab_axes axes;
    pk_slab_lay(run, slab, false, &axes);
    pk_slab_copy(run, &axes, (const char *)&run->plan->pad_value);
}

/* Pads all of a slab but `live`. `ranges` are the slab's own outputs or taps, and shrink to it. */
static void pad_around(const pk_unfolding *run, pk_slab *slab, pk_range *ranges,
                       const pk_range *live) {
    if (pk_ranges_size(run->plan->rank, live) == 0) {
        pad(run, slab);
        return;
    }
    for (int a = 0; a < run->plan->rank; a++) {
        pk_range sides[] = {{ranges[a].begin, live[a].begin}, {live[a].end, ranges[a].end}};
        for (int side = 0; side < 2; side++) {
            ranges[a] = sides[side];
            if (pk_range_size(sides[side]) > 0)
                pad(run, slab);
        }
        ranges[a] = live[a];
    }
}

/* With `bridges`, the last two axes are copied as one, over the gaps between their rows. */
static void copy_live(const pk_unfolding *run, pk_slab slab, bool bridges) {
    pk_range *channels = &slab.box.axes[PK_CHANNEL];
    for (int64_t end = channels->end; channels->begin < end;
         *channels = (pk_range){channels->end, end}) {
        pk_slab_axes axes;
        *channels = pk_even_channels(run->layout, *channels);
        pk_slab_lay(run, &slab, true, &axes);
        if (bridges) {
            int row = --axes.count - 1;
            axes.dims[row] = (axes.dims[row] - 1) * axes.image[row] + axes.dims[row + 1];
            axes.image[row] = axes.patches[row] = 1;
        }
        pk_slab_copy(run, &axes, run->image);
    }
}

/* Whether whole rows of the image and of the patches are dense and equally long. What lands in the
 * gaps between a tap's live rows is then the image's own, and is padded over afterwards. */
static bool can_bridge(const pk_unfolding *run, const pk_box *box, const pk_range *live) {
    int last = run->plan->rank - 1;
    const pk_axis *axes = run->plan->axes;
    const int64_t *image = run->layout->shape.strides + PK_SPACE;
    const int64_t *patches = run->patches.strides + PK_SPACE;
    int64_t width = pk_range_size(box->axes[PK_SPACE + last]);
    return last > 0 && pk_range_size(live[last]) > 1 && pk_range_size(live[last - 1]) > 1 &&
           axes[last].stride == 1 && axes[last - 1].stride == 1 && axes[last].input == width &&
           axes[last].output == width && image[last] == 1 && patches[last] == 1 &&
           image[last - 1] == width && patches[last - 1] == width;
}

static void unfold_tap(const pk_unfolding *run, const pk_box *box, const int64_t *tap) {
    const pk_unfold *plan = run->plan;
    pk_slab slab = {*box};
    pk_slab live = {*box};
    pk_range *outputs = live.box.axes + PK_SPACE;
    for (int a = 0; a < plan->rank; a++) {
        const pk_axis *axis = &plan->axes[a];
        slab.taps[a] = live.taps[a] = (pk_range){tap[a], tap[a] + 1};
        outputs[a] =
            pk_range_clip(pk_outputs_reading(axis, tap[a], (pk_range){0, axis->input}), outputs[a]);
    }
    if (pk_ranges_size(plan->rank, outputs) > 0)
        copy_live(run, live, can_bridge(run, box, outputs));
    pad_around(run, &slab, slab.box.axes + PK_SPACE, outputs);
}

/* The channels whose element for that tap is among these of a patch. */
static pk_range channels_of(const pk_unfold *plan, int64_t tap, pk_range elements) {
    if (plan->is_tap_major)
        return (pk_range){elements.begin - tap * plan->channels,
                          elements.end - tap * plan->channels};
    return (pk_range){pk_ceil_div(elements.begin - tap, plan->taps),
                      pk_ceil_div(elements.end - tap, plan->taps)};
}

static void unfold_by_taps(const pk_unfolding *run, const pk_box *block, pk_range elements) {
    int64_t tap[PK_MAX_SPATIAL] = {0};
    int64_t number = 0;
    pk_box box = *block;
    do {
        box.axes[PK_CHANNEL] =
            pk_range_clip(channels_of(run->plan, number++, elements), block->axes[PK_CHANNEL]);
        if (pk_range_size(box.axes[PK_CHANNEL]) > 0)
            unfold_tap(run, &box, tap);
    } while (pk_next_point(run->plan->rank, run->plan->kernel, tap));
}

static void unfold_by_zones(const pk_unfolding *run, const pk_box *block) {
    const pk_unfold *plan = run->plan;
    pk_slab slab = {*block};
    pk_zone_walk zone = {0};
    pk_old_first_zone(plan->rank, plan->axes, block->axes + PK_SPACE, &zone);
    do {
        memcpy(slab.box.axes + PK_SPACE, zone.outputs, sizeof zone.outputs);
        memcpy(slab.taps, plan->kernel, sizeof slab.taps);
        pad_around(run, &slab, slab.taps, zone.taps);
        if (pk_ranges_size(plan->rank, zone.taps) > 0)
            copy_live(run, slab, false);
    } while (pk_old_next_zone(plan->rank, plan->axes, block->axes + PK_SPACE, &zone));
}

static pk_box input_box(const pk_plan *base, int index, const pk_box *output) {
    (void)index;
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_box box = *output;
    pk_range elements = output->axes[PK_CHANNEL];
    box.axes[PK_CHANNEL] = plan->is_tap_major ? (pk_range){0, plan->channels}
                                              : (pk_range){elements.begin / plan->taps,
                                                           pk_ceil_div(elements.end, plan->taps)};
    for (int a = 0; a < plan->rank; a++)
        box.axes[PK_SPACE + a] =
            pk_range_clip(pk_axis_reach(&plan->axes[a], output->axes[PK_SPACE + a]),
                          (pk_range){0, plan->axes[a].input});
    return box;
}

static void run_box(const pk_plan *base, const pk_pointers *buffers, const pk_box *output,
                    char *scratch) {
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_unfolding run = pk_unfolding_of(plan, buffers);
    pk_box box = *output;
    box.axes[PK_CHANNEL] = input_box(base, 0, output).axes[PK_CHANNEL];
    bool all_taps =
        pk_range_size(box.axes[PK_CHANNEL]) * plan->taps == pk_range_size(output->axes[PK_CHANNEL]);
    pk_box block = pk_first_block(PK_SPACE + plan->rank, &box, plan->block);
    do {
        if (!all_taps || !(plan->has_channels_last || plan->is_tiled)) {
            unfold_by_taps(&run, &block, output->axes[PK_CHANNEL]);
        } else if (plan->transposes) {
            pk_unfolding staged = run;
            staged.patches = pk_patches_in_scratch(plan, &block, scratch);
            unfold_by_zones(&staged, &block);
            pk_patches_copy(plan, &block, &run.patches, &staged.patches);
        } else {
            unfold_by_zones(&run, &block);
        }
    } while (pk_next_block(PK_SPACE + plan->rank, &box, plan->block, &block));
}

const pk_plan_ops pk_unfold_ops = {.run = run_box, .input_box = input_box};
