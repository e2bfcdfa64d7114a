/* Overlap-save on FFTW, with every advantage: measured plans, transforms that read the signal and
 * write the output where they lie, whole blocks however long, and for real samples both the real
 * transform and two blocks in one complex one. */
#include "contest.h"

#include <stdlib.h>
#include <string.h>

#include <fftw3.h>

typedef enum { REAL, PAIRED, COMPLEX } method;

typedef struct {
    const problem *task;
    method way;
    int64_t size, history, hop, blocks;
    fftwf_plan forward, backward;
    float *window, *spectrum, *taps;
    float *output; /* with room for a history before it */
} state;

static const char *wisdom;

void keep_fftw_wisdom(const char *path) {
    wisdom = path;
    (void)fftwf_import_wisdom_from_filename(path);
}

static void multiply(float *restrict x, const float *restrict h, int64_t count) {
    for (int64_t i = 0; i < 2 * count; i += 2) {
        float re = x[i] * h[i] - x[i + 1] * h[i + 1];
        x[i + 1] = x[i] * h[i + 1] + x[i + 1] * h[i];
        x[i] = re;
    }
}

static void forward(const state *self, const float *from, float *to) {
    if (self->way == REAL)
        fftwf_execute_dft_r2c(self->forward, (float *)from, (fftwf_complex *)to);
    else
        fftwf_execute_dft(self->forward, (fftwf_complex *)from, (fftwf_complex *)to);
}

static void filter_block(const state *self, const float *from, float *to) {
    forward(self, from, self->spectrum);
    multiply(self->spectrum, self->taps, self->way == REAL ? self->size / 2 + 8 : self->size);
    if (self->way == REAL)
        fftwf_execute_dft_c2r(self->backward, (fftwf_complex *)self->spectrum, to);
    else
        fftwf_execute_dft(self->backward, (fftwf_complex *)self->spectrum, (fftwf_complex *)to);
}

static void filter_pair(const state *self, const float *restrict from, float *restrict to) {
    float *window = self->window;
    for (int64_t i = 0; i < self->size; i++) {
        window[2 * i] = from[i];
        window[2 * i + 1] = from[self->hop + i];
    }
    filter_block(self, window, window);
#pragma GCC ivdep
    for (int64_t i = self->history; i < self->size; i++) {
        to[i] = window[2 * i];
        to[self->hop + i] = window[2 * i + 1];
    }
}

/* Last block first, so that each one's wrapped start is overwritten and nothing is copied. */
static void run(void *context) {
    const state *self = context;
    int parts = parts_of(self->task);
    const float *signal = self->task->signal - self->history * parts;
    for (int64_t block = 0; self->way == PAIRED && block < self->blocks; block += 2)
        filter_pair(self, signal + block * self->hop, self->output + block * self->hop);
    for (int64_t block = self->blocks - 1; self->way != PAIRED && block >= 0; block--)
        filter_block(self, signal + block * self->hop * parts,
                     self->output + block * self->hop * parts);
}

static void finish(void *context) {
    state *self = context;
    fftwf_destroy_plan(self->forward);
    fftwf_destroy_plan(self->backward);
    free(self->window);
    free(self->spectrum);
    free(self->taps);
    free(self->output);
    free(self);
}

static float *zeros(int64_t floats) {
    return memset(allocate_buffer(floats * sizeof(float)), 0, floats * sizeof(float));
}

static void plan(state *self) {
    fftwf_complex *spectrum = (fftwf_complex *)self->spectrum;
    fftwf_complex *window = (fftwf_complex *)self->window;
    int size = (int)self->size;
    unsigned effort = size <= 4096 ? FFTW_PATIENT : FFTW_MEASURE;
    if (self->way == REAL) {
        self->forward = fftwf_plan_dft_r2c_1d(size, self->window, spectrum, effort);
        self->backward = fftwf_plan_dft_c2r_1d(size, spectrum, self->window, effort);
    } else {
        self->forward = fftwf_plan_dft_1d(size, window, spectrum, FFTW_FORWARD, effort);
        self->backward =
            fftwf_plan_dft_1d(size, spectrum, window, FFTW_BACKWARD, effort | FFTW_DESTROY_INPUT);
    }
    if (wisdom)
        (void)fftwf_export_wisdom_to_filename(wisdom);
}

static void transform_taps(state *self) {
    const problem *task = self->task;
    memset(self->window, 0, 2 * self->size * sizeof(float));
    int parts = 1 + task->complex_taps;
    for (int64_t n = 0; n < task->taps * parts; n++)
        self->window[n / parts * (self->way == REAL ? 1 : 2) + n % parts] =
            task->weights[n] / (float)self->size;
    forward(self, self->window, self->taps);
}

static void enter(const problem *task, method way, int64_t size, field *all) {
    state *self = allocate(1, sizeof *self);
    *self = (state){task, way, size, .history = (task->taps + 14) / 16 * 16};
    self->hop = size - self->history;
    self->blocks = (task->samples + self->hop - 1) / self->hop;
    self->blocks += way == PAIRED && self->blocks % 2;
    self->window = zeros(2 * size);
    self->spectrum = zeros(2 * size);
    self->taps = zeros(2 * size);
    self->output = zeros((self->history + self->blocks * self->hop) * parts_of(task));
    plan(self);
    transform_taps(self);
    all->entrants[all->count++] = (entrant){"FFTW",
                                            {run, self},
                                            finish,
                                            self->blocks * self->hop,
                                            self->output + self->history * parts_of(task)};
}

void enter_fftw(const problem *task, field *all) {
    int64_t largest = task->taps < 64 ? 2048 : 32 * task->taps;
    for (int64_t size = 128; size <= largest && size <= LARGEST_TRANSFORM; size *= 2) {
        if (2 * size < 3 * task->taps)
            continue;
        enter(task, task->complex_samples ? COMPLEX : REAL, size, all);
        if (!task->complex_samples)
            enter(task, PAIRED, size, all);
    }
}
