/* Charts of a session, each one SVG element that also stands alone as a file. */
#ifndef BENCH_CHARTS_H
#define BENCH_CHARTS_H

#include <stdio.h>

#include "session.h"

/* Bars by class, or by layer when the layers are few. */
void draw_ratios(FILE *out, const session *self);
void draw_speeds(FILE *out, const session *self);

void draw_roofline(FILE *out, const session *self);

/* Whether the peer ran anything, so that there are ratios to draw. */
bool has_ratios(const session *self);

#endif
