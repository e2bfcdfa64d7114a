/* Prefetching ranges into L2 a few lines at a time, between a kernel's register tiles. */
#ifndef PK_KERNELS_SHARED_BURST_H
#define PK_KERNELS_SHARED_BURST_H

#include "common/integer.h"

#define PK_BURSTS 2

/* A range that is empty ends a list of them. */
typedef struct pk_bytes {
    const char *first;
    int64_t count;
} pk_bytes;

typedef struct pk_bursts {
    const char *at[PK_BURSTS];
    int64_t lines[PK_BURSTS]; /* in each burst */
} pk_bursts;

static inline pk_bursts pk_bursts_over(const pk_bytes *ranges, int64_t tiles) {
    pk_bursts bursts = {{ranges[0].first, ranges[1].first}, {0}};
    for (int i = 0; i < PK_BURSTS && ranges[i].count > 0; i++)
        bursts.lines[i] = pk_ceil_div(ranges[i].count, tiles * PK_CACHE_LINE);
    return bursts;
}

/* Not inline: most jobs have no bursts, and their loops need the registers. */
__attribute__((noinline, unused)) static void pk_burst(pk_bursts *bursts) {
    for (int i = 0; i < PK_BURSTS; i++) {
        const char *at = bursts->at[i];
        for (int64_t line = bursts->lines[i]; line > 0; line--, at += PK_CACHE_LINE)
            __builtin_prefetch(at, 0, 2);
        bursts->at[i] = at;
    }
}

#endif
