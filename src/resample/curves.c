/* The weights for a position are the least-squares fit to its delay over the signal's band. They
 * solve R w = r, where R and r are samples of that band's sinc. With 16 taps, that is some 20 dB
 * better than a windowed sinc. Each interval has the parabola through three such solutions. */
#include "src/resample/curves.h"

#include <math.h>
#include <pthread.h>

#include "common/integer.h"

enum {
    TAPS = PK_RESAMPLE_TAPS,
    TERMS = PK_RESAMPLE_TERMS,
    INTERVALS = 1 << PK_RESAMPLE_INTERVAL_BITS,
    CURVE_FLOATS = INTERVALS * TERMS * TAPS,
    POINTS = INTERVALS / 2 * TERMS /* the second half of the intervals mirrors the first */
};

/* In radians per sample. The filter before leaves little in the last 2% of the band. */
static const double BAND = 0.49 * M_PI;
/* From an interval's middle to its outer Chebyshev nodes. */
static const double NODE = 0.4330127018922193;

/* Factors R as L D L'. `f` gets L below its diagonal, and D on it. */
static void factor(double f[TAPS][TAPS]) {
    double sinc[TAPS] = {BAND};
    for (int i = 1; i < TAPS; i++)
        sinc[i] = sin(BAND * i) / i;
    for (int j = 0; j < TAPS; j++)
        for (int i = j; i < TAPS; i++) {
            double sum = sinc[i - j];
            for (int k = 0; k < j; k++)
                sum -= f[i][k] * f[j][k] * f[k][k];
            f[i][j] = i == j ? sum : sum / f[j][j];
        }
}

static void subtract_row(double *restrict to, const double *restrict from, double times) {
    for (int p = 0; p < POINTS; p++)
        to[p] -= times * from[p];
}

/* Each column of w goes from r to the weights. */
static void solve(double factors[TAPS][TAPS], double w[TAPS][POINTS]) {
    for (int i = 0; i < TAPS; i++)
        for (int k = 0; k < i; k++)
            subtract_row(w[i], w[k], factors[i][k]);
    for (int i = TAPS - 1; i >= 0; i--) {
        double scale = 1 / factors[i][i];
        for (int p = 0; p < POINTS; p++)
            w[i][p] *= scale;
        for (int k = i + 1; k < TAPS; k++)
            subtract_row(w[i], w[k], factors[k][i]);
    }
}

/* Column p is r for node p % TERMS of interval p / TERMS. */
static void fill_targets(double r[restrict TAPS][POINTS]) {
    double at[POINTS];
    double sines[POINTS];
    double cosines[POINTS];
    for (int p = 0; p < POINTS; p++) {
        int interval = p / TERMS;
        at[p] = (interval + 0.5 + (p % TERMS - 1) * NODE) / INTERVALS;
        sines[p] = sin(BAND * at[p]);
        cosines[p] = cos(BAND * at[p]);
    }
    for (int i = 0; i < TAPS; i++) {
        double distance = i - (TAPS - 1 - PK_CURVE_DELAY);
        double sine = sin(BAND * distance);
        double cosine = cos(BAND * distance);
        for (int p = 0; p < POINTS; p++)
            r[i][p] = (sine * cosines[p] - cosine * sines[p]) / (distance - at[p]);
    }
}

/* Writes one tap's parabola, from its values at the nodes. */
static void put_parabola(double before, double middle, double after, float *to) {
    double units = NODE * 0x1p32;
    to[0] = (float)middle;
    to[TAPS] = (float)((after - before) / (2 * units));
    to[TAPS + TAPS] = (float)((after + before - 2 * middle) / (2 * units * units));
}

static _Alignas(PK_CACHE_LINE) float curves[CURVE_FLOATS];

static void fill_curves(void) {
    double factors[TAPS][TAPS];
    double w[TAPS][POINTS];
    factor(factors);
    fill_targets(w);
    solve(factors, w);
    for (int64_t p = 0; p < POINTS; p += TERMS) {
        float *mirror = curves + CURVE_FLOATS - (p + TERMS) * TAPS;
        for (int i = 0; i < TAPS; i++) {
            put_parabola(w[i][p], w[i][p + 1], w[i][p + 2], curves + p * TAPS + i);
            put_parabola(w[i][p + 2], w[i][p + 1], w[i][p], mirror + TAPS - 1 - i);
        }
    }
}

const float *pk_curves(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_curves);
    return curves;
}
