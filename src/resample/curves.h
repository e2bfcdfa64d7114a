/* The interpolator's weights, as functions of the position between two samples. */
#ifndef PK_RESAMPLE_CURVES_H
#define PK_RESAMPLE_CURVES_H

#include "kernels/signal/resample.h"

enum {
    PK_CURVE_FLOATS = (PK_RESAMPLE_TERMS * PK_RESAMPLE_TAPS) << PK_RESAMPLE_INTERVAL_BITS,
    /* At a fraction of 0, the weights pick the sample that lies this far before a window's last. */
    PK_CURVE_DELAY = PK_RESAMPLE_TAPS / 2
};

/* Fills the table that the kernel `locate` reads. Its error is 130 dB down or more, on a signal
 * with nothing above half of its Nyquist frequency. */
void pk_fill_curves(float *curves);

#endif
