/* Cutting a plan's output into tasks, which are boxes for threads to take. Each cut goes on the
 * axis where it costs least: usually the rows, but the channels for small maps with many of them,
 * and the length for 1-D signals. */
#include <math.h>

#include "src/plan/plan.h"
#include "src/threads/team.h"

static int64_t units(const pk_plan *plan, int a) {
    return pk_ceil_div(plan->info.output.shape.dims[a], plan->cuts[a].grain);
}

/* The largest task's share of the output, times the number of tasks. */
static double imbalance(const pk_plan *plan, int a, int64_t count) {
    int64_t size = plan->info.output.shape.dims[a];
    int64_t largest = pk_min(size, pk_ceil_div(units(plan, a), count) * plan->cuts[a].grain);
    return (double)largest * (double)count / (double)size;
}

/* Makes `factor` times as many tasks, by cutting the axis where that adds the fewest cycles in
 * duplicated work and imbalance. Returns those cycles. */
static double cut_again(const pk_plan *plan, pk_grid *grid, int64_t factor) {
    int best = 0;
    double least = INFINITY;
    for (int a = 0; a < plan->info.output.shape.rank; a++) {
        int64_t count = grid->counts[a];
        double idle = imbalance(plan, a, count * factor) / imbalance(plan, a, count) - 1;
        double added =
            idle * plan->info.cycles + plan->cuts[a].cycles * (double)(count * (factor - 1));
        if (added < least) {
            least = added;
            best = a;
        }
    }
    grid->counts[best] *= factor;
    grid->tasks *= factor;
    return least;
}

static int largest_prime_factor(int n) {
    for (int factor = 2; factor <= n / factor;)
        if (n % factor == 0)
            n /= factor;
        else
            factor++;
    return n;
}

pk_grid pk_plan_grid(const pk_plan *plan, int workers, bool spare) {
    pk_grid grid = {{1, 1, 1, 1, 1, 1}, 1};
    for (int left = workers; left > 1;) {
        int factor = largest_prime_factor(left);
        cut_again(plan, &grid, factor);
        left /= factor;
    }
    while (spare && workers > 1 && grid.tasks < (int64_t)workers * PK_MOST_TASKS_PER_WORKER) {
        pk_grid finer = grid;
        double added =
            cut_again(plan, &finer, 2) + pk_price(&plan->machine, PK_TASK, (double)grid.tasks);
        if (added > PK_SPARE_OVERHEAD * plan->info.cycles)
            break;
        grid = finer;
    }
    return grid;
}

/* Where piece `index` of `count` begins; the first pieces take the remainder. */
static int64_t boundary(const pk_plan *plan, int a, int64_t index, int64_t count) {
    int64_t total = units(plan, a);
    int64_t unit = total / count * index + pk_ceil_div(total % count * index, count);
    int64_t cut = unit * plan->cuts[a].grain + plan->cuts[a].shift;
    return index == 0 ? 0 : pk_min(plan->info.output.shape.dims[a], cut);
}

pk_box pk_grid_box(const pk_plan *plan, const pk_grid *grid, int64_t task) {
    pk_box box = plan->whole;
    for (int a = plan->info.output.shape.rank - 1; a >= 0; a--) {
        int64_t count = grid->counts[a];
        if (count == 1)
            continue;
        box.axes[a].begin = boundary(plan, a, task % count, count);
        box.axes[a].end = boundary(plan, a, task % count + 1, count);
        task /= count;
    }
    return box;
}
