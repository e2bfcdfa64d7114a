/* A patch as text. */
#ifndef BENCH_ZONES_H
#define BENCH_ZONES_H

#include "patchkern/patch.h"

/* Its data field, its zones and their strides, and a drawing. Long lists are cut short. */
void print_patch(const pk_patch *patch);

#endif
