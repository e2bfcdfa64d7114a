/* The interpolator's weights, as functions of the position between two samples. */
#ifndef PK_RESAMPLE_CURVES_H
#define PK_RESAMPLE_CURVES_H

#include "kernels/signal/resample.h"

/* At a fraction of 0, the weights pick the sample that lies this far before a window's last. */
enum { PK_CURVE_DELAY = PK_RESAMPLE_TAPS / 2 };

/* The table that the kernel `locate` reads, which the first call fills. Its error is 130 dB down or
 * more, on a signal with nothing above 0.49 of its Nyquist frequency. */
const float *pk_curves(void);

#endif
