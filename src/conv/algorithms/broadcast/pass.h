/* The state of a run of the broadcast algorithm. */
#ifndef PK_CONV_ALGORITHMS_BROADCAST_PASS_H
#define PK_CONV_ALGORITHMS_BROADCAST_PASS_H

#include "kernels/broadcast/tile.h"
#include "src/conv/algorithms/algorithm.h"
#include "src/geometry/old_zone.h"

enum { INPUT, OUTPUT, RESIDUAL, PARTIAL, OPERANDS };

/* One pass: a chunk of the depth, over a block's pixels, for a span of output channels. */
typedef struct {
    const pk_problem *problem;
    const pk_broadcast_setup *setup;
    const pk_operands *operands;
    pk_tile_job job;
    pk_run *runs;
    int64_t *at[OPERANDS];
    int lists;                            /* that are in use */
    int64_t first[OPERANDS];              /* the offsets that the lists start from */
    int64_t steps[PK_BOX_RANK][OPERANDS]; /* from a pixel to the next */
    int line_axis;
    int64_t even;   /* so many of the lists' entries are multiples of that axis's steps */
    bool taps_join; /* a row of taps is one run */
    bool pairs;
    float *partial;

    pk_box block;
    pk_zone_walk zone;
    pk_range channels, depth;
    bool continues, finishes; /* the sums */
    int64_t pixels, done;     /* of the pass */
    int64_t ahead;        /* from this pass's weights to the next one's; 0 when they are cached */
    int64_t ahead_floats; /* per panel */
} pass;

/* Lists the runs that the pass's chunk has of the zone's taps. */
void pk_list_runs(pass *work);

/* Aims the prefetch at the next chunk, or else at the next span's first, or back at the start. */
void pk_aim_ahead(pass *work);

/* Runs the listed pixels through every panel of the span. */
void pk_run_piece(pass *work);

#endif
