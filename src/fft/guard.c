#include "src/fft/guard.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/base/error.h"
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

/* The samples that some outputs' windows hold, on an axis. */
static pk_range samples_of(const pk_fft_block *block, int a, pk_range outputs) {
    return pk_range_clip((pk_range){outputs.begin - block->window[a] + 1, outputs.end},
                         (pk_range){0, block->dims[a]});
}

static int64_t live_rows(const pk_fft_block *block, int64_t row) {
    return pk_range_size(samples_of(block, 0, (pk_range){row, row + 1}));
}

static void visit(search *work, int64_t row, pk_range run) {
    const pk_fft_block *block = work->block;
    int64_t floats = pk_range_size(run) * block->output.width;
    int64_t at = (row - block->box[0].begin) * block->output.pitch +
                 (run.begin - block->box[1].begin) * block->output.width;
    int64_t taps =
        live_rows(block, row) * pk_min(block->window[1], pk_range_size(samples_of(block, 1, run)));
    work->outputs += pk_range_size(run);
    work->cycles += pk_price(block->machine, PK_GUARD_RUN, 1) +
                    block->product_cycles * (double)taps * (double)pk_range_size(run);
    if (work->action == ZERO)
        memset(block->output.data + at, 0, (size_t)floats * sizeof(float));
    else if (work->action == SUM)
        block->sum(block, row, run);
    else if (work->action == TAKE)
        block->kernels->peaks->copy_quiet(block->output.data + at, block->spare + at, floats, NAN,
                                          work->scale);
}

/* The next columns, from `column` on, whose windows hold nothing loud in that row of the samples.
 * The range is empty when there are no more. */
static pk_range next_run(const search *work, int64_t row, int64_t column) {
    const pk_fft_block *block = work->block;
    const pk_peaks_kernels *peaks = block->kernels->peaks;
    const float *x = block->samples.data + row * block->samples.pitch;
    int64_t width = block->samples.width;
    int64_t end = block->box[1].end;
    while (column < end) {
        pk_range held = samples_of(block, 1, (pk_range){column, column + 1});
        int64_t loud =
            peaks->last_above(x + held.begin * width, pk_range_size(held) * width, work->limit);
        if (loud >= 0) {
            column = held.begin + pk_floor_div(loud, width) + block->window[1];
            continue;
        }
        int64_t ahead = (pk_min(end, block->dims[1]) - held.end) * width;
        loud = peaks->first_above(x + held.end * width, ahead, work->limit);
        return (pk_range){column, loud < ahead ? held.end + pk_floor_div(loud, width) : end};
    }
    return (pk_range){end, end};
}

static pk_range first_run(const search *work, int64_t row) {
    return next_run(work, row, work->block->box[1].begin);
}

/* Visits the columns of a run that have been quiet in all the rows of an output row's windows. */
static void visit_tall_enough(search *work, int64_t row, pk_range run) {
    const pk_fft_block *block = work->block;
    const pk_quiet_rows *columns = block->columns;
    int64_t left = block->box[1].begin;
    int64_t top = samples_of(block, 0, (pk_range){row, row + 1}).begin;
    for (int64_t begin = run.begin, end = begin; begin < run.end; begin = ++end) {
        while (end < run.end && columns[end - left].first <= top)
            end++;
        if (end > begin)
            visit(work, row, (pk_range){begin, end});
    }
}

/* Extends the columns' quiet rows by a run in one more, and visits the outputs whose windows end
 * there. Those below the samples all end at the last row. */
static void add_run(search *work, int64_t row, pk_range run) {
    const pk_fft_block *block = work->block;
    pk_quiet_rows *column = block->columns + (run.begin - block->box[1].begin);
    int64_t highest = row;
    for (int64_t left = pk_range_size(run); left > 0; left--, column++) {
        *column = (pk_quiet_rows){column->end == row ? column->first : row, row + 1};
        highest = pk_min(highest, column->first);
    }
    pk_range outputs = {highest ? highest + block->window[0] - 1 : 0,
                        row + 1 < block->dims[0] ? row + 1 : block->box[0].end};
    for (int64_t output = pk_max(pk_max(row, outputs.begin), block->box[0].begin);
         output < outputs.end; output++)
        visit_tall_enough(work, output, run);
}

static void search_rows(search *work) {
    const pk_fft_block *block = work->block;
    pk_range rows = samples_of(block, 0, block->box[0]);
    memset(block->columns, 0, (size_t)pk_range_size(block->box[1]) * sizeof(pk_quiet_rows));
    for (int64_t row = rows.begin; row < rows.end; row++) {
        pk_range run = first_run(work, row);
        /* No window fits between two rows that are loud all along and a window's height apart. */
        while (pk_range_size(run) == 0 && row + block->window[0] < rows.end &&
               pk_range_size(first_run(work, row + block->window[0])) == 0)
            row += block->window[0];
        for (; pk_range_size(run) > 0; run = next_run(work, row, run.end))
            add_run(work, row, run);
    }
}

static search each_run(const pk_fft_block *block, int action, float limit, float scale) {
    search work = {block, action, limit, scale};
    if (block->columns)
        search_rows(&work);
    else
        for (pk_range run = first_run(&work, 0); pk_range_size(run) > 0;
             run = next_run(&work, 0, run.end))
            visit(&work, 0, run);
    return work;
}

bool pk_fft_has_quiet_outputs(const pk_fft_block *block, float limit) {
    return each_run(block, COUNT, limit, 1).outputs > 0;
}

static int64_t sample_floats(const pk_fft_block *block) {
    return (block->dims[0] - 1) * block->samples.pitch + block->dims[1] * block->samples.width;
}

/* Filters the quiet samples, which are scaled into the range where a transform is accurate. */
static pk_status run_round(const pk_fft_block *block, float limit, float peak) {
    float scale = peak > PK_FFT_HUGE ? 1 / PK_FFT_HUGE : peak < 1 / PK_FFT_HUGE ? PK_FFT_HUGE : 1;
    if (scale != 1)
        block->kernels->peaks->copy_quiet(block->quiet, block->quiet, sample_floats(block), limit,
                                          scale);
    PK_TRY(block->filter(block));
    each_run(block, TAKE, limit, 1 / scale);
    return PK_OK;
}

pk_status pk_fft_give_quiet_outputs(const pk_fft_block *block, float limit) {
    const pk_peaks_kernels *peaks = block->kernels->peaks;
    search quiet = each_run(block, COUNT, limit, 1);
    if (quiet.outputs == 0)
        return PK_OK;
    int64_t silent = each_run(block, ZERO, 0, 1).outputs;
    bool silence_is_stale = false;
    while (quiet.outputs > silent) {
        if (quiet.cycles < block->filter_cycles) {
            each_run(block, SUM, limit, 1);
            return PK_OK;
        }
        float peak =
            peaks->copy_quiet(block->quiet, block->samples.data, sample_floats(block), limit, 1);
        float lower = pk_fft_quiet_limit(peak, block->spread);
        search quieter = each_run(block, COUNT, lower, 1);
        if (quieter.outputs < quiet.outputs) {
            PK_TRY(run_round(block, limit, peak));
            silence_is_stale = silent > 0;
        }
        limit = lower;
        quiet = quieter;
        if (limit == 0)
            break;
    }
    if (silence_is_stale)
        each_run(block, ZERO, 0, 1);
    return PK_OK;
}
