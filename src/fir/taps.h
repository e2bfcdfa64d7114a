/* One version of a filter's taps, packed in each form that its design needs, together with the
 * part of the state that depends on them. */
#ifndef PK_FIR_TAPS_H
#define PK_FIR_TAPS_H

#include "src/base/traits.h"
#include "src/fft/edge.h"
#include "src/fir/design.h"

struct pk_fir_taps {
    const pk_fir *owner;
    struct pk_fir_taps *next; /* the next in the list of retired taps */
    int64_t count;            /* the taps that are used: one in each tap_step */
    int64_t least, longer;    /* each phase has `least` of them, and the first `longer` one more */
    int64_t crossfade;
    pk_traits traits;
    float whole_limit; /* transforms are exact, once rounded, on whole samples up to this */
    float spread;      /* the FFT guard's spread, for samples of both signs */
    pk_edge *edges;    /* [segment][track] */
    bool *links;       /* [set][row]: false for the rows of a matrix's entries that are all zero */
    float *data;       /* the design's taps_floats */
};

/* Checks the caller's taps, and packs them. pk_free releases the result. */
pk_status pk_fir_taps_create(const pk_fir_design *design, const float *values, int64_t count,
                             pk_fir_taps **taps);

/* Returns NULL when there is no memory. */
pk_fir_taps *pk_fir_taps_copy(const pk_fir_design *design, const pk_fir_taps *taps);

static inline int64_t pk_fir_phase_taps(const pk_fir_taps *taps, int64_t phase) {
    return taps->least + (phase < taps->longer);
}

static inline int64_t pk_fir_head_taps(const pk_fir_design *design, const pk_fir_taps *taps,
                                       int64_t phase) {
    return pk_min(design->head, pk_fir_phase_taps(taps, phase));
}

/* The planes that a track uses, in an area that has `each` planes per row and set of taps. */
static inline pk_planes pk_fir_rows_of(const pk_fir_design *design, const pk_fir_taps *taps,
                                       pk_area area, int64_t track, int each) {
    return pk_area_planes(taps->data, area,
                          pk_fir_set_of(design, track) * pk_fir_rows(design) * each);
}

/* Whether a track adds to each row of its group's outputs. */
static inline const bool *pk_fir_links_of(const pk_fir_design *design, const pk_fir_taps *taps,
                                          int64_t track) {
    return taps->links + pk_fir_set_of(design, track) * pk_fir_rows(design);
}

#endif
