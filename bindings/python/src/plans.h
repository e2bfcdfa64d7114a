/* The latest plans of one operator, by their operands' layouts. The GIL guards a cache; a plan
 * that is evicted while it runs lives until that run ends. */
#ifndef PK_PYTHON_PLANS_H
#define PK_PYTHON_PLANS_H

#include "binding.h"

enum { PK_PY_CACHED_PLANS = 32 };

/* An operand that is not given has rank 0. */
typedef struct pk_py_operands {
    pk_py_array input, output, residual;
} pk_py_operands;

typedef struct pk_py_plan {
    pk_plan *plan;
    int users;
    pk_layout input, output, residual;
} pk_py_plan;

/* All zeros is an empty cache. The most recently used comes first. */
typedef struct pk_py_plans {
    int count;
    pk_py_plan *entries[PK_PY_CACHED_PLANS];
} pk_py_plans;

/* Called without the GIL. */
typedef pk_status pk_py_planner(void *context, const pk_py_operands *operands, pk_plan **plan);

/* Finds or makes the plan, which the caller must put back. */
pk_py_plan *pk_py_plans_take(pk_py_plans *plans, const pk_py_operands *operands,
                             pk_py_planner *planner, void *context);
void pk_py_plan_put(pk_py_plan *plan);
void pk_py_plans_clear(pk_py_plans *plans);

/* pk_plan_run, without the GIL. */
bool pk_py_run(const pk_plan *plan, const pk_buffers *buffers, const pk_run_options *options);

/* The fields of patchkern.PlanInfo, as a dict. */
PyObject *pk_py_describe_plan(const pk_plan *plan);

#endif
