/* A resampler's state, and the parts of a call. A track is one channel, or the real or the
 * imaginary part of one. */
#ifndef PK_RESAMPLE_STATE_H
#define PK_RESAMPLE_STATE_H

#include "kernels/signal/resample.h"
#include "src/fft/transform.h"
#include "src/resample/clock.h"
#include "src/resample/shortcut.h"

enum {
    /* The middle samples that are kept from piece to piece: a window, and some to spare for
     * positions that are rounded down. */
    PK_MIDDLE_HISTORY = 2 * PK_RESAMPLE_TAPS,
    PK_MOST_OUTPUT_STEP = 5, /* in middle samples */
    PK_OUTPUT_BATCH = 256
};

typedef struct pk_resampler_stage {
    pk_fir *fir;
    pk_shortcut *shortcut; /* or NULL */
    /* A plane for each channel. Real samples skip the last stage's, and go to `middle`. */
    pk_planes output;
} pk_resampler_stage;

struct pk_resampler {
    pk_resampler_design design;
    pk_resampler_info info;
    pk_resampler_clock clock;
    bool started; /* there has been input since the last reset */
    pk_resampler_stage stages[PK_MAX_STAGES];
    int64_t piece; /* the most input frames that go through the stages at once */

    void *memory;     /* holds all the buffers */
    pk_planes middle; /* for each track, the history and then `fill` new samples */
    int64_t fill;
    pk_planes staged; /* a batch of outputs for each track */
    const float *curves;
    /* The windows of a period and then a batch, while `repeats` holds; or else those of a batch. */
    pk_windows windows;
    int64_t kept_period; /* the longest period that `windows` has room for */
    bool repeats;
};

/* Where a call's outputs go. */
typedef struct pk_resampler_sink {
    float *output;
    pk_fir_strides strides;
    int64_t skip; /* how many are dropped first */
    int64_t written;
} pk_resampler_sink;

/* resampler.c: `whole` is the length of the only signal that it will get, or else 0. */
pk_status pk_resampler_make(const pk_resampler_design *design, int64_t block, int64_t whole,
                            pk_resampler **resampler);

/* run.c: these take checked arguments. The chunk's capacity is the outputs that are due for it,
 * with any that are skipped. The second gives the flush's outputs, and does not reset. */
void pk_resampler_feed(pk_resampler *self, const pk_fir_chunk *chunk, pk_resampler_sink *sink);
void pk_resampler_drain(pk_resampler *self, pk_resampler_sink *sink);

/* interpolate.c: gives the next outputs, from middle samples that are already there. */
void pk_resampler_emit(pk_resampler *self, int64_t count, pk_resampler_sink *sink);

#endif
