/* Folding. A block of the image stays in the cache while each tap is added to it in turn, so no
 * two boxes write one cell, and the order of a cell's sum is always that of the taps. */
#include "kernels/elementwise/accumulate.h"
#include "src/shape/copy.h"
#include "src/unfold/unfold.h"

enum { KERNEL_AXES = 3 };

/* Outermost first by their steps in the image, merged, and after enough axes of one element. */
static int order_axes(const pk_slab_axes *slab, bool keeps_rows, pk_accumulate_axis *axes) {
    pk_accumulate_axis sorted[PK_BOX_RANK];
    for (int a = 0; a < slab->count; a++) {
        int at = a;
        for (; at > 0 && pk_abs(sorted[at - 1].to) < pk_abs(slab->image[a]); at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = (pk_accumulate_axis){slab->dims[a], slab->image[a], slab->patches[a]};
    }
    int count = 0;
    while (count < KERNEL_AXES)
        axes[count++] = (pk_accumulate_axis){1, 0, 0};
    for (int a = 0; a < slab->count; a++) {
        pk_accumulate_axis axis = sorted[a];
        if (!(keeps_rows && a == slab->count - 1) && axes[count - 1].to == axis.to * axis.count &&
            axes[count - 1].from == axis.from * axis.count)
            axis.count *= axes[--count].count;
        axes[count++] = axis;
    }
    return count;
}

static void add_slab(const pk_unfolding *run, const pk_slab *slab) {
    pk_slab_axes laid;
    pk_accumulate_axis axes[KERNEL_AXES + PK_BOX_RANK];
    pk_slab_lay(run, slab, true, &laid);

    int last = run->plan->rank - 1; /* a stride of 2 in a dense row skips the block's own cells */
    bool owns_gaps = run->layout->shape.strides[PK_SPACE + last] == 1 &&
                     run->plan->axes[last].stride == 2 &&
                     pk_range_size(slab->box.axes[PK_SPACE + last]) > 1;
    int outer = order_axes(&laid, owns_gaps, axes) - KERNEL_AXES;
    pk_range ranges[PK_BOX_RANK] = {{0}};
    int64_t point[PK_BOX_RANK] = {0};
    for (int a = 0; a < outer; a++)
        ranges[a] = (pk_range){0, axes[a].count};
    do {
        int64_t to = laid.image_at;
        int64_t from = laid.patches_at;
        for (int a = 0; a < outer; a++) {
            to += point[a] * axes[a].to;
            from += point[a] * axes[a].from;
        }
        run->plan->plan.kernels->accumulate->run((float *)run->image + to,
                                                 (const float *)run->patches.data + from,
                                                 axes + outer, owns_gaps);
    } while (pk_next_point(outer, ranges, point));
}

static void add_taps(const pk_unfolding *run, const pk_box *block) {
    const pk_unfold *plan = run->plan;
    int64_t tap[PK_MAX_SPATIAL] = {0};
    pk_slab slab = {*block};
    do {
        for (int a = 0; a < plan->rank; a++) {
            slab.taps[a] = (pk_range){tap[a], tap[a] + 1};
            slab.box.axes[PK_SPACE + a] =
                pk_outputs_reading(&plan->axes[a], tap[a], block->axes[PK_SPACE + a]);
        }
        if (pk_ranges_size(plan->rank, slab.box.axes + PK_SPACE) > 0)
            add_slab(run, &slab);
    } while (pk_next_point(plan->rank, plan->kernel, tap));
}

static void clear(const pk_unfolding *run, const pk_box *block, float zero) {
    static const int64_t no_strides[PK_BOX_RANK];
    const pk_layout *image = run->layout;
    int64_t dims[PK_BOX_RANK];
    int64_t strides[PK_BOX_RANK];
    int64_t at = run->image_offset + pk_channel_offset(image, block->axes[PK_CHANNEL].begin);
    for (int a = 0; a < image->shape.rank; a++) {
        dims[a] = pk_range_size(block->axes[a]);
        strides[a] = a == PK_CHANNEL && image->channel_block ? 1 : image->shape.strides[a];
        at += a == PK_CHANNEL ? 0 : block->axes[a].begin * strides[a];
    }
    pk_copy_strided(run->plan->plan.kernels, sizeof(float), image->shape.rank, dims,
                    (float *)run->image + at, strides, &zero, no_strides);
}

/* The outputs whose windows span some of those cells. */
static pk_box reaching(const pk_unfold *plan, const pk_box *cells) {
    pk_box box = *cells;
    for (int a = 0; a < plan->rank; a++) {
        pk_range starts = cells->axes[PK_SPACE + a];
        starts.begin -= pk_axis_span(&plan->axes[a]) - 1;
        box.axes[PK_SPACE + a] = pk_outputs_reading(&plan->axes[a], 0, starts);
    }
    return box;
}

/* The windows that lie wholly in a block of a tiled image, if they cover it. */
static bool find_tiles(const pk_unfold *plan, const pk_box *block, pk_slab *slab) {
    *slab = (pk_slab){reaching(plan, block)};
    for (int a = 0; a < plan->rank; a++) {
        pk_range outputs = slab->box.axes[PK_SPACE + a];
        pk_range cells = pk_axis_reach(&plan->axes[a], outputs);
        if (cells.begin != block->axes[PK_SPACE + a].begin ||
            cells.end != block->axes[PK_SPACE + a].end)
            return false;
        slab->taps[a] = plan->kernel[a];
    }
    return true;
}

static void fold_block(const pk_unfolding *run, const pk_box *block, char *scratch) {
    const pk_unfold *plan = run->plan;
    pk_slab tiles;
    if (plan->is_tiled && !plan->accumulates && find_tiles(plan, block, &tiles)) {
        pk_slab_copy_back(run, &tiles);
        return;
    }
    if (!plan->accumulates) /* adding to -0 gives the bits that copying does */
        clear(run, block, plan->is_tiled ? -0.0F : 0);
    pk_box outputs = reaching(plan, block);
    if (pk_ranges_size(PK_SPACE + plan->rank, outputs.axes) == 0)
        return;
    pk_unfolding staged = *run;
    if (plan->transposes) {
        staged.patches = pk_patches_in_scratch(plan, &outputs, scratch);
        pk_patches_copy(plan, &outputs, &staged.patches, &run->patches);
    }
    add_taps(&staged, block);
}

static void run_box(const pk_plan *base, const pk_pointers *buffers, const pk_box *output,
                    char *scratch) {
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_unfolding run = pk_unfolding_of(plan, buffers);
    pk_box box = *output;
    pk_range *channels = &box.axes[PK_CHANNEL];
    for (int64_t end = channels->end; channels->begin < end;
         *channels = (pk_range){channels->end, end}) {
        *channels = pk_even_channels(run.layout, *channels);
        pk_box block = pk_first_block(PK_SPACE + plan->rank, &box, plan->block);
        do
            fold_block(&run, &block, scratch);
        while (pk_next_block(PK_SPACE + plan->rank, &box, plan->block, &block));
    }
    channels->end = pk_round_up(plan->channels, pk_max(1, run.layout->channel_block));
    if (channels->begin == plan->channels && channels->begin < channels->end)
        clear(&run, &box, 0); /* the spare lanes */
}

static pk_box input_box(const pk_plan *base, int index, const pk_box *output) {
    (void)index;
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_box box = reaching(plan, output);
    pk_range *elements = &box.axes[PK_CHANNEL];
    if (plan->is_tap_major)
        elements->end += (plan->taps - 1) * plan->channels;
    else
        *elements = (pk_range){elements->begin * plan->taps, elements->end * plan->taps};
    return box;
}

const pk_plan_ops pk_fold_ops = {.run = run_box, .input_box = input_box};
