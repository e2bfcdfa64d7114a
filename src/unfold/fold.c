/* Folding. A block of the image stays in the cache while each tap is added to it in turn, so no
 * two boxes write one cell, and the order of a cell's sum is always that of the taps. */
#include <string.h>

#include "kernels/elementwise/accumulate.h"
#include "src/shape/copy.h"
#include "src/unfold/unfold.h"

enum { KERNEL_AXES = 3 };

static void add_slab(const pk_unfolding *run, const pk_slab *slab) {
    pk_loop loops[PK_MOST_COPY_LOOPS] = {{1}};
    int64_t at[PK_LOOP_OPERANDS] = {0};
    int count = pk_slab_loops(run, slab, loops, at);
    /* With a stride of 2 in a dense row, the cells that are skipped belong to this block too. The
     * kernel may then rewrite them, so that row must stay a loop of its own. */
    int last = PK_SPACE + run->plan->rank - 1;
    bool owns_gaps = run->image.strides[last] == 1 &&
                     run->plan->axes[last - PK_SPACE].stride == 2 &&
                     pk_range_size(slab->box.axes[last]) > 1;
    pk_sort_loops(count, loops);
    pk_loop row = loops[count - (count > 0)];
    count = pk_merge_loops(count - owns_gaps, loops);
    if (owns_gaps)
        loops[count++] = row;
    pk_copy_axis axes[KERNEL_AXES];
    for (int i = 0; i < KERNEL_AXES; i++)
        axes[i] = pk_copy_axis_at(loops, count - KERNEL_AXES + i);
    int64_t turns[PK_BOX_RANK] = {0};
    do
        run->plan->plan.kernels->accumulate->run(pk_view_at(&run->image, at[PK_IMAGE]),
                                                 pk_view_at(&run->patches, at[PK_PATCHES]), axes,
                                                 owns_gaps);
    while (pk_next_turn(count - KERNEL_AXES, loops, turns, at));
}

/* The outputs for which that tap reads one of those cells. */
static pk_range outputs_reading(pk_axis axis, int64_t tap, pk_range cells) {
    axis.pad_before += cells.begin;
    axis.input = pk_range_size(cells);
    return pk_axis_live_outputs(&axis, tap);
}

static void add_taps(const pk_unfolding *run, const pk_box *block) {
    const pk_unfold *plan = run->plan;
    pk_slab slab = {*block};
    for (pk_taps tap = pk_taps_of(plan->patch, plan->kernel); pk_next_tap(&tap);) {
        for (int a = 0; a < plan->rank; a++) {
            slab.taps[a] = (pk_range){tap.at[a], tap.at[a] + 1};
            slab.box.axes[PK_SPACE + a] =
                outputs_reading(plan->patch->axes[a], tap.at[a], block->axes[PK_SPACE + a]);
        }
        if (pk_ranges_size(plan->rank, slab.box.axes + PK_SPACE) > 0)
            add_slab(run, &slab);
    }
}

/* The outputs whose windows span some of those cells. */
static pk_box reaching(const pk_unfold *plan, const pk_box *cells) {
    pk_box box = *cells;
    for (int a = 0; a < plan->rank; a++) {
        pk_range starts = cells->axes[PK_SPACE + a];
        starts.begin -= pk_axis_span(&plan->axes[a]) - 1;
        box.axes[PK_SPACE + a] = outputs_reading(plan->axes[a], 0, starts);
    }
    return box;
}

/* Whether a block is made of whole windows, given that the windows abut. */
static bool has_whole_windows(const pk_unfold *plan, const pk_box *block) {
    for (int a = 0; a < plan->rank; a++) {
        pk_range cells = block->axes[PK_SPACE + a];
        if (cells.begin % plan->axes[a].kernel || cells.end % plan->axes[a].kernel)
            return false;
    }
    return true;
}

static void fold_block(const pk_unfolding *run, const pk_box *block, char *scratch) {
    const pk_unfold *plan = run->plan;
    pk_slab all = {reaching(plan, block)};
    if (plan->abuts && !plan->accumulates && has_whole_windows(plan, block)) {
        memcpy(all.taps, plan->kernel, sizeof all.taps);
        pk_slab_copy(run, &all);
        return;
    }
    float zero = plan->abuts ? -0.0F : 0; /* adding to -0 gives the bits that copying does */
    if (!plan->accumulates)
        pk_stage_value(plan->plan.kernels, PK_SPACE + plan->rank, block->axes, &run->image, &zero);
    if (pk_ranges_size(PK_SPACE + plan->rank, all.box.axes) == 0)
        return;
    pk_unfolding staged = plan->transposes ? pk_unfolding_in_scratch(run, &all.box, scratch) : *run;
    if (plan->transposes)
        pk_stage_patches(plan, &all.box, &staged.patches, &run->patches);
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
        *channels = pk_even_channels(&run.image, *channels);
        for (pk_blocks block = pk_blocks_of(PK_SPACE + plan->rank, &box, plan->block);
             pk_next_block(&block);)
            fold_block(&run, &block.box, scratch);
    }
    pk_finish_blocks(base, buffers, output);
}

static pk_box input_box(const pk_plan *base, const pk_box *output) {
    const pk_unfold *plan = (const pk_unfold *)base;
    pk_box box = reaching(plan, output);
    pk_range *elements = &box.axes[PK_CHANNEL];
    if (plan->is_tap_major)
        elements->end += (plan->taps - 1) * plan->channels;
    else
        *elements = (pk_range){elements->begin * plan->taps, elements->end * plan->taps};
    return box;
}

const pk_plan_ops pk_fold_ops = {.run = run_box, .input_box = {input_box}};
