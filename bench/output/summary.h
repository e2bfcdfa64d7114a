/* Totals over the results of one variant. */
#ifndef BENCH_SUMMARY_H
#define BENCH_SUMMARY_H

#include "session.h"

typedef enum { BY_CLASS, BY_NETWORK, BY_LAYER, OVER_ALL } grouping;

typedef struct {
    const char *name;
    int layers, compared; /* those that were verified, and those of them that the peer ran too */
    int left_out;         /* the other layers, which no figure here counts */
    double runs;          /* the verified layers, each as often as it occurs */
    double flops;         /* the geometric mean of FLOP/s */
    double peer_flops;    /* the same for the peer */
    double ratio;         /* the geometric mean of the ratios */
    double seconds;       /* the sum, each layer as often as it occurs */
    double peer_seconds, summed_ratio; /* the same, over the compared layers */
    const result *worst;
    int at_90, at_70; /* layers with a ratio of at least 0.9, and of at least 0.7 */
} total;

typedef struct {
    total *items;
    int count;
} total_list;

/* The groups are the same for every variant, in the order of their first layers. Free the items. */
total_list summarize(const session *self, int variant_index, grouping by);

#endif
