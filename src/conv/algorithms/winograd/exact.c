/* Winograd on 8-bit layers is exact if the transformed inputs and weights fit int16. The sums may
 * wrap, and give a known multiple of the true sum modulo 2^32. The multiple's odd part has an
 * inverse there, but each factor of 2 costs a bit of the range. */
#include <math.h>

#include "src/base/encoding.h"
#include "src/conv/algorithms/winograd/form.h"
#include "src/conv/quantized/quantized.h"

/* The largest sum of magnitudes in a row of the input transform. */
static int64_t input_gain(int points) {
    return points > 4 ? 10 : points > 1 ? 2 : 1;
}

static int64_t weight_gain(int points, int taps) {
    double gain = 0;
    for (int point = 0; point < points; point++) {
        double sum = 0;
        for (int tap = 0; tap < taps; tap++)
            sum += fabs(pk_point_weight(true, points, point, tap, taps));
        gain = pk_larger(gain, sum);
    }
    return (int64_t)gain;
}

static uint32_t multiple_of(const struct pk_winograd_axis *axes) {
    uint32_t multiple = 1;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        multiple *= (uint32_t)pk_exact_factors_of(axes[a].points).multiple;
    return multiple;
}

const char *pk_exact_overflow(const pk_filter *filter, const struct pk_winograd_axis *axes) {
    const pk_word_filter *words = pk_words_of_pairs(filter);
    const pk_quantized *conv = words->conv;
    int64_t below =
        conv->has_open_zero ? 0 : conv->input.zero_point - pk_lowest_value(conv->input.type);
    int64_t input = pk_max(below, UINT8_MAX - below);
    int64_t weight = pk_max(-conv->lowest_weight, conv->highest_weight);
    for (int a = 0; a < PK_MAX_SPATIAL; a++) {
        input *= input_gain(axes[a].points);
        weight *= weight_gain(axes[a].points, axes[a].taps);
    }
    if (pk_max(input, weight) > INT16_MAX)
        return "the transformed values could overflow 16 bits";
    if (words->largest_sum > INT32_MAX >> __builtin_ctz(multiple_of(axes)))
        return "the transformed sums could overflow 32 bits";
    return NULL;
}

/* Each of Newton's steps doubles the bits that are right, and an odd number starts with 3. */
static uint32_t inverse_of(uint32_t odd) {
    uint32_t inverse = odd;
    for (int step = 0; step < 4; step++)
        inverse *= 2 - odd * inverse;
    return inverse;
}

void pk_set_exact_pass(const pk_form *form, int32_t zero_point, pk_pass *pass) {
    const pk_word_filter *words = pk_words_of_pairs(form->filter);
    uint32_t multiple = multiple_of(form->axes);
    pass->flip = pk_flip(words->conv->of_pairs.pairs, words->conv->input.type);
    pass->zero = (uint8_t)zero_point ^ pass->flip;
    pass->is_odd = words->inputs % 2;
    pass->shift = __builtin_ctz(multiple);
    pass->reciprocal = inverse_of(multiple >> pass->shift);
}
