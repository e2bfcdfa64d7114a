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

static int add_loop(const pk_unfold *plan, pk_loop *loops, int count, pk_range range, int64_t image,
                    int64_t patches) {
    if (pk_range_size(range) > 1)
        loops[count++] = (pk_loop){pk_range_size(range),
                                   {plan->folds ? image : patches, plan->folds ? patches : image}};
    return count;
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
        count = add_loop(run->plan, loops, count, box[a],
                         a == PK_CHANNEL && run->image.block ? 1 : image[a], patches[a]);
    for (int a = 0; a < rank; a++) { /* outer axes come first, which leaves little to sort */
        count = add_loop(run->plan, loops, count, box[PK_SPACE + a],
                         patch->op_strides_times_input_storage_strides[a], patches[PK_SPACE + a]);
        count = add_loop(run->plan, loops, count, slab->taps[a],
                         pk_wrapping_sum(0, patch->axes[a].dilation, image[PK_SPACE + a]),
                         tap_step * pk_ranges_size(rank - 1 - a, run->plan->kernel + a + 1));
    }
    return count;
}

void pk_slab_copy(const pk_unfolding *run, pk_slab *slab) {
    bool folds = run->plan->folds;
    pk_range all = slab->box.axes[PK_CHANNEL];
    pk_range *channels = &slab->box.axes[PK_CHANNEL];
    for (int64_t first = all.begin; first < all.end; first = channels->end) {
        pk_loop loops[PK_MOST_COPY_LOOPS];
        int64_t at[PK_LOOP_OPERANDS];
        *channels = pk_even_channels(&run->image, (pk_range){first, all.end});
        int count = pk_slab_loops(run, slab, loops, at);
        void *image = pk_view_at(&run->image, at[PK_IMAGE]);
        void *patches = pk_view_at(&run->patches, at[PK_PATCHES]);
        pk_copy_loops(run->plan->plan.kernels, pk_view_element(&run->image), count, loops,
                      folds ? image : patches, folds ? patches : image);
    }
    *channels = all;
}

void pk_slab_pad(const pk_unfolding *run, const pk_slab *slab) {
    pk_loop loops[PK_MOST_COPY_LOOPS];
    int64_t at[PK_LOOP_OPERANDS];
    int count = pk_slab_loops(run, slab, loops, at);
    for (int i = 0; i < count; i++)
        loops[i].steps[1] = 0;
    pk_copy_loops(run->plan->plan.kernels, pk_view_element(&run->image), count, loops,
                  pk_view_at(&run->patches, at[PK_PATCHES]), &run->plan->pad_value);
}
