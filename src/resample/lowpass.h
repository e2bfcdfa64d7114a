/* Low-pass filters: a sinc under a Kaiser window. Frequencies are in cycles per sample. */
#ifndef PK_RESAMPLE_LOWPASS_H
#define PK_RESAMPLE_LOWPASS_H

#include <stdint.h>

typedef struct pk_kaiser {
    double cutoff, beta, gain;
    double reach;  /* from the window's centre to its ends, in samples */
    double centre; /* the delay in samples, which need not be whole; it may be raised */
} pk_kaiser;

/* A symmetric filter with a gain of 1, whose error in both bands is that many dB down. */
pk_kaiser pk_kaiser_for(double passband, double stopband, double attenuation);

static inline int64_t pk_kaiser_count(const pk_kaiser *filter) {
    return (int64_t)(filter->centre + filter->reach) + 1;
}

void pk_kaiser_fill(const pk_kaiser *filter, float *taps);

#endif
