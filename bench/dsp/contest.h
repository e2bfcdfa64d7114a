/* One filtering problem, and those who take it on. */
#ifndef BENCH_DSP_CONTEST_H
#define BENCH_DSP_CONTEST_H

#include "support.h"
#include "timing/race.h"

typedef struct {
    int64_t taps, down;
    int64_t samples; /* in each call */
    bool complex_samples, complex_taps;
    int64_t taps_per_phase;  /* in decimation, which has one more tap */
    int64_t inputs, outputs; /* of a matrix, whose signals lie `samples` apart; otherwise 0 */
    double frequency;        /* unless 0, the signal is `iq`, tuned by this */
    const int16_t *iq;
    const float *weights;
    const float *signal; /* with zeros before it, for the history, and more samples after it */
} problem;

/* A run filters the first `samples` of the signal. The first run's output is checked. */
typedef struct {
    const char *name;
    job work;
    void (*close)(void *context);
    int64_t samples;
    const float *output;
    timing time;
    bool drifts; /* its oscillator is a product in float32, so it is checked more loosely */
} entrant;

enum { MOST_ENTRANTS = 24, LARGEST_TRANSFORM = 1 << 19 };

typedef struct {
    int count;
    entrant entrants[MOST_ENTRANTS];
} field;

static inline int parts_of(const problem *task) {
    return 1 + task->complex_samples;
}

/* The slow peers filter fewer samples, so that a run stays short. */
static inline int64_t samples_for_direct(const problem *task) {
    int64_t samples = ((int64_t)1 << 24) / task->taps * task->down;
    return samples < task->samples ? samples : task->samples / task->down * task->down;
}

void enter_volk(const problem *task, field *all);
void enter_liquid(const problem *task, field *all);
void enter_fftw(const problem *task, field *all); /* at each size that could be the best */

/* FFTW's plans are read from this file, and written to it as they are measured. */
void keep_fftw_wisdom(const char *path);

/* Prints a row for each length, or for each factor of decimation. */
void compare_lengths(problem kind, const int64_t *lengths, int count);
void compare_decimation(problem kind, const int64_t *factors, int count);

/* A filter or a matrix, in blocks of kind.samples. */
void compare_long_response(problem kind);

/* Ends the program unless some of the outputs, spread over all, match sums in double within that
 * relative error. For a matrix, it checks the output of the first row of weights. */
void verify(const problem *task, const char *name, const float *output, int64_t samples,
            double bound);

static const double USUAL_ERROR = 1e-5;

#endif
