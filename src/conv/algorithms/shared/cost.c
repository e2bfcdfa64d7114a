#include "src/conv/algorithms/shared/cost.h"

#include "kernels/broadcast/tile.h"

/* Floats per cycle that one core draws from each level. */
static const double L2_RATE = 12, L3_RATE = 5.5, MEMORY_RATE = 2.5;
static const double COLD_RATE = 1.3;
static const double FMA_LATENCY = 4;

double pk_stream_cycles(double floats, double footprint) {
    /* Other layers and other cores want the shared cache too. */
    double l3 = (double)pk_min((int64_t)pk_cpu()->l3_bytes / 2, 16 << 20) / sizeof(float);
    if (footprint <= 0.75 * (double)pk_l2_floats())
        return floats / L2_RATE;
    double missed = pk_larger(0, 1 - 0.5 * l3 / footprint);
    return floats * ((1 - missed) / L3_RATE + missed / MEMORY_RATE);
}

double pk_cold_cycles(double weights) {
    return weights / (1.2 * COLD_RATE);
}

double pk_cold_penalty(const pk_request *request, double weights, double work) {
    bool may_wait = request->cold_weights || weights > (double)pk_l2_floats();
    double share = request->cold_weights ? 0.3 : 0.12;
    return may_wait ? share * pk_larger(0, weights / COLD_RATE - work) : 0;
}

double pk_row_cut(const pk_request *request, double weights, double work) {
    /* Each side draws all the weights, with half the work to hide them behind. */
    double traffic =
        request->cold_weights ? pk_cold_cycles(weights) : 1.5 * pk_stream_cycles(weights, weights);
    return 2 * pk_overlapped(work / 2, traffic) - pk_overlapped(work, traffic);
}

double pk_tile_cycles(const pk_kernels *kernels, int64_t rows, int64_t width, bool paired,
                      double depth, double runs) {
    int64_t across = pk_ceil_div(width, paired ? kernels->lanes / 2 : kernels->lanes);
    const int *most = paired ? kernels->tile->max_paired_rows : kernels->tile->max_rows;
    double tiles = (double)pk_ceil_div(rows, most[across]);
    double sums = (double)rows * (double)across;
    double loads = (double)rows + tiles * (double)across;
    double step = pk_larger(pk_larger(sums / 2, loads * 0.55), tiles * FMA_LATENCY);
    /* Narrower vectors hide more of a tile's start and end. */
    double exposed = kernels->lanes / 16.0;
    double ends = sums * (paired ? 0.9 : 0.6 * exposed) +
                  tiles * ((across == 1 ? 30 : 14 * exposed) + 2 * runs);
    return step * depth * (paired ? 0.52 : 1) + ends + 80;
}

double pk_group_cycles(const pk_problem *problem, int64_t rows, bool may_pair, double depth,
                       double runs) {
    const pk_filter *filter = problem->filter;
    int64_t last = pk_last_width(filter);
    double cycles = pk_tile_cycles(problem->kernels, rows, last,
                                   may_pair && pk_pairs_steps(problem, last), depth, runs);
    if (filter->panels_per_bundle > 1)
        cycles += (double)(filter->panels_per_bundle - 1) *
                  pk_tile_cycles(problem->kernels, rows, filter->panel_width, false, depth, runs);
    return cycles;
}

pk_axis_zones pk_axis_zones_of(const pk_axis *axis) {
    pk_axis_zones zones = {0};
    for (int64_t output = 0; output < axis->output;) {
        pk_region region = pk_axis_region_from(axis, output);
        double outputs = (double)pk_range_size(region.outputs);
        double taps = outputs * (double)pk_range_size(region.taps);
        zones.kinds[1] = (struct pk_regions){
            zones.kinds[1].count + 1, zones.kinds[1].outputs + outputs, zones.kinds[1].taps + taps};
        if (outputs > zones.kinds[0].outputs)
            zones.kinds[0] = (struct pk_regions){1, outputs, taps};
        output = region.outputs.end;
    }
    zones.kinds[1].count -= 1;
    zones.kinds[1].outputs -= zones.kinds[0].outputs;
    zones.kinds[1].taps -= zones.kinds[0].taps;
    return zones;
}

double pk_mean_live_taps(const pk_axis *axis) {
    pk_axis_zones zones = pk_axis_zones_of(axis);
    return (zones.kinds[0].taps + zones.kinds[1].taps) / (double)axis->output;
}

double pk_input_pixels(const pk_problem *problem) {
    double pixels = (double)problem->batch;
    for (int a = 0; a < problem->rank; a++) {
        const pk_axis *axis = &problem->axes[a];
        double read = (double)axis->output * (double)axis->kernel;
        pixels *= read < (double)axis->input ? read : (double)axis->input;
    }
    return pixels;
}

bool pk_outgrows_caches(const pk_problem *problem) {
    const pk_filter *filter = problem->filter;
    double per_group = pk_input_pixels(problem) * (double)filter->inputs +
                       (double)pk_problem_pixels(problem) * (double)filter->outputs;
    return per_group * (double)filter->groups * sizeof(float) > (double)pk_cpu()->l3_bytes / 2;
}

void pk_block_of_rows(const pk_problem *problem, int64_t pixels, int64_t *block) {
    for (int a = problem->rank - 1; a >= 0; a--) {
        block[PK_SPACE + a] = pk_even_piece(problem->axes[a].output, pk_max(pixels, 1));
        pixels /= problem->axes[a].output;
    }
    block[PK_CHANNEL] = pk_filter_channels(problem->filter);
    block[PK_BATCH] = pk_even_piece(problem->batch, pk_max(pixels, 1));
}
