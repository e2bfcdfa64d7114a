/* Resizing a float32 image of rank 4 by bilinear interpolation. */
#ifndef PK_RESIZE_INTERPOLATE_H
#define PK_RESIZE_INTERPOLATE_H

#include "patchkern/graph.h"
#include "src/plan/plan.h"

/* The caller has checked `resize`, and the output has the dims that it gives. */
pk_status pk_plan_interpolation(const pk_resize_desc *resize, const pk_plan_desc *desc,
                                pk_plan **result);

#endif
