/* Where a conv's output may be cut, and the blocks in which its operands are staged. */
#include <math.h>

#include "src/conv/planning/plan.h"
#include "src/staging/block.h"

/* A row of at least this many cache lines is cut only between cache lines. */
enum { LONG_ROW = 16 };
/* A cut across the rows repeats the work of about this many columns. */
enum { SPLIT_COLUMNS = 4 };
/* A map with more pixels or tiles than this is cut evenly enough into boxes. */
enum { MOST_UNITS = 4096 };

void pk_set_cuts(pk_convolution *plan) {
    const pk_machine *machine = &plan->base.machine;
    pk_cut *cuts = plan->base.cuts;
    int rank = plan->conv->rank;
    plan->base.pixel_cut = 0;
    for (int a = 0; a < PK_BOX_RANK; a++)
        cuts[a] = (pk_cut){1, 0};
    for (int64_t i = 0; i < plan->part_count; i++) {
        const pk_part *part = &plan->parts[i];
        /* Each comb loads the weights for itself, so a cut between combs repeats nothing. */
        plan->base.pixel_cut += plan->combs.count > 1 ? 0 : part->choice.row_cut;
        cuts[PK_CHANNEL].cycles += part->choice.channel_cut * (double)plan->combs.count;
        cuts[PK_CHANNEL].grain = pk_max(cuts[PK_CHANNEL].grain, part->choice.channel_grain);
        for (int a = 0; a < rank; a++) {
            int64_t grain = pk_min(pk_choice_grain(&part->problem, &part->choice, a),
                                   part->problem.axes[a].output);
            cuts[PK_SPACE + a].grain = pk_max(cuts[PK_SPACE + a].grain, grain * part->step[a]);
        }
    }
    /* Inner axes cost a little more to cut, so that outer ones are cut first. A cut on the last
     * axis also splits vectors and cache lines. */
    for (int a = 0; a < rank; a++)
        cuts[PK_SPACE + a].cycles = pk_price(machine, PK_CUT_AXIS, a + 1);
    for (int a = 0; plan->combs.count > 1 && a < rank; a++)
        cuts[PK_SPACE + a].cycles +=
            plan->parts->choice.row_cut * (double)plan->combs.count +
            pk_split_cycles(&plan->base.work, cuts[PK_SPACE + a].grain, plan->dims[PK_SPACE + a]);
    pk_cut *last = &cuts[PK_SPACE + rank - 1];
    int64_t length = plan->base.info.output.shape.dims[PK_SPACE + rank - 1];
    /* A cut should not fall between merged phases, so it follows the longest part's positions. */
    int64_t longest = 0;
    for (const pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        if (pk_range_size(part->phases) > 1 && part->problem.axes[rank - 1].output > longest) {
            longest = part->problem.axes[rank - 1].output;
            last->shift =
                part->origin[rank - 1] - pk_round_down(part->origin[rank - 1], last->grain);
        }
    last->cycles += pk_split_cycles(&plan->base.work, SPLIT_COLUMNS, length);
    if (last->grain == 1 && length >= LONG_ROW * PK_LINE_FLOATS)
        last->grain = PK_LINE_FLOATS;
}

void pk_set_units(pk_convolution *plan) {
    pk_plan *base = &plan->base;
    bool is_plain = plan->part_count == 1 && !plan->conv->transposed &&
                    plan->parts->choice.words.block[PK_BATCH] == 0 &&
                    plan->staging.block[PK_BATCH] == 0 && !base->info.output.channel_block;
    base->units =
        is_plain && plan->parts->choice.units <= MOST_UNITS ? plan->parts->choice.units : 0;
    if (plan->combs.count > 1 && !base->info.output.channel_block)
        base->units = plan->combs.count;
    base->unit_cut = pk_price(&base->machine, PK_CUT_AXIS, plan->conv->rank + 1);
}

/* The most input cells on one axis that any `size` outputs read. */
static int64_t input_extent(const pk_convolution *plan, int a, int64_t size, bool aligned) {
    int64_t extent = 0;
    int64_t limit = 0;
    int64_t lowest = INT64_MAX;
    int64_t highest = INT64_MIN;
    for (int64_t i = 0; i < plan->part_count; i++) {
        const pk_part *part = &plan->parts[i];
        const pk_axis *axis = &part->problem.axes[a];
        int64_t grain = pk_choice_grain(&part->problem, &part->choice, a);
        int64_t positions = pk_ceil_div(size, part->step[a]) + (aligned ? 0 : 2 * (grain - 1));
        positions = pk_min(positions, axis->output);
        extent = pk_max(extent, (positions - 1) * axis->stride + pk_axis_span(axis));
        limit = axis->input;
        int64_t start = -axis->pad_before - pk_floor_div(part->origin[a], part->step[a]);
        lowest = pk_min(lowest, start - (aligned ? 0 : grain - 1));
        highest = pk_max(highest, start);
    }
    /* The phases of a transposed conv start at different cells. */
    if (plan->conv->transposed && plan->part_count > 0)
        extent += highest - lowest + 2;
    return pk_min(extent, limit);
}

double pk_lay_out_as(pk_order order, int rank, const int64_t *sizes, pk_view *view) {
    if (order == PK_AS_GIVEN)
        return 0;
    pk_axis_order axes = (order == PK_PIXELS ? pk_channels_last : pk_channels_first)(rank);
    return pk_lay_out(view, &axes, sizes);
}

/* Lays out a block's staged input, and returns its bytes. With `aligned`, the block starts on the
 * cuts' grains. */
static double lay_out_input(const pk_convolution *plan, const int64_t *block, bool aligned,
                            pk_view *view) {
    int rank = plan->conv->rank;
    *view = plan->operands.input;
    if (plan->staging.input.order == PK_AS_GIVEN)
        return 0;
    int64_t channels = block[PK_CHANNEL] + (aligned ? 0 : 2 * plan->base.cuts[PK_CHANNEL].grain);
    int64_t sizes[PK_BOX_RANK] = {block[PK_BATCH], pk_inputs_for(plan->conv->filters, channels)};
    for (int a = 0; a < rank; a++)
        sizes[PK_SPACE + a] = input_extent(plan, a, block[PK_SPACE + a], aligned);
    int64_t *row = &sizes[PK_SPACE + rank - 1];
    if (plan->staging.input.order == PK_PLANES && pk_pads_rows(plan) &&
        *row >= LONG_ROW * PK_LINE_FLOATS)
        *row = pk_pitch(*row, sizeof(float));
    return pk_lay_out_as(plan->staging.input.order, PK_SPACE + rank, sizes, view);
}

static double lay_out_output(const pk_convolution *plan, const int64_t *block, pk_view *view) {
    *view = plan->operands.output;
    return pk_lay_out_as(plan->staging.output.order, PK_SPACE + plan->conv->rank, block, view);
}

static double block_bytes(const void *plan, const int64_t *block) {
    pk_view unused;
    return lay_out_input(plan, block, true, &unused) + lay_out_output(plan, block, &unused);
}

/* How many of a block's cells follow each other in a dense channels-first tensor. */
static double run_length(const pk_convolution *plan, const int64_t *block) {
    const pk_shape *shape = &plan->base.info.output.shape;
    double run = 1;
    for (int a = shape->rank - 1; a >= PK_SPACE; a--) {
        int64_t tooth = plan->combs.axes[a - PK_SPACE].tooth;
        run *= (double)(tooth ? pk_min(tooth, block[a]) : block[a]);
        if (block[a] < shape->dims[a] || tooth)
            break;
    }
    return run;
}

/* Counts copying that many bytes of an operand, `run` neighbouring cells at a time. A transpose
 * costs double if the channels neither fill a vector nor are a power of two. */
static void count_copy(pk_work *work, pk_order order, const pk_layout *layout, const pk_view *given,
                       double bytes, int64_t channels, double run) {
    int lanes = work->machine->lanes;
    double elements = bytes / (double)pk_view_element(given);
    if (order == PK_PIXELS) /* the pitch's padding is not copied */
        elements *= (double)channels / (double)pk_pitch(channels, pk_view_element(given));
    bool from_pixels = given->strides[PK_CHANNEL] == 1 || given->block;
    bool awkward =
        channels < lanes && channels & (channels - 1) && (order == PK_PIXELS || from_pixels);
    if (!from_pixels && given->strides[layout->shape.rank - 1] != 1)
        pk_count(work, PK_GATHERED_ELEMENT, elements);
    else
        pk_count(
            work, from_pixels == (order == PK_PIXELS) ? PK_COPIED_VECTOR : PK_TRANSPOSED_VECTOR,
            (elements * (double)pk_view_element(given) / sizeof(float) / lanes + elements / run) *
                (awkward ? 2 : 1));
    /* A copy has no arithmetic to hide a large operand's trip to the outer caches behind. */
    double all = (double)pk_shape_size(&layout->shape) * (double)pk_view_element(given);
    if (order != PK_AS_GIVEN && all > (double)work->machine->l2)
        pk_count_traffic(work, PK_WAIT, all, all);
}

static void count_staging(pk_work *work, const pk_convolution *plan, const int64_t *block) {
    const pk_plan_info *info = &plan->base.info;
    double run = run_length(plan, block);
    double blocks = (double)plan->combs.count;
    for (int a = 0; a < info->output.shape.rank; a++)
        blocks *= (double)plan->dims[a] / (double)block[a];
    pk_view unused;
    count_copy(work, plan->staging.input.order, &info->input, &plan->operands.input,
               blocks * lay_out_input(plan, block, true, &unused),
               pk_inputs_for(plan->conv->filters, block[PK_CHANNEL]), run);
    double copies = pk_has_residual(plan) ? 2 : 1;
    count_copy(work, plan->staging.output.order, &info->output, &plan->operands.output,
               copies * blocks * lay_out_output(plan, block, &unused), block[PK_CHANNEL], run);
    pk_count(work, PK_STAGED_BLOCK, blocks);
}

static double staging_cycles(const void *context, const int64_t *block) {
    const pk_convolution *plan = context;
    pk_work work = {&plan->base.machine};
    count_staging(&work, plan, block);
    return pk_cycles(&work);
}

static size_t whole_lines(double bytes) {
    return (size_t)pk_round_up((int64_t)fmin(bytes, 0x1p52), PK_CACHE_LINE);
}

void pk_size_staging(pk_convolution *plan, pk_work *work) {
    pk_staging *staging = &plan->staging;
    const pk_shape *shape = &plan->base.info.output.shape;
    double l2 = (double)plan->base.machine.l2;
    pk_block_rule rule = {shape->rank, plan->dims, .least_pixels = 1};
    for (int a = 0; a < shape->rank; a++)
        rule.grains[a] = a == PK_CHANNEL ? 0 : plan->base.cuts[a].grain;
    for (const pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        rule.least_pixels +=
            (double)part->choice.least_pixels * (double)pk_range_size(part->phases);
    if (staging->input.order == PK_AS_GIVEN && staging->output.order == PK_AS_GIVEN) {
        /* With nothing staged, blocks still let a transposed conv's parts share the cache. */
        rule.room = pk_larger(2 * rule.least_pixels,
                              l2 / 2 / sizeof(float) / (double)plan->conv->out_channels);
        if (plan->part_count + plan->has_holes > 1)
            pk_size_block(&rule, staging->block);
        return;
    }
    rule.footprint = block_bytes;
    rule.cycles = staging_cycles;
    rule.context = plan;
    rule.room = l2 / 4;
    rule.most = PK_MOST_STAGED_BYTES;
    if (plan->conv->groups > 1)
        rule.grains[PK_CHANNEL] =
            pk_round_up(2 * PK_LINE_FLOATS, plan->base.cuts[PK_CHANNEL].grain);
    pk_size_block(&rule, staging->block);
    staging->input.bytes = whole_lines(
        lay_out_input(plan, staging->block, pk_aligns_blocks(plan), &staging->input.view));
    staging->output.bytes =
        whole_lines(lay_out_output(plan, staging->block, &staging->output.view));
    count_staging(work, plan, staging->block);
}
