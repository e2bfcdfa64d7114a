/* Interleaved timing: jobs take short turns, so that a disturbance meets them all alike. */
#ifndef BENCH_RACE_H
#define BENCH_RACE_H

#include "timing/shim.h"

/* Seconds per run. All zeros means that it was not measured. */
typedef struct {
    double best, median;
    double spread; /* half the distance between the quartiles */
    double cpu;    /* the median, summed over threads */
    int laps;
} timing;

enum { MOST_LAPS = 256 };

typedef struct {
    int count;
    double real[MOST_LAPS], cpu[MOST_LAPS];
} lap_log;

void log_lap(lap_log *log, lap taken);
timing summarize_laps(lap_log *log);

typedef struct {
    job work;
    timing *result;
    /* Among neighbours of one heat above 0 only the winner matters, so a slow one retires early. */
    int heat;
    bool escort; /* a short job that runs once a turn, to show what state the machine was in */
} lane;

/* Times with warm caches, for about `seconds` per lane, and at least three turns each. */
void race(const lane *lanes, int count, double seconds);

/* Times single runs, each after `before`: at least three, for about `seconds` in all. */
timing time_after(job before, job timed, double seconds);

double now(void);

/* Shortest first. */
void sort_seconds(double *values, int64_t count);

#endif
