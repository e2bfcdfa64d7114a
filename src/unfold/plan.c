/* Checking an unfolding descriptor, and binding it to layouts. */
#include <string.h>

#include "src/base/isa.h"
#include "src/base/memory.h"
#include "src/staging/block.h"
#include "src/unfold/unfold.h"

enum {
    LEAST_TRANSPOSED = 3, /* with fewer channels or taps, staging is no faster than gathering */
    FOLDED_CHANNELS = 16, /* in a staged block: folding reads a halo, so it prefers more rows */
    MOST_SCRATCH = 1 << 20,
    L2_PARTS = 4, /* a block's patches take one such part of L2 */
    L1_BYTES_PER_CELL = 8,
    SPLIT_ELEMENTS = 256 /* a cut across the patches' innermost axis wastes so many in each line */
};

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

/* Sets the plan's geometry, and gives the default, dense layout of the patches. */
static pk_status resolve(const pk_unfold_desc *desc, const pk_layout *image, pk_unfold *plan,
                         pk_layout *patches) {
    PK_REQUIRE(desc, image);
    PK_TRY(pk_layout_check("image", image));
    PK_TRY(pk_check_enum("order", desc->order, PK_TAP_MAJOR));
    pk_window window;
    plan->rank = image->shape.rank - PK_SPACE;
    PK_TRY(pk_window_resolve(&desc->window, plan->rank, &window));
    PK_TRY(pk_axes_resolve(&window, plan->rank, image->shape.dims + PK_SPACE, plan->axes));
    PK_TRY(cut_to_rows(desc->rows, &plan->axes[0]));
    plan->channels = image->shape.dims[PK_CHANNEL];
    plan->taps = 1;
    plan->abuts = true;
    int64_t dims[PK_BOX_RANK] = {image->shape.dims[PK_BATCH]};
    for (int a = 0; a < plan->rank; a++) {
        if (window.kernel[a] > PK_MAX_ELEMENTS / plan->taps / pk_max(1, plan->channels))
            return pk_fail(PK_TOO_LARGE,
                           "kernel[%d] is %" PRId64 ", so a patch passes 2^56 elements", a,
                           window.kernel[a]);
        plan->taps *= window.kernel[a];
        plan->abuts &= window.stride[a] == window.kernel[a] && window.dilation[a] == 1;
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
    PK_REQUIRE(patches);
    PK_TRY(resolve(desc, image, &plan, &dense));
    *patches = dense;
    return PK_OK;
}

/* Sizes the blocks for `room` cells. A `channels` other than 0 fixes their channels, at most so
 * many. */
static void size_block(pk_unfold *plan, int64_t channels, int64_t room) {
    int64_t dims[PK_BOX_RANK] = {0};
    pk_block_rule rule = {.rank = PK_SPACE + plan->rank, .dims = dims, .counts_channels = true};
    for (int a = 0; a < rule.rank; a++) {
        dims[a] = pk_max(1, plan->plan.info.output.shape.dims[a]);
        rule.grains[a] = a == PK_CHANNEL ? !channels : pk_max(1, plan->plan.cuts[a].grain);
    }
    dims[PK_CHANNEL] = pk_clamp(plan->channels, 1, channels ? channels : PK_MAX_ELEMENTS);
    if (plan->rank > 1 && dims[rule.rank - 1] <= room / (channels ? dims[PK_CHANNEL] : 1))
        rule.grains[rule.rank - 1] = 0; /* a row that fits stays whole, whatever the other grains */
    rule.room = (double)room;
    pk_size_block(&rule, plan->block);
}

/* Lays out the patches that one block reads or writes, tap-major. Returns their bytes. */
static double lay_out_staged(pk_unfold *plan) {
    int taps = PK_SPACE + plan->rank;
    int64_t sizes[PK_BOX_RANK + 1] = {plan->block[PK_BATCH], plan->block[PK_CHANNEL]};
    pk_axis_order order = {taps + 1, {PK_CHANNEL, taps}, .pitched = 2};
    for (int a = 0; a < plan->rank; a++) {
        const pk_axis *axis = &plan->axes[a];
        int64_t cells = plan->block[PK_SPACE + a];
        int64_t reading = pk_ceil_div(cells + pk_axis_span(axis) - 1, axis->stride);
        sizes[PK_SPACE + a] = plan->folds ? pk_min(axis->output, reading) : cells;
        order.axes[taps - 1 - a] = PK_SPACE + a;
    }
    sizes[taps] = plan->taps;
    plan->staged.type = plan->patches.type;
    return pk_lay_out(&plan->staged, &order, sizes);
}

static void choose_blocks(pk_unfold *plan, const pk_layout *image) {
    const pk_machine *machine = &plan->plan.machine;
    int64_t cells = pk_max(1, machine->l2 / L2_PARTS / pk_size_of(image->type) / plan->taps);
    if (plan->has_channels_last && has_channels_last(image) && !plan->is_tap_major &&
        pk_min(plan->channels, plan->taps) >= LEAST_TRANSPOSED) {
        size_block(plan, plan->folds ? FOLDED_CHANNELS : cells, plan->folds ? 2 * cells : cells);
        double bytes = lay_out_staged(plan);
        plan->transposes = bytes <= MOST_SCRATCH;
        plan->plan.scratch_bytes = plan->transposes ? (size_t)bytes : 0;
    }
    bool channels_last = plan->folds ? has_channels_last(image) : plan->has_channels_last;
    if (!plan->transposes)
        size_block(plan, channels_last ? PK_MAX_ELEMENTS : 0,
                   pk_max(cells, machine->l1 / L1_BYTES_PER_CELL));
    plan->plan.info.stages_input = plan->folds && plan->transposes;
    plan->plan.info.stages_output = !plan->folds && plan->transposes;
}

static void count_work(pk_unfold *plan, const pk_layout *patches) {
    pk_plan *base = &plan->plan;
    double bytes = (double)pk_shape_size(&patches->shape) * (double)pk_size_of(patches->type);
    pk_count(&base->work, PK_UNFOLD_LINE, bytes / PK_CACHE_LINE);
    pk_count_traffic(&base->work, PK_FETCH, bytes, bytes);
    for (int a = 0; a < PK_SPACE + plan->rank; a++)
        base->cuts[a].cycles = pk_price(&base->machine, PK_UNFOLD_COPY, 1 + a);
    int inner = plan->has_channels_last ? PK_CHANNEL : PK_SPACE + plan->rank - 1;
    base->cuts[inner].cycles +=
        pk_split_cycles(&base->work, SPLIT_ELEMENTS, patches->shape.dims[inner]);
    for (int a = 0; plan->folds && plan->abuts && a < plan->rank; a++)
        base->cuts[PK_SPACE + a].grain = plan->axes[a].kernel;
    if (plan->folds)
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

static pk_status fill_plan(const pk_unfold_desc *desc, const pk_layout *image,
                           const pk_layout *given, pk_unfold *plan) {
    pk_plan *base = &plan->plan;
    pk_layout patches;
    PK_TRY(resolve(desc, image, plan, &patches));
    PK_TRY(bind_patches(image, given, plan->folds, &patches));
    base->info.algorithm = plan->folds ? "fold" : "unfold";
    base->info.input = plan->folds ? patches : *image;
    base->info.output = plan->folds ? *image : patches;
    plan->is_tap_major = desc->order == PK_TAP_MAJOR;
    plan->accumulates = desc->accumulate;
    for (int a = 0; plan->folds && a < plan->rank; a++)
        plan->abuts &= plan->axes[a].pad_before == 0 &&
                       plan->axes[a].output * plan->axes[a].stride == plan->axes[a].input;
    plan->has_channels_last = has_channels_last(&patches);
    if (desc->pad_value)
        memcpy(&plan->pad_value, desc->pad_value, pk_type_size(image->type));
    plan->patches = pk_view_of(&patches, NULL, 0);
    int64_t *strides = plan->patches.strides;
    strides[PK_SPACE + plan->rank] =
        strides[PK_CHANNEL] * (plan->is_tap_major ? plan->channels : 1);
    strides[PK_CHANNEL] *= plan->is_tap_major ? 1 : plan->taps;
    count_work(plan, &patches);
    choose_blocks(plan, image);
    pk_view cells = pk_view_of(image, NULL, 0);
    return pk_plan_add_patch(base, true, plan->rank, plan->axes, &cells,
                             plan->transposes ? &plan->staged : &plan->patches, &plan->patch);
}

static pk_status make_plan(const pk_unfold_desc *desc, const pk_layout *image,
                           const pk_layout *patches, const pk_plan_ops *ops, pk_plan **plan) {
    const pk_kernels *kernels = NULL;
    PK_REQUIRE(desc, plan);
    PK_TRY(pk_kernels_for(desc->isa, &kernels));
    pk_unfold *made = pk_plan_start(sizeof *made, ops, kernels, desc->cpu);
    PK_TRY(pk_check_memory(made));
    made->folds = ops == &pk_fold_ops;
    return pk_plan_publish(&made->plan, fill_plan(desc, image, patches, made), plan);
}

pk_status pk_unfold_plan(const pk_unfold_desc *desc, const pk_layout *image,
                         const pk_layout *patches, pk_plan **plan) {
    return make_plan(desc, image, patches, &pk_unfold_ops, plan);
}

pk_status pk_fold_plan(const pk_unfold_desc *desc, const pk_layout *image, const pk_layout *patches,
                       pk_plan **plan) {
    return make_plan(desc, image, patches, &pk_fold_ops, plan);
}
