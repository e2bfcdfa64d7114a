/* Resampling by rates, beside libsoxr. */
#ifndef BENCH_DSP_RESAMPLING_H
#define BENCH_DSP_RESAMPLING_H

#include "support.h"

typedef struct {
    double in_rate, out_rate;
    int64_t channels;
    int64_t frames;
    int64_t block; /* 0 for a whole signal, whose time includes making the resampler */
    bool interleaved;
    bool drifts; /* the ratio is set before each block */
} rate_problem;

/* Planar channels lie `frames` apart in the input, and `capacity` apart in the output. */
typedef struct {
    const rate_problem *task;
    const float *input;
    float *output;
    int64_t capacity;
    int64_t written; /* by the last run, which takes all the input */
    void *stream;    /* NULL for a whole signal */
    double drift;    /* how far the ratio wanders, as a share of itself */
} rate_run;

static inline int64_t frame_step(const rate_problem *task) {
    return task->interleaved ? task->channels : 1;
}

static inline double ratio_at(const rate_run *run, int64_t frame) {
    double wander = (double)(frame % 1009) / 504 - 1;
    return run->task->out_rate / run->task->in_rate * (1 + run->drift * wander);
}

/* soxr.c: its quality HQ. Each takes a rate_run. */
void open_soxr(rate_run *run);
void run_soxr(void *context);
void close_soxr(rate_run *run);

/* Prints a table for each block length, where 1 stands for whole signals. */
void compare_resampling(int64_t frames, const int64_t *blocks, int count);

#endif
