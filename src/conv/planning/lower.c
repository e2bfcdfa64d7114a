/* Lowering a conv's geometry to ordinary, zero-padded problems, before any algorithm sees it. */
#include <string.h>

#include "src/conv/planning/plan.h"

/* The first and the last position of a merged class may lose some phases to cropping, and each
 * is then a part of its own. */
enum { PARTS_PER_CLASS = 3 };

int64_t pk_most_parts(const pk_conv *conv) {
    return conv->transposed ? PARTS_PER_CLASS * conv->filter_count : 1;
}

static pk_part new_part(const pk_convolution *plan, int64_t filter) {
    const pk_conv *conv = plan->conv;
    return (pk_part){.problem = {conv->kernels, &plan->base.machine, &conv->filters[filter],
                                 conv->rank, plan->base.info.input.shape.dims[PK_BATCH]},
                     .step = {1, 1, 1, 1},
                     .phases = {0, 1}};
}

/* Padding that is not zeros becomes a halo: the problem gets a larger input with no padding, and
 * staging fills the added cells. A kernel of one tap with a stride becomes one without, over a view
 * of the input that skips cells. */
static void lower_axis(pk_convolution *plan, int a, pk_axis *axis) {
    bool padded = axis->pad_before > 0 || axis->pad_after > 0;
    if (axis->output == 1)
        axis->stride = 1;
    if (axis->kernel == 1)
        axis->dilation = 1;
    if (padded && plan->conv->border != PK_BORDER_ZEROS) {
        plan->has_halo = true;
        plan->source.axes[a].halo = axis->pad_before;
        axis->input += axis->pad_before + axis->pad_after;
        axis->pad_before = axis->pad_after = 0;
    } else if (!padded && axis->kernel == 1) {
        plan->source.axes[a].step = axis->stride;
        plan->operands.input.strides[PK_SPACE + a] *= axis->stride;
        axis->input = axis->output;
        axis->stride = 1;
    }
}

static pk_range positions_of(const pk_part *part, int a, pk_range outputs) {
    pk_range phases = a == part->problem.rank - 1 ? part->phases : (pk_range){0, 1};
    return (pk_range){pk_ceil_div(outputs.begin - part->origin[a] - phases.end + 1, part->step[a]),
                      pk_ceil_div(outputs.end - part->origin[a] - phases.begin, part->step[a])};
}

pk_range pk_part_positions(const pk_part *part, int a, pk_range outputs) {
    return pk_range_clip(positions_of(part, a, outputs),
                         (pk_range){0, part->problem.axes[a].output});
}

/* Restricts an axis of the part to those positions, and numbers them from 0. */
static void keep_positions(pk_part *part, int a, pk_range positions) {
    pk_axis *axis = &part->problem.axes[a];
    part->origin[a] += positions.begin * part->step[a];
    axis->pad_before -= positions.begin;
    axis->output = pk_range_size(positions);
    axis->pad_after = axis->output + pk_axis_span(axis) - 1 - axis->input - axis->pad_before;
}

int64_t pk_part_phases(const pk_part *part, int64_t position, pk_range outputs, pk_range *phases) {
    int last = part->problem.rank - 1;
    int64_t first = part->origin[last] + position * part->step[last];
    *phases = pk_range_clip((pk_range){outputs.begin - first, outputs.end - first}, part->phases);
    bool all = pk_range_size(*phases) == pk_range_size(part->phases);
    return all ? pk_floor_div(outputs.end - first - phases->end, part->step[last]) + 1 : 1;
}

/* Adds a class as parts, each of whose positions have the same phases inside the output. */
static void add_parts(pk_convolution *plan, const pk_part *whole, pk_range outputs) {
    int last = whole->problem.rank - 1;
    pk_range positions = positions_of(whole, last, outputs);
    for (int64_t at = positions.begin, end = 0; at < positions.end; at = end) {
        pk_part *part = &plan->parts[plan->part_count++];
        *part = *whole;
        end = at + pk_part_phases(whole, at, outputs, &part->phases);
        keep_positions(part, last, (pk_range){at, end});
    }
}

static void lower_filter(pk_convolution *plan, const pk_axis *axes, int64_t filter) {
    int last = plan->conv->rank - 1;
    pk_phase_class classes[PK_MAX_SPATIAL];
    pk_conv_phase_classes(plan->conv, filter, classes);
    pk_part part = new_part(plan, filter);
    part.phases.end = classes[last].phases;
    for (int a = 0; a <= last; a++) {
        part.problem.axes[a] = (pk_axis){.input = axes[a].input,
                                         .kernel = classes[a].taps,
                                         .stride = 1,
                                         .dilation = classes[a].taps > 1 ? classes[a].dilation : 1,
                                         .pad_before = classes[a].lead};
        part.origin[a] = classes[a].phase - axes[a].pad_before;
        part.step[a] = axes[a].stride;
        pk_range positions = positions_of(&part, a, (pk_range){0, axes[a].output});
        if (pk_range_size(positions) <= 0)
            return;
        if (a < last)
            keep_positions(&part, a, positions);
    }
    add_parts(plan, &part, (pk_range){0, axes[last].output});
}

void pk_lower(pk_convolution *plan, const pk_axis *axes) {
    const pk_conv *conv = plan->conv;
    const pk_plan *base = &plan->base;
    plan->operands.input = pk_view_of(&base->info.input, NULL, 0);
    plan->operands.output = pk_view_of(&base->info.output, NULL, 0);
    plan->operands.residual = pk_view_of(
        pk_has_residual(plan) ? &base->inputs[PK_RESIDUAL] : &base->info.output, NULL, 0);
    plan->operands.activation = plan->activation.kind == PK_ACT_NONE ? NULL : &plan->activation;
    plan->operands.narrowing =
        pk_view_element(&plan->operands.output) == 1 ? &plan->narrowing : NULL;
    plan->source.border = conv->border;
    plan->combs.count = 1;
    memcpy(plan->dims, base->info.output.shape.dims, sizeof plan->dims);
    for (int a = 0; a < conv->rank; a++)
        plan->source.axes[a] = (pk_source_axis){axes[a].input, 1, 0};
    if (!conv->transposed) {
        pk_part *part = &plan->parts[plan->part_count++];
        *part = new_part(plan, 0);
        memcpy(part->problem.axes, axes, (size_t)conv->rank * sizeof *axes);
        for (int a = 0; a < conv->rank; a++)
            lower_axis(plan, a, &part->problem.axes[a]);
        plan->unstepped = plan->source;
        for (int a = 0; a < conv->rank; a++)
            if (plan->source.axes[a].step > 1)
                plan->unstepped.axes[a] = (pk_source_axis){part->problem.axes[a].input, 1, 0};
        return;
    }
    for (int a = 0; a < conv->rank; a++) {
        pk_phasing phasing = pk_conv_phasing(conv, a);
        plan->has_holes |= pk_phasing_has_holes(&phasing);
        plan->crop[a] = axes[a].pad_before;
    }
    for (int64_t filter = 0; filter < conv->filter_count; filter++)
        lower_filter(plan, axes, filter);
}

static void step_view(const pk_part *part, pk_view *view) {
    for (int a = 0; a < part->problem.rank; a++) {
        int64_t *stride = &view->strides[PK_SPACE + a];
        view->offset += part->origin[a] * *stride;
        if (part->problem.axes[a].output > 1)
            *stride *= part->step[a];
    }
}

pk_operands pk_part_operands(const pk_part *part, const pk_operands *operands) {
    pk_operands stepped = *operands;
    stepped.patch = part->patch;
    step_view(part, &stepped.output);
    step_view(part, &stepped.residual);
    return stepped;
}

/* Widens `cells` to hold what the part reads for the box; a part outside the box reads nothing. */
static void add_reach(const pk_part *part, const pk_box *box, pk_range *cells) {
    const pk_problem *problem = &part->problem;
    pk_range reach[PK_MAX_SPATIAL];
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        pk_range positions = pk_part_positions(part, a, box->axes[PK_SPACE + a]);
        if (pk_range_size(positions) == 0)
            return;
        int64_t grain = pk_choice_grain(problem, &part->choice, a);
        positions = (pk_range){pk_round_down(positions.begin, grain),
                               pk_min(axis->output, pk_round_up(positions.end, grain))};
        reach[a] = pk_axis_inputs(axis, positions);
    }
    for (int a = 0; a < problem->rank; a++)
        cells[a] = pk_range_hull(cells[a], reach[a]);
}

pk_box pk_lowered_input_box(const pk_convolution *plan, const pk_box *box) {
    const pk_filter *filter = plan->conv->filters;
    pk_range groups =
        pk_groups_of(filter, box->axes[PK_CHANNEL], plan->base.cuts[PK_CHANNEL].grain);
    pk_box input = {
        {box->axes[PK_BATCH], {groups.begin * filter->inputs, groups.end * filter->inputs}}};
    for (int64_t i = 0; i < plan->part_count; i++)
        add_reach(&plan->parts[i], box, input.axes + PK_SPACE);
    return input;
}

pk_box pk_conv_input_box(const pk_plan *base, const pk_box *output) {
    const pk_convolution *plan = (const pk_convolution *)base;
    pk_box box = *output;
    pk_range *space = box.axes + PK_SPACE;
    for (int a = 0; a < plan->conv->rank; a++)
        space[a] = pk_to_combs(&plan->combs.axes[a], space[a]);
    box = pk_lowered_input_box(plan, &box);
    for (int a = 0; a < plan->conv->rank; a++)
        space[a] = pk_source_range(&plan->source, a, pk_from_combs(&plan->combs.axes[a], space[a]));
    return box;
}
