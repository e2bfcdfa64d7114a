#include "src/base/traits.h"

#include <math.h>
#include <string.h>

#include "common/integer.h"

enum { SAMPLES = 64 };

bool pk_all_whole(const float *values, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (fabsf(values[i]) < 0x1p23F && values[i] != (float)(int32_t)values[i])
            return false;
    return true;
}

int pk_common_sign(const float *values, int64_t count) {
    bool positive = false;
    bool negative = false;
    for (int64_t i = 0; i < count && !(positive && negative); i++) {
        positive |= values[i] > 0;
        negative |= values[i] < 0;
    }
    return !negative ? 1 : !positive ? -1 : 0;
}

static bool about_equal(float a, float b) {
    return fabsf(a - b) < 0x1p-10F * fabsf(a);
}

bool pk_weights_repeat(const float *weights, int64_t count, int64_t step, int64_t lag) {
    enum { LEAST_HITS = 12 };
    int64_t stride = pk_ceil_div(count, SAMPLES) | 1;
    int64_t misses = 0;
    int64_t hits = 0;
    for (int64_t i = 2 * lag; i < count && 3 * misses <= SAMPLES; i += stride) {
        const float *weight = weights + i * step;
        bool repeats = about_equal(*weight, weight[-lag * step]) ||
                       about_equal(*weight, weight[-2 * lag * step]);
        hits += repeats;
        misses += !repeats && *weight != 0;
    }
    return hits >= LEAST_HITS && hits >= 2 * misses;
}

/* The share of the pairs `lag` apart that are not opposite, less the share that are. */
static double agreement(const float *weights, int64_t count, int64_t step, int64_t lag) {
    int64_t opposite = 0;
    for (int64_t i = lag; i < count; i++)
        opposite += weights[i * step] != 0 && weights[i * step] == -weights[(i - lag) * step];
    return 1 - 2 * (double)opposite / (double)(count - lag);
}

/* Opposite terms round in opposite ways. If the signs of n terms have a mean of b, then b * n of
 * them lean one way, in a sum that is b times as large. So the error shrinks by b * b, which is
 * also the agreement of shuffled signs. Signs with a pattern agree more at one of the two lags. */
int64_t pk_repeating_chain(const float *weights, int64_t count, int64_t step, int64_t lag) {
    if (count <= 2 * lag)
        return PK_MEDIUM_CHAIN;
    double share =
        pk_larger(agreement(weights, count, step, lag), agreement(weights, count, step, 2 * lag));
    int64_t chain = PK_MEDIUM_CHAIN;
    while ((double)chain * share > PK_SHORT_CHAIN)
        chain /= 2;
    return chain;
}

/* Each magnitude is hashed to one of 64 bits. 64 distinct ones set 41 bits, give or take 2.5. */
bool pk_weights_vary(const float *weights, int64_t count, int64_t step) {
    int64_t stride = pk_ceil_div(count, SAMPLES) | 1;
    uint64_t sizes = 0;
    int samples = 0;
    for (int64_t i = 0; i < count; i += stride) {
        uint32_t bits = 0;
        memcpy(&bits, weights + i * step, sizeof bits);
        if (!isnormal(weights[i * step]))
            continue;
        sizes |= (uint64_t)1 << ((bits & INT32_MAX) >> 13) * 0x9E3779B1U / (1U << 26);
        samples++;
    }
    return 5 * __builtin_popcountll(sizes) >= 2 * samples;
}
