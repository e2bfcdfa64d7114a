/* The limits of this machine, measured. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

typedef struct {
    void (*task)(void *context, int thread);
    void *context;
    int threads;
} team;

/* Runs a team's task once on each of its threads. */
void run_team(void *context);

/* A loop of nothing but multiply-adds, and a chain of CHAIN_CYCLES dependent additions. */
enum { CHAIN_CYCLES = 1 << 18 };
team peak_team(const char *isa, int threads, double *flops);
team clock_team(void);

/* Float32 FLOP/s of the first. Measured once for each pair. */
double peak_flops(const char *isa, int threads);

/* Cycles a second, from the second. Measured once. */
double clock_rate(void);

typedef enum { IN_L2, IN_L3, IN_MEMORY, MEMORY_LEVELS } memory_level;
extern const char *const memory_level_names[MEMORY_LEVELS];

/* Bytes read plus bytes written a second, in a copy. Measured once for each pair. */
double copy_bandwidth(memory_level level, int threads);

/* Replaces what the caches of `*(int *)threads` threads hold. */
void evict_caches(void *threads);

/* The bytes that this process can hope to get. */
double memory_limit(void);

#endif
