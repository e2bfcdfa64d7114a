/* Copying slabs between an image and its patches. */
#include "src/shape/copy.h"
#include "src/unfold/unfold.h"

static int64_t element_size(const pk_unfold *plan) {
    return (int64_t)pk_type_size(plan->plan.info.input.type);
}

static void set_tap_strides(const pk_unfold *plan, int64_t stride, pk_patches *patches) {
    for (int a = plan->rank - 1; a >= 0; a--) {
        patches->tap_strides[a] = stride;
        stride *= plan->axes[a].kernel;
    }
}

pk_unfolding pk_unfolding_of(const pk_unfold *plan, const pk_pointers *buffers) {
    const pk_plan_info *info = &plan->plan.info;
    bool folds = plan->plan.ops == &pk_fold_ops;
    const pk_shape *shape = folds ? &info->input.shape : &info->output.shape;
    pk_unfolding run = {plan, folds ? &info->output : &info->input};
    run.image = (char *)(folds ? buffers->output : buffers->inputs[0]);
    run.image_offset =
        run.layout->shape.offset - (folds ? buffers->output_shift : buffers->input_shifts[0]);
    run.patches.data = (char *)(folds ? buffers->inputs[0] : buffers->output);
    run.patches.offset = shape->offset - (folds ? buffers->input_shifts[0] : buffers->output_shift);
    for (int a = 0; a < shape->rank; a++)
        run.patches.strides[a] = shape->strides[a];
    run.patches.strides[PK_CHANNEL] *= plan->is_tap_major ? 1 : plan->taps;
    set_tap_strides(plan, shape->strides[PK_CHANNEL] * (plan->is_tap_major ? plan->channels : 1),
                    &run.patches);
    return run;
}

static void add_axis(pk_slab_axes *axes, pk_range range, int64_t step, int64_t image,
                     int64_t patches) {
    axes->patches_at += range.begin * patches;
    if (pk_range_size(range) == 1)
        return;
    axes->dims[axes->count] = pk_range_size(range);
    axes->image[axes->count] = step * image;
    axes->patches[axes->count++] = patches;
}

void pk_slab_lay(const pk_unfolding *run, const pk_slab *slab, bool live, pk_slab_axes *axes) {
    const pk_layout *image = run->layout;
    const int64_t *strides = image->shape.strides;
    const pk_range *box = slab->box.axes;
    axes->count = 0;
    axes->patches_at = run->patches.offset;
    axes->image_at = !live ? 0
                           : run->image_offset + box[PK_BATCH].begin * strides[PK_BATCH] +
                                 pk_channel_offset(image, box[PK_CHANNEL].begin);
    add_axis(axes, box[PK_BATCH], live, strides[PK_BATCH], run->patches.strides[PK_BATCH]);
    add_axis(axes, box[PK_CHANNEL], live, image->channel_block ? 1 : strides[PK_CHANNEL],
             run->patches.strides[PK_CHANNEL]);
    for (int a = 0; a < run->plan->rank; a++) {
        const pk_axis *axis = &run->plan->axes[a];
        int64_t stride = live ? strides[PK_SPACE + a] : 0;
        int64_t cell =
            pk_axis_start(axis, box[PK_SPACE + a].begin) + slab->taps[a].begin * axis->dilation;
        axes->image_at += cell * stride;
        add_axis(axes, slab->taps[a], axis->dilation, stride, run->patches.tap_strides[a]);
        add_axis(axes, box[PK_SPACE + a], axis->stride, stride, run->patches.strides[PK_SPACE + a]);
    }
}

/* A slab may have two more axes than a copy takes. */
static void copy(const pk_unfold *plan, const pk_slab_axes *axes, char *to, const char *from) {
    int outer = (int)pk_max(0, axes->count - PK_MAX_RANK);
    int64_t size = element_size(plan);
    pk_range ranges[2] = {{0, outer > 0 ? axes->dims[0] : 1}, {0, outer > 1 ? axes->dims[1] : 1}};
    int64_t point[2] = {0};
    do
        pk_copy_strided(plan->plan.kernels, (size_t)size, axes->count - outer, axes->dims + outer,
                        to + (axes->patches_at + pk_dot(outer, point, axes->patches)) * size,
                        axes->patches + outer,
                        from + (axes->image_at + pk_dot(outer, point, axes->image)) * size,
                        axes->image + outer);
    while (pk_next_point(outer, ranges, point));
}

void pk_slab_copy(const pk_unfolding *run, const pk_slab_axes *axes, const char *from) {
    copy(run->plan, axes, run->patches.data, from);
}

void pk_slab_copy_back(const pk_unfolding *run, const pk_slab *slab) {
    pk_slab_axes axes;
    pk_slab_lay(run, slab, true, &axes);
    pk_slab_axes back = {axes.count, .image_at = axes.patches_at, .patches_at = axes.image_at};
    for (int a = 0; a < axes.count; a++) {
        back.dims[a] = axes.dims[a];
        back.image[a] = axes.patches[a];
        back.patches[a] = axes.image[a];
    }
    copy(run->plan, &back, run->image, run->patches.data);
}

pk_patches pk_patches_in_scratch(const pk_unfold *plan, const pk_box *box, char *scratch) {
    pk_patches patches = {scratch, -box->axes[PK_CHANNEL].begin, {[PK_CHANNEL] = 1}};
    int64_t stride = pk_range_size(box->axes[PK_CHANNEL]);
    set_tap_strides(plan, stride, &patches);
    stride *= plan->taps;
    for (int a = PK_SPACE + plan->rank - 1; a >= 0; a -= a == PK_SPACE ? 2 : 1) {
        patches.strides[a] = stride;
        patches.offset -= box->axes[a].begin * stride;
        stride *= pk_range_size(box->axes[a]);
    }
    return patches;
}

void pk_patches_copy(const pk_unfold *plan, const pk_box *box, const pk_patches *to,
                     const pk_patches *from) {
    int last = plan->rank - 1;
    pk_slab_axes axes = {.image_at = from->offset, .patches_at = to->offset};
    add_axis(&axes, (pk_range){0, plan->taps}, 1, from->tap_strides[last], to->tap_strides[last]);
    for (int a = 0; a < PK_SPACE + plan->rank; a++) {
        axes.image_at += box->axes[a].begin * from->strides[a];
        add_axis(&axes, box->axes[a], 1, from->strides[a], to->strides[a]);
    }
    copy(plan, &axes, to->data, from->data);
}
