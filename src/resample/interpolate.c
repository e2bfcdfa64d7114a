/* Reads the outputs from between the middle samples, a batch at a time. */
#include "src/resample/curves.h"
#include "src/resample/state.h"
#include "src/shape/copy.h"

static uint64_t to_fixed_point(const pk_resampler_clock *clock, int64_t ticks) {
    return (uint64_t)(((pk_ticks)ticks << PK_RESAMPLE_FRACTION_BITS) / clock->middle);
}

/* Positions are rounded down, so that no window holds a sample that is yet to come. */
static void locate(pk_resampler *self, int64_t first, int64_t count) {
    self->design.kernels->resample->locate(self->curves, to_fixed_point(&self->clock, first),
                                           to_fixed_point(&self->clock, self->clock.output), count,
                                           self->windows);
}

/* Gives the windows of the next outputs, and the sample from which their starts count. The windows
 * of a short period are worked out once. */
static pk_windows next_windows(pk_resampler *self, int64_t count, int64_t *origin) {
    const pk_resampler_clock *clock = &self->clock;
    bool repeats = clock->period > 0 && self->kept_period > 0;
    if (repeats && !self->repeats)
        locate(self, 0, clock->period + PK_OUTPUT_BATCH);
    self->repeats = repeats;
    int64_t row = repeats ? clock->phase : 0;
    int64_t newest_window = PK_MIDDLE_HISTORY + self->fill - PK_RESAMPLE_TAPS;
    pk_ticks start = (pk_ticks)newest_window * clock->middle + clock->next - row * clock->output;
    *origin = (int64_t)pk_divide_ticks(start, clock->middle);
    if (!repeats)
        locate(self, (int64_t)(start - (pk_ticks)*origin * clock->middle),
               (count + PK_MAX_LANES - 1) & -PK_MAX_LANES);
    return (pk_windows){self->windows.starts + row, self->windows.weights + row * PK_RESAMPLE_TAPS};
}

static void pass_outputs(pk_resampler_clock *clock, int64_t count) {
    clock->next += (pk_ticks)count * clock->output;
    if (clock->period > 0)
        clock->phase = (clock->phase + count) % clock->period;
}

/* Writes outputs that lie `step` floats apart in each track. */
static void copy_out(const pk_resampler_design *design, pk_planes from, int64_t step, int64_t count,
                     const pk_resampler_sink *sink) {
    int64_t parts = design->parts;
    pk_fir_strides to = {sink->strides.frame * parts, sink->strides.channel * parts};
    pk_copy_strided(design->kernels, sizeof(float), 3, (int64_t[]){design->channels, parts, count},
                    sink->output + sink->written * to.frame, (int64_t[]){to.channel, 1, to.frame},
                    from.data, (int64_t[]){parts * from.step, from.step, step});
}

/* With a period of 1, each output is a middle sample. */
static void pick(const pk_resampler *self, int64_t count, const pk_resampler_sink *sink) {
    const pk_resampler_clock *clock = &self->clock;
    int64_t newest = PK_MIDDLE_HISTORY + self->fill - 1;
    int64_t first = newest - PK_CURVE_DELAY + (int64_t)pk_divide_ticks(clock->next, clock->middle);
    copy_out(&self->design, pk_planes_at(self->middle, first), clock->output / clock->middle, count,
             sink);
}

static void interpolate(pk_resampler *self, int64_t count, const pk_resampler_sink *sink) {
    const pk_resampler_design *design = &self->design;
    int64_t origin = 0;
    pk_windows windows = next_windows(self, count, &origin);
    bool dense = design->parts == 1 && sink->strides.frame == 1;
    pk_planes to =
        dense ? (pk_planes){sink->output + sink->written, sink->strides.channel} : self->staged;
    for (int64_t t = 0; t < design->channels * design->parts; t++)
        design->kernels->resample->interpolate(pk_plane(self->middle, t) + origin, windows, count,
                                               pk_plane(to, t));
    if (!dense)
        copy_out(design, to, 1, count, sink);
}

void pk_resampler_emit(pk_resampler *self, int64_t count, pk_resampler_sink *sink) {
    bool picks = self->clock.period == 1;
    for (int64_t batch = 0; count > 0; count -= batch) {
        if (sink->skip > 0) {
            batch = pk_min(count, sink->skip);
            sink->skip -= batch;
        } else {
            batch = picks ? count : pk_min(count, PK_OUTPUT_BATCH);
            if (picks)
                pick(self, batch, sink);
            else
                interpolate(self, batch, sink);
            sink->written += batch;
        }
        pass_outputs(&self->clock, batch);
    }
}
