/* A dot product for each output, as GNU Radio filters. IQ is first converted and rotated. */
#include "contest.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <volk/volk.h>

typedef struct {
    const problem *task;
    float *reversed, *output;
    lv_32fc_t *block, *tuned; /* for IQ: the history, and after it a call's samples */
    lv_32fc_t phase, turn;
} state;

static void filter(const state *self, const float *signal) {
    const problem *task = self->task;
    const float *real = signal + 1 - task->taps;
    const lv_32fc_t *pairs = (const lv_32fc_t *)signal + 1 - task->taps;
    lv_32fc_t *output = (lv_32fc_t *)self->output;
    unsigned taps = (unsigned)task->taps;
    for (int64_t i = 0, at = 0, end = samples_for_direct(task); at < end; i++, at += task->down) {
        if (task->complex_taps)
            volk_32fc_x2_dot_prod_32fc_u(output + i, pairs + at, (lv_32fc_t *)self->reversed, taps);
        else if (task->complex_samples)
            volk_32fc_32f_dot_prod_32fc_u(output + i, pairs + at, self->reversed, taps);
        else
            volk_32f_x2_dot_prod_32f_u(self->output + i, real + at, self->reversed, taps);
    }
}

static void run(void *context) {
    const state *self = context;
    filter(self, self->task->signal);
}

static void run_iq(void *context) {
    state *self = context;
    int64_t samples = samples_for_direct(self->task);
    int64_t history = self->task->taps - 1;
    volk_16i_s32f_convert_32f((float *)self->tuned, self->task->iq, -INT16_MIN, 2 * samples);
    volk_32fc_s32fc_x2_rotator_32fc(self->tuned, self->tuned, self->turn, &self->phase, samples);
    filter(self, (float *)self->tuned);
    memmove(self->tuned - history, self->tuned - history + samples, history * sizeof(lv_32fc_t));
}

static void prepare_iq(state *self) {
    const problem *task = self->task;
    int64_t history = (task->taps + 7) / 8 * 8; /* whole cache lines */
    self->block = allocate_buffer((history + task->samples) * sizeof(lv_32fc_t));
    memset(self->block, 0, history * sizeof(lv_32fc_t));
    self->tuned = self->block + history;
    self->phase = 1;
    self->turn = (lv_32fc_t)cexp(-2 * M_PI * I * task->frequency);
}

static void finish(void *context) {
    state *self = context;
    free(self->block);
    free(self->reversed);
    free(self->output);
    free(self);
}

void enter_volk(const problem *task, field *all) {
    int parts = 1 + task->complex_taps;
    state *self = allocate(1, sizeof *self);
    *self = (state){task, allocate_buffer(task->taps * parts * sizeof(float)),
                    allocate_buffer(task->samples * parts_of(task) * sizeof(float))};
    for (int64_t k = 0; k < task->taps; k++)
        memcpy(self->reversed + k * parts, task->weights + (task->taps - 1 - k) * parts,
               parts * sizeof(float));
    if (task->iq)
        prepare_iq(self);
    all->entrants[all->count++] = (entrant){"VOLK",       {task->iq ? run_iq : run, self},
                                            finish,       samples_for_direct(task),
                                            self->output, .drifts = task->iq};
}
