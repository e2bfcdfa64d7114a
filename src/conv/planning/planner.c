/* The planner: for each way to stage the operands, each part takes its cheapest algorithm, and the
 * cheapest way wins. */
#include <math.h>

#include "src/conv/algorithms/shared/cost.h"
#include "src/conv/planning/plan.h"

/* A way of staging that needs more scratch than this is taken only when there is no other. */
static const double MOST_SCRATCH = 14 << 20, SCRATCH_PENALTY = 1e6;
/* An algorithm's largest buffers may take this share of the scratch that staging leaves. */
static const double ALGORITHM_SHARE = 0.8;

/* By default, a new size of input adds another Winograd form only while all of them are this
 * small. */
enum { FEW_FORM_BYTES = 2 << 20 };

static bool has_pixels(const pk_view *view) {
    return !view->block && view->strides[PK_CHANNEL] == 1;
}

static bool has_rows(const pk_convolution *plan, const pk_view *view) {
    return !view->block && view->strides[PK_SPACE + plan->conv->rank - 1] == 1;
}

static bool has_order(const pk_convolution *plan, const pk_view *view, pk_order order) {
    return order == PK_PIXELS ? has_pixels(view) : has_rows(plan, view);
}

/* Whether blocks that reach no halo may read the caller's input in place of a staged one. An
 * algorithm may rely on more than the order: with one channel, a staged input has stride 1 along
 * its rows too, and staged bytes are aligned for words. */
static bool serves_as_staged(const pk_convolution *plan, pk_order order) {
    const pk_view *given = &plan->operands.input;
    return !plan->conv->quantized && plan->combs.count == 1 && has_order(plan, given, order) &&
           (plan->conv->in_channels > 1 || has_rows(plan, given));
}

static bool takes_blocks(const pk_convolution *plan) {
    return !plan->conv->transposed && !plan->conv->quantized;
}

/* Whether an order is worth trying for the input: it must work, and a copy must change
 * something. */
static bool suits_input(const pk_convolution *plan, pk_order order) {
    bool must_stage = (plan->operands.input.block && !takes_blocks(plan)) || plan->combs.count > 1;
    if (order == PK_AS_GIVEN || must_stage)
        return (order != PK_AS_GIVEN) == must_stage;
    if (plan->has_halo)
        return true;
    /* The sliding kernels read each pixel or row often, which may pay for a copy with a better
     * pitch. */
    const int64_t *pitch = &plan->operands.input.strides[PK_SPACE + plan->conv->rank - 1];
    bool repitches =
        order == PK_PIXELS
            ? plan->conv->filters->bundle > 1 && pk_pitch(*pitch, sizeof(float)) != *pitch
            : pk_pads_rows(plan) &&
                  pk_nearest_pitch(pitch[-1]) % (PK_CROWDED_PITCH / (int64_t)sizeof(float)) == 0;
    return repitches || !has_order(plan, &plan->operands.input, order);
}

static bool suits_output(const pk_convolution *plan, pk_order order) {
    const pk_operands *given = &plan->operands;
    bool must_stage = given->output.block != given->residual.block || plan->combs.count > 1 ||
                      (given->output.block && !takes_blocks(plan));
    if (order == PK_AS_GIVEN)
        return !must_stage &&
               (!plan->has_holes || (has_pixels(&given->output) && has_pixels(&given->residual)));
    if (order == PK_PLANES && plan->has_holes)
        return false;
    return must_stage || !has_order(plan, &given->output, order) ||
           !has_order(plan, &given->residual, order);
}

/* Gives a view strides of the right kind, for a block whose size is not known yet. */
static void guess_strides(pk_order order, const pk_shape *shape, pk_view *view) {
    int64_t sizes[PK_BOX_RANK] = {1, pk_min(shape->dims[PK_CHANNEL], 1 << 20)};
    for (int a = PK_SPACE; a < shape->rank; a++)
        sizes[a] = pk_clamp(shape->dims[a], 2, 64);
    pk_lay_out_as(order, shape->rank, sizes, view);
}

static size_t scratch_room(const pk_convolution *plan) {
    const pk_plan_info *info = &plan->base.info;
    double floats = plan->staging.input.order ? (double)pk_shape_size(&info->input.shape) : 0;
    floats += plan->staging.output.order ? (double)pk_shape_size(&info->output.shape) : 0;
    return (size_t)(ALGORITHM_SHARE *
                    (MOST_SCRATCH - pk_smaller(floats * sizeof(float), PK_MOST_STAGED_BYTES)));
}

static pk_request request_for(const pk_convolution *plan, const pk_part *part) {
    pk_operands operands = plan->operands;
    guess_strides(plan->staging.input.order, &plan->base.info.input.shape, &operands.input);
    guess_strides(plan->staging.output.order, &plan->base.info.output.shape, &operands.output);
    if (plan->staging.output.order != PK_AS_GIVEN)
        operands.residual = operands.output;
    operands.source = pk_unfilled_halo(plan);
    operands = pk_part_operands(part, &operands);
    return (pk_request){
        .operands = operands,
        .is_staged = plan->staging.input.order || plan->staging.output.order,
        .is_one_of_parts = plan->part_count > 1,
        .scratch_room = scratch_room(plan),
        .input_has_slack = plan->has_slack && plan->staging.input.order == PK_AS_GIVEN,
        .input_pixels = has_pixels(&operands.input),
        .input_rows = has_rows(plan, &operands.input),
        .output_pixels = has_pixels(&operands.output) && has_pixels(&operands.residual),
        .output_rows = has_rows(plan, &operands.output) && has_rows(plan, &operands.residual)};
}

static size_t room_below(size_t limit, size_t used) {
    return limit > used ? limit - used : 0;
}

static const char *consider(const pk_part *part, const pk_wishes *wishes, const pk_request *request,
                            pk_choice *choice, pk_work *work) {
    const pk_algorithm *algorithm = choice->algorithm;
    if (wishes->axes && algorithm->copies_input)
        return "it does not stream";
    if (request->operands.source && (!algorithm->copies_input || part->problem.filter->words))
        return pk_decline_layout(choice, "the border must be staged");
    return (part->problem.filter->words ? pk_consider_words : algorithm->consider)(
        &part->problem, request, choice, work);
}

/* What one way of staging gave, by algorithm, summed over the parts. */
typedef struct {
    double cycles;
    double extra[PK_ALGORITHMS]; /* the cycles that it would add to those of the choices */
    bool accepted[PK_ALGORITHMS];
    bool granted; /* some part runs an algorithm that was wished for */
} outcome;

/* Gives a part the cheapest of the allowed algorithms, or broadcast if they all decline it. A
 * plan in which every part falls back in that way is refused later. */
static bool choose_part(pk_convolution *plan, pk_part *part, const pk_wishes *wishes,
                        size_t *form_bytes, outcome *result) {
    const pk_conv *owner = plan->conv->owner;
    pk_request request = request_for(plan, part);
    request.tile = wishes->tile;
    request.cold_weights = wishes->cold_weights;
    request.density = 1 - wishes->zeros;
    request.for_twin = wishes->is_twin;
    request.runs_once = wishes->runs_once;
    request.form_room = room_below(pk_conv_room(owner, owner->form_limit), *form_bytes);
    bool is_free = owner->has_own_limit || wishes->algorithm == pk_winograd.name;
    request.second_form_room =
        is_free ? request.form_room : room_below(pk_conv_room(owner, FEW_FORM_BYTES), *form_bytes);
    request.saves_memory = !is_free && wishes->cold_weights;
    request.must_not_stall = request.saves_memory && owner->was_planned;
    request.spectra_room = room_below(pk_conv_room(owner, owner->spectra_limit), *form_bytes);
    double cycles[PK_ALGORITHMS];
    bool granted = false;
    pk_work best = {&plan->base.machine};
    part->choice = (pk_choice){.cycles = INFINITY};
    for (int i = 0; i < PK_ALGORITHMS; i++) {
        const pk_algorithm *algorithm = pk_algorithms[i];
        bool allowed = pk_algorithm_allowed(wishes->algorithm, algorithm);
        cycles[i] = INFINITY;
        if (!allowed && algorithm != &pk_broadcast)
            continue;
        request.forced = wishes->algorithm == algorithm->name && !wishes->measures_auto;
        pk_choice choice = {.algorithm = algorithm};
        pk_work work = {&plan->base.machine};
        const char *declined = consider(part, wishes, &request, &choice, &work);
        /* Staging can cure a layout, so any other reason says more. */
        if (declined && (!plan->verdicts[i].declined || !choice.wrong_layout))
            plan->verdicts[i].declined = declined;
        if (declined)
            continue;
        cycles[i] = choice.cycles = pk_cycles(&work);
        if ((allowed && !granted) || choice.cycles < part->choice.cycles) {
            part->choice = choice;
            best = work;
        }
        granted |= allowed;
    }
    for (int i = 0; i < PK_ALGORITHMS; i++)
        if (cycles[i] < INFINITY) {
            result->accepted[i] = true;
            result->extra[i] += (cycles[i] - part->choice.cycles) * (double)plan->combs.count;
        }
    result->granted |= granted;
    pk_add_work(&plan->base.work, &best, (double)plan->combs.count);
    *form_bytes += part->choice.form_bytes;
    return part->choice.algorithm != NULL;
}

/* Counts moving the operands through the caches, which no algorithm avoids. */
static void count_operands(pk_work *work, const pk_convolution *plan) {
    double floats = (double)pk_shape_size(&plan->base.info.output.shape);
    if (plan->part_count > 0)
        floats += pk_input_pixels(&plan->parts[0].problem) * (double)plan->conv->in_channels *
                  (double)plan->combs.count;
    pk_count_traffic(work, PK_WAIT, floats * sizeof(float), floats * sizeof(float));
}

/* Plans the parts under one way of staging; the cycles are infinite when it cannot work. */
static outcome try_staging(pk_convolution *plan, pk_order input, pk_order output,
                           const pk_wishes *wishes) {
    const pk_conv *conv = plan->conv;
    pk_plan *base = &plan->base;
    plan->staging =
        (pk_staging){{input}, {output}, plan->has_halo && input && serves_as_staged(plan, input)};
    base->work = (pk_work){&base->machine};
    count_operands(&base->work, plan);
    outcome result = {.cycles = INFINITY, .granted = plan->part_count == 0};
    size_t form_bytes = 0; /* that the parts so far would add */
    bool complete = true;
    size_t scratch = 0;
    double needed = 0;
    for (int64_t i = 0; complete && i < plan->part_count; i++) {
        complete = choose_part(plan, &plan->parts[i], wishes, &form_bytes, &result);
        needed +=
            plan->parts[i].choice.needs_scratch ? (double)plan->parts[i].choice.scratch_bytes : 0;
        scratch = (size_t)pk_max((int64_t)scratch, (int64_t)plan->parts[i].choice.scratch_bytes);
    }
    if (!complete || !result.granted)
        return result;
    double unstaged = pk_cycles(&base->work);
    pk_set_cuts(plan);
    pk_size_staging(plan, &base->work);
    result.cycles = pk_cycles(&base->work);
    /* Both sides of a cut between channels stage the whole input, about half of all the staging. */
    if (conv->groups == 1 && input != PK_AS_GIVEN)
        base->cuts[PK_CHANNEL].cycles += (result.cycles - unstaged) / 2;
    base->scratch_bytes = plan->staging.input.bytes + plan->staging.output.bytes + scratch;
    result.cycles *=
        pk_larger(1, SCRATCH_PENALTY * (((double)base->scratch_bytes - needed) / MOST_SCRATCH - 1));
    return result;
}

static pk_status refuse(const pk_convolution *plan, const pk_wishes *wishes) {
    const char *reason = "no layout suits it";
    for (int i = 0; i < PK_ALGORITHMS; i++)
        if (pk_algorithms[i]->name == wishes->algorithm && plan->verdicts[i].declined)
            reason = plan->verdicts[i].declined;
    return pk_fail(PK_UNSUPPORTED, "algorithm is \"%s\", which declines: %s", wishes->algorithm,
                   reason);
}

/* Makes a part's patch, for the input that its algorithm's kernel reads. */
static pk_status add_patch(pk_convolution *plan, pk_part *part, bool staged,
                           const pk_patch **patch) {
    const pk_staging *staging = &plan->staging;
    pk_problem problem = part->problem;
    pk_operands operands = plan->operands;
    operands.input = staged ? staging->input.view : operands.input;
    operands.output = staging->output.order ? staging->output.view : operands.output;
    operands = pk_part_operands(part, &operands);
    if (plan->conv->quantized)
        PK_TRY(pk_prepare_words(&plan->base, &problem, &part->choice, &operands.input));
    return pk_plan_add_patch(&plan->base, patch == &part->patch, problem.rank, problem.axes,
                             part->choice.has_buffer ? &part->choice.buffer : &operands.input,
                             &operands.output, patch);
}

static pk_status prepare_parts(pk_convolution *plan, bool trial) {
    plan->conv->owner->was_planned |= !trial;
    for (pk_part *part = plan->parts; part < plan->parts + plan->part_count; part++) {
        PK_TRY(add_patch(plan, part, plan->staging.input.order != PK_AS_GIVEN, &part->patch));
        if (plan->staging.only_borders)
            PK_TRY(add_patch(plan, part, false, &plan->operands.patch));
        if (!part->choice.algorithm->prepare)
            continue;
        pk_problem formed = pk_formed_problem(&part->problem, &part->choice);
        pk_forms *forms = trial ? &plan->own_forms : &formed.filter->forms;
        PK_TRY(part->choice.algorithm->prepare(&formed, &part->choice, forms));
        if (!trial)
            pk_conv_charge(plan->conv->owner, part->choice.form_bytes);
    }
    return PK_OK;
}

/* The cheapest way so far. */
typedef struct {
    double cycles;
    pk_order input, output;
    pk_combs combs;
    bool is_current; /* the plan holds it */
} winner;

/* The likeliest winner, which stages nothing, is tried last, and so need not be planned again. */
static void try_orders(pk_convolution *plan, const pk_wishes *wishes, winner *best) {
    for (int input = PK_PLANES; input >= PK_AS_GIVEN; input--)
        for (int output = PK_PLANES; output >= PK_AS_GIVEN; output--) {
            if (!suits_input(plan, (pk_order)input) || !suits_output(plan, (pk_order)output))
                continue;
            outcome result = try_staging(plan, (pk_order)input, (pk_order)output, wishes);
            for (int i = 0; i < PK_ALGORITHMS; i++)
                if (result.accepted[i])
                    plan->verdicts[i].cycles =
                        fmin(plan->verdicts[i].cycles, result.cycles + result.extra[i]);
            best->is_current = result.cycles <= best->cycles;
            if (best->is_current)
                *best =
                    (winner){result.cycles, (pk_order)input, (pk_order)output, plan->combs, true};
        }
}

/* Tries wide teeth, which reuse the weights more, and narrow ones, whose blocks stay nearer. Leaves
 * the plan with the winner's combs. */
static void try_combs(pk_convolution *plan, const pk_wishes *wishes, winner *best) {
    double l2 = (double)plan->base.machine.l2;
    const pk_combs tried[] = {pk_find_combs(plan, pk_smaller(8 * l2, PK_MOST_STAGED_BYTES / 2.0)),
                              pk_find_combs(plan, 2 * l2)};
    if (tried[0].count == 1 && tried[1].count == 1)
        return;
    const pk_problem whole = plan->parts->problem;
    for (int i = 0; i < 2; i++)
        if (tried[i].count > (i ? tried[0].count : 1)) {
            pk_set_combs(plan, &whole, &tried[i]);
            try_orders(plan, wishes, best);
        }
    pk_set_combs(plan, &whole, &best->combs);
}

pk_status pk_choose(pk_convolution *plan, const pk_wishes *wishes) {
    winner best = {INFINITY};
    for (int i = 0; i < PK_ALGORITHMS; i++)
        plan->verdicts[i].cycles = INFINITY;
    try_orders(plan, wishes, &best);
    if (!wishes->axes && !wishes->is_twin)
        try_combs(plan, wishes, &best);
    if (best.cycles == INFINITY)
        return refuse(plan, wishes);
    if (!best.is_current)
        try_staging(plan, best.input, best.output, wishes);
    return wishes->estimates ? PK_OK : prepare_parts(plan, wishes->trial);
}
