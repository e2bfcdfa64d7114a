/* Depthwise layers and small groups, channels-last: a vector holds several whole groups, and the
 * taps slide along the last axis. */
#include "src/conv/algorithms/shared/lanes.h"
#include "src/conv/algorithms/shared/slider.h"

/* A stride lets so few pixels of a window share L1 that their loads slow down. */
enum { FEW_PIXELS_HELD = 96 };

/* A load costs more when it straddles two cache lines, or when the pixels that a tile's windows
 * cover fall in so few of L1's sets that they evict each other. */
static pk_item load_item(const pk_slider *slider, const pk_request *request) {
    const pk_problem *problem = slider->problem;
    const pk_axis *axis = slider->axis;
    int64_t pitch = request->operands.input.strides[PK_SPACE + slider->a];
    bool straddles = pitch % problem->kernels->lanes;
    if (!pk_is_depthwise(problem->filter))
        return straddles ? PK_GROUPS_STRADDLING_LOAD : PK_GROUPS_LOAD;
    if (straddles)
        return PK_DEPTHWISE_STRADDLING_LOAD;
    int64_t pixels = problem->filter->taps / axis->kernel *
                     pk_min(axis->input, PK_SLIDE_MAX_TAPS - 1 + axis->kernel);
    int64_t held = pk_pixels_in_l1(problem, pitch);
    if (pixels > held * 3 / 2)
        return pixels > 3 * held ? PK_DEPTHWISE_L2_LOAD : PK_DEPTHWISE_EVICTED_LOAD;
    if (pixels > held * 3 / 4)
        return PK_DEPTHWISE_TIGHT_LOAD;
    return held <= FEW_PIXELS_HELD && axis->stride > 1 ? PK_DEPTHWISE_STRIDED_LOAD
                                                       : PK_DEPTHWISE_LOAD;
}

/* A job takes one lattice of some rows, and its entries are listed again for each tile's length. */
static void count_jobs(pk_work *work, const pk_slider *slider, int64_t entries) {
    const pk_problem *problem = slider->problem;
    double jobs = (double)(problem->batch * pk_min(slider->lattices, slider->axis->output));
    for (int a = 0; a < problem->rank - 2; a++)
        jobs *= (double)problem->axes[a].output;
    double stretches =
        jobs *
        (double)pk_ceil_div(pk_ceil_div(slider->axis->output, slider->lattices), slider->outputs);
    pk_count(work, PK_LANEWISE_JOB, jobs);
    pk_count(work, PK_LANEWISE_LISTED_ENTRY, jobs * (double)entries);
    pk_count(work, PK_LANEWISE_STRETCH, stretches);
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    if (filter->bundle == 1)
        return "a vector does not hold two groups";
    const char *declined = pk_decline_unless_lanes(problem, request, choice);
    if (declined)
        return declined;
    int last = problem->rank - 1;
    pk_slider slider = pk_slider_for(problem, last, false);
    int64_t entries = filter->taps / filter->kernel[last] * slider.entries;
    if (entries > PK_SLIDE_MAX_ENTRIES)
        return "the kernel has too many rows";
    pk_slides slides = {(double)(problem->batch * pk_ceil_div(filter->groups, filter->bundle)),
                        (double)filter->inputs,
                        pk_is_depthwise(filter) ? PK_DEPTHWISE_MULTIPLY : PK_GROUPS_MULTIPLY,
                        load_item(&slider, request), 1};
    pk_count_slides(work, &slider, pk_with_outer_axes(&slider, slides));
    count_jobs(work, &slider, entries);
    pk_count(work, PK_LANEWISE_CALL, 1);
    choice->scratch_bytes = (size_t)entries * sizeof(pk_slide_entry);
    choice->channel_grain = filter->panel_width;
    choice->channel_cut = pk_price(problem->machine, PK_CUT_VECTORS, pk_cycles(work));
    return NULL;
}

const pk_algorithm pk_lanewise = {"lanewise", consider, pk_lanewise_run, .takes_words = true};
