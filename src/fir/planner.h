/* Choosing a filter's algorithm. Each folder in algorithms/ prices and sizes its own in choose.c,
 * and planner.c compares them. Costs are the cycles for one group and one call, unless a comment
 * says otherwise. */
#ifndef PK_FIR_PLANNER_H
#define PK_FIR_PLANNER_H

#include "src/fir/design.h"

/* What the planner is told about the calls. */
typedef struct pk_fir_use {
    int64_t frames; /* in each call; pk_fir_plan takes 0 for unknown */
    bool once;      /* there is only one call, so the cost of making the filter counts too */
    bool hinted;    /* `frames` is the caller's own figure; pk_fir_plan sets this */
} pk_fir_use;

/* Given the geometry, chooses the tracks, the algorithm and its sizes, and the size of a piece. */
pk_status pk_fir_plan(pk_fir_design *design, pk_fir_use use);

static inline void pk_fir_set_width(pk_fir_design *design, int64_t width) {
    design->width = width;
    design->tracks = design->channels * design->output_parts / width;
    design->groups = design->tracks / design->inputs;
}

/* What a matrix spends on adding up its columns, of that many rows of that many frames. */
static inline double pk_fir_sum_cycles(const pk_fir_design *design, double rows, double frames) {
    double vectors = frames * (double)design->width / design->machine.lanes;
    double terms =
        design->is_matrix && !pk_fir_adds_in_kernel(design) ? (double)design->inputs * rows : 0;
    return terms * (pk_price(&design->machine, PK_FIR_CALL, 1) +
                    pk_price(&design->machine, PK_FIR_SMALL_TILE_TAP, vectors));
}

/* The frames to keep before each piece, rounded up so that the piece starts on a cache line. */
static inline int64_t pk_fir_history_for(int64_t taps) {
    return pk_round_up(taps - 1, PK_LINE_FLOATS);
}

/* direct/choose.c: sets the tracks, and the band or the spacing, and returns the cycles of all the
 * tracks. */
double pk_fir_plan_direct(pk_fir_design *design, int64_t frames);

/* The spacing of the kernel `slide` for a run of that many outputs, or 0 to take dot products. */
int64_t pk_fir_spacing_for(const pk_fir_design *design, int64_t outputs);

/* The most frames that a piece of all the tracks may have, to stay in the cache. */
int64_t pk_fir_most_frames(const pk_fir_design *design);

/* How many of the frames the row kernel computes. Dot products compute the rest. */
int64_t pk_fir_row_share(const pk_fir_design *design, int64_t taps, int64_t frames);

/* The cost of applying that many taps of every row directly, at the input's rate. */
double pk_fir_phases_cycles(const pk_fir_design *design, int64_t taps, int64_t frames);

/* overlap_save/choose.c: the cheapest way to apply a head of that many taps. */
typedef struct pk_fir_head_plan {
    double cycles;
    int64_t frames; /* the size of its transform, or 0 to apply it directly */
} pk_fir_head_plan;

pk_fir_head_plan pk_fir_plan_head(const pk_fir_design *design, int64_t taps, pk_fir_use use,
                                  bool may_be_direct);

/* Gives the head up to `most` sizes of transform: one of that many frames, its half, and so on. */
void pk_fir_set_sizes(pk_fir_design *design, int64_t frames, int most);

/* The size for a piece of that many frames, or NULL when direct filtering is cheaper. */
const pk_fir_size *pk_fir_choose_size(const pk_fir_design *design, int64_t frames);

/* The size of the samples' and the taps' spectra, when each track has that many frames of both. */
static inline double pk_fir_spectra_bytes(const pk_fir_design *design, int64_t frames) {
    return sizeof(float) * (double)frames *
           (double)(design->tracks * design->width * (1 + design->outputs));
}

/* The cost of one FFT block of that many frames, in a filter whose spectra come to `bytes`. */
double pk_fir_block_cycles(const pk_fir_design *design, int64_t frames, int64_t partitions,
                           double bytes);

/* partitioned/choose.c: if some head and segments together cost less than `limit`, sets them and
 * replaces `plan`, whose cycles then include the segments'. */
void pk_fir_plan_segments(pk_fir_design *design, pk_fir_use use, double limit,
                          pk_fir_head_plan *plan);

#endif
