/* A filter's cost model. */
#ifndef PK_FIR_PLANNER_H
#define PK_FIR_PLANNER_H

#include "src/fir/design.h"

/* What the planner is told about the calls. */
typedef struct pk_fir_use {
    int64_t block; /* frames per call; 0 when that is not known */
    bool once;     /* there is one call, so making the filter counts too */
} pk_fir_use;

/* Given the geometry, chooses the tracks, the head, the band, the sizes, the stages and the piece.
 */
pk_status pk_fir_plan(pk_fir_design *design, pk_fir_use use);

/* The frames of a row that go to the row kernel; dot products do the rest. */
int64_t pk_fir_row_share(const pk_fir_design *design, int64_t taps, int64_t frames);

/* For every phase of a track, computed directly at the input's rate. */
double pk_fir_phases_cycles(const pk_fir_design *design, int64_t taps, int64_t frames);

#endif
