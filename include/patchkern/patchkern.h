/* All of patchkern. */
#ifndef PATCHKERN_H
#define PATCHKERN_H

#include "activation.h"
#include "base.h"
#include "conv.h"
#include "cpu.h"
#include "fir.h"
#include "plan.h"
#include "pool.h"
#include "shape.h"
#include "window.h"

#endif
