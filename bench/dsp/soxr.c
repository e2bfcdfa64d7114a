/* libsoxr on one thread. A drifting ratio takes its variable-rate engine. */
#include "resampling.h"

#include <stdio.h>
#include <stdlib.h>

#include <soxr.h>

enum { MOST_CHANNELS = 8 };

static void require_soxr(soxr_error_t error) {
    if (error) {
        (void)fprintf(stderr, "soxr: %s\n", error);
        exit(1);
    }
}

static soxr_t create(const rate_problem *task) {
    soxr_datatype_t type = task->interleaved ? SOXR_FLOAT32_I : SOXR_FLOAT32_S;
    soxr_io_spec_t io = soxr_io_spec(type, type);
    soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, task->drifts ? SOXR_VR : 0);
    soxr_runtime_spec_t runtime = soxr_runtime_spec(1);
    soxr_error_t error = NULL;
    double headroom = task->drifts ? 1.01 : 1; /* that engine is made for the most inputs */
    soxr_t made = soxr_create(task->in_rate * headroom, task->out_rate, (unsigned)task->channels,
                              &error, &io, &quality, &runtime);
    require_soxr(error);
    return made;
}

/* Resamples `frames` from frame `at` on. No frames end the signal. */
static void process(rate_run *run, soxr_t stream, int64_t at, int64_t frames) {
    const rate_problem *task = run->task;
    const float *inputs[MOST_CHANNELS] = {run->input + at * frame_step(task)};
    float *outputs[MOST_CHANNELS] = {run->output + run->written * frame_step(task)};
    for (int c = 1; c < task->channels && !task->interleaved; c++) {
        inputs[c] = inputs[0] + c * task->frames;
        outputs[c] = outputs[0] + c * run->capacity;
    }
    const void *input = task->interleaved ? (const void *)inputs[0] : (const void *)inputs;
    void *output = task->interleaved ? (void *)outputs[0] : (void *)outputs;
    size_t written = 0;
    /* Its work on a call grows with the room that it is offered. */
    int64_t room = run->capacity - run->written;
    int64_t wanted = (int64_t)((double)frames * task->out_rate / task->in_rate) + 2;
    require_soxr(soxr_process(stream, frames ? input : NULL, frames, NULL, output,
                              task->drifts && wanted < room ? wanted : room, &written));
    run->written += (int64_t)written;
}

void open_soxr(rate_run *run) {
    run->stream = run->task->block ? create(run->task) : NULL;
}

void run_soxr(void *context) {
    enum { PIECE = 8192 }; /* a whole signal in one call would leave the cache */
    rate_run *run = context;
    const rate_problem *task = run->task;
    soxr_t stream = run->stream ? run->stream : create(task);
    int64_t block = task->block ? task->block : PIECE;
    run->written = 0;
    for (int64_t at = 0; at < task->frames; at += block) {
        if (task->drifts)
            require_soxr(soxr_set_io_ratio(stream, 1 / ratio_at(run, at), 0));
        process(run, stream, at, at + block < task->frames ? block : task->frames - at);
    }
    if (!run->stream) {
        process(run, stream, 0, 0);
        soxr_delete(stream);
    }
}

void close_soxr(rate_run *run) {
    soxr_delete(run->stream);
}
