/* Laying out buffers in one allocation. */
#ifndef PK_RESAMPLE_PLANES_H
#define PK_RESAMPLE_PLANES_H

#include "src/base/memory.h"
#include "src/fft/transform.h"

/* pk_carve for planes that each start on a cache line. */
static inline pk_planes pk_carve_planes(char **cursor, int64_t planes, int64_t floats) {
    int64_t step = pk_pitch(pk_round_up(floats, PK_LINE_FLOATS), sizeof(float));
    return (pk_planes){pk_carve(cursor, planes * step * sizeof(float)), step};
}

#endif
