#include "timing/race.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "support.h"

enum { LEAST_TURNS = 3, LAPS_PER_TURN = 4, FEW_LANES = 3 };

static const double SHORTEST_LAP = 100e-6; /* long beside reading the clocks */
static const double TURN_SECONDS = 1e-3;
static const double SELF_WARMING = 5e-3; /* a run this long gains nothing from a run before it */
static const double RETIRING_RATIO = 1.4;

typedef struct {
    lap_log log;
    double best;
    bool retired;
} progress;

double now(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void log_lap(lap_log *log, lap taken) {
    if (log->count < MOST_LAPS) {
        log->real[log->count] = taken.real;
        log->cpu[log->count++] = taken.cpu;
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void sort_seconds(double *values, int64_t count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
}

static double quantile(const double *sorted, int count, double share) {
    double at = share * (count - 1);
    double below = sorted[(int)at];
    return below + (at - floor(at)) * (sorted[(int)ceil(at)] - below);
}

timing summarize_laps(lap_log *log) {
    int count = log->count;
    if (count == 0)
        return (timing){0};
    sort_seconds(log->real, count);
    sort_seconds(log->cpu, count);
    return (timing){log->real[0], quantile(log->real, count, 0.5),
                    (quantile(log->real, count, 0.75) - quantile(log->real, count, 0.25)) / 2,
                    quantile(log->cpu, count, 0.5), count};
}

/* The first lap of a turn follows an untimed run, which undoes the other lanes' use of the caches.
 */
static void take_turn(job work, progress *state, double lap_seconds) {
    double end = now() + TURN_SECONDS;
    for (int i = 0; i < LAPS_PER_TURN && (i == 0 || now() < end); i++) {
        bool warm = i > 0 || (state->best > SELF_WARMING && isfinite(state->best));
        int64_t runs = (int64_t)(lap_seconds / state->best) + 1;
        lap taken = shim_time(warm ? (job){0} : work, work, runs);
        /* A lone short run only tells how many make a lap. */
        if (isfinite(state->best) || taken.real > lap_seconds / 2)
            log_lap(&state->log, taken);
        state->best = fmin(state->best, taken.real);
    }
}

static bool is_beaten(const lane *lanes, const progress *states, int count, int which,
                      double ratio) {
    for (int i = 0; i < count; i++)
        if (lanes[i].heat == lanes[which].heat && states[i].best * ratio < states[which].best)
            return true;
    return false;
}

static void run_turn(const lane *lanes, progress *states, int count, double lap_seconds) {
    for (int i = 0; i < count; i++)
        if (lanes[i].escort)
            log_lap(&states[i].log, shim_time((job){0}, lanes[i].work, 1));
        else if (!states[i].retired)
            take_turn(lanes[i].work, &states[i], lap_seconds);
}

/* Returns how many lanes' time the race has from now on. A large heat shares that of a few. */
static int retire_beaten(const lane *lanes, progress *states, int count, double ratio) {
    int running = 0;
    int in_heat = 0;
    for (int i = 0; i < count; i++) {
        if (lanes[i].heat && states[i].log.count && is_beaten(lanes, states, count, i, ratio))
            states[i].retired = true;
        in_heat = lanes[i].heat ? in_heat + !states[i].retired : 0;
        running += !states[i].retired && !lanes[i].escort && in_heat <= FEW_LANES;
    }
    return running;
}

void race(const lane *lanes, int count, double seconds) {
    progress *states = allocate((size_t)count, sizeof *states);
    for (int i = 0; i < count; i++)
        states[i].best = INFINITY;
    double start = now();
    for (int turn = 0, running = 0; turn < LEAST_TURNS || now() - start < seconds * running;
         turn++) {
        run_turn(lanes, states, count, fmax(SHORTEST_LAP, seconds / MOST_LAPS));
        running = retire_beaten(lanes, states, count, turn ? RETIRING_RATIO : 2 * RETIRING_RATIO);
    }
    for (int i = 0; i < count; i++)
        *lanes[i].result = summarize_laps(&states[i].log);
    free(states);
}

timing time_after(job before, job timed, double seconds) {
    lap_log log = {0};
    double end = now() + seconds;
    while (log.count < LEAST_TURNS || (log.count < MOST_LAPS && now() < end))
        log_lap(&log, shim_time(before, timed, 1));
    return summarize_laps(&log);
}
