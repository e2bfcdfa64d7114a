#include "src/fft/guard.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/geometry/axis.h"

/* A transform's worst error is 1e-6 of its samples times the taps' largest gain. The promise is
 * 1e-3 of an ordinary output: the taps' norm times a third of the window's largest magnitude. */
static const double FLAT_SPREAD = 1e-3 / 1e-6 / 3;
static const double LEAST_SPREAD = 8;

float pk_fft_spread(double resonance) {
    return (float)(resonance > 1 ? fmax(LEAST_SPREAD, FLAT_SPREAD / resonance) : FLAT_SPREAD);
}

/* What to do with each run of quiet outputs, and the tally of those runs. */
typedef struct {
    const pk_fft_block *block;
    enum { COUNT, ZERO, SUM, TAKE } action;
    float limit;
    float scale; /* from the spare outputs to the true ones */
    int64_t outputs;
    double cycles; /* the cost of summing those outputs directly */
} search;

/* The frames that some outputs' windows hold. */
static pk_range frames_of(const pk_fft_block *block, pk_range outputs) {
    return pk_range_clip((pk_range){outputs.begin - block->window + 1, outputs.end},
                         (pk_range){0, block->frames});
}

static void visit(search *work, pk_range run) {
    const pk_fft_block *block = work->block;
    int64_t floats = pk_range_size(run) * block->width;
    int64_t at = (run.begin - block->outputs.begin) * block->width;
    int64_t taps = pk_min(block->window, pk_range_size(frames_of(block, run)));
    work->outputs += pk_range_size(run);
    work->cycles += pk_price(block->machine, PK_GUARD_RUN, 1) +
                    block->product_cycles * (double)taps * (double)pk_range_size(run);
    if (work->action == ZERO)
        memset(block->output + at, 0, (size_t)floats * sizeof(float));
    else if (work->action == SUM)
        block->sum(block, run);
    else if (work->action == TAKE)
        block->kernels->peaks->copy_quiet(block->output + at, block->spare + at, floats, NAN,
                                          work->scale);
}

/* The next outputs, from that one on, whose windows hold nothing loud. The range is empty when
 * there are no more. */
static pk_range next_run(const search *work, int64_t output) {
    const pk_fft_block *block = work->block;
    const pk_peaks_kernels *peaks = block->kernels->peaks;
    const float *x = block->samples;
    int64_t width = block->width;
    int64_t end = block->outputs.end;
    while (output < end) {
        pk_range held = frames_of(block, (pk_range){output, output + 1});
        int64_t loud =
            peaks->last_above(x + held.begin * width, pk_range_size(held) * width, work->limit);
        if (loud >= 0) {
            output = held.begin + pk_floor_div(loud, width) + block->window;
            continue;
        }
        int64_t ahead = (pk_min(end, block->frames) - held.end) * width;
        loud = peaks->first_above(x + held.end * width, ahead, work->limit);
        return (pk_range){output, loud < ahead ? held.end + pk_floor_div(loud, width) : end};
    }
    return (pk_range){end, end};
}

static search each_run(const pk_fft_block *block, int action, float limit, float scale) {
    search work = {block, action, limit, scale};
    for (pk_range run = next_run(&work, block->outputs.begin); pk_range_size(run) > 0;
         run = next_run(&work, run.end))
        visit(&work, run);
    return work;
}

/* Filters the quiet samples, which are scaled into the range where a transform is accurate. */
static void run_round(const pk_fft_block *block, float limit, float peak) {
    float scale = peak > PK_FFT_HUGE ? 1 / PK_FFT_HUGE : peak < 1 / PK_FFT_HUGE ? PK_FFT_HUGE : 1;
    if (scale != 1)
        block->kernels->peaks->copy_quiet(block->quiet, block->quiet, block->frames * block->width,
                                          limit, scale);
    block->filter(block);
    each_run(block, TAKE, limit, 1 / scale);
}

void pk_fft_give_quiet_outputs(const pk_fft_block *block, float limit) {
    const pk_peaks_kernels *peaks = block->kernels->peaks;
    search quiet = each_run(block, COUNT, limit, 1);
    if (quiet.outputs == 0)
        return;
    int64_t silent = each_run(block, ZERO, 0, 1).outputs;
    bool silence_is_stale = false;
    while (quiet.outputs > silent) {
        if (quiet.cycles < block->filter_cycles) {
            each_run(block, SUM, limit, 1);
            return;
        }
        float peak =
            peaks->copy_quiet(block->quiet, block->samples, block->frames * block->width, limit, 1);
        float lower = pk_fft_quiet_limit(peak, block->spread);
        search quieter = each_run(block, COUNT, lower, 1);
        if (quieter.outputs < quiet.outputs) {
            run_round(block, limit, peak);
            silence_is_stale = silent > 0;
        }
        limit = lower;
        quiet = quieter;
        if (limit == 0)
            break;
    }
    if (silence_is_stale)
        each_run(block, ZERO, 0, 1);
}
