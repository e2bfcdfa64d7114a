/* A transposed convolution as ordinary ones. On each axis, write an output's coordinate before
 * cropping as position * stride + phase: the outputs of one phase share their taps. */
#ifndef PK_CONV_PHASES_H
#define PK_CONV_PHASES_H

#include "src/geometry/axis.h"

/* Position q's tap j reads input q - lead + j * dilation, with the caller's tap
 * first_tap + j * tap_step. Later phases of a class take the taps that follow those. */
typedef struct pk_phase_class {
    int64_t phase, phases;
    int64_t taps, first_tap, tap_step;
    int64_t lead, dilation;
} pk_phase_class;

/* The classes that have taps. With `merge` (which needs dilation 1), neighbouring phases that read
 * the same inputs form one class, and run as extra output channels. */
typedef struct pk_phasing {
    int64_t kernel, stride, dilation;
    bool merge;
} pk_phasing;

int64_t pk_phase_classes(const pk_phasing *phasing);
pk_phase_class pk_phase_class_at(const pk_phasing *phasing, int64_t index);

/* Whether some phase has no tap, and whether that one has any. */
bool pk_phasing_has_holes(const pk_phasing *phasing);
bool pk_phase_has_taps(const pk_phasing *phasing, int64_t phase);

#endif
