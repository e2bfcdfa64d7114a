/* All of patchkern. */
#ifndef PATCHKERN_H
#define PATCHKERN_H

#include "activation.h"
#include "base.h"
#include "conv.h"
#include "convolve.h"
#include "cpu.h"
#include "fill.h"
#include "fir.h"
#include "graph.h"
#include "patch.h"
#include "plan.h"
#include "pool.h"
#include "quantization.h"
#include "resampler.h"
#include "scanner.h"
#include "shape.h"
#include "stream.h"
#include "tensor.h"
#include "unfold.h"
#include "window.h"

#endif
