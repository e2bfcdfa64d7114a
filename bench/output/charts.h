/* Charts of a session, each one SVG element that also stands alone as a file. */
#ifndef BENCH_CHARTS_H
#define BENCH_CHARTS_H

#include <stdio.h>

#include "session.h"

/* Up to this many layers are each named in every chart. */
enum { FEW_LAYERS = 8 };

/* Bars of time beside the peer's: by layer, or by network when there are several. */
void draw_times(FILE *out, const session *self);

/* Bars of ratios, or with no peer of GFLOP/s: by class, or by layer when the layers are few. */
void draw_speeds(FILE *out, const session *self, double width);

void draw_roofline(FILE *out, const session *self);

#endif
