/* Fills in a session's results. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "session.h"

/* Measures the layer `first`, or with --cold its whole network. Returns the next layer's index. */
int measure_from(const session *self, int first);

#endif
