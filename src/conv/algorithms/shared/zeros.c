#include "src/conv/algorithms/shared/zeros.h"

/* Skipping must take at most this share of the time that it replaces, since both the sample and the
 * prices may be off. */
static const double MARGIN = 0.95;

enum { MOST_SAMPLES = 32 };
/* So many vector multiply-adds pay for each sample. */
enum { MULTIPLIES_PER_SAMPLE = 1 << 14 };

int64_t pk_panels_together(const pk_problem *problem, int64_t left) {
    int64_t across = problem->filter->pitch / problem->kernels->lanes;
    int64_t most = pk_min(PK_SKIP_MOST_PANELS, problem->kernels->skip->most_vectors / across);
    return left * across < PK_SKIP_LEAST_VECTORS ? 0 : pk_even_piece(left, most);
}

int64_t pk_skipping_panels(const pk_problem *problem) {
    const pk_filter *filter = problem->filter;
    return filter->skips ? filter->outputs / filter->panel_width : 0;
}

static void count_calls(pk_work *work, const pk_problem *problem, pk_tile_calls calls,
                        int64_t width, double density) {
    int64_t vectors = width / problem->kernels->lanes;
    int rows = pk_skip_rows(vectors);
    double tiles = calls.count * (double)pk_ceil_div(calls.rows, rows);
    double steps = tiles * calls.depth * (rows > 1 ? density * (2 - density) : density);
    double run = calls.runs > 0 ? calls.depth / calls.runs : 0;
    double slices = tiles * calls.runs * (double)pk_ceil_div((int64_t)run, PK_SKIP_MOST_STEPS);
    pk_count_slower(work, PK_TILE_MULTIPLY, steps * (double)(rows * vectors), PK_SKIP_LOAD,
                    steps * (double)(rows + vectors));
    pk_count(work, PK_SKIP_TILE, tiles);
    pk_count(work, PK_SKIP_SLICE, slices);
    pk_count(work, PK_SKIP_HELD, slices * (double)(rows * vectors));
    /* Where one tile has all the rows, its loads wait for the weights no more than a dense one's.
     */
    if (calls.rows > rows)
        pk_count(work, PK_SKIP_WEIGHT_LINE,
                 calls.count * calls.depth * (double)width / PK_LINE_FLOATS *
                     pk_smaller(1, density * (double)calls.rows));
    pk_count(work, PK_TILE_CALL, calls.count);
}

void pk_count_skipping(pk_work *work, const pk_problem *problem, pk_tile_calls calls,
                       double density) {
    const pk_filter *filter = problem->filter;
    int64_t panels = pk_skipping_panels(problem);
    int64_t together = pk_panels_together(problem, panels);
    int64_t rest = filter->outputs - panels * filter->panel_width;
    if (rest > 0)
        pk_count_tiles(work, problem->kernels, calls, rest, pk_pairs_steps(problem, rest));
    calls.count *= (double)panels / (double)together;
    count_calls(work, problem, calls, together * filter->panel_width, density);
}

float pk_break_even(const pk_problem *problem, pk_tile_calls calls, double cycles) {
    float density = 0;
    pk_work work = {problem->machine};
    for (int halving = 0; halving < 7; halving++) {
        float trial = density + 1 / (float)(1 << halving);
        work.cycles[PK_CORE] = 0;
        pk_count_skipping(&work, problem, calls, pk_smaller(trial, 1));
        if (work.cycles[PK_CORE] < MARGIN * cycles)
            density = trial;
    }
    return density;
}

/* Each axis steps by a different irrational share of its size, which spreads the samples evenly. */
static int64_t sample_at(int a, uint32_t sample, pk_range starts) {
    static const uint32_t steps[PK_BOX_RANK] = {0x3C6EF372, 0x9E3779B9, 0x6A09E667,
                                                0xBB67AE85, 0xA54FF53A, 0x510E527F};
    uint64_t share = (uint32_t)(0x80000000U + sample * steps[a]);
    return starts.begin +
           (int64_t)(share * (uint64_t)pk_min(pk_range_size(starts), INT32_MAX) >> 32);
}

bool pk_is_sparse(const pk_problem *problem, const pk_view *input, const pk_box *cells,
                  const pk_box *outputs, float most) {
    int rank = PK_SPACE + problem->rank;
    if (most <= 0 || most > 1 || pk_ranges_size(rank, cells->axes) == 0)
        return most > 1;
    int along = input->strides[PK_CHANNEL] == 1 ? PK_CHANNEL : rank - 1;
    int64_t length = pk_min(PK_SKIP_MOST_STEPS, pk_range_size(cells->axes[along]));
    pk_box starts = *cells;
    starts.axes[along].end -= length - 1;
    double products =
        (double)pk_ranges_size(rank, outputs->axes) * (double)pk_filter_depth(problem->filter);
    uint32_t samples =
        1 + (uint32_t)pk_smaller(MOST_SAMPLES - 1,
                                 products / problem->kernels->lanes / MULTIPLIES_PER_SAMPLE);
    int64_t nonzero = 0;
    for (uint32_t sample = 0; sample < samples; sample++) {
        int64_t offset = 0;
        for (int a = 0; a < rank; a++)
            offset += sample_at(a, sample, starts.axes[a]) * input->strides[a];
        nonzero += problem->kernels->skip->count_nonzero(pk_view_at(input, offset), length);
        if (sample == 2 && nonzero == 3 * length) /* most inputs with no zero yet have none */
            return false;
    }
    return (float)nonzero < most * (float)(samples * length);
}
