/* The planner's measuring mode: time each algorithm's own best plan, and each square tile. */
#include <math.h>

#include "src/base/memory.h"
#include "src/conv/planning/plan.h"
#include "src/system/system.h"

enum { LEAST_RUNS = 3, MOST_RUNS = 50 };
static const double SECONDS_PER_CANDIDATE = 0.01;
/* A candidate that the model puts this far behind is not worth its time. */
static const double HOPELESS = 3;

typedef struct {
    pk_conv *conv;
    const pk_conv_plan_desc *desc;
    float *blocks[3];
    pk_buffers buffers;
    double model_cycles, best_seconds;
    pk_wishes best;
    bool is_auto;
} contest;

/* Allocates an operand and fills it with ones. Untouched zeros would all map to one page, and
 * stale bits could be slow denormals. */
static void *new_operand(const pk_layout *layout, float **block) {
    pk_range extent = pk_shape_size(&layout->shape) ? pk_layout_extent(layout) : (pk_range){0, 1};
    int64_t size = (int64_t)pk_type_size(layout->type);
    int64_t floats = pk_ceil_div(pk_range_size(extent) * size, sizeof(float));
    *block = pk_alloc((size_t)floats, sizeof(float));
    for (int64_t i = 0; *block && i < floats; i++)
        (*block)[i] = 1;
    return *block ? (char *)*block - extent.begin * size : NULL;
}

static pk_status make_buffers(contest *state, const pk_plan *plan) {
    state->buffers.output = new_operand(&plan->info.output, &state->blocks[0]);
    state->buffers.input = new_operand(&plan->info.input, &state->blocks[1]);
    PK_TRY(pk_check_memory(state->buffers.input));
    if (plan->input_count > 1) {
        state->buffers.residual = new_operand(&plan->inputs[PK_RESIDUAL], &state->blocks[2]);
        PK_TRY(pk_check_memory(state->buffers.residual));
    }
    return pk_check_memory(state->buffers.output);
}

static pk_status time_plan(contest *state, const pk_plan *plan, const pk_wishes *wishes) {
    double deadline = pk_seconds() + SECONDS_PER_CANDIDATE;
    for (int run = 0; run < MOST_RUNS && (run < LEAST_RUNS || pk_seconds() < deadline); run++) {
        double start = pk_seconds();
        PK_TRY(pk_plan_run(plan, &state->buffers, &(pk_run_options){.threads = 1}));
        double seconds = pk_seconds() - start;
        if (seconds < state->best_seconds) {
            state->best_seconds = seconds;
            state->best = *wishes;
        }
    }
    return PK_OK;
}

/* Plans and times one candidate. The first is the model's own choice, and only later ones may
 * decline. */
static pk_status enter(contest *state, pk_wishes wishes) {
    bool first = state->best_seconds == INFINITY;
    pk_plan *plan = NULL;
    wishes.trial = true;
    wishes.measures_auto = state->is_auto;
    pk_status status = pk_conv_plan_with(state->conv, state->desc, &wishes, &plan);
    if (status != PK_OK)
        return status == PK_UNSUPPORTED && !first ? PK_OK : status;
    if (first) {
        state->model_cycles = plan->info.cycles;
        status = make_buffers(state, plan);
    }
    if (status == PK_OK && plan->info.cycles <= HOPELESS * state->model_cycles)
        status = time_plan(state, plan, &wishes);
    pk_plan_destroy(plan);
    return status;
}

static pk_status enter_all(contest *state, const pk_wishes *wishes) {
    PK_TRY(enter(state, *wishes));
    for (int i = 0; i < PK_ALGORITHMS; i++) {
        const pk_algorithm *algorithm = pk_algorithms[i];
        if (algorithm->name != wishes->algorithm &&
            pk_algorithm_allowed(wishes->algorithm, algorithm))
            PK_TRY(enter(state, (pk_wishes){.algorithm = algorithm->name}));
    }
    if (!pk_algorithm_allowed(wishes->algorithm, &pk_winograd))
        return PK_OK;
    for (int size = 2; size <= pk_winograd.most_tile; size++) {
        pk_wishes tiled = {.algorithm = pk_winograd.name};
        for (int a = 0; a < state->conv->rank; a++)
            tiled.tile[a] =
                wishes->tile[a] || state->conv->window.kernel[a] == 1 ? wishes->tile[a] : size;
        PK_TRY(enter(state, tiled));
    }
    return PK_OK;
}

pk_status pk_measure(pk_conv *conv, const pk_conv_plan_desc *desc, pk_wishes *wishes) {
    contest state = {.conv = conv, .desc = desc, .best_seconds = INFINITY, .best = *wishes};
    state.is_auto = wishes->algorithm != pk_winograd.name;
    pk_status status = enter_all(&state, wishes);
    for (size_t i = 0; i < sizeof state.blocks / sizeof *state.blocks; i++)
        pk_free(state.blocks[i]);
    *wishes = state.best;
    wishes->trial = false;
    return status;
}
