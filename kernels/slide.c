#include "kernels/vec/vec.h"

#include "kernels/integer.h"
#include "kernels/sweep.h"

enum { OUTPUTS = PK_REGISTERS >= 32 ? 14 : 7 };

/* Where the loops stand. */
typedef struct {
    int64_t input, weight, bias, output, residual;
} place;

PK_INLINE place advanced(place at, const pk_slide_loop *loop, int64_t turns) {
    return (place){at.input + turns * loop->input, at.weight + turns * loop->weight,
                   at.bias + turns * loop->bias, at.output + turns * loop->output,
                   at.residual + turns * loop->residual};
}

PK_INLINE void slide_taps(pk_slide_mode mode, bool partial, int taps, const sweep *loads,
                          pk_vec *sums) {
    if (taps == 1)
        slide(mode, partial, OUTPUTS, 1, loads, sums);
    else if (taps == 2)
        slide(mode, partial, OUTPUTS, 2, loads, sums);
    else if (taps == 3)
        slide(mode, partial, OUTPUTS, 3, loads, sums);
    else if (taps == 4)
        slide(mode, partial, OUTPUTS, 4, loads, sums);
    else if (taps == 5)
        slide(mode, partial, OUTPUTS, 5, loads, sums);
    else if (taps == 6)
        slide(mode, partial, OUTPUTS, 6, loads, sums);
    else
        slide(mode, partial, OUTPUTS, 7, loads, sums);
}

PK_INLINE pk_part lanes_from(pk_range lanes, int64_t first) {
    return pk_lanes_between(pk_clamp(lanes.begin - first, 0, PK_LANES),
                            pk_clamp(lanes.end - first, 0, PK_LANES));
}

/* The register tile holds outputs first..first + count, and its input starts at lane `lane`. */
PK_INLINE void add_entry(pk_slide_mode mode, const pk_slide_job *job, const pk_slide_entry *entry,
                         place at, int64_t first, int64_t count, int64_t lane, pk_vec *sums) {
    int64_t begin = pk_clamp(entry->positions.begin - first, 0, 31);
    int64_t end = pk_clamp(entry->positions.end - first, 0, count + entry->taps - 1);
    sweep loads = {.input = job->input + at.input + entry->input,
                   .weights = job->weights + at.weight + entry->weight,
                   .input_step = job->step.input,
                   .weight_step = job->step.weight,
                   .live = ((1U << end) - 1) & (~0U << begin),
                   .low = lanes_from(entry->lanes, lane),
                   .high = lanes_from(entry->lanes, lane + PK_LANES)};
    if (mode == PK_SLIDE_GROUPS) {
        memcpy(&loads.sources, job->sources, sizeof loads.sources);
        loads.sources += entry->member;
    }
    int64_t reach = mode == PK_SLIDE_ROW_2 ? 2 * PK_LANES : PK_LANES;
    if (PK_FREE_PARTS || entry->lanes.begin > lane || entry->lanes.end < lane + reach)
        slide_taps(mode, true, entry->taps, &loads, sums);
    else
        slide_taps(mode, false, entry->taps, &loads, sums);
}

PK_INLINE void finish(bool partial, const pk_slide_job *job, place at, int64_t count, int64_t width,
                      pk_vec *sums) {
    pk_part part = pk_first_lanes(width);
    if (job->epilogue.residual) {
        const float *from = job->epilogue.residual + at.residual;
        PK_UNROLL
        for (int p = 0; p < OUTPUTS; p++)
            if (p < count)
                sums[p] += pk_load_if(partial, from + p * job->step.residual, part);
    }
    pk_clamp_all(&job->epilogue, OUTPUTS, sums);
    float *to = job->output + at.output;
    int64_t step = job->step.output;
    PK_UNROLL
    for (int p = 0; p < OUTPUTS; p++) {
        if (p >= count)
            break;
        pk_store_if(partial, to, sums[p], part);
        to += step;
        __asm__("" : "+r"(to));
    }
}

PK_INLINE void run_tile(pk_slide_mode mode, const pk_slide_job *job, place at, int64_t first,
                        int64_t vector) {
    int64_t count = pk_min(OUTPUTS, job->step.count - first);
    int64_t width = pk_min(job->vectors.output, job->width - vector * job->vectors.output);
    pk_vec sums[OUTPUTS];
    sums[0] = job->epilogue.bias ? load_factor(mode, job->epilogue.bias + at.bias) : pk_zero();
    PK_UNROLL
    for (int p = 1; p < OUTPUTS; p++)
        sums[p] = sums[0];
    for (int64_t e = 0; e < job->entry_count; e++)
        add_entry(mode, job, &job->entries[e], at, first, count, vector * job->vectors.input, sums);
    if (PK_FREE_PARTS || width < PK_LANES)
        finish(true, job, at, count, width, sums);
    else
        finish(false, job, at, count, width, sums);
    pk_activate_stored(&job->epilogue, job->output + at.output, NULL, job->step.output, count,
                       width);
}

PK_INLINE void run_plane(pk_slide_mode mode, const pk_slide_job *job, place plane) {
    for (int64_t first = 0; first < job->step.count; first += OUTPUTS) {
        place tile = advanced(plane, &job->step, first);
        tile.weight = plane.weight;
        for (int64_t vector = 0; vector < job->vectors.count; vector++) {
            place at = advanced(tile, &job->vectors, vector);
            for (int64_t line = 0; line < job->lines.count; line++) {
                run_tile(mode, job, at, first, vector);
                at = advanced(at, &job->lines, 1);
            }
        }
    }
}

static void lanes_plane(const pk_slide_job *job, const place *plane) {
    run_plane(PK_SLIDE_LANES, job, *plane);
}

static void groups_plane(const pk_slide_job *job, const place *plane) {
    run_plane(PK_SLIDE_GROUPS, job, *plane);
}

static void row_plane(const pk_slide_job *job, const place *plane) {
    run_plane(PK_SLIDE_ROW, job, *plane);
}

static void row_2_plane(const pk_slide_job *job, const place *plane) {
    run_plane(PK_SLIDE_ROW_2, job, *plane);
}

static void run(const pk_slide_job *job) {
    static void (*const planes[])(const pk_slide_job *, const place *) = {lanes_plane, groups_plane,
                                                                          row_plane, row_2_plane};
    for (int64_t plane = 0; plane < job->planes.count; plane++) {
        place at = advanced((place){0}, &job->planes, plane);
        planes[job->mode](job, &at);
    }
}

const pk_slide_kernels PK_NAME(pk_slide) = {.outputs = OUTPUTS, .run = run};
