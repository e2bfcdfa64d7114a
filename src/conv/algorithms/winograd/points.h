/* The interpolation points of the fast algorithms, and the matrices that follow from them. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_POINTS_H
#define PK_CONV_ALGORITHMS_WINOGRAD_POINTS_H

#include "kernels/winograd/transforms.h"

/* A count is one that pk_has_points accepts; 1 is no transform. */
pk_points pk_points_of(int count, int taps);

/* What the weight of that tap, among `taps`, adds to a point. */
double pk_point_weight(int count, int point, int tap, int taps);

/* By how much the transform multiplies the rounding error of a sum, for the worst wave. */
double pk_points_growth(int count, int taps);

#endif
