/* The relative error is about growth * ROUNDING * sqrt(roundings in a row). */
#include "src/conv/algorithms/winograd/estimate.h"

#include <math.h>

enum { MOST_CHUNK = 512, LEAST_CHUNK = 16, FORCED_CHAIN = 8 };

/* What each addition of a chain adds to the error of its sum, in the root mean square. */
static const double ROUNDING = 1.7e-8;

/* The three transforms round as much as this many additions. */
static const double TRANSFORM_ROUNDINGS = 14;

/* The guard's promise, and its margin: the worst error among many is 6 times their root mean
 * square, and a window's largest magnitude is about twice its ordinary one. */
static const double LOCAL_BOUND = 1e-3, LOCAL_MARGIN = 12;

/* The promise is 1e-5 of the outputs' norm, which under a wave varies from the expected one by
 * 0.6 / sqrt(channels), so the margin is three times that. Where outputs cancel it is 1e-6 of the
 * sum of the terms' magnitudes, and that is 0.72 * sqrt(terms) times the size of a sum that does
 * not cancel. */
static double most_error(const pk_filter *filter) {
    double relative = 1e-5 / (1 + 3 * 0.6 / sqrt((double)pk_filter_channels(filter)));
    return fmin(relative, 1e-6 * 0.72 * sqrt((double)pk_filter_depth(filter)));
}

/* Where the input channels are equal, a sum over them grows with the filter's coherence, and so do
 * its errors, even if the taps then cancel. A wave's mean magnitude is 0.9 of its root mean square.
 *
 * Two parts of the coherence count more than once, by measured factors. Between that of noise and
 * that of a flat kernel, the segments join the same sums, and smooth taps add up in their
 * transform. Beyond that, a few taps hold the weight, and may be the corners, which grow most. */
static double most_coherent_error(const pk_filter *filter, double segments) {
    double taps = (double)filter->taps;
    double square = filter->coherence * filter->coherence;
    double flat = fmin(square, 1 / taps) - 1 / (0.64 * (double)pk_filter_depth(filter));
    double flat_gain = segments * pow(fmax(1, taps / segments / 4), 0.45);
    double peak_gain = pow(1.5, filter->rank - 1);
    square += (flat_gain - 1) * fmax(0, flat) + (peak_gain - 1) * fmax(0, square - 1 / taps);
    return square > 0 ? fmin(most_error(filter), 1e-6 * 0.9 / sqrt(square)) : most_error(filter);
}

static double roundings(int64_t depth, int64_t chunk) {
    int64_t chunks = pk_ceil_div(depth, chunk);
    return TRANSFORM_ROUNDINGS + (double)(pk_ceil_div(depth, chunks) + chunks - 1);
}

/* The longest chunk with at most that many roundings; 0 if there is none. */
static int64_t longest_chunk(int64_t depth, double most) {
    int64_t chunk = (int64_t)fmin(MOST_CHUNK, most - TRANSFORM_ROUNDINGS) & -2;
    while (chunk >= LEAST_CHUNK && roundings(depth, chunk) > most)
        chunk -= pk_max(2, chunk / 32 * 2);
    return chunk >= LEAST_CHUNK ? chunk : 0;
}

static void set_risk(double count, pk_winograd_setup *setup) {
    double error = LOCAL_MARGIN * ROUNDING / LOCAL_BOUND;
    setup->risk = (float)(error * error * count);
}

static double most_roundings(double error, const pk_tile_counts *counts) {
    double most = error / ROUNDING / counts->growth;
    return most * most;
}

bool pk_bound_unstored_error(const pk_filter *filter, const pk_tile_counts *counts,
                             pk_winograd_setup *setup) {
    /* On each of two axes, the float32 transform rounds a factor, a product and a sum. */
    enum { WEIGHT_ROUNDINGS = 6 };
    int64_t chunks = (int64_t)counts->segments * pk_ceil_div(filter->inputs, setup->chunk);
    double count = TRANSFORM_ROUNDINGS + WEIGHT_ROUNDINGS + (double)(setup->chunk + chunks - 1);
    setup->chain = 0;
    set_risk(count, setup);
    return !filter->traits.repeats &&
           count <= most_roundings(most_coherent_error(filter, counts->segments), counts);
}

/* A dead channel's equal terms round alike, in the transforms and in the sums. So it needs a few
 * short chunks, and each rounding counts as this many. */
enum { EQUAL_FACTOR = 16 };

/* 0 if there is none. */
static int64_t faint_chunk(const pk_filter *filter, int64_t depth, double most) {
    enum { MOST_CHUNKS = 4 };
    int64_t chunk = filter->traits.faint_chain / 2;
    bool fits = depth <= MOST_CHUNKS * chunk && EQUAL_FACTOR * roundings(depth, chunk) <= most;
    return fits ? chunk : 0;
}

static bool forces_tile(const pk_request *request) {
    bool any = false;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        any |= request->tile[a] > 1;
    return any;
}

bool pk_bound_error(const pk_filter *filter, const pk_tile_counts *counts,
                    const pk_request *request, pk_winograd_setup *setup) {
    int64_t depth = (int64_t)counts->segments * filter->inputs;
    double most = most_roundings(most_coherent_error(filter, counts->segments), counts);
    setup->chunk =
        filter->traits.repeats ? faint_chunk(filter, depth, most) : longest_chunk(depth, most);
    setup->chain = 0;
    double count = setup->chunk ? roundings(depth, setup->chunk) : 0;
    if (!setup->chunk) {
        /* The kernel adds these chains in float64, so only one of them counts. */
        setup->chunk = pk_max(MOST_CHUNK, pk_round_up(depth / 4, 2));
        setup->chain = filter->traits.repeats ? FORCED_CHAIN / 2 : FORCED_CHAIN;
        count = TRANSFORM_ROUNDINGS +
                (double)(pk_min(depth, FORCED_CHAIN) + pk_ceil_div(depth, setup->chunk) - 1);
        if (!request->forced && depth > setup->chain)
            return false;
    }
    double weighed = filter->traits.repeats ? EQUAL_FACTOR * count : count;
    set_risk(weighed, setup);
    return weighed <= most ||
           (forces_tile(request) && count <= most_roundings(most_error(filter), counts));
}
