/* A long response, or a matrix of them, in small blocks: the CPU time of all threads, and how even
 * the calls are. */
#include "contest.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "patchkern/patchkern.h"
#include "zita.h"

enum { RATE = 48000, ROUNDS = 5, ROUND_SAMPLES = 1 << 20, MOST_PARTITIONS = 128 };

typedef struct {
    char name[24];
    void *filter;
    void (*process)(void *filter, const float *input, int block, long pitch, float *output);
    double cpu[ROUNDS], mean[ROUNDS],
        slow[ROUNDS]; /* seconds a call; slow is the 99.9th percentile */
} player;

static void process_ours(void *filter, const float *input, int block, long pitch, float *output) {
    pk_fir_chunk chunk = {input, block, {1, pitch}, output, block, {1, pitch}};
    require(pk_fir_process_strided(filter, &chunk, NULL));
}

static double ranked(double *values, int64_t count, double share) {
    sort_seconds(values, count);
    return values[(int64_t)(share * (double)count)];
}

static void play(player *one, int round, const problem *task, int64_t block, float *output) {
    int64_t calls = task->samples / block;
    double *seconds = allocate(calls, sizeof *seconds);
    clock_t started = clock();
    double first = now();
    double last = first;
    for (int64_t call = 0; call < calls; call++) {
        one->process(one->filter, task->signal + call * block, (int)block, task->samples,
                     output + call * block);
        seconds[call] = now() - last;
        last += seconds[call];
    }
    one->cpu[round] = (double)(clock() - started) / CLOCKS_PER_SEC / (double)calls;
    one->mean[round] = (last - first) / (double)calls;
    one->slow[round] = ranked(seconds, calls, 0.999);
    problem row = *task;
    for (int64_t i = 0; round == 0 && i < task->outputs; i++, row.weights += row.inputs * row.taps)
        verify(&row, one->name, output + i * task->samples, calls * block, USUAL_ERROR);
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

void compare_long_response(problem kind) {
    int64_t block = kind.samples;
    problem task = kind;
    task.down = 1;
    task.samples =
        ROUND_SAMPLES / task.inputs + block; /* so that the channels' rows do not crowd */
    float *weights = random_floats(task.outputs * task.inputs * task.taps, 2, 1);
    float *signal = random_floats(task.inputs * task.samples, 1, 1);
    float *output = random_floats(task.outputs * task.samples, 3, 1);
    task.weights = weights;
    task.signal = signal;
    bool is_matrix = task.inputs * task.outputs > 1;
    pk_fir *fir = NULL;
    require(pk_fir_create(&(pk_fir_desc){.taps = weights,
                                         .tap_count = task.taps,
                                         .block = block,
                                         .channels = task.inputs,
                                         .outputs = is_matrix ? task.outputs : 0},
                          &fir));
    /* With partitions of one size, zita-convolver needs no thread, which suits short responses. */
    int64_t largest[] = {8192, 2048, 256, block};
    player players[1 + COUNT_OF(largest)] = {{"patchkern", fir, process_ours}};
    for (int i = 0; i < COUNT_OF(largest); i++) {
        player *one = &players[1 + i];
        (void)snprintf(one->name, sizeof one->name, "zita, up to %" PRId64, largest[i]);
        one->process = zita_process;
        if (task.taps / largest[i] <= MOST_PARTITIONS)
            one->filter = zita_open(weights, (int)task.outputs, (int)task.inputs, (int)task.taps,
                                    (int)block, (int)largest[i]);
    }
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < COUNT_OF(players); i++)
            if (players[i].filter)
                play(&players[i], round, &task, block, output);

    printf("%" PRId64 " to %" PRId64 ", %" PRId64 " taps in blocks of %" PRId64
           " at %d Hz, %s; microseconds a call\n",
           task.inputs, task.outputs, task.taps, block, RATE, pk_fir_get_info(fir)->isa);
    printf("                      CPU  of a core      mean     99.9th  over mean\n");
    double ours = report(&players[0], block);
    double theirs = INFINITY;
    for (int i = 1; i < COUNT_OF(players); i++)
        if (players[i].filter) {
            theirs = fmin(theirs, report(&players[i], block));
            zita_close(players[i].filter);
        }
    if (isfinite(theirs))
        printf("CPU time of the best zita-convolver over ours: %.2f\n\n", theirs / ours);
    pk_fir_destroy(fir);
    free(weights);
    free(signal);
    free(output);
}
