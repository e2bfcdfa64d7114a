#include "src/resample/lowpass.h"

#include <float.h>
#include <math.h>

#include "common/integer.h"
#include "patchkern/resampler.h"
#include "src/base/error.h"

enum { BESSEL_TERMS = 28, BATCH = 32 };
static const double DEFAULT_DB = 120, LEAST_DB = 20, MOST_DB = 140;

/* Kaiser's formulas hold to within a dB for one edge of a long filter, from 30 dB on. Short filters
 * need more. The ripples of the edge's mirror image add to its own, and fall at least as fast as
 * the inverse of their distance, from the first one's peak on. */
pk_kaiser pk_kaiser_for(double passband, double stopband, double attenuation) {
    double width = stopband - passband;
    double mirror = fmin(1, 1.5 * width / (width + 4 * fmin(passband, 0.5 - stopband)));
    double db = fmax(attenuation, 30) + 1 + 10 * width + 20 * log10(1 + mirror);
    double reach = ceil((db - 7.95) / (2 * 14.3 * width));
    return (pk_kaiser){.cutoff = (passband + stopband) / 2,
                       .beta = db > 50 ? 0.1102 * (db - 8.7)
                                       : 0.5842 * pow(db - 21, 0.4) + 0.07886 * (db - 21),
                       .gain = 1,
                       .reach = reach,
                       .centre = reach};
}

/* The series of the Bessel function I0(beta * sqrt(y)) in y, scaled to give 1 at y = 1. */
static void window_series(double beta, double *terms) {
    double sum = terms[0] = 1;
    for (int k = 1; k < BESSEL_TERMS; k++)
        sum += terms[k] = terms[k - 1] * (beta * beta / (4 * k * k));
    for (int k = 0; k < BESSEL_TERMS; k++)
        terms[k] /= sum;
}

/* The window at several taps, the first of which lies `x` from the centre. */
static void fill_window(const double *terms, double reach, double x, double *restrict window) {
    double y[BATCH];
    for (int i = 0; i < BATCH; i++) {
        y[i] = 1 - (x + i) * (x + i) / (reach * reach);
        window[i] = 0;
    }
    for (int k = BESSEL_TERMS - 4; k >= 0; k -= 4)
        for (int i = 0; i < BATCH; i++) {
            double high = (window[i] * y[i] + terms[k + 3]) * y[i] + terms[k + 2];
            window[i] = (high * y[i] + terms[k + 1]) * y[i] + terms[k];
        }
}

void pk_kaiser_fill(const pk_kaiser *filter, float *taps) {
    double terms[BESSEL_TERMS];
    double window[BATCH];
    window_series(filter->beta, terms);
    /* The sine comes from turning a point on the unit circle, a step for each tap. */
    double angle = 2 * M_PI * filter->cutoff;
    double turn[] = {cos(angle), sin(angle)};
    double point[2] = {0};
    for (int64_t i = 0, count = pk_kaiser_count(filter); i < count; i++) {
        double x = (double)i - filter->centre;
        if (i % BATCH == 0)
            fill_window(terms, filter->reach, x, window);
        if (i == 0 || fabs(x) < 1) { /* The quotient magnifies any error near the centre. */
            point[0] = cos(angle * x);
            point[1] = sin(angle * x);
        }
        double sinc = x == 0 ? angle : point[1] / x;
        taps[i] = x < -filter->reach ? 0 : (float)(filter->gain / M_PI * sinc * window[i % BATCH]);
        double next = point[0] * turn[0] - point[1] * turn[1];
        point[1] = point[0] * turn[1] + point[1] * turn[0];
        point[0] = next;
    }
}

static pk_status check_lowpass(const pk_lowpass_desc *desc) {
    if (!(desc->rate > 0 && isfinite(desc->rate)))
        return pk_fail(PK_INVALID, "rate is %g; it must be positive and finite", desc->rate);
    if (!(desc->passband >= 0 && desc->passband < desc->stopband &&
          desc->stopband <= desc->rate / 2))
        return pk_fail(PK_INVALID,
                       "passband is %g and stopband is %g; they must rise from at least 0 to at "
                       "most %g, which is half the rate",
                       desc->passband, desc->stopband, desc->rate / 2);
    if (!(desc->attenuation >= LEAST_DB && desc->attenuation <= MOST_DB))
        return pk_fail(PK_INVALID, "attenuation is %g; it must be from %g to %g dB",
                       desc->attenuation, LEAST_DB, MOST_DB);
    if (!(fabs(desc->gain) <= FLT_MAX))
        return pk_fail(PK_INVALID, "gain is %g; it must be a finite float32", desc->gain);
    return PK_OK;
}

pk_status pk_lowpass(const pk_lowpass_desc *desc, float *taps, int64_t capacity, int64_t *count) {
    PK_REQUIRE(desc, count);
    pk_lowpass_desc full = *desc;
    full.rate = full.rate == 0 ? 1 : full.rate;
    full.attenuation = full.attenuation == 0 ? DEFAULT_DB : full.attenuation;
    full.gain = full.gain == 0 ? 1 : full.gain;
    PK_TRY(check_lowpass(&full));
    double error = pow(10, -full.attenuation / 20) - FLT_EPSILON / 2; /* less the taps' rounding */
    pk_kaiser filter =
        pk_kaiser_for(full.passband / full.rate, full.stopband / full.rate, -20 * log10(error));
    filter.gain = full.gain;
    if (!(2 * filter.reach < (double)PK_FIR_MAX_TAPS))
        return pk_fail(PK_TOO_LARGE,
                       "passband and stopband are only %g apart, which needs more than 2^26 taps",
                       full.stopband - full.passband);
    if (taps && capacity < pk_kaiser_count(&filter))
        return pk_fail(PK_INVALID,
                       "there is room for %" PRId64 " taps, but the filter has %" PRId64, capacity,
                       pk_kaiser_count(&filter));
    if (taps)
        pk_kaiser_fill(&filter, taps);
    *count = pk_kaiser_count(&filter);
    for (int64_t i = 0; taps && i < *count / 2; i++) /* so that the symmetry is exact */
        taps[i] = taps[*count - 1 - i];
    return PK_OK;
}
