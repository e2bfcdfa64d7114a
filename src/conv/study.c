/* What the values of a filter's weights mean for the algorithms that may run it. */
#include <math.h>

#include "kernels/broadcast/skip.h"
#include "kernels/signal/peaks.h"
#include "src/conv/filter.h"

static bool is_faint(const pk_filter *filter, const float *weights) {
    bool faint = isfinite(filter->largest);
    for (int64_t k = 0; faint && k < pk_filter_depth(filter); k++)
        faint = fabsf(weights[k * filter->pitch]) < 0x1p-14F * filter->largest;
    return faint;
}

/* Weights may repeat from one input channel to the next, or from one tap to the next. */
static void note_repeats(const pk_filter *filter, const float *weights, pk_traits *traits) {
    int64_t depth = pk_filter_depth(filter);
    int64_t tap = filter->inputs;
    if (!pk_weights_repeat(weights, depth, filter->pitch, 1) &&
        !(tap > 2 && pk_weights_repeat(weights, depth, filter->pitch, tap)))
        return;
    int64_t chain = is_faint(filter, weights)
                        ? pk_min(pk_repeating_chain(weights, depth, filter->pitch, 1),
                                 pk_repeating_chain(weights, depth, filter->pitch, tap))
                        : 0;
    traits->faint_chain = traits->repeats ? pk_min(traits->faint_chain, chain) : chain;
    traits->repeats = true;
}

static pk_traits traits_of(const pk_filter *filter, int64_t count) {
    int64_t depth = pk_filter_depth(filter);
    pk_traits traits = {.whole = pk_all_whole(filter->weights, count),
                        .sign = pk_common_sign(filter->weights, count),
                        .varies = depth > PK_MEDIUM_CHAIN};
    for (int64_t channel = 0;
         channel < pk_filter_channels(filter) && (!traits.repeats || traits.faint_chain);
         channel++) {
        const float *weights = pk_panel_weights(filter, pk_filter_panel(filter, channel));
        note_repeats(filter, weights, &traits);
        traits.varies = traits.varies && pk_weights_vary(weights, depth, filter->pitch);
    }
    return traits;
}

static double gain_of(const pk_filter *filter) {
    double gain = 0;
    for (int64_t channel = 0; channel < pk_filter_channels(filter); channel++) {
        const float *weights = pk_panel_weights(filter, pk_filter_panel(filter, channel));
        double sum = 0;
        for (int64_t k = 0; k < pk_filter_depth(filter); k++)
            sum += fabsf(weights[k * filter->pitch]);
        gain = pk_larger(gain, sum);
    }
    return gain;
}

/* Zero times a weight that is not finite would be NaN. A short chain or a short run would leave too
 * little to skip. */
static bool can_skip(const pk_filter *filter, int64_t lanes) {
    return isfinite(filter->largest) && pk_longest_chain(filter->traits) > PK_SHORT_CHAIN &&
           filter->inputs >= PK_LINE_FLOATS && filter->panel_width == filter->pitch &&
           filter->pitch >= 2 * lanes &&
           pk_round_down(filter->outputs, filter->pitch) >= PK_SKIP_LEAST_VECTORS * lanes;
}

enum { GROUP = 4, MOST_SAMPLED_INPUTS = 128 };

/* For a few neighbouring output channels, over a sample of the input channels: the sum of the
 * weights' magnitudes, and the sum of the squares of each tap's total. */
static void sum_inputs(const pk_filter *filter, const float *weights, double *magnitudes,
                       double *squares) {
    int64_t stride = pk_ceil_div(filter->inputs, MOST_SAMPLED_INPUTS);
    for (int64_t tap = 0; tap < filter->taps; tap++) {
        float total[GROUP] = {0};
        float magnitude[GROUP] = {0};
        for (int64_t input = 0; input < filter->inputs; input += stride) {
            const float *row = weights + (tap * filter->inputs + input) * filter->pitch;
            for (int c = 0; c < GROUP; c++) {
                total[c] += row[c];
                magnitude[c] += fabsf(row[c]);
            }
        }
        for (int c = 0; c < GROUP; c++) {
            magnitudes[c] += magnitude[c];
            squares[c] += (double)total[c] * total[c];
        }
    }
}

/* One channel may have twice the error of the whole output, but strays up to 1.45 times as far from
 * the estimate. */
static const double LONE_CHANNEL = 1.45 / 2;

static double coherence_of(const pk_filter *filter) {
    double all_magnitudes = 0;
    double all_squares = 0;
    double most = 0;
    for (int64_t channel = 0, count = 0; channel < pk_filter_channels(filter); channel += count) {
        pk_panel panel = pk_filter_panel(filter, channel);
        double magnitudes[GROUP] = {0};
        double squares[GROUP] = {0};
        count = pk_min(GROUP, panel.end - channel);
        sum_inputs(filter, pk_panel_weights(filter, panel), magnitudes, squares);
        for (int64_t c = 0; c < count; c++) {
            all_magnitudes += magnitudes[c] * magnitudes[c];
            all_squares += squares[c];
            most = magnitudes[c] > 0 ? fmax(most, sqrt(squares[c]) / magnitudes[c]) : most;
        }
    }
    return most > 0 ? fmax(sqrt(all_squares / all_magnitudes), LONE_CHANNEL * most) : 0;
}

pk_status pk_filter_study(pk_filter *filter, const pk_kernels *kernels) {
    int64_t count = (int64_t)(filter->bytes / sizeof(float));
    float largest = kernels->peaks->largest(filter->weights, count);
    filter->largest = isnan(largest) ? INFINITY : largest;
    filter->traits = traits_of(filter, count);
    filter->skips = can_skip(filter, kernels->lanes);
    filter->gain = filter->traits.whole ? gain_of(filter) : 0;
    filter->coherence = filter->taps > 1 ? coherence_of(filter) : 0;
    return pk_find_factors(filter);
}
