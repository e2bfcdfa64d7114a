/* A dot product for each sample, as GNU Radio filters. */
#include "contest.h"

#include <stdlib.h>
#include <string.h>

#include <volk/volk.h>

typedef struct {
    const problem *task;
    float *reversed, *output;
} state;

static void run(void *context) {
    const state *self = context;
    const problem *task = self->task;
    const float *real = task->signal + 1 - task->taps;
    const lv_32fc_t *pairs = (const lv_32fc_t *)task->signal + 1 - task->taps;
    lv_32fc_t *output = (lv_32fc_t *)self->output;
    unsigned taps = (unsigned)task->taps;
    for (int64_t i = 0, end = samples_for_direct(task); i < end; i++) {
        if (task->complex_taps)
            volk_32fc_x2_dot_prod_32fc_u(output + i, pairs + i, (lv_32fc_t *)self->reversed, taps);
        else if (task->complex_samples)
            volk_32fc_32f_dot_prod_32fc_u(output + i, pairs + i, self->reversed, taps);
        else
            volk_32f_x2_dot_prod_32f_u(self->output + i, real + i, self->reversed, taps);
    }
}

static void finish(void *context) {
    state *self = context;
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
    all->entrants[all->count++] =
        (entrant){"VOLK", {run, self}, finish, samples_for_direct(task), self->output};
}
