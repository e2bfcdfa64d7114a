#include "src/conv/algorithms/winograd/form.h"

#include <math.h>

/* The pairs that minimise the error, among short binary fractions: those make every coefficient of
 * the input and output transforms exact in float32.
 *
 * The growth is the root of the sum over the points of |A|^2 |G|^2 |B d|^2, per output and tap. It
 * is taken for the worst wave d of amplitude 1, whose period is about 4 cells, and at 3 taps; for
 * 12 points, at the worst that a tile allows. White noise gives 0.6 to 0.8 of it. */
static const struct {
    double pairs[PK_MAX_PAIRS];
    double growth;
} sets[PK_MAX_POINTS + 1] = {
    [1] = {{0}, 1},
    [3] = {{0.625}, 1.16},
    [4] = {{1}, 1.53},
    [5] = {{0.375, 1.25}, 2.09},
    [6] = {{0.625, 1.5}, 3.04},
    [7] = {{0.25, 0.875, 1.75}, 4.6},
    [8] = {{0.5, 1, 2}, 7.05},
    [9] = {{0.25, 0.6875, 1.125, 2}, 11.32},
    [10] = {{0.375, 0.875, 1.25, 2.5}, 18.45},
    [12] = {{0.375, 0.75, 1, 1.5, 3}, 45.91},
};

/* The product of x^2 - p^2 over the pairs but one. */
static void expand(int count, int skipped, float *coefficients) {
    double product[PK_MAX_PAIRS + 1] = {1};
    int degree = 0;
    for (int i = 0; i < (count - 1) / 2; i++) {
        if (i == skipped)
            continue;
        double square = sets[count].pairs[i] * sets[count].pairs[i];
        for (int t = ++degree; t >= 0; t--)
            product[t] = (t ? product[t - 1] : 0) - square * product[t];
    }
    for (int t = 0; t < degree; t++)
        coefficients[t] = (float)product[t];
}

static double power(double base, int exponent) {
    double result = 1;
    while (exponent-- > 0)
        result *= base;
    return result;
}

static double finite_point(bool exact, int count, int point) {
    int index = point - (1 - count % 2);
    int pair = index / 2;
    return index < 0 ? 0 : (exact ? pair + 1 : sets[count].pairs[pair]) * (index % 2 ? -1 : 1);
}

/* The share of an exact transform's multiple that a point's weights take. */
static int whole_factor(int count, int point) {
    pk_exact_factors factors = pk_exact_factors_of(count);
    return factors.multiple / (point == count - 1                            ? factors.infinity
                               : fabs(finite_point(true, count, point)) == 1 ? factors.first_pair
                                                                             : 1);
}

/* Lagrange's denominators all go to the weights, which are transformed in double. */
double pk_point_weight(bool exact, int count, int point, int tap, int taps) {
    double factor = exact ? whole_factor(count, point) : 1;
    if (point == count - 1)
        return tap == taps - 1 ? factor : 0;
    double at = finite_point(exact, count, point);
    double denominator = 1;
    for (int other = 0; other < count - 1; other++)
        if (other != point)
            denominator *= at - finite_point(exact, count, other);
    return factor * power(at, tap) / denominator;
}

/* The mean square of the point's weights for the taps, times the square of its largest coefficient
 * in the output transform. */
static float gain_of(int count, int point, int taps) {
    double weights = 0;
    for (int tap = 0; tap < taps; tap++)
        weights += power(pk_point_weight(false, count, point, tap, taps), 2) / taps;
    double at = point < count - 1 ? fabs(finite_point(false, count, point)) : 1;
    return (float)(weights * power(fmax(1, at), 2 * (count - taps)));
}

pk_points pk_points_of(int count, int taps) {
    pk_points points = {.count = count};
    expand(count, -1, points.all);
    for (int i = 0; i < (count - 1) / 2; i++) {
        expand(count, i, points.others[i]);
        for (int j = 0; j < PK_MAX_TILE; j++)
            points.powers[j][i] = (float)power(sets[count].pairs[i], j);
    }
    for (int point = 0; point < count; point++)
        points.gains[point] = gain_of(count, point, taps);
    return points;
}

double pk_points_growth(int count, int taps) {
    bool lopsided = count > 4 && (taps == 2 || taps == count - 1);
    return sets[count].growth * (lopsided ? 1.12 : 1);
}
