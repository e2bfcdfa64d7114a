/* Depthwise layers and small groups, channels-last: a vector holds several whole groups, and the
 * taps slide along the last axis. */
#ifndef PK_CONV_ALGORITHMS_LANEWISE_H
#define PK_CONV_ALGORITHMS_LANEWISE_H

#include "src/conv/algorithms/shared/lanes.h"
#include "src/conv/algorithms/shared/slider.h"

pk_algorithm_run pk_lanewise_run;

#endif
