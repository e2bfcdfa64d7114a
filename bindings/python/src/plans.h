/* Running a plan, and describing it. */
#ifndef PK_PYTHON_PLANS_H
#define PK_PYTHON_PLANS_H

#include "binding.h"

/* pk_plan_run, without the GIL. */
bool pk_py_run(const pk_plan *plan, const pk_buffers *buffers, const pk_run_options *options);

/* The fields of patchkern.PlanInfo, as a dict. */
PyObject *pk_py_describe_plan(const pk_plan *plan);

/* A _core.Patch that holds a copy of the patch. */
PyObject *pk_py_patch(const pk_patch *patch);

#endif
