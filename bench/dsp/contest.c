/* Throughput: every entrant is checked, and then all take turns. */
#include "contest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "patchkern/patchkern.h"

enum { CHECKED_OUTPUTS = 61 };
static const double SECONDS_EACH = 0.012, DRIFTING_ERROR = 1e-2;

void verify(const problem *task, const char *name, const float *output, int64_t samples,
            double bound) {
    int parts = parts_of(task);
    double error = 0;
    double norm = 0;
    for (int n = 0; n < CHECKED_OUTPUTS; n++) {
        int64_t at = (samples / task->down - 1) * n / (CHECKED_OUTPUTS - 1);
        double sum[2] = {0};
        for (int64_t term = 0; term < task->taps * (task->inputs ? task->inputs : 1); term++) {
            int64_t time = at * task->down - term % task->taps;
            if (time < 0)
                continue;
            const float *x = task->signal + (term / task->taps * task->samples + time) * parts;
            const float *h = task->weights + term * (1 + task->complex_taps);
            for (int p = 0; p < parts; p++)
                sum[p] += (double)x[p] * h[0] +
                          (task->complex_taps ? (2.0 * p - 1) * x[1 - p] * h[1] : 0);
        }
        for (int p = 0; p < parts; p++) {
            error += pow(output[at * parts + p] - sum[p], 2);
            norm += sum[p] * sum[p];
        }
    }
    if (!(sqrt(error / norm) < bound)) {
        (void)fprintf(stderr, "%s is wrong at %" PRId64 " taps: relative error %.1e\n", name,
                      task->taps, sqrt(error / norm));
        exit(1);
    }
}

typedef struct {
    const problem *task;
    pk_fir *fir;
    float *output;
} ours;

static void run_ours(void *context) {
    const ours *self = context;
    const problem *task = self->task;
    require(task->iq ? pk_fir_process_iq(self->fir, task->iq, task->samples, self->output,
                                         task->samples, NULL)
                     : pk_fir_process(self->fir, task->signal, task->samples, self->output,
                                      task->samples, NULL));
}

static void close_ours(void *context) {
    ours *self = context;
    pk_fir_destroy(self->fir);
    free(self->output);
    free(self);
}

static const pk_fir_info *enter_ours(const problem *task, field *all) {
    ours *self = allocate(1, sizeof *self);
    *self = (ours){task, NULL, allocate_buffer(task->samples * parts_of(task) * sizeof(float))};
    require(pk_fir_create(&(pk_fir_desc){.taps = task->weights,
                                         .tap_count = task->taps,
                                         .down = task->down,
                                         .complex_samples = task->complex_samples,
                                         .complex_taps = task->complex_taps,
                                         .iq = task->iq ? PK_IQ_CI16 : PK_IQ_NONE,
                                         .frequency = task->frequency,
                                         .block = task->down > 1 ? task->samples : 0},
                          &self->fir));
    all->entrants[all->count++] =
        (entrant){"patchkern", {run_ours, self}, close_ours, task->samples, self->output};
    return pk_fir_get_info(self->fir);
}

static void check_and_race(const problem *task, field *all) {
    lane lanes[MOST_ENTRANTS];
    for (int i = 0; i < all->count; i++) {
        entrant *one = &all->entrants[i];
        one->work.run(one->work.context);
        verify(task, one->name, one->output, one->samples,
               one->drifts ? DRIFTING_ERROR : USUAL_ERROR);
        lanes[i] = (lane){one->work, &one->time};
    }
    race(lanes, all->count, SECONDS_EACH);
}

/* Millions of input samples a second, for the fastest entrant of that name. */
static double rate_of(const field *all, const char *name) {
    double best = 0;
    for (const entrant *one = all->entrants; one < all->entrants + all->count; one++)
        if (strcmp(one->name, name) == 0)
            best = fmax(best, 1e-6 * (double)one->samples / one->time.best);
    return best;
}

/* Rounds a complex signal to 16 bits, and replaces it with those samples, tuned. */
static int16_t *make_iq(float *signal, int64_t samples, double frequency) {
    int16_t *iq = allocate_buffer(2 * samples * sizeof *iq);
    for (int64_t i = 0; i < 2 * samples; i += 2) {
        iq[i] = (int16_t)(signal[i] * INT16_MAX);
        iq[i + 1] = (int16_t)(signal[i + 1] * INT16_MAX);
        double angle = -M_PI * frequency * (double)i;
        signal[i] = (float)((iq[i] * cos(angle) - iq[i + 1] * sin(angle)) / -INT16_MIN);
        signal[i + 1] = (float)((iq[i] * sin(angle) + iq[i + 1] * cos(angle)) / -INT16_MIN);
    }
    return iq;
}

/* Prints a row, and returns our speed over the best peer's. */
static double compare(problem task) {
    int64_t history = (task.taps + 15) / 16 * 16 * parts_of(&task);
    float *signal =
        random_floats(history + (task.samples + 2 * LARGEST_TRANSFORM) * parts_of(&task), 1, 1);
    float *weights = random_floats(2 * task.taps, 2, 1);
    memset(signal, 0, history * sizeof(float));
    task.signal = signal + history;
    task.weights = weights;
    int16_t *iq =
        task.frequency != 0 ? make_iq(signal + history, task.samples, task.frequency) : NULL;
    task.iq = iq;
    field all = {0};
    const pk_fir_info *info = enter_ours(&task, &all);
    enter_volk(&task, &all);
    if (!iq)
        enter_liquid(&task, &all);
    if (!iq && task.down == 1)
        enter_fftw(&task, &all);
    check_and_race(&task, &all);
    double peers[] = {rate_of(&all, "VOLK"), rate_of(&all, "liquid-dsp"), rate_of(&all, "FFTW")};
    double ratio = rate_of(&all, "patchkern") / fmax(peers[0], fmax(peers[1], peers[2]));
    printf("%6" PRId64 " %4" PRId64 "  %-8s %-11s %6" PRId64 " %9.0f %7.1f %7.1f %7.0f %6.2f\n",
           task.taps, task.down, info->isa, info->algorithm, info->transform,
           rate_of(&all, "patchkern"), peers[0], peers[1], peers[2], ratio);
    for (int i = 0; i < all.count; i++)
        all.entrants[i].close(all.entrants[i].work.context);
    free(iq);
    free(signal);
    free(weights);
    return ratio;
}

static void compare_all(problem kind, bool decimates, const int64_t *values, int count) {
    printf("Millions of input samples a second; %s samples, %s taps, %" PRId64 " samples a call\n",
           kind.frequency != 0    ? "tuned ci16"
           : kind.complex_samples ? "complex"
                                  : "real",
           kind.complex_taps ? "complex" : "real", kind.samples);
    printf("  taps down  isa      algorithm     size patchkern    VOLK  liquid    FFTW  ratio\n");
    double logs = 0;
    double worst = INFINITY;
    for (int i = 0; i < count; i++) {
        kind.down = decimates ? values[i] : 1;
        kind.taps = decimates ? kind.taps_per_phase * values[i] + 1 : values[i];
        double ratio = compare(kind);
        logs += log(ratio);
        worst = fmin(worst, ratio);
    }
    printf("geometric mean %.2f, worst %.2f\n\n", exp(logs / count), worst);
}

void compare_lengths(problem kind, const int64_t *lengths, int count) {
    compare_all(kind, false, lengths, count);
}

void compare_decimation(problem kind, const int64_t *factors, int count) {
    compare_all(kind, true, factors, count);
}
