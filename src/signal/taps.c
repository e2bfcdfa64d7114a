#include "src/signal/taps.h"

#include <math.h>
#include <string.h>

#include "kernels/fir.h"
#include "src/base/error.h"
#include "src/base/memory.h"

enum { HEADER_BYTES = PK_CACHE_LINE };
_Static_assert(sizeof(pk_fir_taps) <= HEADER_BYTES, "the data follow the header");

/* One row of the matrix, in the caller's memory. */
typedef struct {
    const float *values;
    int64_t step, count;
    float sign;
} row_view;

typedef struct {
    const pk_fir_design *design;
    const float *values;
    int64_t count; /* in each set, as given */
    pk_fir_taps *taps;
} packer;

static row_view view_of(const packer *pack, int64_t set, int64_t phase, int variant) {
    const pk_fir_design *design = pack->design;
    int parts = design->matrix.parts;
    row_view row = {.step = design->up * design->tap_step * parts,
                    .count = pk_fir_phase_taps(design, pack->taps, phase),
                    .sign = variant == 2 ? -1.0F : 1.0F};
    bool imaginary = parts == 2 && variant != 1;
    int64_t first = row.count > 0 ? phase * design->tap_step : 0;
    row.values = pack->values + (set * pack->count + first) * parts + imaginary;
    return row;
}

/* Writes taps first..first + count of a row, or those of them that it has, times `scale`. */
static void put_taps(const row_view *row, int64_t first, int64_t count, float scale, float *to,
                     int64_t to_step) {
    count = pk_min(count, row->count - first);
    for (int64_t k = 0; k < count; k++)
        to[k * to_step] = row->values[(first + k) * row->step] * (row->sign * scale);
}

/* A group's last input lies at the end of its depth. */
static void pack_band(const packer *pack, int64_t set, int variant, float *weights) {
    const pk_fir_design *design = pack->design;
    const pk_fir_band *band = &design->band;
    for (int64_t first = 0; first < band->outputs; first += band->width) {
        int64_t end = pk_min(first + band->width, band->outputs);
        int64_t last_input = (end - 1) * design->down / design->up;
        for (int64_t output = first; output < end; output++) {
            int64_t time = output * design->down;
            int64_t newest = band->depth - 1 - (last_input - time / design->up);
            row_view row = view_of(pack, set, time % design->up, variant);
            put_taps(&row, 0, row.count, 1,
                     weights + first * band->depth + newest * band->width + output - first,
                     -band->width);
        }
    }
}

/* Partitions of `length` taps, from tap `first` on. `scratch` holds two windows. */
static void pack_spectra(const pk_transform *transform, const row_view *row, int64_t first,
                         int64_t length, float *scratch, float *spectra) {
    int64_t half = transform->samples / 2;
    pk_fft_job job = {.matrix = &(pk_matrix){1, 1, 1},
                      .first_half = {scratch},
                      .second_half = {scratch + half},
                      .input_work = {scratch + 2 * half},
                      .spectra = {spectra},
                      .slots = transform->partitions};
    for (; job.newest < job.slots && first < row->count; job.newest++, first += length) {
        memset(scratch, 0, transform->samples * sizeof(float));
        put_taps(row, first, length, 1.0F / (float)half, scratch, 1);
        pk_transform_run(transform, &job, (pk_range){0, transform->step_count}, PK_FFT_ANALYSE);
    }
}

static void pack_row(const packer *pack, const row_view *row, int64_t index, float *scratch) {
    const pk_fir_design *design = pack->design;
    float *data = pack->taps->data;
    put_taps(row, 0, design->head, 1,
             pk_region_planes(data, design->rows, index).data + design->head - 1, -1);
    for (const pk_fir_size *size = design->sizes; size < design->sizes + design->size_count; size++)
        pack_spectra(size->transform, row, 0, design->head, scratch,
                     pk_region_planes(data, size->spectra, index).data);
    for (int s = 0; s < design->stage_count; s++) {
        const pk_fir_stage *stage = &design->stages[s];
        pack_spectra(stage->transform, row, stage->block * (1 + stage->delay), stage->block,
                     scratch, pk_region_planes(data, stage->taps, index).data);
    }
}

static void pack_set(const packer *pack, int64_t set, float *scratch) {
    const pk_fir_design *design = pack->design;
    int variants = pk_matrix_rows_per_phase(&design->matrix);
    for (int variant = 0; variant < variants; variant++) {
        for (int64_t phase = 0; phase < design->matrix.phases; phase++) {
            row_view row = view_of(pack, set, phase, variant);
            pack_row(pack, &row, (set * design->matrix.phases + phase) * variants + variant,
                     scratch);
        }
        pack_band(pack, set, variant,
                  pk_region_planes(pack->taps->data, design->band.weights, set * variants + variant)
                      .data);
    }
}

static pk_status check_taps(const pk_fir_design *design, const float *values, int64_t count) {
    if (count < 1 || count > design->max_taps)
        return pk_fail(PK_INVALID,
                       "there are %" PRId64 " taps; this filter takes 1 to %" PRId64 " (max_taps)",
                       count, design->max_taps);
    if (!values)
        return pk_fail(PK_INVALID, "taps is NULL");
    int parts = design->matrix.parts;
    if (design->kernels->fir->all_finite(values, design->tap_sets * count * parts))
        return PK_OK;
    int64_t at = 0;
    while (isfinite(values[at]))
        at++;
    return pk_fail(PK_INVALID, "tap %" PRId64 " is %g; taps must be finite", at / parts % count,
                   values[at]);
}

static pk_fir_taps *allocate(const pk_fir_design *design) {
    char *block =
        pk_alloc_zeroed(design->taps_floats + HEADER_BYTES / sizeof(float), sizeof(float));
    if (block)
        ((pk_fir_taps *)block)->data = (float *)(block + HEADER_BYTES);
    return (pk_fir_taps *)block;
}

pk_status pk_fir_taps_create(const pk_fir_design *design, const float *values, int64_t count,
                             pk_fir_taps **taps) {
    PK_TRY(check_taps(design, values, count));
    int64_t window = pk_fir_largest_transform(design);
    packer pack = {design, values, count, allocate(design)};
    float *scratch = pack.taps && window ? pk_alloc(2 * window, sizeof(float)) : NULL;
    if (!pack.taps || (window && !scratch)) {
        pk_free(pack.taps);
        return PK_NO_MEMORY;
    }
    pack.taps->count = pk_ceil_div(count, design->tap_step);
    for (int64_t set = 0; set < design->tap_sets; set++)
        pack_set(&pack, set, scratch);
    pk_free(scratch);
    *taps = pack.taps;
    return PK_OK;
}

pk_fir_taps *pk_fir_taps_copy(const pk_fir_design *design, const pk_fir_taps *taps) {
    pk_fir_taps *copy = allocate(design);
    if (copy) {
        copy->count = taps->count;
        copy->crossfade = taps->crossfade;
        memcpy(copy->data, taps->data, design->taps_floats * sizeof(float));
    }
    return copy;
}
