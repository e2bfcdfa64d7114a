/* All that is fixed about a filter: its geometry, the planner's choices, and where its data lie.
 *
 * Inside, a signal is tracks: dense planes whose frames are `width` floats, all filtered alike. A
 * track is a channel, or half of a complex one, or all the channels. A filter runs in one of two
 * ways:
 *   - directly, computing only the outputs that are kept;
 *   - through transforms, computing every phase at the input's rate. The first `head` taps of each
 *     phase are applied to each chunk as it comes, and stages of growing blocks apply the rest. */
#ifndef PK_FIR_DESIGN_H
#define PK_FIR_DESIGN_H

#include "common/integer.h"
#include "patchkern/fir.h"
#include "src/fft/transform.h"

enum { PK_MAX_HEAD_SIZES = 4, PK_MAX_STAGES = 13 };

typedef enum pk_fir_algorithm {
    PK_FIR_AUTO,
    PK_FIR_DIRECT,
    PK_FIR_FFT,
    PK_FIR_PARTITIONED
} pk_fir_algorithm;

/* Planes within a block of floats. */
typedef struct pk_area {
    int64_t at, step;
} pk_area;

static inline float *pk_area_plane(float *block, pk_area area, int64_t index) {
    return block + area.at + index * area.step;
}

static inline pk_planes pk_area_planes(float *block, pk_area area, int64_t first) {
    return (pk_planes){pk_area_plane(block, area, first), area.step};
}

/* Resampling as a banded matrix, from a period of inputs to a period of outputs. */
typedef struct pk_fir_band {
    int64_t inputs, outputs; /* of a period; 0 when there is no band */
    int64_t group, depth;    /* the outputs of one tile, and the most inputs that they need */
    int vectors;             /* that hold a group */
    int64_t periods;         /* the most in a piece */
    pk_area weights;         /* in the taps: a plane for each set */
} pk_fir_band;

/* One size of overlap-save for the head. */
typedef struct pk_fir_size {
    int64_t frames;
    double cycles;
    pk_transform *transform;
    pk_area spectra; /* in the taps */
} pk_fir_size;

/* Uniform partitions. In each period of `block` frames, a job filters the two blocks before. */
typedef struct pk_fir_stage {
    int64_t block, partitions;
    int64_t
        delay; /* 1: the job is spread over its period, and heard in the next; 0: both at once */
    int64_t calls; /* expected in a period */
    pk_transform *transform;
    pk_area input_work, spectra;                    /* in the filter */
    pk_area taps, output_work, output, edge_window; /* in the taps */
} pk_fir_stage;

typedef struct pk_fir_design {
    const pk_kernels *kernels;
    pk_fir_algorithm wanted;
    int64_t channels;
    int64_t tap_sets;                         /* 1, or the channels */
    int input_parts, output_parts, tap_parts; /* 1 for real, 2 for complex */
    bool interleaved, keep_denormals;

    int64_t max_taps;
    int64_t tap_step; /* the common factor of the rates: only every such tap is ever used */
    int64_t up, down; /* without it */
    int64_t span;     /* the most taps in a phase */
    int64_t phases;   /* that are stored */
    int64_t tracks, width;

    int64_t head;
    int64_t history; /* the frames kept before each piece */
    int64_t piece;   /* the most frames filtered at once */
    pk_fir_band band;
    int size_count; /* largest first */
    pk_fir_size sizes[PK_MAX_HEAD_SIZES];
    int stage_count;
    pk_fir_stage stages[PK_MAX_STAGES];

    int64_t taps_floats;
    pk_area rows; /* in the taps: each part of each phase's head, oldest first */

    int64_t state_floats, all_floats; /* of the filter: those that last, and with the scratch */
    int64_t room;                     /* for new frames after the history */
    int64_t ring_frames;
    float ring_scale; /* of its samples, so that no stage's transform can overflow */
    pk_area samples, ring, ring_peaks;
    pk_area work, quiet, phased, staged, faded, flaws;
} pk_fir_design;

static inline bool pk_fir_transforms(const pk_fir_design *design) {
    return design->size_count > 0 || design->stage_count > 0;
}

/* In frames; 0 for none. */
static inline int64_t pk_fir_largest_transform(const pk_fir_design *design) {
    int last = design->stage_count - 1;
    return pk_max(design->sizes[0].frames, last < 0 ? 0 : 2 * design->stages[last].block);
}

static inline bool pk_fir_keeps_rate(const pk_fir_design *design) {
    return design->up == 1 && design->down == 1;
}

/* Whether a NaN could reach outputs that are not its own, and so must be kept out. */
static inline bool pk_fir_guards(const pk_fir_design *design) {
    return pk_fir_transforms(design) || design->band.inputs > 0;
}

/* The set of taps that a track uses. */
static inline int64_t pk_fir_set_of(const pk_fir_design *design, int64_t track) {
    return design->tap_sets == 1 ? 0 : design->width < design->output_parts ? track / 2 : track;
}

const char *pk_fir_algorithm_name(pk_fir_algorithm algorithm);

/* Checks the descriptor, all but its taps, and plans: for a stream, or for one call. */
pk_status pk_fir_design_init(pk_fir_design *design, const pk_fir_desc *desc, bool once);

/* Makes the transforms, in place of any pointers there. Release the design even if it fails. */
pk_status pk_fir_design_build(pk_fir_design *design);
void pk_fir_design_release(pk_fir_design *design);

#endif
