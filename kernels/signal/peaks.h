/* Searches by magnitude along a row of floats, for the guards. NaN counts as the largest. */
#ifndef PK_KERNELS_SIGNAL_PEAKS_H
#define PK_KERNELS_SIGNAL_PEAKS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pk_loudness {
    float peak;  /* The largest magnitude. */
    float floor; /* A lower bound, possibly 0, on each window's largest magnitude. */
} pk_loudness;

typedef struct pk_peaks_kernels {
    /* Returns the largest magnitude, or 0 for an empty row. */
    float (*largest)(const float *x, int64_t count);

    /* A window is any `window` consecutive floats. */
    pk_loudness (*measure)(const float *x, int64_t count, int64_t window);

    /* These return the index of the first magnitude above `limit` (or `count`), and of the last (or
     * -1). */
    int64_t (*first_above)(const float *x, int64_t count, float limit);
    int64_t (*last_above)(const float *x, int64_t count, float limit);

    /* Sets a bit for each magnitude above `limit`, and clears the others of their words. `count` is
     * a multiple of four vectors. */
    void (*mark_above)(const float *x, int64_t count, float limit, uint64_t *bits);

    bool (*all_finite)(const float *x, int64_t count);
    bool (*any_negative)(const float *x, int64_t count);

    /* Whether all are whole numbers of magnitude at most `limit`, which is below 2^31. */
    bool (*all_whole)(const float *x, int64_t count, float limit);

    /* to = from * scale, with 0 for magnitudes above `limit`; a limit of NaN keeps all. The two may
     * be the same. Returns the largest magnitude that it wrote. */
    float (*copy_quiet)(float *to, const float *from, int64_t count, float limit, float scale);

    /* Sets to 0 the values whose sign is opposite to `sign`, which is 1 or -1. */
    void (*rectify)(float *x, int64_t count, float sign);

    /* Rounds to whole numbers, whatever the rounding mode. Magnitudes from 2^22 on stay. */
    void (*round)(float *x, int64_t count);

    /* Replaces whole numbers below 2^31 with `bits` bits of their magnitudes, from bit `shift` on,
     * and their signs. */
    void (*take_digit)(float *x, int64_t count, int shift, int bits);
} pk_peaks_kernels;

#endif
