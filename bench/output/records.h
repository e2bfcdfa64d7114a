/* Results for programs, on the standard output. Times are in seconds. */
#ifndef BENCH_RECORDS_H
#define BENCH_RECORDS_H

#include "session.h"

void write_json(const session *self);
void write_csv(const session *self);

/* CSV that --table reads back. */
void write_layers(const layer_list *layers);

#endif
