#include "src/conv/algorithms/winograd/estimate.h"

#include <math.h>

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/winograd/form.h"

enum { MOST_TILES = 256, PASS_CHANNELS = 64, MOST_SPARSE_CHANNELS = 128, IMAGE_CHANNELS = 3 };
/* Sums shorter than this do not hide their stores. */
enum { SHORT_SUM = 16 };
/* A dilation that puts so many floats between a tile's pixels is past the prefetchers' reach. */
enum { FAR_FLOATS = 768 };
/* The guard's screen reads a witness pixel's channels until it has found about so many that are
 * not 0. */
enum { WITNESS_CHANNELS = 3 };

/* Storing a transformed weight to L2 takes as long as summing this many of its terms. */
static const double STORE_TERMS = 2;
/* A spilled input that is read in pieces takes this many times as long. */
static const double SCATTERED_READS = 3;
/* The share of zeros after a ReLU, and in a sparse input. */
static const double USUAL_ZEROS = 0.5, MOST_ZEROS = 0.95;
/* A register tile with few rows takes as long as one that is this full. */
static const double LEAST_FILL = 0.6;
/* The share of a segment's input transform that is left when it shares a vector with others. */
static const double JOINED_SHARE = 0.25;
/* The share of L2 past which the weights are prefetched. */
static const double PREFETCHED_SHARE = 0.3;
/* Two shares of a direct algorithm's time. If Winograd would take more than the first on a
 * sparse input, it computes sparse tiles directly. If it would take more than the second with cold
 * weights, the whole wait for them is counted. */
static const double SPARSE_SHARE = 0.8, COLD_SHARE = 1.1;

/* A candidate's sizes, for one bundle of groups. */
typedef struct {
    const pk_tile_rates *rates;
    const pk_tile_counts *counts;
    double bundles, panels;
    double inputs, panel; /* floats per tile: transformed inputs, and one panel's products */
    double weight_bytes;  /* that a block reads: transformed, or else packed */
    double portion_bytes; /* of unstored weights, or 0 */
    double mixes;         /* terms of their transform, for one block */
    double multiplies;    /* per tile */
    double calls;         /* of the kernel, per block */
    double exposed;       /* stores of one tile in one call that nothing hides */
    double chains;        /* that end, for each multiply-add */
    bool paired;
} sizes;

pk_tile_rates pk_tile_rates_of(const pk_problem *problem, const pk_request *request) {
    enum { ROWS = 240 }; /* a multiple of the usual register tiles' rows */
    const pk_filter *filter = problem->filter;
    pk_work step = {problem->machine};
    pk_count_group(&step, problem, (pk_tile_calls){1, ROWS, 0, 1}, true);
    double ends = pk_cycles(&step);
    pk_count_group(&step, problem, (pk_tile_calls){1, ROWS, 1, 1}, true);
    double cycles = (pk_cycles(&step) - 2 * ends) / ROWS;
    double direct =
        cycles * (double)(filter->groups * filter->inputs) * (double)pk_problem_pixels(problem);
    for (int a = 0; a < problem->rank; a++)
        direct *= pk_mean_live_taps(&problem->axes[a]);
    int64_t vectors = pk_ceil_div(pk_form_width(filter), problem->kernels->lanes);
    return (pk_tile_rates){problem, request,
                           cycles / pk_price(problem->machine, PK_TILE_MULTIPLY, 1), direct,
                           problem->kernels->tile->max_rows[vectors]};
}

static sizes size_up(const pk_tile_rates *rates, const pk_tile_counts *counts,
                     const pk_winograd_setup *setup) {
    const pk_filter *filter = rates->problem->filter;
    double bundle = (double)setup->bundle;
    double depth = counts->products * (double)filter->inputs;
    double chunks = (double)pk_ceil_div((int64_t)counts->segments * filter->inputs, setup->chunk);
    double panels = bundle * (double)filter->panels_per_bundle;
    double row_bytes = (double)filter->pitch * sizeof(float);
    double unstored = setup->is_unstored;
    if (setup->is_unstored)
        chunks = counts->segments * (double)pk_ceil_div(filter->inputs, setup->chunk);
    double vectors = (double)pk_ceil_div(pk_form_width(filter), rates->problem->kernels->lanes);
    return (sizes){.rates = rates,
                   .counts = counts,
                   .bundles = (double)filter->groups / bundle,
                   .panels = panels,
                   .inputs = counts->points * counts->segments * bundle * (double)filter->inputs,
                   .panel = counts->points * (double)pk_form_width(filter),
                   .weight_bytes = (setup->is_unstored ? (double)pk_filter_depth(filter) : depth) *
                                   panels * row_bytes,
                   .portion_bytes = unstored * counts->points * (double)setup->chunk * row_bytes,
                   .mixes = unstored * depth * panels * vectors * (counts->mixes + STORE_TERMS),
                   .multiplies = bundle * rates->step * depth,
                   .calls = counts->points * chunks * panels,
                   .exposed = vectors * pk_larger(0, 1 - counts->segments * (double)filter->inputs /
                                                             SHORT_SUM),
                   .chains = setup->chain ? 1 / (double)setup->chain : 0,
                   .paired = pk_pairs_steps(rates->problem, pk_form_width(filter))};
}

/* Counts the input and output transforms of every tile. */
static void count_transforms(pk_work *work, const sizes *size, int64_t bundle) {
    const pk_problem *problem = size->rates->problem;
    const pk_tile_counts *counts = size->counts;
    int64_t lanes = problem->kernels->lanes;
    int64_t inputs = bundle * problem->filter->inputs;
    int64_t outputs = bundle * problem->filter->outputs;
    double points = size->bundles * counts->tiles * counts->points;
    double forward = points * counts->segments * (double)pk_ceil_div(inputs, lanes) *
                     (JOINED_SHARE + (1 - JOINED_SHARE) / counts->joined);
    double back = points * (double)pk_ceil_div(outputs, lanes);
    pk_count(work, inputs % lanes ? PK_FORWARD_PARTIAL_TERM : PK_FORWARD_TERM,
             forward * counts->forward);
    pk_count(work, PK_FORWARD_VECTOR, forward);
    pk_count(work, PK_INVERSE_TERM, back * counts->back);
    pk_count(work, outputs % lanes ? PK_INVERSE_PARTIAL_VECTOR : PK_INVERSE_VECTOR, back);
    pk_count(work, PK_TRANSFORM_LINE, points * (counts->segments + 1) / counts->row_points);
    /* Narrow segments lie close, so their stores are misaligned and overlap. */
    if (2 * inputs < lanes)
        pk_count(work, PK_OVERLAPPING_STORE, points * (counts->segments - 1) / counts->joined);
    double gap =
        (double)(problem->axes[problem->rank - 1].dilation - 1) * (double)problem->filter->inputs;
    if (counts->row_points > 1)
        pk_count(work, PK_DILATED_PIXEL,
                 pk_smaller(1, gap / FAR_FLOATS) * (double)pk_problem_pixels(problem));
}

/* Counts the guard's work when that share of the inputs are zeros. A tile needs the whole test
 * when one of its witness pixels, which guard.h describes, is all zeros. */
static void count_guard(pk_work *work, const sizes *size, double zeros) {
    const pk_problem *problem = size->rates->problem;
    const pk_filter *filter = problem->filter;
    const pk_tile_counts *counts = size->counts;
    int64_t lanes = problem->kernels->lanes;
    if (filter->is_exact)
        return;
    int64_t pitch = pk_set_pitch(problem);
    double inputs = (double)filter->inputs;
    double tiles = counts->tiles * (double)(filter->groups * pk_ceil_div(filter->outputs, pitch));
    double witnesses = counts->tile / (double)filter->taps;
    double failing = inputs > MOST_SPARSE_CHANNELS ? 0 : (1 + witnesses) * pow(zeros, inputs);
    double judged = tiles * pk_smaller(1, failing);
    double windows = judged * counts->tile;
    double weighed =
        pk_smaller(inputs, WITNESS_CHANNELS / (1 - zeros)) * (double)pitch / (double)lanes;
    /* A window's maxima load and compare each of its vectors. */
    double maxima = 2 * (double)(filter->taps * pk_ceil_div(filter->inputs, lanes));
    pk_count(work, PK_SCREENED_PIXEL, tiles * witnesses);
    pk_count(work, PK_SCREENED_VECTOR, tiles * witnesses * weighed);
    pk_count(work, PK_HEDGE_JUDGED_TILE, judged);
    pk_count(work, PK_HEDGE_JUDGED_WINDOW, windows);
    pk_count(work, PK_HEDGE_JUDGED_VECTOR, windows * (weighed + maxima));
}

/* Counts the GEMMs of that many blocks of `rows` tiles, in each bundle. */
static void count_products(pk_work *work, const sizes *size, double blocks, double rows) {
    double calls = blocks * size->bundles * size->calls;
    double multiplies = blocks * size->bundles * rows * size->multiplies;
    pk_count(work, PK_WINOGRAD_MULTIPLY, multiplies);
    pk_count(work, PK_WINOGRAD_CHAIN_END, multiplies * size->chains);
    pk_count(work, PK_WINOGRAD_TILE_END, calls * rows / size->rates->rows);
    pk_count(work, PK_WINOGRAD_PAIRED_END, size->paired ? calls * rows : 0);
    pk_count(work, PK_WINOGRAD_EXPOSED_STORE, calls * rows * size->exposed);
    pk_count(work, PK_WINOGRAD_CALL, calls);
    pk_count(work, PK_WEIGHT_TERM, blocks * size->bundles * size->mixes);
}

/* Counts the products, the traffic and the bookkeeping, in blocks of at most `tiles` whose passes
 * take `panels` each. */
static void count_blocks(pk_work *work, const sizes *size, double tiles, double panels) {
    const pk_tile_counts *counts = size->counts;
    const pk_machine *machine = work->machine;
    double blocks = (double)(int64_t)((counts->tiles + tiles - 1) / tiles);
    double rows = counts->tiles / blocks;
    double passes = (double)(int64_t)((size->panels + panels - 1) / panels);
    count_products(work, size, blocks, pk_larger(rows, LEAST_FILL * size->rates->rows));
    double inputs = rows * size->inputs;
    double products = rows * size->panel * panels;
    double scratch = (passes == 1 && size->portion_bytes == 0 ? pk_larger(inputs, products)
                                                              : inputs + products) *
                         sizeof(float) +
                     size->portion_bytes;
    bool resident =
        pk_stays_in_l2(machine, scratch + size->weight_bytes) && (blocks > 1 || size->bundles == 1);
    blocks *= size->bundles;
    if (!resident)
        pk_count_traffic(work, PK_FETCH, blocks * size->weight_bytes,
                         pk_larger(size->weight_bytes * size->bundles, (double)machine->l2));
    /* What does not stay in L2 is written out and read back, the inputs once per pass. */
    double spilled = blocks * passes * pk_spilled_share(machine, scratch);
    /* Unstored weights read the inputs for each panel, in short pieces. */
    double reads = size->portion_bytes > 0 ? size->panels / passes * SCATTERED_READS : 1;
    pk_count(work, PK_SPILLED_INPUT, spilled * inputs * reads);
    pk_count(work, PK_SPILLED_PRODUCT, spilled * products);
    pk_count(work, PK_TILE_LINE,
             blocks * (rows / counts->line + 1) * (1 + counts->segments + passes));
}

/* Resets only the cycles of a work whose item counts will not be read, which is quicker than
 * clearing it. */
static pk_work *trial_on(pk_work *work) {
    for (int kind = 0; kind < PK_ITEM_KINDS; kind++)
        work->cycles[kind] = 0;
    return work;
}

/* Tries blocks from two register tiles up, each with a few panels at a time and with more. Returns
 * the best one's cycles. */
static double choose_blocking(const sizes *size, pk_winograd_setup *setup, pk_work *scrap) {
    const pk_filter *filter = size->rates->problem->filter;
    int64_t rows = (int64_t)size->rates->rows;
    int64_t all = (int64_t)size->panels;
    int64_t few = pk_even_piece(all, pk_max(1, PASS_CHANNELS / filter->pitch));
    double room = (double)size->rates->request->scratch_room / sizeof(float);
    double least = INFINITY;
    double tiles = 0;
    for (int64_t most = 2 * rows; most <= MOST_TILES && tiles < size->counts->tiles;
         most += pk_round_up(most / 3, rows)) {
        tiles = pk_smaller((double)most, size->counts->tiles);
        for (int64_t panels = few, previous = 0; previous < all; panels = pk_min(all, 4 * panels)) {
            count_blocks(trial_on(scrap), size, tiles, (double)panels);
            if (pk_cycles(scrap) < least &&
                tiles * (size->inputs + size->panel * (double)panels) < room) {
                least = pk_cycles(scrap);
                setup->tiles = (int64_t)tiles;
                setup->panels = panels;
            }
            previous = panels;
        }
    }
    setup->in_place = setup->panels == all && !setup->is_unstored;
    setup->prefetches =
        size->weight_bytes * size->bundles > PREFETCHED_SHARE * (double)scrap->machine->l2;
    return least;
}

/* Counts waiting for weights from memory. The transformed ones are larger than the packed ones, and
 * the wait for them could make Winograd slower than a direct algorithm. */
static void count_cold(pk_work *work, const sizes *size, double transforms, double products) {
    const pk_machine *machine = work->machine;
    double bytes = size->weight_bytes * size->bundles;
    if (size->rates->request->saves_memory && size->portion_bytes == 0)
        pk_count(work, PK_HEDGE_STORED_LINE, bytes / PK_CACHE_LINE);
    double packed = (double)size->rates->problem->filter->bytes;
    double before = work->cycles[PK_WAIT];
    pk_count_cold(work, size->rates->request, bytes, products);
    double wait = pk_cold_cycles(machine, bytes);
    double direct = pk_larger(size->rates->direct, pk_cold_cycles(machine, packed));
    if (packed > (double)machine->l2 / 2 && wait + transforms > COLD_SHARE * direct)
        pk_count(work, PK_HEDGE_COLD_FORM,
                 pk_larger(0, wait - products - (work->cycles[PK_WAIT] - before)));
}

bool pk_estimate(const pk_tile_rates *rates, const pk_tile_counts *counts, double bound,
                 pk_choice *choice, pk_work *work) {
    const pk_problem *problem = rates->problem;
    const pk_filter *filter = problem->filter;
    pk_winograd_setup *setup = &choice->winograd;
    sizes size = size_up(rates, counts, setup);
    count_products(trial_on(work), &size, 1, counts->tiles);
    double products = pk_cycles(work); /* no blocking does better */
    count_transforms(work, &size, setup->bundle);
    double transforms = pk_cycles(work) - products;
    count_cold(work, &size, transforms, products);
    double fixed = pk_cycles(work) - products;
    if (fixed + products >= bound)
        return false;
    double unguarded = fixed + choose_blocking(&size, setup, work);
    if (unguarded >= bound)
        return false;
    count_guard(trial_on(work), &size, MOST_ZEROS);
    bool avoids_sparse =
        !filter->is_exact && unguarded + pk_cycles(work) > SPARSE_SHARE * rates->direct;
    setup->most_density = avoids_sparse ? PK_SPARSE_DENSITY : 0;

    *work = (pk_work){problem->machine};
    count_transforms(work, &size, setup->bundle);
    count_cold(work, &size, transforms, products);
    count_blocks(work, &size, (double)setup->tiles, (double)setup->panels);
    count_guard(work, &size, filter->inputs == IMAGE_CHANNELS ? 0 : USUAL_ZEROS);
    pk_count(work, PK_HEDGE_SPARSE_SWITCH, avoids_sparse ? counts->tiles * size.bundles : 0);
    choice->least_pixels = (int64_t)((double)setup->tiles * counts->tile);
    choice->units = (int64_t)counts->tiles;
    choice->row_cut =
        pk_row_cut(problem->machine, rates->request, size.weight_bytes * size.bundles, products) +
        pk_price(problem->machine, PK_WINOGRAD_CALL, size.calls * size.bundles) +
        pk_price(problem->machine, PK_WEIGHT_TERM, size.mixes * size.bundles);
    /* Both sides of a cut between channels transform all of the input, and the prefetchers pull
     * each pixel's outputs from one core to the other. */
    double inputs = counts->segments * (double)filter->inputs;
    double repeated = filter->groups > 1 ? 0 : inputs / (inputs + (double)filter->outputs);
    choice->channel_cut =
        pk_price(problem->machine, PK_CUT_TRANSFORM, repeated * transforms) +
        pk_price(problem->machine, PK_CUT_PIXEL, (double)pk_problem_pixels(problem));
    choice->cycles = pk_cycles(work);
    return choice->cycles < bound;
}
