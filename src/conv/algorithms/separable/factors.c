/* Finding that each channel's kernel is a product of one factor for each axis. */
#include <math.h>
#include <string.h>

#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/conv/filter.h"
#include "src/geometry/box.h"

/* A tap may differ from the product of its factors by this share of itself: about four ulp. */
static const double TOLERANCE = 0x1p-21;

typedef struct {
    const pk_filter *filter;
    const float *weights;
    int64_t steps[PK_MAX_SPATIAL];
    float *factors[PK_MAX_SPATIAL];
} kernel;

static int64_t largest_tap(const kernel *self) {
    int64_t step = self->filter->pitch;
    int64_t largest = 0;
    for (int64_t tap = 1; tap < self->filter->taps; tap++)
        largest =
            fabsf(self->weights[tap * step]) > fabsf(self->weights[largest * step]) ? tap : largest;
    return largest * step;
}

/* The outer factors are the lines through the largest tap, scaled to make that tap 1 or, in a whole
 * kernel, to be the smallest whole numbers. The last factor then has the rest of the scale. */
static void take_lines(const kernel *self) {
    const pk_filter *filter = self->filter;
    int64_t pivot = largest_tap(self);
    double largest = self->weights[pivot] != 0 ? self->weights[pivot] : 1;
    bool is_whole = filter->traits.whole && filter->largest < 0x1p24F;
    double scale = 1;
    for (int a = 0; a < filter->rank; a++) {
        int64_t place = pivot / self->steps[a] % filter->kernel[a];
        const float *line = self->weights + pivot - place * self->steps[a];
        int64_t common = 0;
        for (int64_t t = 0; is_whole && t < filter->kernel[a]; t++)
            common = pk_gcd(common, (int64_t)fabsf(line[t * self->steps[a]]));
        double unit = a + 1 == filter->rank ? scale
                      : common              ? copysign((double)common, largest)
                                            : largest;
        for (int64_t t = 0; t < filter->kernel[a]; t++)
            self->factors[a][t] = (float)(line[t * self->steps[a]] / unit);
        scale *= largest / unit;
    }
}

static bool matches(const kernel *self) {
    const pk_filter *filter = self->filter;
    int last = filter->rank - 1;
    double tolerance = filter->traits.whole ? 0 : TOLERANCE;
    pk_range all[PK_MAX_SPATIAL];
    int64_t at[PK_MAX_SPATIAL] = {0};
    for (int a = 0; a < last; a++)
        all[a] = (pk_range){0, filter->kernel[a]};
    do {
        const float *row = self->weights + pk_dot(last, at, self->steps);
        double outer = 1;
        for (int a = 0; a < last; a++)
            outer *= self->factors[a][at[a]];
        for (int64_t t = 0; t < filter->kernel[last]; t++) {
            double weight = row[t * filter->pitch];
            if (!(fabs(outer * self->factors[last][t] - weight) <= tolerance * fabs(weight)))
                return false;
        }
    } while (pk_next_point(last, all, at));
    return true;
}

/* Notes the axes on which a channel's factor is not constant, and whether it differs from the first
 * channel's. */
static void compare(pk_filter *filter, int64_t channel) {
    pk_factors *factors = &filter->factors;
    const float *own = pk_factor_of(filter, channel, 0);
    const float *bias = filter->bias;
    for (int a = 0; a < filter->rank; a++) {
        const float *factor = pk_factor_of(filter, channel, a);
        for (int64_t tap = 1; tap < filter->kernel[a]; tap++)
            factors->vary[a] |= factor[tap] != factor[0];
    }
    for (int64_t i = 0; i < factors->count; i++)
        factors->differ |= own[i] != factors->values[i];
    factors->differ |= bias && bias[channel] != bias[0];
}

pk_status pk_find_factors(pk_filter *filter) {
    pk_factors *factors = &filter->factors;
    if (!pk_is_depthwise(filter) || !isfinite(filter->largest))
        return PK_OK;
    kernel self = {filter};
    for (int64_t a = filter->rank - 1, step = filter->pitch; a >= 0; step *= filter->kernel[a--]) {
        self.steps[a] = step;
        factors->count += filter->kernel[a];
    }
    factors->values = pk_alloc((size_t)(filter->groups * factors->count), sizeof(float));
    PK_TRY(pk_check_memory(factors->values));
    for (int64_t channel = 0; channel < filter->groups; channel++) {
        self.weights = pk_panel_weights(filter, pk_filter_panel(filter, channel));
        for (int a = 0; a < filter->rank; a++)
            self.factors[a] = (float *)pk_factor_of(filter, channel, a);
        take_lines(&self);
        if (!matches(&self)) {
            pk_free(factors->values);
            *factors = (pk_factors){0};
            return PK_OK;
        }
        compare(filter, channel);
    }
    return PK_OK;
}
