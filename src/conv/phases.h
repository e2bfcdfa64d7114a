/* A transposed convolution as ordinary ones. On each axis, write an output's coordinate before
 * cropping as position * stride + phase: the outputs of one phase share their taps. */
#ifndef PK_CONV_PHASES_H
#define PK_CONV_PHASES_H

#include "src/geometry/axis.h"

/* A class is one phase, or several merged ones, as an ordinary convolution. Its tap j at
 * position q reads input q - lead + j * dilation, and has the weight of the caller's tap first_tap
 * + j * tap_step. Each later phase of the class uses the caller's next taps. */
typedef struct pk_phase_class {
    int64_t phase, phases;
    int64_t taps, first_tap, tap_step;
    int64_t lead, dilation;
} pk_phase_class;

/* One axis of a transposed conv. With `merge`, which needs dilation 1, neighbouring phases that
 * read the same inputs form one class, and run as extra output channels. */
typedef struct pk_phasing {
    int64_t kernel, stride, dilation;
    bool merge;
} pk_phasing;

/* Only phases that have taps are in a class. */
int64_t pk_phase_classes(const pk_phasing *phasing);
pk_phase_class pk_phase_class_at(const pk_phasing *phasing, int64_t index);

/* A hole is an output whose phase has no tap. */
bool pk_phasing_has_holes(const pk_phasing *phasing);
bool pk_phase_has_taps(const pk_phasing *phasing, int64_t phase);

#endif
