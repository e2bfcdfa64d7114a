/* The limits of this machine, measured. */
#ifndef BENCH_MACHINE_H
#define BENCH_MACHINE_H

#include <stddef.h>

/* Float32 FLOP/s of a loop of nothing but multiply-adds. Measured once for each pair. */
double peak_flops(const char *isa, int threads);

/* Cycles a second, from a chain of dependent additions. */
double clock_rate(void);

/* Bytes read plus bytes written a second, copying within `bytes` per thread. */
double copy_bandwidth(size_t bytes, int threads);

/* A working set that no cache holds. */
size_t beyond_caches(void);

/* Replaces what the caches of `*(int *)threads` threads hold. */
void evict_caches(void *threads);

/* The bytes that this process can hope to get. */
double memory_limit(void);

#endif
