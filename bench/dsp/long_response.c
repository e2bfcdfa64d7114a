/* A long response in small blocks: the CPU time of all threads, and how even the calls are. */
#include "contest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "patchkern/patchkern.h"
#include "zita.h"

enum { RATE = 48000, ROUNDS = 5, ROUND_SAMPLES = 1 << 20 };

typedef struct {
    const char *name;
    void *filter;
    void (*process)(void *filter, const float *input, int block, float *output);
    double cpu[ROUNDS], mean[ROUNDS],
        slow[ROUNDS]; /* seconds a call; slow is the 99.9th percentile */
} player;

static void process_ours(void *filter, const float *input, int block, float *output) {
    require(pk_fir_process(filter, input, block, output, block, NULL));
}

static double ranked(double *values, int64_t count, double share) {
    sort_seconds(values, count);
    return values[(int64_t)(share * (double)count)];
}

static void play(player *one, int round, const problem *task, int64_t block, float *output) {
    int64_t calls = ROUND_SAMPLES / block;
    double *seconds = allocate(calls, sizeof *seconds);
    clock_t started = clock();
    double first = now();
    double last = first;
    for (int64_t call = 0; call < calls; call++) {
        one->process(one->filter, task->signal + call * block, (int)block, output + call * block);
        seconds[call] = now() - last;
        last += seconds[call];
    }
    one->cpu[round] = (double)(clock() - started) / CLOCKS_PER_SEC / (double)calls;
    one->mean[round] = (last - first) / (double)calls;
    one->slow[round] = ranked(seconds, calls, 0.999);
    if (round == 0)
        verify(task, one->name, output, calls * block);
    free(seconds);
}

/* Prints the medians over the rounds, and returns that of the CPU time. */
static double report(player *one, int64_t block) {
    double cpu = ranked(one->cpu, ROUNDS, 0.5);
    double mean = ranked(one->mean, ROUNDS, 0.5);
    double slow = ranked(one->slow, ROUNDS, 0.5);
    printf("%-16s %8.2f %9.3f%% %9.2f %10.2f %10.1f\n", one->name, 1e6 * cpu,
           100 * cpu * RATE / (double)block, 1e6 * mean, 1e6 * slow, slow / mean);
    return cpu;
}

void compare_long_response(int64_t taps, int64_t block) {
    float *weights = random_floats(taps, 2, 1);
    float *signal = random_floats(ROUND_SAMPLES, 1, 1);
    float *output = random_floats(ROUND_SAMPLES, 3, 1);
    problem task = {.taps = taps, .down = 1, .weights = weights, .signal = signal};
    pk_fir *fir = NULL;
    require(
        pk_fir_create(&(pk_fir_desc){.taps = weights, .tap_count = taps, .block = block}, &fir));
    player players[] = {
        {"patchkern", fir, process_ours},
        {"zita, up to 8192", zita_open(weights, (int)taps, (int)block, 8192), zita_process},
        {"zita, up to 2048", zita_open(weights, (int)taps, (int)block, 2048), zita_process}};
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < COUNT_OF(players); i++)
            if (players[i].filter)
                play(&players[i], round, &task, block, output);

    printf("%" PRId64 " taps in blocks of %" PRId64 " at %d Hz, %s; microseconds a call\n", taps,
           block, RATE, pk_fir_get_info(fir)->isa);
    printf("                      CPU  of a core      mean     99.9th  over mean\n");
    double ours = report(&players[0], block);
    double theirs = INFINITY;
    for (int i = 1; i < COUNT_OF(players); i++)
        if (players[i].filter) {
            theirs = fmin(theirs, report(&players[i], block));
            zita_close(players[i].filter);
        }
    if (isfinite(theirs))
        printf("CPU time of the better zita-convolver over ours: %.2f\n\n", theirs / ours);
    pk_fir_destroy(fir);
    free(weights);
    free(signal);
    free(output);
}
