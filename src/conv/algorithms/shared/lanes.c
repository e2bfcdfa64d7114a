#include "src/conv/algorithms/shared/lanes.h"

#include "src/conv/algorithms/shared/cost.h"

/* Whether no panel's channels straddle two of a view's blocks. */
static bool fills_blocks(const pk_view *view, const pk_filter *filter, int64_t channels) {
    return view->block && view->block % (filter->bundle * channels) == 0;
}

const char *pk_decline_unless_lanes(const pk_problem *problem, const pk_request *request,
                                    pk_choice *choice) {
    const pk_filter *filter = problem->filter;
    if ((request->input_pixels || fills_blocks(&request->operands.input, filter, filter->inputs)) &&
        (request->output_pixels ||
         fills_blocks(&request->operands.output, filter, filter->outputs)))
        return NULL;
    return pk_decline_layout(choice,
                             "the operands are not channels-last, nor in blocks of whole vectors");
}

bool pk_rows_are_in_memory(const pk_problem *problem, const pk_operands *operands,
                           const pk_box *box) {
    const pk_filter *filter = problem->filter;
    int64_t inputs = filter->groups * filter->inputs;
    int64_t outputs = pk_filter_channels(filter);
    return problem->rank == 2 && pk_outgrows_caches(problem) && !operands->input.block &&
           !operands->output.block &&
           operands->input.strides[PK_SPACE] == problem->axes[1].input * inputs &&
           operands->output.strides[PK_SPACE] == problem->axes[1].output * outputs &&
           pk_range_size(box->axes[PK_CHANNEL]) == outputs &&
           pk_range_size(box->axes[PK_SPACE + 1]) == problem->axes[1].output;
}

void pk_next_rows(const pk_problem *problem, const pk_operands *operands, int64_t image,
                  pk_range rows, pk_bytes *bursts) {
    const pk_axis *axis = problem->axes;
    int64_t end = rows.end + pk_range_size(rows);
    pk_range next[] = {{pk_axis_reach(axis, rows).end, pk_axis_reach(axis, (pk_range){0, end}).end},
                       {rows.end, end}};
    const pk_view *views[] = {&operands->input, &operands->output};
    for (int i = 0; i < PK_BURSTS; i++) {
        const int64_t *strides = views[i]->strides;
        pk_range wanted = pk_range_clip(next[i], (pk_range){0, i ? axis->output : axis->input});
        int64_t offset = image * strides[PK_BATCH] + wanted.begin * strides[PK_SPACE];
        bursts[i] = (pk_bytes){(const char *)pk_view_at(views[i], offset),
                               pk_range_size(wanted) * strides[PK_SPACE] *
                                   (int64_t)pk_view_element(views[i])};
    }
}

int64_t pk_rows_in_cache(const pk_problem *problem, const pk_operands *operands) {
    int64_t row = problem->axes[0].stride * operands->input.strides[PK_SPACE] +
                  operands->output.strides[PK_SPACE];
    return pk_clamp(pk_l2_floats(problem) / 4 / row, 2, 8);
}
