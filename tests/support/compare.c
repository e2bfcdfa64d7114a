#include "tests/support/compare.h"

#include <math.h>

double pk_test_l2_error(const float *got, const double *want, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        if (got[i] != want[i] && !(isnan(got[i]) && isnan(want[i])))
            sum += (got[i] - want[i]) * (got[i] - want[i]);
    return isnan(sum) ? INFINITY : sqrt(sum);
}

double pk_test_l2_norm(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            sum += values[i] * values[i];
    return sqrt(sum);
}

int64_t pk_test_first_difference(const float *a, const float *b, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        bool same = a[i] == b[i] && !signbit(a[i]) == !signbit(b[i]);
        if (!same && !(isnan(a[i]) && isnan(b[i])))
            return i;
    }
    return -1;
}
