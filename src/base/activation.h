/* Checking activations. */
#ifndef PK_BASE_ACTIVATION_H
#define PK_BASE_ACTIVATION_H

#include "patchkern/activation.h"
#include "patchkern/base.h"

/* Checks a caller's activation, and gives it as the kernels take it: ReLU and ReLU6 as clamps. */
pk_status pk_activation_resolve(const pk_activation *given, pk_activation *resolved);

#endif
