/* Both resamplers are checked against tones, and then take turns. */
#include "resampling.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "patchkern/patchkern.h"
#include "timing/race.h"

enum { LONG_SIGNAL = 1 << 15 }; /* the frames that a check needs, to get past both ends */
static const double SECONDS_EACH = 0.03;
static const double DRIFT = 1e-4;

static pk_resampler_desc desc_of(const rate_problem *task) {
    return (pk_resampler_desc){.in_rate = task->in_rate,
                               .out_rate = task->out_rate,
                               .channels = task->channels,
                               .block = task->block};
}

static void run_ours(void *context) {
    rate_run *run = context;
    const rate_problem *task = run->task;
    int64_t step = frame_step(task);
    pk_fir_chunk chunk = {
        run->input,  task->frames,  {step, task->interleaved ? 1 : task->frames},
        run->output, run->capacity, {step, task->interleaved ? 1 : run->capacity}};
    if (!run->stream) {
        pk_resampler_desc desc = desc_of(task);
        require(pk_resample_strided(&desc, &chunk, &run->written));
        return;
    }
    run->written = 0;
    for (int64_t at = 0, written = 0; at < task->frames; at += task->block) {
        if (task->drifts)
            require(pk_resampler_set_ratio(run->stream, ratio_at(run, at)));
        chunk.input = run->input + at * step;
        chunk.frames = at + task->block < task->frames ? task->block : task->frames - at;
        chunk.output = run->output + run->written * step;
        chunk.capacity = run->capacity - run->written;
        require(pk_resampler_process_strided(run->stream, &chunk, &written));
        run->written += written;
    }
}

/* In cycles per unit of time. Each channel has its own tone in the pass band. */
static double tone_of(const rate_problem *task, int64_t channel) {
    return fmin(task->in_rate, task->out_rate) / 2 * (0.61 - 0.07 * (double)channel);
}

static float *tones(const rate_problem *task) {
    float *signal = allocate_buffer(task->frames * task->channels * sizeof(float));
    for (int64_t c = 0; c < task->channels; c++)
        for (int64_t i = 0; i < task->frames; i++)
            signal[i * frame_step(task) + c * (task->interleaved ? 1 : task->frames)] =
                (float)sin(2 * M_PI * tone_of(task, c) / task->in_rate * (double)i);
    return signal;
}

/* Fits the tone to the middle half of a channel's outputs. Returns how many dB down the rest is, or
 * 0 if the tone's level is wrong. */
static double purity(const rate_run *run, int64_t channel) {
    const rate_problem *task = run->task;
    const float *y = run->output + channel * (task->interleaved ? 1 : run->capacity);
    double angle = 2 * M_PI * tone_of(task, channel) / task->out_rate;
    double sine = 0;
    double cosine = 0;
    double squares = 0;
    int64_t quarter = run->written / 4;
    for (int round = 0; round < 6; round++) { /* each round fits what the last one left */
        double along[2] = {0};
        squares = 0;
        for (int64_t i = quarter; i < 3 * quarter; i++) {
            double basis[] = {sin(angle * (double)i), cos(angle * (double)i)};
            double rest = y[i * frame_step(task)] - sine * basis[0] - cosine * basis[1];
            along[0] += rest * basis[0];
            along[1] += rest * basis[1];
            squares += rest * rest;
        }
        sine += along[0] / (double)quarter;
        cosine += along[1] / (double)quarter;
    }
    return fabs(20 * log10(hypot(sine, cosine))) < 0.05 ? -10 * log10(squares / (double)quarter)
                                                        : 0;
}

static void open_both(const rate_problem *task, rate_run *runs) {
    int64_t capacity =
        (int64_t)(1.1 * (double)task->frames * task->out_rate / task->in_rate) + 8192;
    const float *input = tones(task);
    for (int r = 0; r < 2; r++)
        runs[r] =
            (rate_run){task, input, allocate(capacity * task->channels, sizeof(float)), capacity};
    pk_resampler_desc desc = desc_of(task);
    pk_resampler *ours = NULL;
    if (task->block)
        require(pk_resampler_create(&desc, &ours));
    runs[0].stream = ours;
    open_soxr(&runs[1]);
}

static void close_both(rate_run *runs) {
    pk_resampler_destroy(runs[0].stream);
    close_soxr(&runs[1]);
    free((float *)runs[0].input);
    free(runs[0].output);
    free(runs[1].output);
}

/* Gives the purity of each one's worst channel, and ends the program if either is poor. */
static void verify_both(rate_problem task, double *decibels) {
    static const double least[] = {125, 90};
    rate_run runs[2];
    task.frames = LONG_SIGNAL;
    open_both(&task, runs);
    if (task.drifts) /* so that ours, too, is checked on the path that is timed */
        require(pk_resampler_set_ratio(runs[0].stream, task.out_rate / task.in_rate * (1 + DRIFT)));
    run_ours(&runs[0]);
    run_soxr(&runs[1]);
    for (int r = 0; r < 2; r++) {
        decibels[r] = fmin(purity(&runs[r], 0), purity(&runs[r], task.channels - 1));
        if (!(decibels[r] >= least[r])) {
            (void)fprintf(stderr, "%s is wrong from %g to %g: %.0f dB\n", r ? "soxr" : "patchkern",
                          task.in_rate, task.out_rate, decibels[r]);
            exit(1);
        }
    }
    close_both(runs);
}

static void compare(rate_problem task) {
    double decibels[2];
    verify_both(task, decibels);
    rate_run runs[2];
    timing times[2];
    open_both(&task, runs);
    runs[0].drift = runs[1].drift = DRIFT;
    race((lane[]){{{run_ours, &runs[0]}, &times[0]}, {{run_soxr, &runs[1]}, &times[1]}}, 2,
         SECONDS_EACH);
    double scale = 1e9 / (double)task.frames;
    printf("%6.0f %6.0f %8" PRId64 " %-11s %-5s %9.2f %4.0f %8.2f %4.0f %6.2f\n", task.in_rate,
           task.out_rate, task.channels, task.interleaved ? "interleaved" : "planar",
           task.drifts ? "yes" : "no", scale * times[0].best, decibels[0], scale * times[1].best,
           decibels[1], times[1].best / times[0].best);
    close_both(runs);
}

static void compare_rates(int64_t frames, int64_t block) {
    static const double rates[][2] = {{44100, 48000}, {48000, 44100}, {48000, 16000}, {8000, 48000},
                                      {44100, 48001}, {96000, 48000}, {192000, 11025}};
    const char *isa = NULL;
    require(pk_isa_resolve(NULL, &isa));
    printf("Nanoseconds for each of %" PRId64 " input frames, %s, on %s\n", frames,
           block ? text_of("in blocks of %" PRId64, block).chars : "as a whole signal", isa);
    printf("    in    out channels layout      drift patchkern   dB     soxr   dB  ratio\n");
    for (int r = 0; r < COUNT_OF(rates); r++)
        compare((rate_problem){rates[r][0], rates[r][1], 1, frames, block});
    for (int64_t channels = 2; channels <= 8; channels *= 4)
        for (int interleaved = 0; interleaved < 2; interleaved++)
            compare((rate_problem){44100, 48000, channels, frames, block, interleaved});
    for (int r = 0; r < 2 && block; r++)
        compare((rate_problem){rates[r][0], rates[r][1], 2, frames, block, true, true});
    printf("\n");
}

void compare_resampling(int64_t frames, const int64_t *blocks, int count) {
    for (int i = 0; i < count; i++)
        compare_rates(frames, blocks[i] > 1 ? blocks[i] : 0);
}
