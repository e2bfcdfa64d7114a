/* One output plane at a time, channels-first: vectors run along the row, and the taps slide down
 * the columns. For depthwise layers, image filters and other layers of few channels. */
#ifndef PK_CONV_ALGORITHMS_PLANAR_H
#define PK_CONV_ALGORITHMS_PLANAR_H

#include "src/conv/algorithms/shared/slider.h"

pk_algorithm_run pk_planar_run;

#endif
