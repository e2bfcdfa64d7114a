/* Checking an unfolding descriptor, and binding it to layouts. */
#include <math.h>
#include <string.h>

#include "patchkern/cpu.h"
#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/shape/layout.h"
#include "src/unfold/unfold.h"

enum { LEAST_TRANSPOSED = 3, TRANSPOSED_CHANNELS = 16, MOST_SCRATCH = 1 << 20 };
static const double BYTES_PER_CYCLE = 16;
static const double COPY_CYCLES = 100; /* to set one up */

static pk_status cut_to_rows(pk_range rows, pk_axis *axis) {
    if (rows.begin == 0 && rows.end == 0)
        return PK_OK;
    if (rows.begin < 0 || rows.end <= rows.begin || rows.end > axis->output)
        return pk_fail(PK_INVALID,
                       "rows is %" PRId64 "..%" PRId64 "; it must hold some of 0..%" PRId64
                       ", and no others",
                       rows.begin, rows.end, axis->output);
    axis->pad_before -= rows.begin * axis->stride;
    axis->output = pk_range_size(rows);
    return PK_OK;
}

static bool has_channels_last(const pk_layout *layout) {
    return layout->channel_block || pk_is_channels_last(&layout->shape);
}

/* Fills the geometry, and gives the dense patches. */
static pk_status resolve(const pk_unfold_desc *desc, const pk_layout *image, pk_unfold *plan,
                         pk_layout *patches) {
    if (!desc || !image)
        return pk_fail(PK_INVALID, "%s is NULL", desc ? "image" : "desc");
    PK_TRY(pk_layout_check("image", image));
    if ((unsigned)desc->order > PK_TAP_MAJOR)
        return pk_fail(PK_INVALID, "order is %d, which is unknown", (int)desc->order);
    pk_window window;
    plan->rank = image->shape.rank - PK_SPACE;
    PK_TRY(pk_window_resolve(&desc->window, plan->rank, &window));
    PK_TRY(pk_axes_resolve(&window, plan->rank, image->shape.dims + PK_SPACE, plan->axes));
    PK_TRY(cut_to_rows(desc->rows, &plan->axes[0]));
    plan->channels = image->shape.dims[PK_CHANNEL];
    plan->taps = 1;
    plan->is_tiled = true;
    int64_t dims[PK_BOX_RANK] = {image->shape.dims[PK_BATCH]};
    for (int a = 0; a < plan->rank; a++) {
        if (window.kernel[a] > PK_MAX_ELEMENTS / plan->taps / pk_max(1, plan->channels))
            return pk_fail(PK_TOO_LARGE,
                           "kernel[%d] is %" PRId64 ", so a patch passes 2^56 elements", a,
                           window.kernel[a]);
        plan->taps *= window.kernel[a];
        plan->is_tiled &= window.stride[a] == window.kernel[a] && window.dilation[a] == 1;
        plan->kernel[a] = (pk_range){0, window.kernel[a]};
        dims[PK_SPACE + a] = plan->axes[a].output;
    }
    dims[PK_CHANNEL] = plan->channels * plan->taps;
    *patches = (pk_layout){pk_shape_new(image->shape.rank, dims), image->type};
    if (has_channels_last(image))
        patches->shape = pk_shape_channels_last(image->shape.rank, dims);
    return pk_layout_check("patches", patches);
}

pk_status pk_unfold_output_layout(const pk_unfold_desc *desc, const pk_layout *image,
                                  pk_layout *patches) {
    pk_unfold plan;
    pk_layout dense;
    if (!patches)
        return pk_fail(PK_INVALID, "patches is NULL");
    PK_TRY(resolve(desc, image, &plan, &dense));
    *patches = dense;
    return PK_OK;
}

/* Blocks have at most `budget` cells. Channels are whole where they are innermost, unless given. */
static void choose_block(pk_unfold *plan, bool channels_last, int64_t channels, int64_t budget) {
    const int64_t *dims = plan->plan.info.output.shape.dims;
    channels = pk_clamp(plan->channels, 1, channels);
    budget /= channels_last ? channels : 1;
    for (int a = PK_SPACE + plan->rank - 1; a >= 0; a--) {
        bool given = a == PK_CHANNEL && channels_last;
        int64_t size = a == PK_CHANNEL ? channels : pk_max(1, dims[a]);
        plan->block[a] = given ? size : pk_even_piece(size, pk_max(1, budget));
        if (a >= PK_SPACE && plan->is_tiled && plan->plan.ops == &pk_fold_ops)
            plan->block[a] = pk_round_up(plan->block[a], plan->axes[a - PK_SPACE].kernel);
        budget /= given ? 1 : plan->block[a];
    }
}

/* The bytes of the patches that one block reads or writes. */
static double patch_bytes(const pk_unfold *plan, bool folds) {
    double bytes = (double)pk_type_size(plan->plan.info.input.type) * (double)plan->taps *
                   (double)plan->block[PK_BATCH] * (double)plan->block[PK_CHANNEL];
    for (int a = 0; a < plan->rank; a++) {
        const pk_axis *axis = &plan->axes[a];
        int64_t cells = plan->block[PK_SPACE + a];
        int64_t reading = pk_ceil_div(cells + pk_axis_span(axis) - 1, axis->stride);
        bytes *= (double)(folds ? pk_min(axis->output, reading) : cells);
    }
    return bytes;
}

static void choose_blocks(pk_unfold *plan, const pk_layout *image, bool folds) {
    int64_t cells = (int64_t)(pk_cpu()->l2_bytes / 4 / pk_type_size(image->type)) / plan->taps;
    bool channels_last = folds ? has_channels_last(image) : plan->has_channels_last;
    if (plan->transposes) { /* folding reads a halo, so it wants more rows of fewer channels */
        choose_block(plan, true, folds ? TRANSPOSED_CHANNELS : pk_max(1, cells),
                     folds ? 2 * cells : cells);
        plan->transposes = patch_bytes(plan, folds) <= MOST_SCRATCH;
    }
    if (plan->transposes)
        plan->plan.scratch_bytes = (size_t)patch_bytes(plan, folds);
    else
        choose_block(plan, channels_last, PK_MAX_ELEMENTS,
                     pk_max(cells, (int64_t)pk_cpu()->l1_bytes / 8));
}

static void set_costs(pk_unfold *plan, const pk_layout *patches, bool folds) {
    pk_plan *base = &plan->plan;
    base->info.algorithm = folds ? "fold" : "unfold";
    base->info.stages_input = folds && plan->transposes;
    base->info.stages_output = !folds && plan->transposes;
    base->info.cycles = (double)pk_shape_size(&patches->shape) *
                        (double)pk_type_size(patches->type) / BYTES_PER_CYCLE;
    for (int a = 0; a < PK_SPACE + plan->rank; a++)
        base->cuts[a].cycles = COPY_CYCLES * (1 + a);
    int inner = plan->has_channels_last ? PK_CHANNEL : PK_SPACE + plan->rank - 1;
    base->cuts[inner].cycles +=
        base->info.cycles * fmin(0.4, 256 / (double)pk_max(1, patches->shape.dims[inner]));
    for (int a = 0; folds && plan->is_tiled && a < plan->rank; a++)
        base->cuts[PK_SPACE + a].grain = plan->axes[a].kernel;
    if (folds)
        base->cuts[PK_CHANNEL].grain = base->info.output.channel_block;
    else if (!plan->is_tap_major)
        base->cuts[PK_CHANNEL].grain = plan->taps;
}

static pk_status bind_patches(const pk_layout *image, const pk_layout *given, bool folds,
                              pk_layout *patches) {
    if (folds && image->type != PK_FLOAT32)
        return pk_fail(PK_INVALID, "image: type is %s; folding takes float32",
                       pk_type_name(image->type));
    if (folds)
        PK_TRY(pk_check_writable("image", image));
    if (!given || given->shape.rank == 0)
        return PK_OK;
    PK_TRY(pk_check_operand("patches", given, patches));
    if (given->channel_block)
        return pk_fail(PK_INVALID, "patches: channel_block is %d; it must be 0",
                       given->channel_block);
    if (!folds)
        PK_TRY(pk_check_writable("patches", given));
    *patches = *given;
    return PK_OK;
}

static pk_status make_plan(const pk_unfold_desc *desc, const pk_layout *image,
                           const pk_layout *given, bool folds, pk_plan **result) {
    pk_unfold plan = {.plan.ops = folds ? &pk_fold_ops : &pk_unfold_ops};
    pk_layout patches;
    if (!result)
        return pk_fail(PK_INVALID, "plan is NULL");
    PK_TRY(resolve(desc, image, &plan, &patches));
    PK_TRY(bind_patches(image, given, folds, &patches));
    PK_TRY(pk_kernels_for(desc->isa, &plan.plan.kernels));
    plan.plan.info.input = folds ? patches : *image;
    plan.plan.info.output = folds ? *image : patches;
    plan.is_tap_major = desc->order == PK_TAP_MAJOR;
    plan.accumulates = desc->accumulate;
    for (int a = 0; folds && a < plan.rank; a++)
        plan.is_tiled &= plan.axes[a].pad_before == 0 &&
                         plan.axes[a].output * plan.axes[a].stride == plan.axes[a].input;
    plan.has_channels_last = has_channels_last(&patches);
    plan.transposes = plan.has_channels_last && has_channels_last(image) && !plan.is_tap_major &&
                      pk_min(plan.channels, plan.taps) >= LEAST_TRANSPOSED;
    if (desc->pad_value)
        memcpy(&plan.pad_value, desc->pad_value, pk_type_size(image->type));
    choose_blocks(&plan, image, folds);
    set_costs(&plan, &patches, folds);

    pk_unfold *kept = pk_alloc(1, sizeof *kept);
    if (!kept)
        return PK_NO_MEMORY;
    *kept = plan;
    return pk_plan_publish(&kept->plan, result);
}

pk_status pk_unfold_plan(const pk_unfold_desc *desc, const pk_layout *image,
                         const pk_layout *patches, pk_plan **plan) {
    return make_plan(desc, image, patches, false, plan);
}

pk_status pk_fold_plan(const pk_unfold_desc *desc, const pk_layout *image, const pk_layout *patches,
                       pk_plan **plan) {
    return make_plan(desc, image, patches, true, plan);
}
