#include "src/resample/design.h"

#include <float.h>
#include <math.h>

#include "common/integer.h"
#include "src/base/error.h"
#include "src/base/isa.h"
#include "src/resample/curves.h"

typedef struct {
    const char *name;
    double passband; /* where it ends, as a share of the lower Nyquist frequency */
    double attenuation;
} quality;

/* The default comes first. */
static const quality qualities[] = {
    {"high", 0.913, 125}, {"low", 0.8, 70}, {"medium", 0.87, 100}, {"best", 0.97, 125}, {NULL}};

enum { MOST_HALVINGS = 5 }; /* in one decimator */
/* The filters are this many dB better than the quality, since rounding adds to what they let
 * through, and a tone near the Nyquist frequency adds to its own image. */
static const double MARGIN = 7;
/* The range of ratios, beside the first one. */
static const double USUAL_FALL = 0.9, MOST_FALL = 1.0 / 256, MOST_RISE = 16;

static const char *quality_name(int index) {
    return qualities[index].name;
}

static pk_status check_rate(const char *name, double rate) {
    if (rate > 0 && isfinite(rate))
        return PK_OK;
    return pk_fail(PK_INVALID, "%s is %g; it must be positive and finite", name, rate);
}

static pk_status check_desc(const pk_resampler_desc *desc) {
    PK_TRY(check_rate("in_rate", desc->in_rate));
    PK_TRY(check_rate("out_rate", desc->out_rate));
    double ratio = desc->out_rate / desc->in_rate;
    if (ratio > PK_RESAMPLER_MAX_RATIO || ratio < 1 / PK_RESAMPLER_MAX_RATIO)
        return pk_fail(PK_TOO_LARGE,
                       "in_rate is %g and out_rate is %g; they may differ by a factor of %.0f",
                       desc->in_rate, desc->out_rate, PK_RESAMPLER_MAX_RATIO);
    double lowest = fmax(ratio * MOST_FALL, 1 / PK_RESAMPLER_MAX_RATIO);
    if (desc->min_ratio != 0 && !(desc->min_ratio >= lowest && desc->min_ratio <= ratio))
        return pk_fail(PK_INVALID, "min_ratio is %.9g; at these rates it must be from %.9g to %.9g",
                       desc->min_ratio, lowest, ratio);
    PK_TRY(pk_check_count("channels", desc->channels, 0, PK_FIR_MAX_CHANNELS));
    return pk_check_count("block", desc->block, 0, INT64_MAX);
}

/* The first convergent of the ratio's continued fraction that rounding cannot tell from it, so that
 * 1.1 is 11 / 10. Whole rates get their exact ratio. Both terms stay under 2^53. */
static void find_fraction(pk_resampler_design *design, double out_rate, double in_rate) {
    bool whole = out_rate == floor(out_rate) && in_rate == floor(in_rate) &&
                 fmax(out_rate, in_rate) < 0x1p40;
    int exponent = 0;
    double divisor = frexp(in_rate, &exponent);
    double dividend = ldexp(out_rate, -exponent);
    double tolerance = whole ? 0 : 2 * DBL_EPSILON * dividend;
    int64_t outputs[] = {0, 1};
    int64_t inputs[] = {1, 0};
    do {
        double rest = fmod(dividend, divisor); /* which is exact */
        int64_t term = llround((dividend - rest) / divisor);
        design->outputs = outputs[0] + term * outputs[1];
        design->inputs = inputs[0] + term * inputs[1];
        outputs[0] = outputs[1], outputs[1] = design->outputs;
        inputs[0] = inputs[1], inputs[1] = design->inputs;
        dividend = divisor;
        divisor = rest;
    } while (divisor > tolerance * (double)design->inputs);
}

/* `band` is the lower Nyquist frequency, in cycles per input frame. A decimator keeps aliases only
 * out of that band, since the sharp filter removes the others. Returns the delay in input frames.
 */
static double add_decimators(pk_resampler_design *design, double band, double attenuation) {
    int halvings = __builtin_ctzll(design->down);
    double delay = 0;
    int64_t done = 1;
    for (int64_t left = pk_ceil_div(halvings, MOST_HALVINGS); left > 0; left--) {
        int share = (int)pk_ceil_div(halvings, left);
        int64_t down = (int64_t)1 << share;
        double edge = band * (double)done;
        pk_kaiser filter = pk_kaiser_for(edge, 1 / (double)down - edge, attenuation);
        design->stages[design->stage_count++] = (pk_stage_design){filter, 1, down};
        delay += filter.centre * (double)done;
        done *= down;
        halvings -= share;
    }
    return delay;
}

/* The sharp filter is delayed a little, to make the whole delay a whole number of outputs. */
static void add_stages(pk_resampler_design *design, double band, const quality *wanted) {
    pk_resampler_info *info = &design->info;
    design->up = band > 0.25 ? 2 : 1;
    design->down = 1;
    while (band * (double)design->down <= 0.125)
        design->down *= 2;
    double middle = (double)design->up / (double)design->down;
    double others =
        add_decimators(design, band, info->attenuation + MARGIN) * middle + PK_CURVE_DELAY;
    pk_kaiser sharp =
        pk_kaiser_for(wanted->passband * band / middle, band / middle, info->attenuation + MARGIN);
    info->delay = (int64_t)ceil((others + sharp.reach) / middle * info->ratio);
    info->latency = (double)info->delay / info->ratio;
    sharp.centre = info->latency * middle - others;
    sharp.gain = (double)design->up;
    design->stages[design->stage_count++] = (pk_stage_design){sharp, design->up, 1};
}

pk_status pk_resampler_design_init(pk_resampler_design *design, const pk_resampler_desc *desc) {
    int index = 0;
    PK_TRY(check_desc(desc));
    PK_TRY(pk_find_name("quality", desc->quality, quality_name, PK_INVALID, &index));
    const quality *wanted = &qualities[index];
    *design = (pk_resampler_design){.channels = pk_max(desc->channels, 1),
                                    .parts = 1 + desc->complex_samples,
                                    .interleaved = desc->interleaved,
                                    .keep_denormals = desc->keep_denormals};
    PK_TRY(pk_kernels_for(desc->isa, &design->kernels));
    double ratio = desc->out_rate / desc->in_rate;
    double band = fmin(1, desc->min_ratio != 0 ? desc->min_ratio : ratio) / 2;
    design->info = (pk_resampler_info){
        .isa = design->kernels->isa,
        .quality = wanted->name,
        .passband = wanted->passband * band * desc->in_rate,
        .stopband = band * desc->in_rate,
        .attenuation = wanted->attenuation,
        .ratio = ratio,
        .min_ratio = desc->min_ratio != 0 ? desc->min_ratio : fmin(1, USUAL_FALL * ratio),
        .max_ratio = MOST_RISE * ratio};
    find_fraction(design, desc->out_rate, desc->in_rate);
    add_stages(design, band, wanted);
    return PK_OK;
}
