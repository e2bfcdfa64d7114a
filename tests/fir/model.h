/* What a filter should give, from the definition of upfirdn, in double. */
#ifndef PK_TEST_FIR_MODEL_H
#define PK_TEST_FIR_MODEL_H

#include <complex.h>

#include "tests/support/test.h"

typedef struct model_taps {
    float *values; /* NULL for none */
    int64_t count, crossfade;
} model_taps;

typedef struct fir_model {
    pk_fir_desc desc;       /* with no defaults left */
    double complex *signal; /* frame after frame */
    int64_t frames, outputs;
    model_taps taps, older, next;
    int64_t faded;
    long double turns; /* of the oscillator, whose frequency is the descriptor's */
    bool has_tuned;
} fir_model;

/* Takes over the values. */
void model_offer(fir_model *model, model_taps taps);

/* Sets a channel of the frame that comes `ahead` frames after those taken so far. */
void model_set_input(fir_model *model, int64_t ahead, int64_t channel, double complex value);

/* Takes frames that have been set. */
void model_take(fir_model *model, int64_t frames);

/* The start of a call that has frames. */
void model_adopt(fir_model *model);

int64_t model_output_frames(const fir_model *model, int64_t frames);
int64_t model_flush_frames(const fir_model *model);

typedef struct model_sample {
    double complex value;
    double loudest; /* the largest part of a sample in its windows */
} model_sample;

/* A channel of the next output frame, with zeros after the signal. */
model_sample model_output(const fir_model *model, int64_t channel);

void model_step(fir_model *model);

void model_reset(fir_model *model);

#endif
