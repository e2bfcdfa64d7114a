/* A ring buffer of a signal's latest frames. It keeps the peak of each `grain` frames, so that a
 * search for loud samples can skip most of them. */
#ifndef PK_FFT_RING_H
#define PK_FFT_RING_H

#include "kernels/table.h"
#include "patchkern/window.h"

/* Times count frames from the signal's start. Memory that is all zeros holds the silence before. */
typedef struct pk_ring {
    const pk_kernels *kernels;
    float *samples;
    float *peaks;          /* the largest magnitude of each grain */
    int64_t frames, grain; /* powers of two */
    int64_t width;         /* floats in a frame */
} pk_ring;

static inline float *pk_ring_at(const pk_ring *ring, int64_t time) {
    return ring->samples + (time & (ring->frames - 1)) * ring->width;
}

/* The peak of the grain that holds that time. */
static inline float *pk_ring_peak_at(const pk_ring *ring, int64_t time) {
    return ring->peaks + ((time & (ring->frames - 1)) >> __builtin_ctzll(ring->grain));
}

/* Stores the finite frames that follow those stored so far, times `scale`. */
void pk_ring_append(const pk_ring *ring, pk_range times, const float *from, float scale);

/* The largest magnitude at those times. */
float pk_ring_peak(const pk_ring *ring, pk_range times);

/* The last of those times with a magnitude above `limit`; there must be one. */
int64_t pk_ring_last_above(const pk_ring *ring, pk_range times, float limit);

#endif
