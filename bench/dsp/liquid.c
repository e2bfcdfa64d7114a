/* liquid-dsp's firfilt and firdecim. Its functions take no const pointers. */
#include "contest.h"

#include <complex.h>
#include <stdlib.h>

#include <liquid/liquid.h>

typedef struct {
    const problem *task;
    void *filter;
    void *output;
} state;

#define DEFINE_KIND(kind)                                                                          \
    static void run_##kind(void *context) {                                                        \
        const state *self = context;                                                               \
        void *input = (void *)self->task->signal;                                                  \
        unsigned outputs = samples_for_direct(self->task) / self->task->down;                      \
        if (self->task->down > 1)                                                                  \
            firdecim_##kind##_execute_block(self->filter, input, outputs, self->output);           \
        else                                                                                       \
            firfilt_##kind##_execute_block(self->filter, input, outputs, self->output);            \
    }                                                                                              \
    static void finish_##kind(void *context) {                                                     \
        state *self = context;                                                                     \
        if (self->task->down > 1)                                                                  \
            firdecim_##kind##_destroy(self->filter);                                               \
        else                                                                                       \
            firfilt_##kind##_destroy(self->filter);                                                \
        free(self->output);                                                                        \
        free(self);                                                                                \
    }                                                                                              \
    static entrant open_##kind(state *self) {                                                      \
        const problem *task = self->task;                                                          \
        if (task->down > 1)                                                                        \
            self->filter =                                                                         \
                firdecim_##kind##_create(task->down, (void *)task->weights, task->taps);           \
        else                                                                                       \
            self->filter = firfilt_##kind##_create((void *)task->weights, task->taps);             \
        return (entrant){"liquid-dsp",                                                             \
                         {run_##kind, self},                                                       \
                         finish_##kind,                                                            \
                         samples_for_direct(task),                                                 \
                         self->output};                                                            \
    }

DEFINE_KIND(rrrf)
DEFINE_KIND(crcf)
DEFINE_KIND(cccf)

void enter_liquid(const problem *task, field *all) {
    state *self = allocate(1, sizeof *self);
    *self = (state){task, NULL, allocate_buffer(task->samples * parts_of(task) * sizeof(float))};
    all->entrants[all->count++] = task->complex_taps      ? open_cccf(self)
                                  : task->complex_samples ? open_crcf(self)
                                                          : open_rrrf(self);
}
