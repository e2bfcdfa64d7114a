/* Overlap-save over the history and a piece. It keeps no state, so a piece may have any length. */
#include "src/fir/filter.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/fft/guard.h"
#include "src/fir/planner.h"

/* What the guard's callbacks need to know about a block. */
typedef struct {
    const pk_fir *fir;
    const pk_transform *transform;
    const pk_fft_job *job;
    int version;
    const pk_fir_piece *piece;
    int64_t first; /* the block's first frame, counted in the piece */
    int64_t phase; /* the phase that is being guarded */
} block;

static inline void run_job(const pk_transform *transform, const pk_fft_job *job) {
    pk_transform_run(transform, job, (pk_range){0, transform->step_count},
                     PK_FFT_ANALYSE | PK_FFT_SYNTHESISE);
}

static void filter_quiet(const pk_fft_block *guard) {
    const block *at = guard->context;
    pk_fft_job job = *at->job;
    job.phases = 1;
    job.taps.data = pk_plane(job.taps, at->phase);
    job.output.data = guard->spare;
    job.first_half = guard->quiet;
    job.second_half = guard->quiet + at->transform->floats / 2;
    run_job(at->transform, &job);
}

static void sum_directly(const pk_fft_block *guard, pk_range outputs) {
    const block *at = guard->context;
    int64_t skipped = (at->first + outputs.begin - guard->outputs.begin) * at->fir->design.width;
    pk_fir_piece part = *at->piece;
    part.input += skipped;
    part.frames = outputs.end - outputs.begin;
    part.output[at->version].data += skipped;
    pk_fir_direct_phase(at->fir, &part, at->version, at->phase);
}

/* Runs the block's job unless it could overflow, and then recomputes the quiet outputs. That is
 * done phase by phase, since their windows differ in length. */
static void run_guarded(block *at, float *window, float spread) {
    const pk_fft_job *job = at->job;
    const pk_fir_design *design = &at->fir->design;
    int64_t floats = at->transform->floats;
    float peak = design->kernels->peaks->largest(window, floats);
    if (peak <= PK_FFT_HUGE)
        run_job(at->transform, job);
    float *scratch = pk_area_plane(at->fir->data, design->quiet, 0);
    double vectors = (double)(design->width * design->tap_parts) / design->machine.lanes;
    pk_fft_block guard = {.kernels = design->kernels,
                          .machine = &design->machine,
                          .samples = window,
                          .frames = floats / design->width,
                          .width = design->width,
                          .outputs = {design->history, job->kept.end / design->width},
                          .spread = spread,
                          .filter = filter_quiet,
                          .sum = sum_directly,
                          .context = at,
                          .filter_cycles = pk_transform_cycles(&design->machine, floats),
                          .product_cycles = pk_price(&design->machine, PK_GUARD_VECTOR, vectors),
                          .quiet = scratch,
                          .spare = scratch};
    for (at->phase = 0; at->phase < design->phases; at->phase++) {
        guard.window = pk_fir_head_taps(design, at->fir->taps[at->version], at->phase);
        guard.output = pk_plane(job->output, at->phase);
        if (guard.window == 0)
            sum_directly(&guard, guard.outputs);
        else
            pk_fft_give_quiet_outputs(&guard, peak <= PK_FFT_HUGE ? pk_fft_quiet_limit(peak, spread)
                                                                  : FLT_MAX);
    }
}

bool pk_fir_head(pk_fir *fir, const pk_fir_piece *piece, int version) {
    const pk_fir_design *design = &fir->design;
    if (piece->frames != fir->chosen.frames) {
        const pk_fir_size *best = pk_fir_choose_size(design, piece->frames);
        int64_t unit = best ? best->frames - design->history : 1;
        fir->chosen =
            (pk_fir_choice){piece->frames, best, pk_round_up(piece->frames, unit) - piece->frames};
    }
    const pk_fir_size *size = fir->chosen.size;
    if (!size) {
        pk_fir_direct_phases(fir, piece, version);
        return true;
    }
    int64_t width = design->width;
    int64_t history = design->history * width;
    int64_t hop = size->frames * width - history;
    int64_t floats = piece->frames * width;
    if (fir->chosen.padding > 0) /* so that stale samples add no noise */
        memset(piece->input + floats, 0, fir->chosen.padding * width * sizeof(float));

    int64_t shortest = pk_fir_head_taps(design, fir->taps[version], design->phases - 1);
    pk_loudness level =
        design->kernels->peaks->measure(piece->input - history, history + floats, shortest * width);
    if (!isfinite(level.peak))
        return false;
    float spread = pk_fir_spread(fir, fir->taps[version], piece->track);
    bool even = level.peak <= PK_FFT_HUGE && level.peak <= level.floor * spread;

    float *work = pk_area_plane(fir->data, design->work, 0);
    pk_planes taps = pk_fir_rows_of(design, fir->taps[version], size->spectra, piece->track, 1);
    for (int64_t at = 0; at < floats; at += hop) {
        float *window = piece->input + at - history;
        pk_fft_job job = pk_fft_job_over(size->transform, width, window, work);
        job.phases = design->phases;
        job.taps = taps;
        job.output_work = pk_area_planes(fir->data, design->work, design->phases > 1);
        job.output = pk_planes_at(piece->output[version], at);
        job.kept = (pk_range){history, history + pk_min(hop, floats - at)};
        if (even)
            run_job(size->transform, &job);
        else
            run_guarded(&(block){fir, size->transform, &job, version, piece, at / width}, window,
                        spread);
    }
    return true;
}
