/* Software prefetch into L2, in bursts of a few cache lines between a kernel's register tiles. */
#ifndef PK_KERNELS_SHARED_BURST_H
#define PK_KERNELS_SHARED_BURST_H

#include "common/integer.h"

#define PK_BURSTS 2

/* In a list of these, the first empty range ends the list. */
typedef struct pk_bytes {
    const char *first;
    int64_t count;
} pk_bytes;

typedef struct pk_bursts {
    const char *at[PK_BURSTS];
    int64_t lines[PK_BURSTS]; /* One burst fetches this many cache lines. */
} pk_bursts;

static inline pk_bursts pk_bursts_over(const pk_bytes *ranges, int64_t tiles) {
    pk_bursts bursts = {{ranges[0].first, ranges[1].first}, {0}};
    for (int i = 0; i < PK_BURSTS && ranges[i].count > 0; i++)
        bursts.lines[i] = pk_ceil_div(ranges[i].count, tiles * PK_CACHE_LINE);
    return bursts;
}

/* This is not inline, because most jobs have no bursts and their loops need the registers. */
__attribute__((noinline, unused)) static void pk_burst(pk_bursts *bursts) {
    for (int i = 0; i < PK_BURSTS; i++) {
        const char *at = bursts->at[i];
        for (int64_t line = bursts->lines[i]; line > 0; line--, at += PK_CACHE_LINE)
            __builtin_prefetch(at, 0, 2);
        bursts->at[i] = at;
    }
}

#endif
