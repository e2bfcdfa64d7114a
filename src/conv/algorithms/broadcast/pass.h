/* The state of a run of the broadcast algorithm. */
#ifndef PK_CONV_ALGORITHMS_BROADCAST_PASS_H
#define PK_CONV_ALGORITHMS_BROADCAST_PASS_H

#include "kernels/broadcast/skip.h"
#include "src/conv/algorithms/broadcast/broadcast.h"
#include "src/shape/loops.h"

enum { INPUT, OUTPUT, RESIDUAL, PARTIAL, OPERANDS };

/* One pass: a chunk of the depth, over a block's pixels, for a span of output channels. */
typedef struct {
    const pk_problem *problem;
    const pk_broadcast_setup *setup;
    const pk_operands *operands;
    const pk_pixels *wanted;
    pk_tile_job job;
    pk_run *runs;
    bool taps_join;      /* a row of taps is one run */
    bool pairs;          /* a group's last panel takes two steps of the depth at once */
    float *partial;      /* the block's sums, between chunks */
    float zero;          /* for the job */
    bool skips;          /* the block is sparse, and its zeros are skipped */
    int64_t span, piece; /* the setup's, for such a block or for a dense one */
    pk_skip_job skip;
    const float *masked; /* the scalars that the piece has masks of, or NULL */
    int masked_rows;     /* in the tiles of those masks */

    /* The kernel finds a piece's pixels by a list of offsets for each operand. */
    int64_t *at[OPERANDS];
    int lists;                            /* how many of those are in use */
    int64_t first[OPERANDS];              /* the offsets that the lists count from */
    int64_t steps[PK_BOX_RANK][OPERANDS]; /* from a pixel to the next, on each axis */
    pk_loop line;                         /* the zone's innermost loop */
    int64_t even; /* so many offsets in each list already step evenly, as a line does */

    pk_box block;
    pk_zone zone;
    int64_t first_tap; /* the offset of the zone's first live tap, which the runs count from */
    pk_range channels, depth;
    bool continues, finishes; /* whether the sums have an earlier chunk, and no later one */
    int64_t pixels, done;     /* all of the pass's pixels, and those that are done */
    int64_t ahead;            /* from this pass's weights to the next one's */
    int64_t ahead_floats;     /* to prefetch there for each panel; 0 when they are cached */
} pass;

/* Points the pass at its arrays in the scratch, and returns their bytes. */
size_t pk_broadcast_carve(const pk_filter *filter, const pk_broadcast_setup *setup, char *scratch,
                          pass *work);

/* Lists the runs of the zone's live taps, as far as they lie in the pass's chunk. */
void pk_list_runs(pass *work);

/* Finds the weights to prefetch, which are the next pass's: the next chunk, or else the first
 * chunk of the next span, or else the first of all. */
void pk_aim_ahead(pass *work);

/* Runs the listed pixels through every panel of the span. */
void pk_run_piece(pass *work);

#endif
