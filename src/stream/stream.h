/* A stream keeps its latest frames in a row, and runs boxes of one plan over them. */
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
} pk_stream_side;

struct pk_stream {
    pk_stream_info info;
    pk_plan *plan;
    pk_timeline time;
    int last; /* the time axis, among all */
    bool keeps_denormals;
    int64_t groups;       /* of outputs, in the plan */
    int64_t block;        /* the most frames that are taken at once */
    int64_t memory, room; /* frames that must be kept, and that `history` has room for */
    int64_t most_frames;  /* of one signal */
    float *history;       /* has the strides of the plan's input */
    size_t history_bytes;
    int64_t frame_run; /* a frame's floats, if frames lie one after another there; or 0 */
    float *outputs;    /* the plan's, for a caller with other strides */
    char *scratch;
    pk_box box; /* all of the plan's output */

    int64_t first, end;   /* the positions in `history` */
    int64_t taken, given; /* frames of input and of output */
    pk_stream_side input, output;
};

static inline bool pk_plan_has_tiles(const pk_plan *plan) {
    bool any = false;
    for (int a = 0; a < PK_MAX_SPATIAL; a++)
        any |= plan->info.tile[a] > 1;
    return any;
}

/* A dense shape like that of one frame, with that many. */
pk_shape pk_stream_shape(const pk_shape *frame, int64_t frames, bool channels_last);

#endif
