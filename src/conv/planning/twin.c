/* A plan's twin. Where the best plan for dense inputs cannot skip zeros, as with channels-first
 * operands, a second plan stages them so that it can. The two add the same products in the same
 * order, so each box may go to either. */
#include "src/conv/algorithms/broadcast/broadcast.h"
#include "src/conv/algorithms/shared/zeros.h"
#include "src/conv/planning/plan.h"

/* A twin that needs a lower density than this is not worth its memory. */
static const float LEAST_DENSITY = 0.1F;

static bool may_have_twin(const pk_convolution *plan, const pk_wishes *wishes) {
    const pk_layout *input = &plan->base.info.input;
    const int64_t *strides = input->shape.strides;
    bool is_free = wishes->measures_auto || pk_algorithm_allowed(wishes->algorithm, &pk_broadcast);
    return is_free && !wishes->is_twin && !wishes->trial && !wishes->axes &&
           plan->part_count == 1 && plan->combs.count == 1 && !plan->conv->transposed &&
           plan->parts->problem.filter->skips && plan->parts->choice.sums_in_order &&
           plan->parts->choice.most_density == 0 && !input->channel_block &&
           (strides[PK_CHANNEL] == 1 || strides[input->shape.rank - 1] == 1);
}

pk_status pk_add_twin(pk_convolution *plan, const pk_conv_plan_desc *desc, pk_wishes wishes) {
    if (!may_have_twin(plan, &wishes))
        return PK_OK;
    wishes.algorithm = pk_broadcast.name;
    wishes.is_twin = true;
    wishes.zeros = 0;
    pk_plan *twin = NULL;
    pk_status status = pk_conv_plan_with(plan->conv, desc, &wishes, &twin);
    if (status != PK_OK)
        return status == PK_UNSUPPORTED ? PK_OK : status;
    pk_plan *base = &plan->base;
    const pk_part *part = ((pk_convolution *)twin)->parts;
    double staging = twin->info.cycles - pk_cycles(&base->work);
    float most = pk_broadcast_break_even(&part->problem, &part->choice.broadcast,
                                         pk_smaller(1, 1 - staging / part->choice.cycles));
    if (most < LEAST_DENSITY) {
        pk_plan_destroy(twin);
        return PK_OK;
    }
    plan->twin = twin;
    base->units = 0;
    plan->parts->choice.most_density = most;
    base->scratch_bytes =
        (size_t)pk_max((int64_t)base->scratch_bytes, (int64_t)twin->scratch_bytes);
    base->cuts[PK_CHANNEL].grain = twin->cuts[PK_CHANNEL].grain;
    return PK_OK;
}

bool pk_suits_twin(const pk_convolution *plan, const pk_pointers *buffers, const pk_box *box) {
    const pk_plan_info *info = &plan->base.info;
    pk_view input = pk_view_of(&info->input, buffers->inputs[0], buffers->input_shifts[0]);
    pk_box cells = pk_conv_input_box(&plan->base, box);
    return pk_is_sparse(&plan->parts->problem, &input, &cells, box,
                        plan->parts->choice.most_density);
}
