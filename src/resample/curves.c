/* The weights for a position are the least-squares fit to its delay over the signal's band. They
 * solve R w = r, where R and r are samples of that band's sinc. With 16 taps, that is some 20 dB
 * better than a windowed sinc. Each interval has the parabola through three such solutions. */
#include "src/resample/curves.h"

#include <math.h>

enum {
    TAPS = PK_RESAMPLE_TAPS,
    TERMS = PK_RESAMPLE_TERMS,
    INTERVALS = 1 << PK_RESAMPLE_INTERVAL_BITS,
    BATCH = 4, /* the intervals that are solved side by side */
    POINTS = BATCH * TERMS
};

/* In radians per sample. The filter before leaves little in the last 2% of the band. */
static const double BAND = 0.49 * M_PI;
/* From an interval's middle to its outer Chebyshev nodes. */
static const double NODE = 0.4330127018922193;

/* R = L D L'. `factors` has L below its diagonal, and D on it. */
typedef struct {
    double factors[TAPS][TAPS];
    double sines[TAPS], cosines[TAPS]; /* of BAND times each tap's distance from the picked one */
} system_of_taps;

static int distance_of(int tap) {
    return tap - (TAPS - 1 - PK_CURVE_DELAY);
}

static void factor(system_of_taps *system) {
    double sinc[TAPS];
    for (int i = 0; i < TAPS; i++) {
        sinc[i] = i ? sin(BAND * i) / i : BAND;
        system->sines[i] = sin(BAND * distance_of(i));
        system->cosines[i] = cos(BAND * distance_of(i));
    }
    double(*f)[TAPS] = system->factors;
    for (int j = 0; j < TAPS; j++)
        for (int i = j; i < TAPS; i++) {
            double sum = sinc[i - j];
            for (int k = 0; k < j; k++)
                sum -= f[i][k] * f[j][k] * f[k][k];
            f[i][j] = i == j ? sum : sum / f[j][j];
        }
}

/* Each column of w goes from r to the weights. */
static void solve(const system_of_taps *system, double w[restrict TAPS][POINTS]) {
    for (int i = 0; i < TAPS; i++)
        for (int k = 0; k < i; k++)
#pragma GCC unroll 12
            for (int p = 0; p < POINTS; p++)
                w[i][p] -= system->factors[i][k] * w[k][p];
    for (int i = TAPS - 1; i >= 0; i--) {
        for (int p = 0; p < POINTS; p++)
            w[i][p] /= system->factors[i][i];
        for (int k = i + 1; k < TAPS; k++)
#pragma GCC unroll 12
            for (int p = 0; p < POINTS; p++)
                w[i][p] -= system->factors[k][i] * w[k][p];
    }
}

/* Writes one tap's parabola in u, from its values at the nodes around u = 1.5. */
static void put_parabola(double before, double middle, double after, float *to) {
    double slope = (after - before) * (0.5 / NODE);
    double bend = (after + before - 2 * middle) * (0.5 / (NODE * NODE));
    to[0] = (float)(middle - 1.5 * slope + 2.25 * bend);
    to[TAPS] = (float)(slope - 3 * bend);
    to[TAPS + TAPS] = (float)bend;
}

/* The second half of the intervals mirrors the first. */
void pk_fill_curves(float *curves) {
    system_of_taps system;
    factor(&system);
    for (int first = 0; first < INTERVALS / 2; first += BATCH) {
        double w[TAPS][POINTS];
        for (int p = 0; p < POINTS; p++) {
            int interval = first + p / TERMS;
            double at = (interval + 0.5 + (p % TERMS - 1) * NODE) / INTERVALS;
            double sine = sin(BAND * at);
            double cosine = cos(BAND * at);
            for (int i = 0; i < TAPS; i++)
                w[i][p] =
                    (system.sines[i] * cosine - system.cosines[i] * sine) / (distance_of(i) - at);
        }
        solve(&system, w);
        for (int64_t n = 0; n < BATCH; n++)
            for (int i = 0; i < TAPS; i++) {
                const double *nodes = &w[i][n * TERMS];
                put_parabola(nodes[0], nodes[1], nodes[2], curves + (first + n) * TERMS * TAPS + i);
                put_parabola(nodes[2], nodes[1], nodes[0],
                             curves + (INTERVALS - first - n) * TERMS * TAPS - TAPS - TAPS - 1 - i);
            }
    }
}
