/* A form is a filter's weights, transformed for one choice of points on each axis. */
#ifndef PK_CONV_WINOGRAD_FORM_H
#define PK_CONV_WINOGRAD_FORM_H

#include "kernels/winograd.h"
#include "src/conv/algorithm.h"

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
    float *weights;
} pk_form;

/* A form's panels hold one group each, whatever the filter's do. */
static inline int64_t pk_form_width(const pk_filter *filter) {
    return pk_min(filter->panel_width, filter->outputs);
}

static inline int64_t pk_form_panels(const pk_filter *filter) {
    return filter->panels_per_bundle;
}

static inline const float *pk_form_weights(const pk_form *form, int64_t group, int64_t point,
                                           int64_t panel) {
    const pk_filter *filter = form->filter;
    const int64_t *before = form->products_before;
    int64_t blocks = (group * before[form->point_count] + before[point]) * pk_form_panels(filter) +
                     panel * (before[point + 1] - before[point]);
    return form->weights + blocks * filter->inputs * filter->pitch;
}

/* NULL when the filter has no such form yet. */
const pk_form *pk_form_find(const pk_filter *filter, const pk_winograd_setup *setup);

size_t pk_form_bytes(const pk_problem *problem, const pk_winograd_setup *setup);

/* Makes a form at the head of the list. */
pk_status pk_form_make(const pk_problem *problem, const pk_winograd_setup *setup, pk_form **forms);

void pk_forms_free(pk_form *forms);

#endif
