/* Copying slabs between an image and its patches. */
#include "src/shape/copy.h"
#include "src/unfold/unfold.h"

pk_unfolding pk_unfolding_of(const pk_unfold *plan, const pk_pointers *buffers) {
    const pk_plan_info *info = &plan->plan.info;
    pk_view input = pk_view_of(&info->input, buffers->inputs[0], buffers->input_shifts[0]);
    pk_view output = pk_view_of(&info->output, buffers->output, buffers->output_shift);
    pk_unfolding run = {plan, plan->folds ? output : input, plan->patches};
    run.patches.data = plan->folds ? input.data : output.data;
    run.patches.offset = plan->folds ? input.offset : output.offset;
    return run;
}

pk_unfolding pk_unfolding_in_scratch(const pk_unfolding *run, const pk_box *box, char *scratch) {
    pk_unfolding staged = {run->plan, run->image, run->plan->staged};
    pk_place(&staged.patches, PK_SPACE + run->plan->rank, box->axes, scratch);
    return staged;
}

void pk_stage_patches(const pk_unfold *plan, const pk_box *box, const pk_view *to,
                      const pk_view *from) {
    int rank = PK_SPACE + plan->rank;
    pk_range ranges[PK_BOX_RANK + 1];
    for (int a = 0; a <= rank; a++)
        ranges[a] = a < rank ? box->axes[a] : (pk_range){0, plan->taps};
    pk_stage(plan->plan.kernels, rank + 1, ranges, to, from);
}

static int add_loop(pk_loop *loops, int count, pk_range range, int64_t image, int64_t patches) {
    loops[count] = (pk_loop){pk_range_size(range), {image, patches}};
    return count + (pk_range_size(range) > 1);
}

int pk_slab_loops(const pk_unfolding *run, const pk_slab *slab, pk_loop *loops, int64_t *first) {
    const pk_patch *patch = run->plan->patch;
    const int64_t *image = run->image.strides;
    const int64_t *patches = run->patches.strides;
    const pk_range *box = slab->box.axes;
    int rank = run->plan->rank;
    int64_t tap = pk_first_tap_number(patch, slab->taps);
    int64_t tap_step = patches[PK_SPACE + rank];
    int64_t output[PK_MAX_SPATIAL];
    pk_first_point(rank, box + PK_SPACE, output);
    int64_t cell = pk_wrapping_sum(pk_center(patch, rank, output), 1, pk_tap_offset(patch, tap));
    first[PK_IMAGE] = pk_wrapping_sum(cell, 1, pk_corner_at(&run->image, PK_SPACE, box));
    first[PK_PATCHES] = pk_corner_at(&run->patches, PK_SPACE + rank, box) + tap * tap_step;
    int count = 0;
    for (int a = 0; a < PK_SPACE; a++)
        count = add_loop(loops, count, box[a], a == PK_CHANNEL && run->image.block ? 1 : image[a],
                         patches[a]);
    for (int a = 0; a < rank; a++) { /* outer axes come first, which leaves little to sort */
        count = add_loop(loops, count, box[PK_SPACE + a],
                         patch->op_strides_times_input_storage_strides[a], patches[PK_SPACE + a]);
        count = add_loop(loops, count, slab->taps[a],
                         pk_wrapping_sum(0, patch->axes[a].dilation, image[PK_SPACE + a]),
                         tap_step * pk_ranges_size(rank - 1 - a, run->plan->kernel + a + 1));
    }
    return count;
}

/* A slab may have more loops than one copy takes. Those that are left over are walked here. */
static void copy(const pk_unfolding *run, const pk_slab *slab, bool pads) {
    const pk_unfold *plan = run->plan;
    pk_loop loops[PK_BOX_RANK + PK_MAX_SPATIAL];
    int64_t at[PK_LOOP_OPERANDS] = {0};
    int count = pk_slab_loops(run, slab, loops, at);
    int outer = (int)pk_max(0, count - PK_MAX_RANK);
    for (int i = 0; pads && i < count; i++)
        loops[i].steps[PK_IMAGE] = 0;
    int64_t dims[PK_MAX_RANK];
    int64_t steps[2][PK_MAX_RANK];
    for (int i = outer; i < count; i++) {
        dims[i - outer] = loops[i].count;
        steps[PK_IMAGE][i - outer] = loops[i].steps[PK_IMAGE];
        steps[PK_PATCHES][i - outer] = loops[i].steps[PK_PATCHES];
    }
    int to = plan->folds ? PK_IMAGE : PK_PATCHES;
    int64_t turns[PK_BOX_RANK] = {0};
    do {
        void *sides[] = {pads ? (void *)&plan->pad_value : pk_view_at(&run->image, at[PK_IMAGE]),
                         pk_view_at(&run->patches, at[PK_PATCHES])};
        pk_copy_strided(plan->plan.kernels, (size_t)pk_view_element(&run->image), count - outer,
                        dims, sides[to], steps[to], sides[1 - to], steps[1 - to]);
    } while (pk_next_turn(outer, loops, turns, at));
}

void pk_slab_copy(const pk_unfolding *run, const pk_slab *slab) {
    pk_slab part = *slab;
    pk_range *channels = &part.box.axes[PK_CHANNEL];
    for (int64_t end = channels->end; channels->begin < end;
         *channels = (pk_range){channels->end, end}) {
        *channels = pk_even_channels(&run->image, *channels);
        copy(run, &part, false);
    }
}

void pk_slab_pad(const pk_unfolding *run, const pk_slab *slab) {
    copy(run, slab, true);
}
