#include "src/resample/clock.h"

#include <math.h>

#include "common/integer.h"
#include "patchkern/shape.h"

/* The ticks of a middle sample, once the ratio is no longer the first fraction. */
static const int64_t FINE_TICKS = (int64_t)1 << 58;

pk_resampler_clock pk_clock_start(const pk_resampler_design *design, double ratio) {
    pk_resampler_clock clock = {.input = design->outputs * design->up,
                                .middle = design->outputs * design->down,
                                .output = design->inputs * design->up};
    clock.period = clock.middle / pk_gcd(clock.middle, clock.output);
    clock.next = clock.lead = clock.middle;
    if (ratio != design->info.ratio)
        pk_clock_set_ratio(&clock, design, ratio);
    return clock;
}

void pk_clock_set_ratio(pk_resampler_clock *clock, const pk_resampler_design *design,
                        double ratio) {
    if (clock->middle != FINE_TICKS)
        *clock = (pk_resampler_clock){
            .input = FINE_TICKS * design->up / design->down,
            .middle = FINE_TICKS,
            .lead = (int64_t)((pk_ticks)clock->lead * FINE_TICKS / clock->middle),
            .next = clock->next * FINE_TICKS / clock->middle};
    clock->output = llround((double)clock->input / ratio);
}

int64_t pk_clock_due(const pk_resampler_clock *clock, int64_t frames) {
    if (frames < 0 || frames > PK_MAX_ELEMENTS)
        return -1;
    pk_ticks span = clock->lead + (pk_ticks)frames * clock->input - clock->next;
    pk_ticks due = span > 0 ? pk_divide_ticks(span + clock->output - 1, clock->output) : 0;
    return due <= PK_MAX_ELEMENTS ? (int64_t)due : -1;
}
