#include "src/fir/taps.h"

#include <math.h>
#include <string.h>

#include "kernels/signal/peaks.h"
#include "src/base/error.h"
#include "src/base/memory.h"
#include "src/fft/guard.h"

/* The taps of one phase, in the caller's memory. */
typedef struct {
    const float *values;
    int64_t step, count;
    int parts;
} phase_taps;

typedef struct {
    const pk_fir_design *design;
    const float *values;
    int64_t count; /* the taps that the caller gave in each set */
    pk_fir_taps *taps;
} packer;

/* Entries count the outputs of each set in turn, while the caller's matrix has the sets innermost.
 */
static const float *values_of(const packer *pack, int64_t entry) {
    const pk_fir_design *design = pack->design;
    int64_t index = entry % design->outputs * design->tap_sets + entry / design->outputs;
    return pack->values + index * pack->count * design->tap_parts;
}

static phase_taps phase_of(const packer *pack, int64_t entry, int64_t phase) {
    const pk_fir_design *design = pack->design;
    phase_taps given = {.step = design->up * design->tap_step * design->tap_parts,
                        .count = pk_fir_phase_taps(pack->taps, phase),
                        .parts = design->tap_parts};
    int64_t first = given.count > 0 ? phase * design->tap_step : 0;
    given.values = values_of(pack, entry) + first * given.parts;
    return given;
}

/* Writes the real or the imaginary parts of a range of the phase's taps, times `scale`. */
static void put_taps(const phase_taps *given, int part, pk_range taps, float scale, float *to,
                     int64_t to_step) {
    const float *from = given->values + part;
    for (int64_t k = taps.begin, end = pk_min(taps.end, given->count); k < end; k++)
        to[(k - taps.begin) * to_step] = from[k * given->step] * scale;
}

/* Packs a panel for each group of outputs. It has a row for each float of the inputs, and its last
 * row is for the group's newest input. A complex tap becomes a real 2x2 matrix. */
static void pack_band(const packer *pack, int64_t entry) {
    const pk_fir_design *design = pack->design;
    const pk_fir_band *band = &design->band;
    float *weights = pk_area_plane(pack->taps->data, band->weights, entry);
    int parts = design->tap_parts;
    int64_t row = band->group * parts;
    for (int64_t output = 0; output < band->outputs; output++) {
        int64_t first = pk_round_down(output, band->group);
        int64_t last_input =
            (pk_min(first + band->group, band->outputs) - 1) * design->down / design->up;
        int64_t time = output * design->down;
        int64_t newest = band->depth - 1 - (last_input - time / design->up);
        float *to = weights + (first / band->group * band->depth + newest) * parts * row +
                    (output - first) * parts;
        phase_taps given = phase_of(pack, entry, time % design->up);
        for (int in = 0; in < parts; in++)
            for (int out = 0; out < parts; out++)
                put_taps(&given, in != out, (pk_range){0, given.count}, in > out ? -1.0F : 1.0F,
                         to + in * row + out, -parts * row);
    }
}

/* Sums of the magnitudes of some of a phase's taps, and of their squares. */
typedef struct {
    double magnitudes, squares;
} norms;

static norms norms_of(const phase_taps *given, pk_range taps) {
    norms sums = {0, 0};
    for (int64_t k = taps.begin, end = pk_min(taps.end, given->count); k < end; k++)
        for (int part = 0; part < given->parts; part++) {
            double value = given->values[k * given->step + part];
            sums = (norms){sums.magnitudes + fabs(value), sums.squares + value * value};
        }
    return sums;
}

/* Transforms each partition, of which `taps` is the first. The spectra undo `input_scale`, by which
 * the samples will have been multiplied. `scratch` has room for two windows. */
static void pack_spectra(const packer *pack, const pk_transform *transform, const phase_taps *given,
                         pk_range taps, float input_scale, float *scratch, float *spectra) {
    int64_t half = transform->floats / 2;
    int64_t width = pack->design->width;
    float scale = 1 / ((float)half * input_scale);
    pk_fft_job job = pk_fft_job_over(transform, width, scratch, scratch + 2 * half);
    job.spectra = spectra;
    job.slots = transform->partitions;
    double squares = 0;
    for (; job.newest < job.slots && taps.begin < given->count; job.newest++) {
        memset(scratch, 0, transform->floats * sizeof(float));
        for (int part = 0; part < given->parts; part++)
            put_taps(given, part, taps, scale, scratch + part, width);
        pk_transform_run(transform, &job, (pk_range){0, transform->step_count}, PK_FFT_ANALYSE);
        squares += norms_of(given, taps).squares;
        taps = (pk_range){taps.end, 2 * taps.end - taps.begin};
    }
    double gain = pack->design->kernels->peaks->largest(spectra, transform->floats * job.slots);
    if (squares > 0)
        pack->taps->spread = fminf(pack->taps->spread, pk_fft_spread(gain / scale / sqrt(squares)));
}

/* The limit follows from the largest sum of magnitudes that meet in one output. */
static float whole_limit_of(const packer *pack) {
    const pk_fir_design *design = pack->design;
    double largest = 1;
    for (int64_t first = 0; first < design->tap_sets; first += design->inputs)
        for (int64_t row = 0; row < pk_fir_rows(design); row++) {
            double sum = 0;
            for (int64_t set = first; set < first + design->inputs; set++) {
                phase_taps given = phase_of(pack, set * design->outputs + row / design->phases,
                                            row % design->phases);
                sum += norms_of(&given, (pk_range){0, given.count}).magnitudes;
            }
            largest = fmax(largest, sum);
        }
    return (float)(PK_MOST_ROUNDED_SUM / largest);
}

static void pack_phase(const packer *pack, int64_t entry, int64_t phase, float *scratch) {
    const pk_fir_design *design = pack->design;
    phase_taps given = phase_of(pack, entry, phase);
    int64_t index = entry * design->phases + phase;
    float *data = pack->taps->data;
    pk_range head = {0, design->head};
    for (int part = 0; part < given.parts && given.count > PK_SHORT_CHAIN; part++)
        pack->taps->traits.repeats |=
            pk_weights_repeat(given.values + part, given.count, given.step, 1);
    for (int part = 0; part < given.parts; part++) {
        float *row = pk_area_plane(data, design->rows, index * given.parts + part);
        put_taps(&given, part, head, 1, row + design->head - 1, -1);
    }
    if (!scratch) /* there are no transforms */
        return;
    for (const pk_fir_size *size = design->sizes; size < design->sizes + design->size_count; size++)
        pack_spectra(pack, size->transform, &given, head, 1, scratch,
                     pk_area_plane(data, size->spectra, index));
    for (int s = 0; s < design->segment_count; s++) {
        const pk_fir_segment *segment = &design->segments[s];
        int64_t first = segment->joins ? 0 : pk_fir_first_tap(segment);
        pack_spectra(pack, segment->transform, &given, (pk_range){first, first + segment->length},
                     design->ring_scale, scratch, pk_area_plane(data, segment->taps, index));
    }
}

static int64_t entries_of(const pk_fir_design *design) {
    return design->tap_sets * design->outputs;
}

static void pack_entry(const packer *pack, int64_t entry, float *scratch) {
    const pk_fir_design *design = pack->design;
    bool is_linked =
        !design->is_matrix || design->kernels->peaks->largest(values_of(pack, entry),
                                                              pack->count * design->tap_parts) > 0;
    for (int64_t phase = 0; phase < design->phases; phase++) {
        pack->taps->links[entry * design->phases + phase] = is_linked;
        pack_phase(pack, entry, phase, scratch);
    }
    pack_band(pack, entry);
}

static pk_status check_taps(const pk_fir_design *design, const float *values, int64_t count) {
    if (count < 1 || count > design->max_taps)
        return pk_fail(PK_INVALID,
                       "there are %" PRId64 " taps; this filter takes 1 to %" PRId64 " (max_taps)",
                       count, design->max_taps);
    PK_TRY(pk_check_given("taps", values));
    int parts = design->tap_parts;
    if (design->kernels->peaks->all_finite(values, entries_of(design) * count * parts))
        return PK_OK;
    int64_t at = 0;
    while (isfinite(values[at]))
        at++;
    int64_t entry = at / parts / count;
    if (design->is_matrix)
        return pk_fail(PK_INVALID,
                       "tap %" PRId64 " from input %" PRId64 " to output %" PRId64
                       " is %g; taps must be finite",
                       at / parts % count, entry % design->inputs, entry / design->inputs,
                       values[at]);
    return pk_fail(PK_INVALID, "tap %" PRId64 " is %g; taps must be finite", at / parts % count,
                   values[at]);
}

static size_t edge_bytes(const pk_fir_design *design) {
    return (size_t)(design->tracks * design->segment_count) * sizeof(pk_edge);
}

static size_t link_bytes(const pk_fir_design *design) {
    return (size_t)(design->tap_sets * pk_fir_rows(design)) * sizeof(bool);
}

static pk_fir_taps *allocate(const pk_fir_design *design) {
    size_t data_bytes = (size_t)design->taps_floats * sizeof(float);
    char *block = pk_alloc_zeroed(sizeof(pk_fir_taps) + edge_bytes(design) + link_bytes(design) +
                                      data_bytes + 3 * (size_t)PK_CACHE_LINE,
                                  1);
    if (!block)
        return NULL;
    pk_fir_taps *taps = pk_carve(&block, sizeof *taps);
    taps->edges = pk_carve(&block, edge_bytes(design));
    taps->links = pk_carve(&block, link_bytes(design));
    taps->data = pk_carve(&block, data_bytes);
    return taps;
}

pk_status pk_fir_taps_create(const pk_fir_design *design, const float *values, int64_t count,
                             pk_fir_taps **taps) {
    PK_TRY(check_taps(design, values, count));
    int64_t window = design->info.transform * design->width;
    packer pack = {design, values, count, allocate(design)};
    float *scratch = pack.taps && window ? pk_alloc(2 * window, sizeof(float)) : NULL;
    if (!pack.taps || (window && !scratch)) {
        pk_free(pack.taps);
        return PK_NO_MEMORY;
    }
    pack.taps->count = pk_ceil_div(count, design->tap_step);
    pack.taps->least = pack.taps->count / design->up;
    pack.taps->longer = pack.taps->count % design->up;
    pack.taps->spread = pk_fft_spread(1);
    if (pk_fir_transforms(design)) {
        int64_t floats = entries_of(design) * count * design->tap_parts;
        pack.taps->traits.whole = pk_all_whole(values, floats);
        pack.taps->traits.sign = design->tap_parts == 1 ? pk_common_sign(values, floats) : 0;
        pack.taps->whole_limit = pack.taps->traits.whole ? whole_limit_of(&pack) : INFINITY;
    }
    for (int64_t entry = 0; entry < entries_of(design); entry++)
        pack_entry(&pack, entry, scratch);
    pk_free(scratch);
    *taps = pack.taps;
    return PK_OK;
}

pk_fir_taps *pk_fir_taps_copy(const pk_fir_design *design, const pk_fir_taps *taps) {
    pk_fir_taps *copy = allocate(design);
    if (copy) {
        pk_fir_taps own = *copy;
        *copy = *taps;
        copy->edges = memcpy(own.edges, taps->edges, edge_bytes(design));
        copy->links = memcpy(own.links, taps->links, link_bytes(design));
        copy->data = memcpy(own.data, taps->data, design->taps_floats * sizeof(float));
    }
    return copy;
}
