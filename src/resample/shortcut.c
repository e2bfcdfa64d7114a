#include "src/resample/shortcut.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/base/error.h"
#include "src/fft/guard.h"
#include "src/resample/planes.h"
#include "src/shape/copy.h"

enum {
    MOST_PARTITIONS = 20, /* with more, a pk_fir's longer partitions are cheaper */
    ROOM = 2 * PK_SHORTCUT_FRAMES
};

struct pk_shortcut {
    const pk_kernels *kernels;
    pk_transform *transform;
    int64_t channels, up;
    int64_t length;        /* of a block, and of a partition */
    int64_t span, history; /* the taps that each phase has at least, and the frames that are kept */
    float spread;
    pk_fft_job job; /* with the taps' spectra and the scratch */
    /* For each channel, the history and then `fill` frames; and the latest blocks' spectra. */
    pk_planes samples, spectra;
    int64_t fill;
    int64_t streak; /* how many blocks in a row have been transformed */
    bool is_ahead;  /* the pk_fir has missed some input */
};

static void run_job(const pk_shortcut *self, const pk_fft_job *job, int sides) {
    pk_transform_run(self->transform, job, (pk_range){0, self->transform->step_count}, sides);
}

/* Returns the bytes; from NULL, it only counts them. */
static size_t lay_out(pk_shortcut *self, char *memory) {
    int64_t window = 2 * self->length;
    char *cursor = memory;
    pk_carve(&cursor, sizeof *self);
    self->samples = pk_carve_planes(&cursor, self->channels, self->history + ROOM);
    self->spectra = pk_carve_planes(&cursor, self->channels, self->job.slots * window);
    self->job.taps = pk_carve_planes(&cursor, self->up, self->job.slots * window);
    self->job.input_work = pk_carve(&cursor, window * sizeof(float));
    self->job.output_work = pk_carve_planes(&cursor, self->up, window);
    self->job.output = pk_carve_planes(&cursor, self->up, self->length);
    return (uintptr_t)cursor - (uintptr_t)memory;
}

static void transform_taps(const pk_shortcut *self, const float *taps, int64_t count) {
    static const float zeros[PK_SHORTCUT_FRAMES];
    float *partition = self->job.output.data;
    pk_fft_job job = self->job;
    job.first_half = partition;
    job.second_half = zeros;
    for (int64_t phase = 0; phase < self->up; phase++)
        for (job.newest = 0; job.newest < job.slots; job.newest++) {
            for (int64_t k = 0; k < self->length; k++) {
                int64_t at = (job.newest * self->length + k) * self->up + phase;
                partition[k] = at < count ? taps[at] / (float)self->length : 0;
            }
            job.spectra = pk_plane(job.taps, phase);
            run_job(self, &job, PK_FFT_ANALYSE);
        }
}

pk_status pk_shortcut_create(const pk_resampler_design *design, const float *taps, int64_t block,
                             pk_shortcut **shortcut) {
    const pk_stage_design *stage = &design->stages[design->stage_count - 1];
    int64_t count = pk_kaiser_count(&stage->filter);
    int64_t length = block & -block;
    int64_t partitions = pk_ceil_div(pk_ceil_div(count, stage->up), length);
    if (design->parts > 1 || block > PK_SHORTCUT_FRAMES || partitions > MOST_PARTITIONS ||
        2 * length < pk_transform_min_floats(design->kernels))
        return PK_OK;
    pk_shortcut plan = {.kernels = design->kernels,
                        .channels = design->channels,
                        .up = stage->up,
                        .length = length,
                        .span = count / stage->up,
                        .history = partitions * length,
                        .spread =
                            pk_fft_spread(1 / sqrt(2 * stage->filter.cutoff * (double)stage->up)),
                        .job = {.slots = partitions,
                                .phases = stage->up,
                                .partitions = {0, partitions},
                                .kept = {length, 2 * length}}};
    pk_shortcut *self = pk_alloc_zeroed(lay_out(&plan, NULL), 1);
    PK_TRY(pk_check_memory(self));
    *self = plan;
    *shortcut = self;
    lay_out(self, (char *)self);
    pk_machine machine = pk_machine_of(NULL, design->kernels->lanes);
    self->transform = pk_transform_create(design->kernels, &machine, 2 * length, partitions, 1);
    PK_TRY(pk_check_memory(self->transform));
    transform_taps(self, taps, count);
    return PK_OK;
}

void pk_shortcut_destroy(pk_shortcut *shortcut) {
    if (shortcut)
        pk_free(shortcut->transform);
    pk_free(shortcut);
}

void pk_shortcut_reset(pk_shortcut *shortcut) {
    if (!shortcut)
        return;
    for (int64_t c = 0; c < shortcut->channels; c++)
        memset(pk_plane(shortcut->samples, c), 0, shortcut->history * sizeof(float));
    shortcut->fill = shortcut->streak = 0;
    shortcut->is_ahead = false;
}

/* Adds the chunk to the samples, or the end of a long one. Returns where that starts. */
static pk_planes append(pk_shortcut *self, const pk_fir_chunk *chunk) {
    int64_t frames = pk_min(chunk->frames, self->history + ROOM);
    if (self->fill + frames > ROOM) {
        int64_t kept = pk_min(self->history, self->history + ROOM - frames);
        for (int64_t c = 0; c < self->channels; c++) {
            float *plane = pk_plane(self->samples, c);
            memmove(plane, plane + self->history + self->fill - kept, kept * sizeof(float));
        }
        self->fill = kept - self->history;
    }
    pk_planes to = pk_planes_at(self->samples, self->history + self->fill);
    pk_fir_strides strides = {chunk->input_strides.frame, chunk->input_strides.channel};
    const float *from = chunk->input + (chunk->frames - frames) * strides.frame;
    if (strides.frame == 1)
        for (int64_t c = 0; c < self->channels; c++)
            memcpy(pk_plane(to, c), from + c * strides.channel, frames * sizeof(float));
    else
        pk_copy_strided(self->kernels, sizeof(float), 2, (int64_t[]){self->channels, frames},
                        to.data, (int64_t[]){to.step, 1}, from,
                        (int64_t[]){strides.channel, strides.frame});
    self->fill += frames;
    return to;
}

/* Whether no output would need the guard of src/fft/guard.h. */
static bool is_even(const pk_shortcut *self, pk_planes input, int64_t frames) {
    for (int64_t c = 0; c < self->channels; c++) {
        pk_loudness level = self->kernels->peaks->measure(pk_plane(input, c) - self->history,
                                                          self->history + frames, self->span);
        if (!(level.peak <= PK_FFT_HUGE && level.peak <= level.floor * self->spread))
            return false;
    }
    return true;
}

/* Transforms one block of each channel. If there is an output, it filters them too. */
static void run_block(pk_shortcut *self, pk_planes input, pk_planes output) {
    pk_fft_job *job = &self->job;
    const int64_t size = sizeof(float);
    const pk_copy_axis phases_to_frames[] = {
        {1}, {self->length, self->up * size, size}, {self->up, size, job->output.step * size}};
    job->newest = (job->newest ? job->newest : job->slots) - 1;
    for (int64_t c = 0; c < self->channels; c++) {
        job->second_half = pk_plane(input, c);
        job->first_half = job->second_half - self->length;
        job->spectra = pk_plane(self->spectra, c);
        run_job(self, job, PK_FFT_ANALYSE | (output.data ? PK_FFT_SYNTHESISE : 0));
        if (output.data && self->up == 1)
            memcpy(pk_plane(output, c), job->output.data, self->length * size);
        else if (output.data)
            self->kernels->copy->transpose((char *)pk_plane(output, c), (char *)job->output.data,
                                           phases_to_frames, size);
    }
    self->streak++;
}

/* Feeds the filter what came before `input`. Its outputs are dropped in the chunk's output. */
static void catch_up(pk_shortcut *self, pk_fir *fir, pk_planes input, const pk_fir_chunk *chunk) {
    pk_fir_chunk history = {input.data - self->span, self->span,
                            {1, input.step},         chunk->output,
                            self->span * self->up,   chunk->output_strides};
    pk_fir_reset(fir);
    pk_fir_process_strided(fir, &history, NULL);
    self->is_ahead = false;
}

bool pk_shortcut_run(pk_shortcut *self, pk_fir *fir, const pk_fir_chunk *chunk) {
    int64_t frames = chunk->frames;
    bool is_whole = chunk->input && frames <= PK_SHORTCUT_FRAMES && !(frames & (self->length - 1));
    if (self->is_ahead && !is_whole)
        catch_up(self, fir, pk_planes_at(self->samples, self->history + self->fill), chunk);
    if (!chunk->input)
        return false;
    pk_planes input = append(self, chunk);
    bool suits = is_whole && is_even(self, input, frames);
    if (!suits)
        self->streak = 0;
    bool filters = suits && self->streak >= self->job.slots - 1;
    pk_planes output = {chunk->output, chunk->output_strides.channel};
    for (int64_t at = 0; suits && at < frames; at += self->length)
        run_block(self, pk_planes_at(input, at),
                  filters ? pk_planes_at(output, at * self->up) : (pk_planes){0});
    if (self->is_ahead && !filters)
        catch_up(self, fir, input, chunk);
    self->is_ahead = filters;
    return filters;
}
