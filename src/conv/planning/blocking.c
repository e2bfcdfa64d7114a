#include "src/conv/planning/blocking.h"

#include <math.h>

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/running/stage.h"

static const double BLOCK_CYCLES = 500;

void pk_set_cuts(pk_convolution *plan) {
    pk_cut *cuts = plan->base.cuts;
    int rank = plan->conv->rank;
    double row_cut = 0;
    for (int a = 0; a < PK_BOX_RANK; a++)
        cuts[a] = (pk_cut){1, 0};
    for (int64_t i = 0; i < plan->part_count; i++) {
        const pk_part *part = &plan->parts[i];
        row_cut += part->choice.row_cut;
        cuts[PK_CHANNEL].cycles += part->choice.channel_cut;
        cuts[PK_CHANNEL].grain = pk_max(cuts[PK_CHANNEL].grain, part->choice.channel_grain);
        for (int a = 0; a < rank; a++) {
            int64_t grain = pk_min(pk_choice_grain(&part->problem, &part->choice, a),
                                   part->problem.axes[a].output);
            cuts[PK_SPACE + a].grain = pk_max(cuts[PK_SPACE + a].grain, grain * part->step[a]);
        }
    }
    /* Outer axes first; a cut along the row also breaks vectors and cache lines. */
    cuts[PK_BATCH].cycles = row_cut;
    for (int a = 0; a < rank; a++)
        cuts[PK_SPACE + a].cycles = row_cut + 100 * (a + 1);
    pk_cut *last = &cuts[PK_SPACE + rank - 1];
    int64_t length = plan->base.info.output.shape.dims[PK_SPACE + rank - 1];
    /* Merged phases are best not parted: the longest part says where a position starts. */
    int64_t longest = 0;
    for (const pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++)
        if (pk_range_size(part->phases) > 1 && part->problem.axes[rank - 1].output > longest) {
            longest = part->problem.axes[rank - 1].output;
            last->shift =
                part->origin[rank - 1] - pk_round_down(part->origin[rank - 1], last->grain);
        }
    last->cycles += plan->base.info.cycles * 4 / (double)pk_max(length, 16);
    if (last->grain == 1 && length >= 16 * PK_LINE_FLOATS)
        last->grain = PK_LINE_FLOATS;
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

static int64_t input_channels(const pk_convolution *plan, int64_t size, bool aligned) {
    const pk_conv *conv = plan->conv;
    int64_t spread = aligned ? 0 : 2 * plan->base.cuts[PK_CHANNEL].grain;
    int64_t groups = pk_ceil_div(size + spread, conv->out_channels / conv->groups);
    return pk_min(groups, conv->groups) * (conv->in_channels / conv->groups);
}

/* An upper bound on pk_staged_strides's size, in a type that cannot overflow. */
static double staged_floats(pk_order order, int rank, const int64_t *size) {
    double plane = 1;
    for (int a = PK_SPACE; a < rank; a++)
        plane *= (double)size[a];
    plane += order == PK_PLANES ? 2 * PK_LINE_FLOATS : 0;
    int64_t channels = order == PK_PIXELS ? pk_pixel_pitch(size[PK_CHANNEL]) : size[PK_CHANNEL];
    return order == PK_AS_GIVEN ? 0 : plane * (double)channels * (double)size[PK_BATCH];
}

/* With `aligned`, for a block that starts on the cuts' grains. */
static double input_floats(const pk_convolution *plan, const int64_t *block, bool aligned) {
    int rank = plan->conv->rank;
    if (plan->staging.input == PK_AS_GIVEN)
        return 0;
    int64_t size[PK_BOX_RANK] = {block[PK_BATCH], input_channels(plan, block[PK_CHANNEL], aligned)};
    for (int a = 0; a < rank; a++)
        size[PK_SPACE + a] = input_extent(plan, a, block[PK_SPACE + a], aligned);
    return staged_floats(plan->staging.input, PK_SPACE + rank, size);
}

static double output_floats(const pk_convolution *plan, const int64_t *block) {
    return staged_floats(plan->staging.output, PK_SPACE + plan->conv->rank, block);
}

static double block_floats(const pk_convolution *plan, const int64_t *block) {
    return input_floats(plan, block, true) + output_floats(plan, block);
}

static double block_pixels(const pk_convolution *plan, const int64_t *block) {
    return staged_floats(PK_PIXELS, PK_SPACE + plan->conv->rank, block) /
           (double)pk_pixel_pitch(block[PK_CHANNEL]);
}

/* Copying a block, per float: transposes want a vector's worth of both channels and cells. */
static double copy_rate(const pk_convolution *plan, pk_order order, const pk_view *given,
                        int64_t channels, double run) {
    int last = PK_SPACE + plan->conv->rank - 1;
    double lanes = plan->base.kernels->lanes;
    bool from_pixels = given->strides[PK_CHANNEL] == 1 || given->block;
    if (!from_pixels && given->strides[last] != 1)
        return 0.8;
    double rate = from_pixels == (order == PK_PIXELS) ? 1.5 / lanes : 3 / lanes;
    if (channels < plan->base.kernels->lanes && (order == PK_PIXELS || from_pixels))
        rate *= channels & (channels - 1) ? 2 : 1;
    return rate * (1 + lanes / run);
}

/* Cells that follow each other in a dense channels-first tensor. */
static double run_length(const pk_convolution *plan, const int64_t *block) {
    const pk_shape *shape = &plan->base.info.output.shape;
    double run = 1;
    for (int a = shape->rank - 1; a >= PK_SPACE; a--) {
        run *= (double)block[a];
        if (block[a] < shape->dims[a])
            break;
    }
    return run;
}

/* A copy has no arithmetic to hide a large operand's trip to the outer caches behind. */
static double exposed_traffic(pk_order order, const pk_layout *layout) {
    double floats =
        (double)pk_shape_size(&layout->shape) * (double)pk_type_size(layout->type) / sizeof(float);
    return order != PK_AS_GIVEN && floats > (double)pk_l2_floats()
               ? 0.5 * pk_stream_cycles(floats, floats)
               : 0;
}

static double staging_cycles(const pk_convolution *plan, const int64_t *block) {
    const pk_staging *staging = &plan->staging;
    const pk_shape *shape = &plan->base.info.output.shape;
    double run = run_length(plan, block);
    double blocks = 1;
    for (int a = 0; a < shape->rank; a++)
        blocks *= (double)shape->dims[a] / (double)block[a];
    double input = input_floats(plan, block, true) *
                   copy_rate(plan, staging->input, &plan->operands.input,
                             input_channels(plan, block[PK_CHANNEL], true), run);
    double output =
        output_floats(plan, block) * (plan->base.inputs[PK_RESIDUAL].shape.rank ? 2 : 1) *
        copy_rate(plan, staging->output, &plan->operands.output, block[PK_CHANNEL], run);
    return blocks * (input + output + BLOCK_CYCLES) +
           exposed_traffic(staging->input, &plan->base.info.input) +
           exposed_traffic(staging->output, &plan->base.info.output);
}

/* Halves the axis where that costs least; false when every axis is down to its grain. */
static bool shrink(const pk_convolution *plan, int64_t *block, bool keep_pixels) {
    int rank = PK_SPACE + plan->conv->rank;
    int best = -1;
    int64_t best_size = 0;
    double least = INFINITY;
    double floats = block_floats(plan, block);
    for (int a = 0; a < rank; a++) {
        int64_t size = block[a];
        int64_t grain = plan->base.cuts[a].grain;
        if (a == PK_CHANNEL)
            grain = pk_round_up(2 * PK_LINE_FLOATS, grain);
        if (size <= grain || (a == PK_CHANNEL ? plan->conv->groups == 1 : keep_pixels))
            continue;
        block[a] = pk_round_up(pk_ceil_div(size, 2), grain);
        double cycles = staging_cycles(plan, block) * (1 + 0.01 * a);
        /* Where the halo is most of a block, a smaller one only copies it more often. */
        double wanted = floats < PK_MOST_STAGED_FLOATS ? 0.75 * floats : floats;
        if (cycles < least && block_floats(plan, block) < wanted) {
            least = cycles;
            best = a;
            best_size = block[a];
        }
        block[a] = size;
    }
    if (best >= 0)
        block[best] = best_size;
    return best >= 0;
}

static size_t bytes_of(double floats) {
    return (size_t)pk_round_up((int64_t)fmin(floats, 0x1p50), PK_LINE_FLOATS) * sizeof(float);
}

/* With nothing staged, blocks let the parts of a transposed conv share their input in the cache. */
static void block_for_parts(pk_convolution *plan, int64_t least_pixels) {
    const pk_conv *conv = plan->conv;
    const pk_shape *shape = &plan->base.info.output.shape;
    int64_t pixels = pk_max(least_pixels, pk_l2_floats() / 2 / conv->out_channels);
    int64_t *block = plan->staging.block;
    for (int a = shape->rank - 1; a >= 0; a--) {
        block[a] = a == PK_CHANNEL ? shape->dims[a]
                                   : pk_round_up(pk_max(pixels, 1), plan->base.cuts[a].grain);
        pixels /= a == PK_CHANNEL ? 1 : shape->dims[a];
    }
}

double pk_size_staging(pk_convolution *plan) {
    pk_staging *staging = &plan->staging;
    const pk_shape *shape = &plan->base.info.output.shape;
    double least_pixels = 1;
    for (int64_t i = 0; i < plan->part_count; i++) {
        const pk_part *part = &plan->parts[i];
        least_pixels += (double)part->choice.least_pixels * (double)pk_range_size(part->phases);
    }
    if (staging->input == PK_AS_GIVEN && staging->output == PK_AS_GIVEN) {
        if (plan->part_count + plan->has_holes > 1)
            block_for_parts(plan, (int64_t)(2 * least_pixels));
        return 0;
    }
    for (int a = 0; a < shape->rank; a++)
        staging->block[a] = shape->dims[a];
    for (bool shrunk = true; shrunk;) {
        double floats = block_floats(plan, staging->block);
        bool keep_pixels = block_pixels(plan, staging->block) < 1.5 * least_pixels &&
                           floats < PK_MOST_STAGED_FLOATS;
        shrunk = floats > (double)pk_l2_floats() / 4 && shrink(plan, staging->block, keep_pixels);
    }
    staging->input_bytes = bytes_of(input_floats(plan, staging->block, false));
    staging->output_bytes = bytes_of(output_floats(plan, staging->block));
    return staging_cycles(plan, staging->block);
}
