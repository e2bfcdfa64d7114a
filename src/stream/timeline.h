/* When a layer's outputs are due, and which frames they read. Outputs come in groups. Group q reads
 * `width` frames from q * step - lead on, and holds `up` outputs, the first being q * up - crop.
 * Frames before the signal's start, and after its end, are padding. */
#ifndef PK_STREAM_TIMELINE_H
#define PK_STREAM_TIMELINE_H

#include "src/graph/graph.h"

/* The padding in time, which a stream stores. */
typedef struct pk_pads {
    int64_t lead, trail; /* in frames; a negative count removes frames */
    int64_t wait;        /* the frames that must arrive before the lead is known */
    pk_border border;
    float value; /* in place of the zeros of PK_BORDER_ZEROS */
} pk_pads;

typedef struct pk_timeline {
    int64_t step, width, up, crop;
    pk_pads pads;
    int64_t excess; /* when transposed, n inputs give n * up + excess outputs */
    bool transposed;
} pk_timeline;

/* That of a layer that works frame by frame. */
static const pk_timeline PK_FRAME_BY_FRAME = {1, 1, 1, .pads.wait = 1};

/* Checks that a conv can stream with time on its spatial axis `a`. `input` has any length there.
 * Gives the axes, of which that one is to be completed by pk_timeline_axis. */
pk_status pk_conv_timeline(const pk_conv *conv, const pk_shape *input, int a, pk_axis *axes,
                           pk_timeline *time);

/* The same for any node, with time on the input's axis `axis`. It sets the axes only for a conv or
 * a pool that has time on a spatial axis. */
pk_status pk_node_timeline(const pk_node_desc *node, const pk_shape *input, int axis, pk_axis *axes,
                           pk_timeline *time);

/* The place of an input's axis in the node's list of axes, or -1. */
int pk_listed_axis(const pk_node_desc *node, int rank, int axis);

/* Makes the time axis that of an unpadded window of that many groups. */
void pk_timeline_axis(const pk_timeline *time, int64_t groups, pk_axis *axis);

static inline bool pk_has_pads(const pk_pads *pads) {
    return pads->lead > 0 || pads->trail > 0;
}

/* The outputs of the groups that read nothing from frame `end` on. */
static inline int64_t pk_timeline_covered(const pk_timeline *time, int64_t end) {
    int64_t groups = pk_floor_div(end + time->pads.lead - time->width, time->step) + 1;
    return pk_max(0, groups * time->up - time->crop);
}

/* The outputs of a whole signal. If an earlier layer has left no frames, they are all padding. */
static inline int64_t pk_timeline_total(const pk_timeline *time, int64_t length) {
    if (length == 0 && (time->transposed || time->pads.border != PK_BORDER_ZEROS))
        return 0;
    return time->transposed ? pk_max(0, length * time->up + time->excess)
                            : pk_timeline_covered(time, length + time->pads.trail);
}

#endif
