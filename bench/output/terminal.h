/* A session as text for a terminal. Layers are printed as they are measured. */
#ifndef BENCH_TERMINAL_H
#define BENCH_TERMINAL_H

#include "session.h"

void print_heading(const session *self);
void print_layer(const session *self, int layer_index);
void print_totals(const session *self);

/* A line on the standard error, if that is a terminal; `done` layers of -1 erases it. */
void show_progress(const session *self, int done, double elapsed);

#endif
