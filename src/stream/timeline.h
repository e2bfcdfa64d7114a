/* When a stream's outputs are due, and which frames they read. Frames are counted with the padding,
 * which a stream stores: input i is at position lead + i. Outputs come in groups. Group q reads
 * `width` frames from position q * step, and holds `up` outputs, the first being q * up - crop. */
#ifndef PK_STREAM_TIMELINE_H
#define PK_STREAM_TIMELINE_H

#include "src/conv/conv.h"

typedef struct pk_timeline {
    int64_t step, width, up, crop;
    int64_t lead, trail; /* frames of padding */
    int64_t excess;      /* when transposed, n inputs give n * up + excess outputs */
    int64_t wait;        /* the inputs that must arrive before the leading padding is known */
    bool transposed;
    pk_border border;
} pk_timeline;

/* Checks that the conv can stream frames like those of `chunk`, and gives its axes. The last one
 * is to be completed by pk_timeline_axis. */
pk_status pk_timeline_of(const pk_conv *conv, const pk_shape *chunk, pk_axis *axes,
                         pk_timeline *time);

/* Makes the time axis that of an unpadded window of that many groups. */
void pk_timeline_axis(const pk_timeline *time, int64_t groups, pk_axis *axis);

/* The most frames that outputs not yet given, or padding not yet made, may need. */
int64_t pk_timeline_memory(const pk_timeline *time);

int64_t pk_timeline_delay(const pk_timeline *time);

/* The outputs of the groups that lie before position `end`. */
static inline int64_t pk_timeline_covered(const pk_timeline *time, int64_t end) {
    return pk_max(0, (pk_floor_div(end - time->width, time->step) + 1) * time->up - time->crop);
}

/* The outputs of a whole signal. */
static inline int64_t pk_timeline_total(const pk_timeline *time, int64_t length) {
    if (length == 0)
        return 0;
    return time->transposed ? pk_max(0, length * time->up + time->excess)
                            : pk_timeline_covered(time, time->lead + length + time->trail);
}

/* The outputs that no further input can change, or take away. */
static inline int64_t pk_timeline_ready(const pk_timeline *time, int64_t length) {
    if (length < time->wait)
        return 0;
    int64_t covered = pk_timeline_covered(time, time->lead + length);
    return time->transposed ? pk_min(covered, pk_timeline_total(time, length)) : covered;
}

#endif
