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

static double most_roundings(const pk_filter *filter, double growth) {
    double most = most_error(filter) / ROUNDING / growth;
    return most * most;
}

bool pk_bound_unstored_error(const pk_filter *filter, double growth, int64_t segments,
                             pk_winograd_setup *setup) {
    /* On each of two axes, the float32 transform rounds a factor, a product and a sum. */
    enum { WEIGHT_ROUNDINGS = 6 };
    int64_t chunks = segments * pk_ceil_div(filter->inputs, setup->chunk);
    double count = TRANSFORM_ROUNDINGS + WEIGHT_ROUNDINGS + (double)(setup->chunk + chunks - 1);
    setup->chain = 0;
    set_risk(count, setup);
    return !filter->traits.repeats && count <= most_roundings(filter, growth);
}

bool pk_bound_error(const pk_filter *filter, double growth, int64_t depth, bool forced,
                    pk_winograd_setup *setup) {
    double most = most_roundings(filter, growth);
    setup->chunk = filter->traits.repeats ? 0 : longest_chunk(depth, most);
    setup->chain = 0;
    double count = setup->chunk ? roundings(depth, setup->chunk) : 0;
    if (!setup->chunk) {
        /* The kernel adds these chains in float64, so only one of them counts. */
        setup->chunk = pk_max(MOST_CHUNK, pk_round_up(depth / 4, 2));
        setup->chain = filter->traits.repeats ? FORCED_CHAIN / 2 : FORCED_CHAIN;
        count = TRANSFORM_ROUNDINGS +
                (double)(pk_min(depth, FORCED_CHAIN) + pk_ceil_div(depth, setup->chunk) - 1);
        if (count > most || (!forced && depth > setup->chain))
            return false;
    }
    set_risk(count, setup);
    return true;
}
