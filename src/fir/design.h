/* All that is fixed about a filter: its geometry, the planner's choices, and where its data lie.
 *
 * The filter works on tracks. A track is a dense signal of `width` floats to a frame, all under the
 * same taps: one channel, the real or the imaginary part of one, or all the channels interleaved.
 * The tracks form groups. A matrix is one group, whose every input adds to every output through a
 * column of taps; in other filters each track is a group, with one output.
 *
 * A call is cut into pieces that stay in the cache, and a filter runs in one of two ways:
 *   - Directly, computing only the outputs that resampling keeps.
 *   - Through FFTs, computing every phase at the input's rate. The first taps of each phase, the
 *     head, are applied to each piece as it arrives. Any later taps are cut into segments of
 *     growing partitions, as usual in non-uniformly partitioned convolution. */
#ifndef PK_FIR_DESIGN_H
#define PK_FIR_DESIGN_H

#include "common/integer.h"
#include "kernels/shared/chain.h"
#include "patchkern/fir.h"
#include "src/fft/transform.h"

enum { PK_MAX_HEAD_SIZES = 4, PK_MAX_SEGMENTS = 13 };

/* The most inputs of a matrix that are added one after another, before their sum joins the rest. */
enum { PK_FIR_CHAINED_INPUTS = 64 };

typedef enum pk_fir_algorithm {
    PK_FIR_AUTO,
    PK_FIR_DIRECT,
    PK_FIR_FFT,
    PK_FIR_PARTITIONED
} pk_fir_algorithm;

/* The place of some planes in an allocation: the offset of the first, and their pitch, in floats.
 */
typedef struct pk_area {
    int64_t at, step;
} pk_area;

static inline float *pk_area_plane(float *block, pk_area area, int64_t index) {
    return block + area.at + index * area.step;
}

static inline pk_planes pk_area_planes(float *block, pk_area area, int64_t first) {
    return (pk_planes){pk_area_plane(block, area, first), area.step};
}

/* Resampling as a GEMM. A banded matrix maps each period of inputs to a period of outputs. */
typedef struct pk_fir_band {
    int64_t inputs, outputs; /* the frames in a period; 0 when there is no band */
    int64_t group, depth;    /* the outputs across one tile, and the most inputs that they need */
    int vectors;             /* the width of a tile */
    int64_t periods;         /* the most periods in a piece */
    pk_area weights;         /* in pk_fir_taps.data: a plane for each output of each set */
} pk_fir_band;

/* One FFT size for applying the head by overlap-save. */
typedef struct pk_fir_size {
    int64_t frames;
    double cycles; /* the cost of one block */
    pk_transform *transform;
    pk_area spectra; /* in pk_fir_taps.data */
} pk_fir_size;

/* A run of taps in uniform partitions of `length` taps. Once in each period of `length` frames, an
 * FFT job transforms the two periods before, and multiplies by all the partitions. */
typedef struct pk_fir_segment {
    int64_t length, partitions;
    int64_t delay; /* 1 if a job is spread over its period and output in the next, or else 0 */
    int64_t calls; /* the calls that are expected in a period */
    /* 1 if the head is kept as one more partition, before the others. A piece of whole periods then
     * needs no other work for its head. Only a first segment with no delay can do that. */
    int64_t joins;
    pk_transform *transform;
    pk_area input_work, spectra;                    /* in pk_fir.data */
    pk_area taps, output_work, output, edge_window; /* in pk_fir_taps.data */
} pk_fir_segment;

typedef struct pk_fir_design {
    const pk_kernels *kernels;
    pk_machine machine;
    int wanted; /* a pk_fir_algorithm */
    pk_fir_info info;
    double cycles; /* the planner's estimate for one call */
    int64_t channels, output_channels;
    int64_t inputs, outputs;                  /* of a group */
    int64_t tap_sets;                         /* the columns of taps: 1, or one for each channel */
    int input_parts, output_parts, tap_parts; /* 1 for real, 2 for complex */
    pk_iq_type iq;
    bool is_matrix, interleaved, keep_denormals;

    int64_t max_taps;
    int64_t tap_step; /* the rates' common factor; the taps between its multiples are never used */
    int64_t up, down; /* the rates, divided by that factor */
    int64_t span;     /* the most taps in a phase */
    int64_t phases;   /* how many phases are stored */
    int64_t tracks, groups, width;

    int64_t head;
    int64_t history; /* the frames kept before each piece */
    int64_t piece;   /* the most frames filtered at once */
    pk_fir_band band;
    int64_t spacing; /* that of the kernel `slide`, where it resamples; otherwise 0 */
    int size_count;  /* largest first */
    pk_fir_size sizes[PK_MAX_HEAD_SIZES];
    int segment_count;
    pk_fir_segment segments[PK_MAX_SEGMENTS];

    int64_t taps_floats; /* the size of pk_fir_taps.data */
    pk_area rows;        /* there, a plane for each part of each row's head, in reverse order */

    /* pk_fir.data holds the state, which lasts from call to call, and then the scratch. */
    int64_t state_floats, all_floats;
    int64_t room; /* how many new frames fit after the history */
    int64_t ring_frames;
    float ring_scale; /* scales the ring's samples so that no segment's transform can overflow */
    pk_area samples, ring, ring_peaks;
    pk_area work, quiet, phased, staged, faded, flaws, column, columns, untuned;
} pk_fir_design;

static inline bool pk_fir_transforms(const pk_fir_design *design) {
    return design->size_count > 0 || design->segment_count > 0;
}

/* A set of taps has a row for each phase of each output. */
static inline int64_t pk_fir_rows(const pk_fir_design *design) {
    return design->outputs * design->phases;
}

/* Whether the head's spectrum has only one use, and so can be turned into the output's. */
static inline bool pk_fir_works_in_place(const pk_fir_design *design) {
    return !design->is_matrix && design->phases == 1;
}

static inline int64_t pk_fir_slots(const pk_fir_segment *segment) {
    return segment->partitions + segment->delay + segment->joins;
}

static inline int64_t pk_fir_first_tap(const pk_fir_segment *segment) {
    return segment->length * (1 + segment->delay);
}

static inline bool pk_fir_keeps_rate(const pk_fir_design *design) {
    return design->up == 1 && design->down == 1;
}

/* Whether the algorithm would spread a NaN to outputs whose windows do not hold it. */
static inline bool pk_fir_guards(const pk_fir_design *design) {
    return pk_fir_transforms(design) || design->band.inputs > 0;
}

/* Whether a matrix's sums are so short that the row kernel adds each straight to the outputs. */
static inline bool pk_fir_adds_in_kernel(const pk_fir_design *design) {
    return design->is_matrix && pk_fir_keeps_rate(design) && !pk_fir_transforms(design) &&
           design->span <= PK_SHORT_CHAIN;
}

/* The set of taps that a track uses. */
static inline int64_t pk_fir_set_of(const pk_fir_design *design, int64_t track) {
    return design->tap_sets == 1 ? 0 : design->width < design->output_parts ? track / 2 : track;
}

/* Checks the descriptor, except for its taps' values, and plans. `once` plans for a single call. */
pk_status pk_fir_design_init(pk_fir_design *design, const pk_fir_desc *desc, bool once);

/* Makes the transforms, overwriting any pointers to others. Release the design even if it fails. */
pk_status pk_fir_design_build(pk_fir_design *design);
void pk_fir_design_release(pk_fir_design *design);

#endif
