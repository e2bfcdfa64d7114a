#include "timing/machine.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "patchkern/cpu.h"
#include "patchkern/plan.h"
#include "support.h"
#include "timing/race.h"

#ifdef __aarch64__
enum { CHAINS = 24 };
#else
enum { CHAINS = 14 };
#endif
enum { STEPS = 1 << 16 };

static volatile float factor = 0.5F;

/* Independent chains, enough to fill the pipelines. A macro, since the type is a parameter. */
#define DEFINE_PEAK_LOOP(name, lanes)                                                              \
    static void name(void *unused, int thread) {                                                   \
        typedef float vector __attribute__((vector_size(4 * (lanes))));                            \
        vector scale = (vector){0} + factor;                                                       \
        vector sums[CHAINS];                                                                       \
        _Pragma("GCC unroll 24") for (int c = 0; c < CHAINS; c++) sums[c] = scale + factor;        \
        for (int step = 0; step < STEPS; step++)                                                   \
            _Pragma("GCC unroll 24") for (int c = 0; c < CHAINS; c++) sums[c] =                    \
                sums[c] * scale + scale;                                                           \
        _Pragma("GCC unroll 24") for (int c = 0; c < CHAINS; c++) scale += sums[c];                \
        volatile vector kept = scale;                                                              \
        (void)kept, (void)unused, (void)thread;                                                    \
    }

#ifdef __x86_64__
__attribute__((target("avx512f"))) DEFINE_PEAK_LOOP(loop_of_16, 16)
    __attribute__((target("avx2,fma"))) DEFINE_PEAK_LOOP(loop_of_8, 8)
#endif
        DEFINE_PEAK_LOOP(loop_of_4, 4)

            typedef struct {
    void (*task)(void *context, int thread);
    void *context;
    int threads;
} team;

static void run_team(void *context) {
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

double peak_flops(const char *isa, int threads) {
    static double known[3][PK_MAX_THREADS + 1];
    int width = 0;
    team crew = {loop_of_4, NULL, threads};
#ifdef __x86_64__
    if (strncmp(isa, "avx", 3) == 0) {
        width = strcmp(isa, "avx2") == 0 ? 1 : 2;
        crew.task = width == 1 ? loop_of_8 : loop_of_16;
    }
#endif
    (void)isa;
    double *peak = &known[width][threads];
    if (*peak == 0)
        *peak = 2.0 * (4 << width) * CHAINS * STEPS * threads / best_seconds(crew, 0.04);
    return *peak;
}

static void add_in_a_chain(void *unused, int thread) {
    uint64_t sum = 1;
    (void)unused, (void)thread;
#pragma GCC unroll 16
    for (int step = 0; step < 4 * STEPS; step++) {
        sum += sum;
        __asm__ volatile("" : "+r"(sum));
    }
}

double clock_rate(void) {
    static double rate;
    if (rate == 0)
        rate = 4 * STEPS / best_seconds((team){add_in_a_chain, NULL, 1}, 0.01);
    return rate;
}

typedef struct {
    char *start;
    size_t bytes; /* of each thread */
} region;

static void copy_half(void *context, int thread) {
    const region *self = context;
    char *own = self->start + (size_t)thread * self->bytes;
    memcpy(own, own + self->bytes / 2, self->bytes / 2);
}

double copy_bandwidth(size_t bytes, int threads) {
    size_t total = bytes * (size_t)threads;
    region copied = {memset(allocate_buffer(total), 1, total), bytes};
    double seconds = best_seconds((team){copy_half, &copied, threads}, 0.03);
    free(copied.start);
    return (double)total / seconds;
}

size_t beyond_caches(void) {
    const pk_cpu_info *cpu = pk_cpu();
    return 2 * (cpu->l3_bytes + cpu->l2_bytes * (size_t)cpu->cores);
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
        filler = allocate(beyond_caches(), 1);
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
