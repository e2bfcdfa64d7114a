/* One output plane at a time, channels-first: vectors run along the row, and the taps slide down
 * the columns. For depthwise layers, image filters and other layers of few channels. */
#include <math.h>

#include "src/conv/algorithms/shared/slider.h"

/* Each column of the kernel reads a tile's rows again, and finds them in L1 unless their pitch
 * crowds its sets. With one tap on the sliding axis no load is shared, and a tile reads many rows
 * of many planes at once. */
static pk_item load_item(const pk_slider *slider, const pk_request *request) {
    const pk_axis *axis = slider->axis;
    int64_t pitch =
        request->operands.input.strides[PK_SPACE + slider->a] * pk_min(axis->dilation, axis->input);
    int64_t rows = pk_min(axis->input, slider->outputs * slider->stride +
                                           pk_min(axis->kernel, PK_SLIDE_MAX_TAPS) - 1);
    if (axis[1].kernel > 1 && rows > pk_rows_held(slider->problem->machine->l1,
                                                  pk_nearest_pitch(pitch) * (int64_t)sizeof(float)))
        return PK_PLANAR_EVICTED_LOAD;
    return axis->kernel == 1 && slider->problem->filter->inputs > 1 ? PK_PLANAR_UNSHARED_LOAD
                                                                    : PK_PLANAR_LOAD;
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    const pk_axis *row = &problem->axes[problem->rank - 1];
    if (problem->rank < 2)
        return "there is only one spatial axis";
    if (row->stride > 2)
        return "the last axis has a stride over 2";
    if (isinf(filter->largest))
        return "a weight is not finite, and would meet the padding";
    pk_slider slider = pk_slider_for(problem, problem->rank - 2, true);
    int64_t entries = pk_filter_depth(filter) / slider.axis->kernel * slider.entries;
    if (entries > PK_SLIDE_MAX_ENTRIES)
        return "each output sums too many columns";
    if (!request->input_rows || !request->output_rows)
        return pk_decline_layout(choice, "the operands are not channels-first");
    double vectors = (double)pk_ceil_div(row->output, problem->kernels->lanes);
    pk_slides slides = {(double)(problem->batch * pk_filter_channels(filter)) * vectors,
                        (double)(filter->inputs * row->kernel), PK_PLANAR_MULTIPLY,
                        load_item(&slider, request), (double)row->stride};
    slides = pk_with_outer_axes(&slider, slides);
    pk_count_slides(work, &slider, slides);
    double planes = slides.count / vectors;
    /* The vectors at a row's two ends work out their live lanes for each entry. */
    pk_count(work, PK_PLANAR_EDGE,
             planes * pk_smaller(vectors, 2) * slides.copies *
                 (double)(slider.entries * pk_ceil_div(slider.axis->output, slider.outputs)));
    pk_count(work, PK_PLANAR_PLANE, planes);
    /* All the channels of an image share one list of entries for each lattice. */
    pk_count(work, PK_PLANAR_LISTED_ENTRY,
             planes / (double)pk_filter_channels(filter) * slides.copies *
                 (double)(slider.entries * slider.lattices));
    choice->scratch_bytes = (size_t)entries * sizeof(pk_slide_entry);
    choice->channel_grain = filter->groups > 1 ? filter->outputs : 1;
    choice->row_cut = pk_price(problem->machine, PK_CUT_ENTRY, slides.count * slides.copies);
    return NULL;
}

const pk_algorithm pk_planar = {"planar", consider, pk_planar_run};
