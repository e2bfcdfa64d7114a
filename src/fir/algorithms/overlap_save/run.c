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
    int64_t row;   /* the row that is being guarded */
} block;

static inline void run_job(const pk_transform *transform, const pk_fft_job *job) {
    pk_transform_run(transform, job, (pk_range){0, transform->step_count},
                     PK_FFT_ANALYSE | PK_FFT_SYNTHESISE);
}

static void filter_quiet(const pk_fft_block *guard) {
    const block *at = guard->context;
    pk_fft_job job = *at->job;
    job.phases = 1;
    job.taps.data = pk_plane(job.taps, at->row);
    job.output.data = guard->spare;
    job.first_half = guard->quiet;
    job.second_half = guard->quiet + at->transform->floats / 2;
    run_job(at->transform, &job);
}

static void sum_directly(const pk_fft_block *guard, pk_range outputs) {
    const block *at = guard->context;
    int64_t skipped = (at->first + outputs.begin - guard->outputs.begin) * at->fir->design.width;
    pk_fir_piece part = *at->piece;
    part.input.data += skipped;
    part.frames = outputs.end - outputs.begin;
    part.output[at->version].data += skipped;
    pk_fir_direct_row(at->fir, &part, at->version, at->row);
}

/* Runs the block's job unless it could overflow, and then recomputes the quiet outputs. That is
 * done row by row, since their windows differ in length. */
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
    const bool *links = pk_fir_links_of(design, at->fir->taps[at->version], at->piece->track);
    for (at->row = 0; at->row < job->phases; at->row++) {
        if (!links[at->row])
            continue;
        guard.window =
            pk_fir_head_taps(design, at->fir->taps[at->version], pk_fir_phase_of(design, at->row));
        guard.output = pk_plane(job->output, at->row);
        if (guard.window == 0)
            sum_directly(&guard, guard.outputs);
        else
            pk_fft_give_quiet_outputs(&guard, peak <= PK_FFT_HUGE ? pk_fft_quiet_limit(peak, spread)
                                                                  : FLT_MAX);
    }
}

/* Filters a piece's first input, or else the sum of `inputs`, which must all be even. */
static inline void run_blocks(const pk_fir *fir, const pk_fir_piece *piece, int version,
                              const pk_fft_inputs *inputs, bool even) {
    const pk_fir_design *design = &fir->design;
    const pk_fir_size *size = fir->chosen.size;
    int64_t width = design->width;
    int64_t history = design->history * width;
    int64_t hop = size->frames * width - history;
    int64_t floats = piece->frames * width;
    float *work = pk_area_plane(fir->data, design->work, 0);
    pk_planes taps = pk_fir_rows_of(design, fir->taps[version], size->spectra, piece->track, 1);
    for (int64_t at = 0; at < floats; at += hop) {
        float *window = piece->input.data + at - history;
        pk_fft_job job = pk_fft_job_over(size->transform, width, window, work);
        job.phases = pk_fir_rows(design);
        job.taps = taps;
        job.output_work = pk_area_planes(fir->data, design->work,
                                         pk_fir_works_in_place(design) ? 0 : design->inputs);
        job.output = pk_planes_at(piece->output[version], at);
        job.kept = (pk_range){history, history + pk_min(hop, floats - at)};
        job.inputs = inputs;
        if (even)
            run_job(size->transform, &job);
        else
            run_guarded(&(block){fir, size->transform, &job, version, piece, at / width}, window,
                        pk_fir_spread(fir, fir->taps[version], piece->track));
    }
}

static void guarded_column(const pk_fir *fir, const pk_fir_piece *piece, int version) {
    run_blocks(fir, piece, version, NULL, false);
}

/* The even inputs are summed in the spectrum. Each of the others is filtered alone, under the
 * guard, so that what it adds is as accurate as its own windows ask for. */
static void run_matrix(const pk_fir *fir, const pk_fir_piece *piece, int version, bool all_even) {
    const pk_fir_design *design = &fir->design;
    pk_fft_inputs inputs = {.count = design->inputs,
                            .window_step = piece->input.step,
                            .work_step = design->work.step,
                            .spectra_step = design->work.step,
                            .taps_step = fir->chosen.size->spectra.step * pk_fir_rows(design),
                            .left_out = fir->left_out,
                            .links = fir->taps[version]->links};
    run_blocks(fir, piece, version, &inputs, true);
    if (!all_even)
        pk_fir_sum_columns(fir, piece, version, guarded_column, fir->left_out);
}

bool pk_fir_head(pk_fir *fir, const pk_fir_piece *piece, int version) {
    const pk_fir_design *design = &fir->design;
    if (piece->frames != fir->chosen.frames) {
        const pk_fir_size *best = pk_fir_choose_size(design, piece->frames);
        int64_t unit = best ? best->frames - design->history : 1;
        fir->chosen =
            (pk_fir_choice){piece->frames, best, pk_round_up(piece->frames, unit) - piece->frames};
    }
    if (!fir->chosen.size) {
        pk_fir_run_columns(fir, piece, version, pk_fir_direct_rows);
        return true;
    }
    int64_t width = design->width;
    int64_t history = design->history * width;
    int64_t floats = piece->frames * width;
    int64_t shortest = pk_fir_head_taps(design, fir->taps[version], design->phases - 1);
    bool all_even = true;
    for (int64_t i = 0; i < design->inputs; i++) {
        float *input = pk_plane(piece->input, i);
        if (fir->chosen.padding > 0) /* so that stale samples add no noise */
            memset(input + floats, 0, fir->chosen.padding * width * sizeof(float));
        pk_loudness level =
            design->kernels->peaks->measure(input - history, history + floats, shortest * width);
        if (!isfinite(level.peak))
            return false;
        float spread = pk_fir_spread(fir, fir->taps[version], piece->track + i);
        bool even = level.peak <= PK_FFT_HUGE && level.peak <= level.floor * spread;
        fir->left_out[i] = !even;
        all_even &= even;
    }
    if (design->is_matrix)
        run_matrix(fir, piece, version, all_even);
    else
        run_blocks(fir, piece, version, NULL, all_even);
    return true;
}
