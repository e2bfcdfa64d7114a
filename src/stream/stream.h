/* A stream keeps its latest frames in a linear buffer, the history, and runs boxes of one plan
 * over them. When the buffer is full, the frames that are still needed move back to its start. */
#ifndef PK_STREAM_STREAM_H
#define PK_STREAM_STREAM_H

#include "patchkern/stream.h"
#include "src/plan/plan.h"
#include "src/stream/timeline.h"

/* A caller's buffer, checked. A call that repeats the last one's needs no new check. */
typedef struct pk_stream_side {
    int64_t frames, capacity; /* -1 before the first call */
    bool is_dense;            /* the caller gave no strides */
    bool is_planned;          /* the plan has the same strides */
    pk_layout layout;
    pk_range bytes;
    pk_view view;
} pk_stream_side;

struct pk_stream {
    pk_stream_info info;
    pk_plan *plan;
    pk_timeline time;
    int last; /* the index of the time axis */
    bool keeps_denormals;
    int64_t groups;       /* how many groups of outputs the plan computes */
    int64_t block;        /* the most frames that are taken at once */
    int64_t memory, room; /* how many frames the history must keep, and how many it can hold */
    int64_t most_frames;  /* the longest signal */
    pk_view history;      /* has the strides of the plan's input; history_at sets its offset */
    size_t history_bytes;
    int64_t frame_run; /* a frame's floats, if the history's frames are contiguous; otherwise 0 */
    pk_view outputs;   /* where the plan writes when the caller's output has other strides */
    char *scratch;
    pk_box input_box, output_box; /* whole frames; each use sets the range in time */

    int64_t first, end;   /* the range of positions that the history holds */
    int64_t taken, given; /* the frames of input and of output so far */
    pk_stream_side input, output;
};

static inline bool pk_plan_has_tiles(const pk_plan *plan) {
    bool any = false;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        any |= plan->info.tile[a] > 1;
    return any;
}

/* A dense shape of that many frames, with the other dims of `frame`. */
pk_shape pk_stream_shape(const pk_shape *frame, int64_t frames, bool channels_last);

#endif
