/* Combs. To stage a block of a widely dilated layer would copy a halo many times its size. But
 * outputs that lie a dilation apart read only inputs that do. A comb is a few such lattices that
 * are neighbours, and staging closes the gaps between its teeth. Every comb is then the same
 * problem, whose dilation is the width of a tooth. */
#include <math.h>

#include "src/conv/planning/plan.h"

/* The outputs of a lattice that a block should hold on each axis, to fill a Winograd tile. */
enum { TILE = 4 };
enum { WIDEST_TOOTH = 4096 };

static bool may_comb(const pk_axis *axis) {
    return axis->stride == 1 && axis->dilation > 1 && axis->input > 0 &&
           pk_max(axis->pad_before, axis->pad_after) < pk_axis_span(axis);
}

/* The cells that a tile of each lattice in a comb reads. */
static double extent(const pk_axis *axis, int64_t tooth) {
    int64_t step = may_comb(axis) ? axis->dilation : 1;
    double teeth = (double)pk_min(pk_ceil_div(axis->input, step),
                                  may_comb(axis) ? TILE + axis->kernel : TILE + pk_axis_span(axis));
    return tooth ? teeth * (double)tooth : pk_smaller(teeth * (double)step, (double)axis->input);
}

/* Staging fills the last teeth with zeros, which only finite float weights leave out of a sum. */
static bool suits_combs(const pk_conv *conv) {
    return !conv->transposed && (conv->border != PK_BORDER_ZEROS ||
                                 (!conv->quantized && isfinite(conv->filters->largest)));
}

/* Outer axes are cut first, since a comb then keeps whole rows. */
pk_combs pk_find_combs(const pk_convolution *plan, double room) {
    pk_combs combs = {1};
    if (!suits_combs(plan->conv))
        return combs;
    const pk_problem *problem = &plan->parts->problem;
    double bytes = (double)(pk_inputs_for(problem->filter, 2 * PK_LINE_FLOATS) *
                            pk_view_element(&plan->operands.input));
    for (int a = 0; a < problem->rank; a++)
        bytes *= extent(&problem->axes[a], 0);
    for (int a = 0; a < problem->rank && bytes > room; a++) {
        const pk_axis *axis = &problem->axes[a];
        if (!may_comb(axis))
            continue;
        double others = bytes / extent(axis, 0);
        int64_t tooth = (int64_t)pk_smaller(WIDEST_TOOTH, room / others / extent(axis, 1));
        tooth = pk_clamp(tooth, 1, axis->dilation / 2);
        while (axis->dilation % tooth)
            tooth--;
        combs.axes[a] =
            (struct pk_comb_axis){tooth, axis->dilation, axis->pad_before % axis->dilation,
                                  pk_ceil_div(pk_min(axis->dilation, axis->output), tooth)};
        combs.count *= combs.axes[a].count;
        bytes = others * extent(axis, tooth);
    }
    return combs.count > 1 ? combs : (pk_combs){1};
}

void pk_set_combs(pk_convolution *plan, const pk_problem *whole, const pk_combs *combs) {
    plan->combs = *combs;
    for (int a = 0; a < whole->rank; a++) {
        const struct pk_comb_axis *comb = &combs->axes[a];
        pk_axis axis = whole->axes[a];
        if (comb->tooth) {
            axis.input = pk_ceil_div(axis.input + comb->lead, comb->period) * comb->tooth;
            axis.output = pk_to_combs(comb, (pk_range){0, axis.output}).end;
            axis.dilation = comb->tooth;
            axis.pad_before = axis.pad_before / comb->period * comb->tooth;
            axis.pad_after = axis.output + pk_axis_span(&axis) - 1 - axis.input - axis.pad_before;
        }
        plan->parts->problem.axes[a] = axis;
        plan->dims[PK_SPACE + a] = axis.output;
    }
}

/* How many cells of the comb that starts at `first` lie before that one. */
static int64_t cells_before(const struct pk_comb_axis *axis, int64_t first, int64_t cell) {
    return cell / axis->period * axis->tooth +
           pk_clamp(cell % axis->period - first, 0, axis->tooth);
}

pk_comb pk_comb_of(const pk_convolution *plan, int64_t index, const pk_box *box) {
    pk_comb comb = {*box, plan->source};
    for (int a = plan->conv->rank - 1; a >= 0; a--) {
        const struct pk_comb_axis *axis = &plan->combs.axes[a];
        pk_source_axis *input = &comb.input.axes[a];
        pk_source_axis *output = &comb.output.axes[a];
        *output = (pk_source_axis){plan->base.info.output.shape.dims[PK_SPACE + a], 1};
        if (!axis->tooth)
            continue;
        int64_t first = index % axis->count * axis->tooth;
        index /= axis->count;
        input->tooth = output->tooth = axis->tooth;
        input->gap = output->gap = axis->period - axis->tooth;
        input->halo += axis->lead - first;
        output->halo = -first;
        pk_range *range = &comb.box.axes[PK_SPACE + a];
        *range = (pk_range){cells_before(axis, first, range->begin),
                            cells_before(axis, first, range->end)};
    }
    return comb;
}

pk_range pk_to_combs(const struct pk_comb_axis *axis, pk_range outputs) {
    if (!axis->tooth)
        return outputs;
    return (pk_range){outputs.begin / axis->period * axis->tooth,
                      pk_ceil_div(outputs.end, axis->period) * axis->tooth};
}

pk_range pk_from_combs(const struct pk_comb_axis *axis, pk_range cells) {
    if (!axis->tooth || pk_range_size(cells) == 0)
        return cells;
    return (pk_range){cells.begin / axis->tooth * axis->period - axis->lead,
                      pk_ceil_div(cells.end, axis->tooth) * axis->period - axis->lead};
}
