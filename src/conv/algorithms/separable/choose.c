/* Depthwise kernels that are a product of one factor for each axis, such as Gaussians, boxes and
 * Sobel's, as one pass for each axis: see src/passes/passes.h. A long, constant factor is a sum. */
#include <string.h>

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/algorithms/shared/sums.h"

/* A shorter constant factor is quicker to weigh. */
enum { LEAST_SUMMED = 12 };
/* Weights that repeat allow only so long a chain: see kernels/shared/chain.h. */
enum { MOST_REPEATING = 128 };

/* Sets the axes, for the input as the caller has it. */
static const char *set_axes(const pk_problem *problem, const pk_source *source, pk_passes *passes) {
    const pk_filter *filter = problem->filter;
    *passes = (pk_passes){problem->rank, .border = source ? source->border : PK_BORDER_ZEROS};
    for (int a = 0; a < problem->rank; a++) {
        pk_axis *axis = &passes->axes[a];
        *axis = problem->axes[a];
        if (source) {
            axis->input = source->axes[a].size;
            axis->pad_before = source->axes[a].halo;
        }
        passes->weighs[a] = filter->factors.vary[a] || axis->kernel < LEAST_SUMMED;
        if (passes->weighs[a] &&
            axis->kernel > (filter->traits.repeats ? MOST_REPEATING : PK_MOST_WEIGHED))
            return "a factor is too long";
        if (axis->input == 0 || pk_max(axis->stride, axis->dilation) > problem->axes[a].input)
            return "the stride or the dilation is larger than the input";
    }
    return NULL;
}

static bool is_interleaved(const pk_problem *problem, const pk_view *view) {
    return !view->block && view->strides[PK_CHANNEL] == 1 &&
           view->strides[PK_SPACE + problem->rank - 1] == problem->filter->groups;
}

/* Channels that have one kernel may stay interleaved, as an RGB image has them. */
static bool interleaves(const pk_problem *problem, const pk_operands *operands) {
    return !problem->filter->factors.differ && problem->axes[problem->rank - 1].stride == 1 &&
           is_interleaved(problem, &operands->input) &&
           is_interleaved(problem, &operands->output) &&
           is_interleaved(problem, &operands->residual);
}

static const char *consider(const pk_problem *problem, const pk_request *request, pk_choice *choice,
                            pk_work *work) {
    const pk_filter *filter = problem->filter;
    pk_passes *passes = &choice->separable;
    if (!filter->factors.values)
        return "the kernel is not a depthwise product of one factor for each axis";
    const char *declined = set_axes(problem, request->operands.source, passes);
    if (declined)
        return declined;
    /* The strides of a staged block are not known yet, but for those that are 1. */
    passes->width =
        !request->is_staged && interleaves(problem, &request->operands) ? filter->groups : 1;
    if (passes->width == 1 && !request->input_rows)
        return pk_decline_layout(choice, "the input is neither channels-first nor interleaved");
    passes->has_far_rows = pk_has_far_rows(problem->machine, pk_activation_bytes(problem));
    pk_work one = {problem->machine};
    if (!pk_passes_size(passes, (double)request->scratch_room, &one))
        return "the window is too large";
    if (passes->width == 1 &&
        (!request->output_rows || problem->axes[problem->rank - 1].stride > 1))
        pk_count_stores(&one, problem, request, passes->block[problem->rank - 1]);
    double sets = (double)(problem->batch * filter->groups) / (double)passes->width;
    pk_add_work(work, &one, sets);
    choice->scratch_bytes = passes->scratch_bytes;
    choice->channel_grain = passes->width;
    choice->row_cut = pk_split_cycles(work, filter->kernel[0] / 4, problem->axes[0].output) / sets;
    return NULL;
}

static void explain(const pk_problem *problem, const pk_choice *choice, pk_text *text) {
    pk_text_add(text, "one pass for each axis:");
    for (int a = 0; a < problem->rank; a++)
        pk_text_add(text, "%s %s", a ? "," : "",
                    choice->separable.weighs[a] ? "weighed" : "summed");
    pk_text_add(text, "\n");
}

const pk_algorithm pk_separable = {
    "separable",         consider, pk_separable_run, NULL, explain, .is_indirect = true,
    .copies_input = true};
