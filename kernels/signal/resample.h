/* Reading a signal between its samples. One kernel works out each output's weights, and the other
 * applies them, so that the weights can serve many channels, or many periods of a ratio. */
#ifndef PK_KERNELS_SIGNAL_RESAMPLE_H
#define PK_KERNELS_SIGNAL_RESAMPLE_H

#include <stdint.h>

enum {
    PK_RESAMPLE_TAPS = 16,
    /* Positions are in fixed point. The gap between two samples is cut into intervals, each of 2^32
     * units. */
    PK_RESAMPLE_INTERVAL_BITS = 6,
    PK_RESAMPLE_FRACTION_BITS = PK_RESAMPLE_INTERVAL_BITS + 32,
    PK_RESAMPLE_TERMS = 3
};

/* Output i has the window that starts at sample starts[i], and row i of the weights. */
typedef struct pk_windows {
    int32_t *starts;
    float *weights;
} pk_windows;

typedef struct pk_resample_kernels {
    /* Output i lies at position + i * step, whose whole part is its window's start. For each
     * interval, `curves` has three rows a, b and c. The weights are a + u * (b + u * c), where u
     * counts the units from the interval's middle. */
    void (*locate)(const float *curves, uint64_t position, uint64_t step, int64_t count,
                   pk_windows windows);

    /* Writes `count` outputs. It reads the windows of a whole number of vectors of them. */
    void (*interpolate)(const float *input, pk_windows windows, int64_t count, float *output);
} pk_resample_kernels;

#endif
