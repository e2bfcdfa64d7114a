/* A form is a filter's weights, transformed for one F(m, r) on each axis. */
#ifndef PK_CONV_ALGORITHMS_WINOGRAD_FORM_H
#define PK_CONV_ALGORITHMS_WINOGRAD_FORM_H

#include "kernels/winograd/energy.h"
#include "kernels/winograd/transforms.h"
#include "src/conv/algorithms/algorithm.h"

/* Weights are [group][point][panel][segment that is live at the point][input channel][pitch]. */
typedef struct pk_form {
    struct pk_form *next;
    const pk_filter *filter;
    struct pk_winograd_axis axes[PK_MAX_SPATIAL];
    pk_points points[PK_MAX_SPATIAL];
    int64_t point_count, segment_count;
    int64_t *products_before; /* live segments, summed over the earlier points; one past the last */
    uint8_t *infinite_axes;   /* of each point, a bit per axis */
    uint8_t *short_axes;      /* of each segment; it is live where the two share no bit */
    float *weights;           /* NULL in a form for unstored weights, which has only the tables */
    float matrices[2][PK_MAX_POINTS][PK_MAX_POINTS]; /* from taps to points, on the last two axes */

    /* The guard's tables: the gain of each row of points along x, and each channel set's squared
     * weights. Forms with the same live taps share the second. */
    float *line_gains;
    float *energies; /* [group][set][input channel, and then the gains][set_pitch] */
    int64_t set_pitch;
} pk_form;

/* Output channels of one group that the guard judges together. */
typedef struct pk_channel_set {
    int64_t group;
    pk_range channels;
    pk_energy_table table;
    int64_t index; /* among the sets that are in hand */
} pk_channel_set;

/* A group's sets have this many channels, but for the last. */
static inline int64_t pk_set_pitch(const pk_problem *problem) {
    int64_t pitch = problem->kernels->lanes;
    while (pitch < pk_min(problem->filter->outputs, problem->kernels->energy->max_width))
        pitch *= 2;
    return pitch;
}

/* The set that holds a channel. */
static inline pk_channel_set pk_form_set(const pk_form *form, int64_t channel) {
    const pk_filter *filter = form->filter;
    int64_t pitch = form->set_pitch;
    int64_t group = filter->groups > 1 ? channel / filter->outputs : 0;
    int64_t within = (channel - group * filter->outputs) & -pitch;
    int64_t before = group * ((filter->outputs + pitch - 1) & -pitch) + within;
    int64_t first = group * filter->outputs + within;
    int64_t width = pk_min(pitch, filter->outputs - within);
    const float *weights = form->energies + before * (filter->inputs + 1);
    return (pk_channel_set){
        group,
        {first, first + width},
        {weights, weights + filter->inputs * pitch, filter->inputs, width, pitch}};
}

/* A form's panels hold one group each, whatever the filter's do. */
static inline int64_t pk_form_width(const pk_filter *filter) {
    return pk_min(filter->panel_width, filter->outputs);
}

static inline const float *pk_form_weights(const pk_form *form, int64_t group, int64_t point,
                                           int64_t panel) {
    const pk_filter *filter = form->filter;
    const int64_t *before = form->products_before;
    int64_t blocks =
        (group * before[form->point_count] + before[point]) * filter->panels_per_bundle +
        panel * (before[point + 1] - before[point]);
    return form->weights + blocks * filter->inputs * filter->pitch;
}

/* NULL when the filter has no such form yet. */
const pk_form *pk_form_find(const pk_filter *filter, const pk_winograd_setup *setup);

size_t pk_form_bytes(const pk_problem *problem, const pk_winograd_setup *setup);

/* Makes a form at the head of the list. */
pk_status pk_form_make(const pk_problem *problem, const pk_winograd_setup *setup, pk_form **forms);

/* energies.c: fills in the tables of a form whose other fields are set. */
pk_status pk_form_fill_energies(pk_form *form);

/* points.c: the interpolation points of the fast algorithms, and the matrices that follow from
 * them. */

/* A count is one that pk_has_points accepts; 1 is no transform. */
pk_points pk_points_of(int count, int taps);

/* What the weight of that tap, among `taps`, adds to a point. It is whole in an exact transform. */
double pk_point_weight(bool exact, int count, int point, int tap, int taps);

/* By how much the transform multiplies the rounding error of a sum, for the worst wave. */
double pk_points_growth(int count, int taps);

/* exact.c: the transforms of 8-bit layers. */

/* Why the transforms on those axes could overflow for a filter of pairs, or NULL. */
const char *pk_exact_overflow(const pk_filter *filter, const struct pk_winograd_axis *axes);

/* Sets what an exact form's passes need to know of the input and of the points. */
void pk_set_exact_pass(const pk_form *form, int32_t zero_point, pk_pass *pass);

#endif
