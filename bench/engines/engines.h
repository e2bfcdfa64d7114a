/* The engines behind engine.h. Each returns as new_runner does. */
#ifndef BENCH_ENGINES_H
#define BENCH_ENGINES_H

#include "engines/engine.h"

runner *new_library_runner(problem *given, const variant *how);
runner *new_fir_runner(problem *given, const variant *how);

/* The baselines, which do without zones. */
runner *new_checked_runner(problem *given, const variant *how);
runner *new_padded_runner(problem *given, const variant *how);
runner *new_im2col_runner(problem *given, const variant *how);

enum { ONEDNN_WAYS = 4 };
bool start_onednn(const char *isa, text *title);
runner *new_onednn_runner(problem *given, const variant *how, int way);

#endif
