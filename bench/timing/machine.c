#include "timing/machine.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "loops/loops.h"
#include "patchkern/cpu.h"
#include "patchkern/plan.h"
#include "support.h"
#include "timing/race.h"

void run_team(void *context) {
    const team *self = context;
#ifdef _OPENMP
#pragma omp parallel for num_threads(self->threads) schedule(static, 1)
#endif
    for (int thread = 0; thread < self->threads; thread++)
        self->task(self->context, thread);
}

static double best_seconds(team crew, double seconds) {
    timing result;
    race(&(lane){{run_team, &crew}, &result}, 1, seconds);
    return result.best;
}

team peak_team(const char *isa, int threads, double *flops) {
    *flops = loops_for(isa)->peak_loop_flops * threads;
    return (team){loops_for(isa)->peak_loop, NULL, threads};
}

double peak_flops(const char *isa, int threads) {
    static double known[MOST_LANES / 4 + 1][PK_MAX_THREADS + 1];
    double *peak = &known[loops_for(isa)->lanes / 4][threads];
    double flops = 0;
    team crew = peak_team(isa, threads, &flops);
    if (*peak == 0)
        *peak = flops / best_seconds(crew, 0.04);
    return *peak;
}

static void add_in_a_chain(void *unused, int thread) {
    uint64_t sum = 1;
    (void)unused, (void)thread;
#pragma GCC unroll 16
    for (int step = 0; step < CHAIN_CYCLES; step++) {
        sum += sum;
        __asm__ volatile("" : "+r"(sum));
    }
}

team clock_team(void) {
    return (team){add_in_a_chain, NULL, 1};
}

double clock_rate(void) {
    static double rate;
    if (rate == 0)
        rate = CHAIN_CYCLES / best_seconds(clock_team(), 0.01);
    return rate;
}

typedef struct {
    char *start;
    size_t bytes; /* of each thread */
} region;

/* Huge pages make it quick to touch. */
static char *new_filler(size_t bytes) {
    const size_t page = (size_t)2 << 20;
    char *filler = allocate_buffer(bytes + page);
    (void)madvise(filler + (-(uintptr_t)filler & (page - 1)), bytes, MADV_HUGEPAGE);
    return memset(filler, 1, bytes);
}

static void copy_half(void *context, int thread) {
    const region *self = context;
    char *own = self->start + (size_t)thread * self->bytes;
    memcpy(own, own + self->bytes / 2, self->bytes / 2);
}

/* A working set that the caches do not hold. A small guest of a server may see more L3 than it can
 * spare memory for, but then it gets only a part of that L3. */
static size_t beyond_caches(void) {
    static size_t bytes;
    const pk_cpu_info *cpu = pk_cpu();
    if (bytes == 0)
        bytes = (size_t)fmin(2 * (double)(cpu->l3_bytes + cpu->l2_bytes * (size_t)cpu->cores),
                             memory_limit() / 8);
    return bytes;
}

const char *const memory_level_names[MEMORY_LEVELS] = {"L2", "L3", "memory"};

double copy_bandwidth(memory_level level, int threads) {
    static double known[MEMORY_LEVELS][PK_MAX_THREADS + 1];
    if (known[level][threads] > 0)
        return known[level][threads];
    size_t l2 = pk_cpu()->l2_bytes;
    size_t bytes = (size_t[]){l2 / 2, 4 * l2, 2 * beyond_caches() / (size_t)threads}[level];
    size_t total = bytes * (size_t)threads;
    region copied = {new_filler(total), bytes};
    known[level][threads] = (double)total / best_seconds((team){copy_half, &copied, threads}, 0.03);
    free(copied.start);
    return known[level][threads];
}

static void touch_lines(void *context, int thread) {
    const region *self = context;
    volatile char *own = self->start + (size_t)thread * self->bytes;
    for (size_t at = 0; at < self->bytes; at += 64)
        own[at]++;
}

void evict_caches(void *threads) {
    static char *filler;
    int count = *(int *)threads;
    if (!filler)
        filler = new_filler(beyond_caches());
    region swept = {filler, beyond_caches() / (size_t)count};
    run_team(&(team){touch_lines, &swept, count});
}

double memory_limit(void) {
    double limit = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0)
        limit = fmin(limit, (double)space.rlim_cur);
    FILE *group = fopen("/sys/fs/cgroup/memory.max", "r");
    char line[32];
    if (group && fgets(line, sizeof line, group) && strtod(line, NULL) > 0)
        limit = fmin(limit, strtod(line, NULL));
    if (group)
        (void)fclose(group);
    return limit;
}
