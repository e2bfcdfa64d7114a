/* The coefficients are least-squares fits to some thousands of random layers, tiles and blockings.
 */
#include "src/conv/algorithms/winograd/estimate.h"

#include <math.h>

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/winograd/form.h"

enum { MOST_TILES = 256, PASS_CHANNELS = 64, MOST_SPARSE_CHANNELS = 128 };

static const double CALL_CYCLES = 100, STRIP_CYCLES = 140, LINE_CYCLES = 6, LEAP_CYCLES = 30,
                    SHARED_PIXEL_CYCLES = 200, JUDGED_TILE_CYCLES = 500, PIXEL_CYCLES = 15,
                    SWITCH_CYCLES = 200;

/* The share of zeros after a ReLU, and in a sparse input.
 */
static const double USUAL_ZEROS = 0.5, MOST_ZEROS = 0.95;

/* A candidate's sizes, for one bundle of groups. */
typedef struct {
    const pk_tile_rates *rates;
    const pk_tile_counts *counts;
    double bundles, panels;
    double inputs, panel; /* floats per tile: transformed inputs, and one panel's products */
    double weights;       /* floats */
    double multiply;      /* cycles per tile, when all is in the cache */
    double calls;         /* of the kernel, per block */
} sizes;

pk_tile_rates pk_tile_rates_of(const pk_problem *problem, const pk_request *request) {
    const pk_kernels *kernels = problem->kernels;
    double step =
        pk_group_cycles(problem, 240, true, 2, 1) - pk_group_cycles(problem, 240, true, 1, 1);
    int64_t vectors = pk_ceil_div(pk_form_width(problem->filter), kernels->lanes);
    const pk_filter *filter = problem->filter;
    double direct =
        step / 240 * (double)(filter->groups * filter->inputs) * (double)pk_problem_pixels(problem);
    for (int a = 0; a < problem->rank; a++)
        direct *= pk_mean_live_taps(&problem->axes[a]);
    return (pk_tile_rates){problem, request, step / 240, direct, kernels->tile->max_rows[vectors]};
}

static sizes size_up(const pk_tile_rates *rates, const pk_tile_counts *counts,
                     const pk_winograd_setup *setup) {
    const pk_filter *filter = rates->problem->filter;
    double bundle = (double)setup->bundle;
    double depth = counts->products * (double)filter->inputs;
    double chunks = (double)pk_ceil_div((int64_t)counts->segments * filter->inputs, setup->chunk);
    double panels = bundle * (double)pk_form_panels(filter);
    double calls = counts->points * chunks * panels;
    bool paired = pk_pairs_steps(rates->problem, pk_form_width(filter));
    double ending = rates->problem->kernels->lanes / rates->rows + (paired ? 2 : 0);
    /* The shortest sums do not hide their stores. */
    double exposed = pk_larger(0, 1 - counts->segments * (double)filter->inputs / 16);
    ending +=
        4 * exposed * (double)pk_ceil_div(pk_form_width(filter), rates->problem->kernels->lanes);
    return (sizes){.rates = rates,
                   .counts = counts,
                   .bundles = (double)filter->groups / bundle,
                   .panels = panels,
                   .inputs = counts->points * counts->segments * bundle * (double)filter->inputs,
                   .panel = counts->points * (double)pk_form_width(filter),
                   .weights = depth * panels * (double)filter->pitch,
                   .multiply = bundle * rates->step * depth + calls * ending,
                   .calls = calls};
}

/* A dilated strip leaps along the row, which outruns the prefetchers and then crowds L1's sets. */
static double leap_cycles(const sizes *size) {
    const pk_problem *problem = size->rates->problem;
    double leap =
        (double)(problem->axes[problem->rank - 1].dilation - 1) * (double)problem->filter->inputs;
    return size->counts->row_points > 1
               ? LEAP_CYCLES * pk_smaller(1, leap / 768) * (double)pk_problem_pixels(problem)
               : 0;
}

static double transform_cycles(const sizes *size, int64_t bundle) {
    const pk_filter *filter = size->rates->problem->filter;
    const pk_tile_counts *counts = size->counts;
    int64_t lanes = size->rates->problem->kernels->lanes;
    int64_t inputs = bundle * filter->inputs;
    int64_t outputs = bundle * filter->outputs;
    double forward = counts->forward * (inputs % lanes ? 1.7 : 1.2) + (double)lanes / 8;
    forward *= 0.25 + 0.75 / counts->joined;
    double back = counts->back * 1.6 + (outputs % lanes ? 2 : 0.2);
    double per_point = counts->segments * forward * (double)pk_ceil_div(inputs, lanes) +
                       back * (double)pk_ceil_div(outputs, lanes) +
                       (counts->segments + 1) * LINE_CYCLES / counts->row_points;
    /* Narrow segments lie close, so their stores are misaligned and overlap. */
    per_point += 2 * inputs < lanes ? 3.3 * (counts->segments - 1) / counts->joined : 0;
    return size->bundles * counts->tiles * counts->points * per_point + leap_cycles(size);
}

/* The guard's work when that share of the inputs are zeros. It reads a pixel's channels until a few
 * are not zeros, and judges a whole tile if one of its witnesses has none. */
static double guard_cycles(const sizes *size, double zeros) {
    const pk_problem *problem = size->rates->problem;
    const pk_filter *filter = problem->filter;
    const pk_tile_counts *counts = size->counts;
    int64_t lanes = problem->kernels->lanes;
    int64_t pitch = pk_set_pitch(problem);
    double inputs = (double)filter->inputs;
    double pixel = PIXEL_CYCLES + pk_smaller(inputs, 3 / (1 - zeros)) * (double)(pitch / lanes);
    double witnesses = counts->tile / (double)filter->taps;
    double failing = inputs > MOST_SPARSE_CHANNELS ? 0 : (1 + witnesses) * pow(zeros, inputs);
    double maxima = 2 * (double)(filter->taps * pk_ceil_div(filter->inputs, lanes));
    double judged = JUDGED_TILE_CYCLES + counts->tile * (PIXEL_CYCLES + maxima + pixel);
    double sets = (double)(filter->groups * pk_ceil_div(filter->outputs, pitch));
    return counts->tiles * sets * (witnesses * pixel + pk_smaller(1, failing) * judged);
}

/* The products, the traffic and the bookkeeping, in blocks of at most `tiles`. */
static double blocked_cycles(const sizes *size, double tiles, double panels) {
    const pk_tile_counts *counts = size->counts;
    double l2 = (double)pk_l2_floats();
    double blocks = (double)(int64_t)((counts->tiles + tiles - 1) / tiles);
    double rows = counts->tiles / blocks;
    double passes = (double)(int64_t)((size->panels + panels - 1) / panels);
    double inputs = rows * size->inputs;
    double products = rows * size->panel * panels;
    double scratch = passes == 1 ? pk_larger(inputs, products) : inputs + products;
    /* What does not stay in L2 is written out and read back, the inputs once per pass. */
    double spilled = pk_smaller(1, pk_larger(0, (scratch / l2 - 0.45) / 0.9));
    double stalls = spilled * (1 + scratch / l2 / 12) * passes * (0.1 * inputs + 0.15 * products);
    double weights = pk_larger(size->weights * size->bundles, l2);
    bool resident = scratch + size->weights < 0.7 * l2 && (blocks > 1 || size->bundles == 1);
    double traffic = resident ? 0 : pk_stream_cycles(size->weights, weights);
    double multiply =
        size->multiply * pk_larger(rows, 0.6 * size->rates->rows) + size->calls * CALL_CYCLES;
    double strips = rows / counts->strip + 1;
    return blocks * size->bundles *
           (pk_overlapped(multiply, traffic) + stalls +
            strips * (1 + counts->segments + passes) * STRIP_CYCLES);
}

/* Tries blocks from two register tiles up, each with a few panels at a time and with more. */
static double choose_blocking(const sizes *size, pk_winograd_setup *setup) {
    const pk_filter *filter = size->rates->problem->filter;
    int64_t rows = (int64_t)size->rates->rows;
    int64_t all = (int64_t)size->panels;
    int64_t few = pk_even_piece(all, pk_max(1, PASS_CHANNELS / filter->pitch));
    double least = INFINITY;
    double tiles = 0;
    for (int64_t most = 2 * rows; most <= MOST_TILES && tiles < size->counts->tiles;
         most += pk_round_up(most / 3, rows)) {
        tiles = pk_smaller((double)most, size->counts->tiles);
        for (int64_t panels = few, previous = 0; previous < all; panels = pk_min(all, 4 * panels)) {
            double cycles = blocked_cycles(size, tiles, (double)panels);
            if (cycles < least && tiles * (size->inputs + size->panel * (double)panels) <
                                      (double)size->rates->request->scratch_room / sizeof(float)) {
                least = cycles;
                setup->tiles = (int64_t)tiles;
                setup->panels = panels;
            }
            previous = panels;
        }
    }
    setup->in_place = setup->panels == all;
    setup->prefetches = size->weights * size->bundles > 0.3 * (double)pk_l2_floats();
    return least;
}

bool pk_estimate(const pk_tile_rates *rates, const pk_tile_counts *counts, double bound,
                 pk_choice *choice) {
    pk_winograd_setup *setup = &choice->winograd;
    sizes size = size_up(rates, counts, setup);
    double weights = size.weights * size.bundles;
    double transforms = transform_cycles(&size, setup->bundle);
    double least = (counts->tiles * size.multiply + size.calls * CALL_CYCLES) * size.bundles;
    double cold = pk_cold_penalty(rates->request, weights, least);
    /* No hedge makes up for being slower than direct when the weights are cold. */
    double waiting = pk_cold_cycles(weights) + transforms;
    double packed = (double)rates->problem->filter->bytes / sizeof(float);
    if (packed > (double)pk_l2_floats() / 2 &&
        waiting > 1.1 * pk_larger(rates->direct, pk_cold_cycles(packed)))
        cold = pk_larger(cold, waiting - transforms - least);
    if (transforms + least + cold >= bound)
        return false;
    choice->cycles = transforms + cold + choose_blocking(&size, setup);
    const pk_filter *filter = rates->problem->filter;
    setup->avoids_sparse = choice->cycles + guard_cycles(&size, MOST_ZEROS) > 0.8 * rates->direct;
    /* Three channels are an image's, and not a ReLU's. */
    choice->cycles += guard_cycles(&size, filter->inputs == 3 ? 0 : USUAL_ZEROS);
    /* A hedge against inputs that switch between the two ways from tile to tile. */
    choice->cycles += setup->avoids_sparse ? SWITCH_CYCLES * counts->tiles * size.bundles : 0;
    choice->least_pixels = (int64_t)((double)setup->tiles * counts->tile);
    choice->row_cut = pk_row_cut(rates->request, weights, least);
    /* Both sides transform all of the input, and the prefetchers pull each pixel's outputs from
     * side to side. */
    double inputs = counts->segments * (double)filter->inputs;
    double repeated = filter->groups > 1 ? 0 : inputs / (inputs + (double)filter->outputs);
    choice->channel_cut = 1.2 * repeated * transforms +
                          SHARED_PIXEL_CYCLES * (double)pk_problem_pixels(rates->problem);
    return choice->cycles < bound;
}
