#include "kernels/vec/vec.h"

#include "common/integer.h"
#include "kernels/shared/live.h"
#include "kernels/sliding/across_inline.h"
#include "kernels/sliding/roll_inline.h"

/* A form selects a band's loop. Where lanes are pixels it is the number of vectors, 1 to 4. */
enum { INTERIOR = 5, FULL, RAGGED, PARTIAL, FORMS };

PK_INLINE void roll_channels(int stride, int form, const pk_stencil_job *job, const band *top,
                             pk_range channels, pk_bursts *bursts) {
    bool along_row = form < INTERIOR;
    if (along_row ? form > ROW_VECTORS : (form == FULL || form == RAGGED) && PK_FREE_PARTS)
        return;
    kind tile = {stride, along_row ? form : COLUMNS, along_row, .interior = form == INTERIOR};
    tile.full = form == FULL || tile.interior;
    tile.partial = form == PARTIAL || (tile.interior && PK_FREE_PARTS);
    for (int64_t channel = channels.begin; channel < channels.end;
         channel += along_row ? 1 : PK_LANES) {
        if (!along_row && bursts)
            pk_burst(bursts);
        if (!along_row)
            __asm__("" : "+r"(job), "+r"(top)); /* Hoisting their fields would spill. */
        roll_down(tile, job, top, channel);
    }
}

typedef void band_loop(const pk_stencil_job *job, const band *top, pk_range channels,
                       pk_bursts *bursts);

#define DEFINE_LOOP(stride, form)                                                                  \
    static void loop_##stride##_##form(const pk_stencil_job *job, const band *top,                 \
                                       pk_range channels, pk_bursts *bursts) {                     \
        roll_channels(stride, form, job, top, channels, bursts);                                   \
    }
#define NAME_LOOP(stride, form) [(stride)-1][form] = loop_##stride##_##form,
/* clang-format off */
#define EACH_FORM(X, s) X(s, 1) X(s, 2) X(s, 3) X(s, 4) X(s, INTERIOR) X(s, FULL) X(s, RAGGED) X(s, PARTIAL)
#define EACH_KIND(X) EACH_FORM(X, 1) EACH_FORM(X, 2)
/* clang-format on */

EACH_KIND(DEFINE_LOOP)

static band_loop *const loops[2][FORMS] = {EACH_KIND(NAME_LOOP)};

/* Fills in the band of at most `most` columns from `x` on, and returns its live positions. */
static pk_range place_band(const pk_stencil_job *job, int64_t x, int64_t most, band *top) {
    assert(job->stride == 1 || job->stride == 2);
    assert(job->channels.count >= 1 && job->rows.count >= 1 &&
           pk_is_epilogue(&job->epilogue, false));
    const pk_stencil_axis *columns = &job->columns;
    const float *residual = job->epilogue.residual;
    int64_t first = x * job->stride;
    top->input = job->input + first * columns->input;
    top->residual = residual ? residual + x * columns->residual : NULL;
    top->output = job->output + x * columns->output;
    top->columns = pk_min(most, columns->count - x);
    int64_t end = positions_of(top->columns, job->stride);
    return (pk_range){pk_clamp(columns->live.begin - first, 0, end),
                      pk_clamp(columns->live.end - first, 0, end)};
}

static void activate_pixels(const pk_stencil_job *job) {
    for (int64_t y = 0; pk_activates_stored(&job->epilogue) && y < job->rows.count; y++)
        pk_activate_stored(&job->epilogue, job->output + y * job->rows.output, NULL,
                           job->columns.output, job->columns.count, job->channels.count);
}

static void run_pixels(const pk_stencil_job *job) {
    band_loop *const *forms = loops[job->stride - 1];
    int64_t channels = job->channels.count;
    pk_bursts paced = pk_bursts_over(job->bursts, pk_ceil_div(job->columns.count, COLUMNS) *
                                                      pk_ceil_div(channels, PK_LANES));
    pk_bursts *bursts = job->bursts[0].count > 0 ? &paced : NULL;
    int64_t positions = positions_of(COLUMNS, job->stride);
    band top = {0};
    for (int64_t x = 0; x < job->columns.count; x += COLUMNS) {
        pk_range live = place_band(job, x, COLUMNS, &top);
        top.live = ((1U << live.end) - 1) & (~0U << live.begin);
        bool full = top.columns == COLUMNS && live.begin <= 1 && live.end >= positions - 1;
        bool interior = live.end - live.begin == positions;
        int64_t whole = PK_FREE_PARTS ? interior * channels : channels - channels % PK_LANES;
        if (whole > 0)
            forms[interior ? INTERIOR
                  : full   ? FULL
                           : RAGGED](job, &top, (pk_range){0, whole}, bursts);
        if (whole < channels)
            forms[PARTIAL](job, &top, (pk_range){whole, channels}, bursts);
    }
    activate_pixels(job);
}

/* One row of tiles. The last overlaps the one before it. */
PK_INLINE void cross_row(int stride, const pk_stencil_job *job, int64_t y, pk_range channels) {
    const pk_stencil_axis *rows = &job->rows;
    const pk_stencil_axis *columns = &job->columns;
    const float *residual = job->epilogue.residual;
    spot at = {.rows = pk_min(across_rows(stride), rows->count - y)};
    at.live_rows = pk_live_bits(rows->live, y * stride, positions_of(at.rows, stride));
    for (int64_t next = 0; next < columns->count; next += across_columns(stride)) {
        int64_t x = pk_min(next, columns->count - across_columns(stride));
        at.input = job->input + (y * rows->input + x * columns->input) * stride;
        at.residual = residual ? residual + y * rows->residual + x * columns->residual : NULL;
        at.output = job->output + y * rows->output + x * columns->output;
        at.has_left = x * stride >= columns->live.begin;
        at.has_right = positions_of(x + across_columns(stride), stride) <= columns->live.end;
        at.skipped = next - x;
        go_across(stride, job, &at, channels);
    }
}

/* The channels go in pieces whose weights stay in L1. */
static void run_across(const pk_stencil_job *job) {
    enum { STEP = ACROSS_VECTORS * PK_LANES, MOST_CHANNELS = 384 };
    int64_t channels = job->channels.count;
    assert(channels % STEP == 0 && job->weight_step == PK_LANES &&
           pk_is_epilogue(&job->epilogue, false));
    assert(job->columns.count >= across_columns(job->stride) && job->columns.live.begin <= 1);
    assert(job->columns.live.end >= positions_of(job->columns.count, job->stride) - 1);
    int64_t piece = STEP * pk_even_piece(channels / STEP, MOST_CHANNELS / STEP);
    for (int64_t y = 0; y < job->rows.count; y += across_rows(job->stride))
        for (int64_t first = 0; first < channels; first += piece) {
            pk_range some = {first, pk_min(channels, first + piece)};
            if (job->stride == 1)
                cross_row(1, job, y, some);
            else
                cross_row(2, job, y, some);
        }
    activate_pixels(job);
}

static void run_planes(const pk_stencil_job *job) {
    assert(job->columns.live.begin <= 1);
    assert(job->columns.live.end >= positions_of(job->columns.count, job->stride) - 1);
    int64_t reach = (int64_t)job->stride * PK_LANES;
    int64_t most = PK_LANES * pk_even_piece(pk_ceil_div(job->columns.count, PK_LANES), ROW_VECTORS);
    for (int64_t x = 0; x < job->columns.count; x += most) {
        band top;
        pk_range live = place_band(job, x, most, &top);
        int64_t before = (top.columns - 1) / PK_LANES;
        int64_t lanes = live.end - 1 - before * reach;
        top.live = (live.begin == 0) | (uint32_t)(lanes > reach) << 1;
        top.loads[0] = pk_first_lanes(pk_min(lanes, PK_LANES));
        top.loads[1] = pk_first_lanes(pk_clamp(lanes - PK_LANES, 0, PK_LANES));
        top.part = pk_first_lanes(top.columns - before * PK_LANES);
        loops[job->stride - 1][before + 1](job, &top, (pk_range){0, job->channels.count}, NULL);
    }
    for (int64_t c = 0; pk_activates_stored(&job->epilogue) && c < job->channels.count; c++)
        pk_activate_stored(&job->epilogue, job->output + c * job->channels.output, NULL,
                           job->rows.output, job->rows.count, job->columns.count);
}

const pk_stencil_kernels PK_NAME(pk_stencil) = {.pixel_columns = COLUMNS,
                                                .plane_columns = ROW_VECTORS * PK_LANES,
                                                .run_pixels = run_pixels,
                                                .across_rows = {2, STRIDED_ROWS},
                                                .across_columns = {2, STRIDED_COLUMNS},
                                                .across_channels = ACROSS_VECTORS * PK_LANES,
                                                .run_across = run_across,
                                                .run_planes = run_planes};
