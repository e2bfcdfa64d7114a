/* When each output is due. Time is counted in whole ticks, so no rounding error builds up. */
#ifndef PK_RESAMPLE_CLOCK_H
#define PK_RESAMPLE_CLOCK_H

#include "src/resample/design.h"

__extension__ typedef __int128 pk_ticks;

typedef struct pk_resampler_clock {
    /* The ticks from one sample to the next, at each of the three rates. */
    int64_t input, middle, output;
    /* The outputs after which positions between the middle samples repeat; 0 once the ratio has
     * changed. */
    int64_t period;
    int64_t phase; /* the outputs given so far, modulo the period */
    int64_t lead;  /* from the newest middle sample to the next input, which is at most a sample */
    pk_ticks next; /* from the newest middle sample to the next output */
} pk_resampler_clock;

/* Most counts fit in 64 bits, whose division is quicker. It rounds toward zero. */
static inline pk_ticks pk_divide_ticks(pk_ticks ticks, int64_t unit) {
    return ticks == (int64_t)ticks ? (int64_t)ticks / unit : ticks / unit;
}

/* The clock of a new signal, at that ratio. */
pk_resampler_clock pk_clock_start(const pk_resampler_design *design, double ratio);

void pk_clock_set_ratio(pk_resampler_clock *clock, const pk_resampler_design *design, double ratio);

/* The outputs that are due before the end of `frames` more inputs; -1 if `frames` is negative, or
 * either count is too large. */
int64_t pk_clock_due(const pk_resampler_clock *clock, int64_t frames);

/* Notes that `frames` inputs have become that many middle samples. */
static inline void pk_clock_take(pk_resampler_clock *clock, int64_t frames, int64_t samples) {
    pk_ticks passed = (pk_ticks)samples * clock->middle;
    clock->lead = (int64_t)(clock->lead + (pk_ticks)frames * clock->input - passed);
    clock->next -= passed;
}

#endif
