#include "src/conv/algorithms/shared/cost.h"

void pk_count_cold(pk_work *work, const pk_request *request, double bytes, double cycles) {
    double wait = pk_price(work->machine, PK_COLD_READ, bytes / PK_CACHE_LINE) - cycles;
    if (wait > 0 && (request->cold_weights || bytes > (double)work->machine->l2))
        pk_count(work, request->cold_weights ? PK_COLD_STALL : PK_HEDGE_COLD_STALL, wait);
}

/* Each side of the cut loads all the weights, and has only half the arithmetic to overlap that
 * with. */
double pk_row_cut(const pk_machine *machine, const pk_request *request, double bytes,
                  double cycles) {
    /* The threads read the same weights at about the same time, so all but one find them in L3. */
    double shared = pk_traffic_cycles(machine, bytes, pk_smaller(bytes, (double)machine->l3 / 2));
    double traffic = request->cold_weights ? pk_cold_cycles(machine, bytes)
                                           : pk_price(machine, PK_CUT_WEIGHTS, shared);
    return 2 * pk_overlapped(cycles / 2, traffic) - pk_overlapped(cycles, traffic);
}

void pk_count_tiles(pk_work *work, const pk_kernels *kernels, pk_tile_calls calls, int64_t width,
                    bool paired) {
    int64_t across = pk_ceil_div(width, paired ? kernels->lanes / 2 : kernels->lanes);
    const int *most = paired ? kernels->tile->max_paired_rows : kernels->tile->max_rows;
    double tiles = calls.count * (double)pk_ceil_div(calls.rows, most[across]);
    double sums = calls.count * (double)(calls.rows * across);
    double loads = calls.count * (double)calls.rows + tiles * (double)across;
    double steps = paired ? calls.depth / 2 : calls.depth;
    double multiplies = steps * sums * kernels->tile->time;
    if (pk_price(work->machine, PK_TILE_LATENCY, tiles) >
        pk_price(work->machine, PK_TILE_LOAD, loads))
        pk_count_slower(work, PK_TILE_MULTIPLY, multiplies, PK_TILE_LATENCY, steps * tiles);
    else
        pk_count_slower(work, PK_TILE_MULTIPLY, multiplies, PK_TILE_LOAD, steps * loads);
    pk_count(work, PK_PAIRED_MULTIPLY, paired ? steps * sums : 0);
    pk_count(work, paired ? PK_PAIRED_SUM : PK_TILE_SUM, sums);
    pk_count(work, across == 1 ? PK_NARROW_TILE_START : PK_TILE_START, tiles);
    pk_count(work, PK_TILE_RUN, tiles * calls.runs);
    pk_count(work, PK_TILE_CALL, calls.count);
}

void pk_count_group(pk_work *work, const pk_problem *problem, pk_tile_calls calls, bool may_pair) {
    const pk_filter *filter = problem->filter;
    int64_t last = pk_last_width(filter);
    calls = pk_with_excess(filter, calls);
    pk_count_tiles(work, problem->kernels, calls, last, may_pair && pk_pairs_steps(problem, last));
    calls.count *= (double)(filter->panels_per_bundle - 1);
    if (calls.count > 0)
        pk_count_tiles(work, problem->kernels, calls, filter->panel_width, false);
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

double pk_used_weight_bytes(const pk_problem *problem) {
    double bytes = (double)problem->filter->bytes;
    for (const pk_axis *axis = problem->axes; axis < problem->axes + problem->rank; axis++)
        bytes *= (double)pk_max(1, pk_range_size(pk_used_taps(axis))) / (double)axis->kernel;
    return bytes;
}

double pk_mean_live_taps(const pk_axis *axis) {
    pk_axis_zones zones = pk_axis_zones_of(axis);
    return (zones.kinds[0].taps + zones.kinds[1].taps) / (double)axis->output;
}

double pk_input_pixels(const pk_problem *problem) {
    double pixels = (double)problem->batch;
    for (const pk_axis *axis = problem->axes; axis < problem->axes + problem->rank; axis++)
        pixels *= pk_smaller((double)axis->output * (double)axis->kernel, (double)axis->input);
    return pixels;
}

double pk_activation_bytes(const pk_problem *problem) {
    const pk_filter *filter = problem->filter;
    double per_group = pk_input_pixels(problem) * (double)filter->inputs +
                       (double)pk_problem_pixels(problem) * (double)filter->outputs;
    return per_group * (double)filter->groups * sizeof(float);
}

bool pk_outgrows_caches(const pk_problem *problem) {
    return pk_activation_bytes(problem) > (double)problem->machine->l3;
}
