/* The files that a session can write. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "session.h"

/* Fails before the timing starts, if --report or --chart names a file that cannot be written. */
bool check_report_paths(const options *given);

/* One self-contained page, and one SVG chart, where the options ask for them. */
bool write_reports(const session *self);

#endif
