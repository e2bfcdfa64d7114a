/* Cutting a plan's output into tasks for threads to take. The cuts go where they cost least:
 * usually between rows, but between channels for small maps with many of them, and along the length
 * of 1-D signals. */
#include <math.h>

#include "src/plan/plan.h"
#include "src/threads/team.h"

/* A grid must be better by this share to be worth looking for. */
static const double LEAST_GAIN = 0.002;

/* One axis of a grid. */
typedef struct {
    int64_t size, grains;
    pk_cut cut;
} axis;

/* In a grid by units, the batch's axis stands for the units, and the spatial axes stay whole. */
static axis axis_of(const pk_plan *plan, bool by_units, int a) {
    if (by_units && a == PK_BATCH)
        return (axis){plan->units, plan->units, {1, plan->unit_cut}};
    int64_t size = plan->info.output.shape.dims[a];
    return (axis){size, pk_ceil_div(size, plan->cuts[a].grain), plan->cuts[a]};
}

typedef struct {
    const pk_plan *plan;
    axis axes[PK_BOX_RANK];
    int rank;
    pk_grid trial, best;
    double least; /* the cycles of the best grid's largest task */
} search;

/* What the cuts on some axes come to. */
typedef struct {
    double share;  /* of the output, in the largest task */
    double cycles; /* of all the tasks */
    int64_t pixel_parts;
} tally;

static tally with_cuts(const search *state, tally sum, int a, int64_t count, int64_t grains) {
    const axis *along = &state->axes[a];
    int64_t parts = sum.pixel_parts * (a == PK_CHANNEL ? 1 : count);
    return (tally){sum.share * (double)pk_min(along->size, grains * along->cut.grain) /
                       (double)along->size,
                   sum.cycles + along->cut.cycles * (double)(count - 1) +
                       state->plan->pixel_cut * (double)(parts - sum.pixel_parts),
                   parts};
}

/* Tries the ways to cut the axes from `a` on into at most `most` parts. It starts with the most
 * cuts, and leaves out a count if a smaller one gives parts of the same size.
 * NOLINTNEXTLINE(misc-no-recursion): once per axis */
static void try_cuts(search *state, int a, int64_t most, tally sum) {
    if (a == state->rank) {
        if (sum.share * sum.cycles < state->least) {
            state->least = sum.share * sum.cycles;
            state->best = state->trial;
        }
        return;
    }
    int64_t all = state->axes[a].grains;
    for (int64_t count = pk_min(most, all); count > 0; count--) {
        if (sum.share * sum.cycles > (1 - LEAST_GAIN) * state->least * (double)most)
            return;
        int64_t grains = pk_ceil_div(all, count);
        state->trial.counts[a] = count = pk_ceil_div(all, grains);
        try_cuts(state, a + 1, most / count, with_cuts(state, sum, a, count, grains));
        if (a + 1 == state->rank)
            return;
    }
}

/* Finds the grid of at most that many tasks whose largest is the quickest. Returns the cycles of
 * that many such tasks. */
static double best_grid(const pk_plan *plan, int64_t tasks, pk_grid *grid) {
    search state = {plan, .least = INFINITY};
    for (int by_units = 0; by_units <= (plan->units > 0); by_units++) {
        state.trial = (pk_grid){{1, 1, 1, 1, 1, 1}, .by_units = by_units};
        state.rank = by_units ? PK_SPACE : plan->info.output.shape.rank;
        for (int a = 0; a < state.rank; a++)
            state.axes[a] = axis_of(plan, by_units, a);
        try_cuts(&state, 0, tasks, (tally){1, plan->info.cycles, 1});
    }
    *grid = state.best;
    grid->tasks = 1;
    for (int a = 0; a < PK_BOX_RANK; a++)
        grid->tasks *= grid->counts[a];
    return state.least * (double)tasks;
}

pk_grid pk_plan_grid(const pk_plan *plan, int workers, bool spare) {
    pk_grid grid;
    double cycles = best_grid(plan, workers, &grid);
    double allowed = PK_SPARE_OVERHEAD * plan->info.cycles;
    for (int64_t tasks = workers; spare && tasks < (int64_t)workers * PK_MOST_TASKS_PER_WORKER;
         tasks *= 2) {
        pk_grid finer;
        double overhead = pk_price(&plan->machine, PK_TASK, (double)tasks);
        double its_cycles = overhead < allowed ? best_grid(plan, 2 * tasks, &finer) : INFINITY;
        if (its_cycles + overhead > cycles + allowed)
            break;
        grid = finer;
        cycles = its_cycles;
    }
    return grid;
}

/* Where part `index` of `count` begins; the first parts take the remainder. */
static int64_t boundary(const axis *along, int64_t index, int64_t count) {
    int64_t total = along->grains;
    int64_t grains = total / count * index + pk_ceil_div(total % count * index, count);
    return index == 0 ? 0 : pk_min(along->size, grains * along->cut.grain + along->cut.shift);
}

pk_task pk_grid_task(const pk_plan *plan, const pk_grid *grid, int64_t index) {
    pk_task task = {plan->whole};
    for (int a = plan->info.output.shape.rank - 1; a >= 0; a--) {
        int64_t count = grid->counts[a];
        if (count == 1)
            continue;
        axis along = axis_of(plan, grid->by_units, a);
        *(grid->by_units && a == PK_BATCH ? &task.units : &task.box.axes[a]) = (pk_range){
            boundary(&along, index % count, count), boundary(&along, index % count + 1, count)};
        index /= count;
    }
    return task;
}
