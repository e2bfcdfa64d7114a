/* Cuts a long filter into a head and segments, by dynamic programming over the partitions' lengths.
 * A segment of order n has partitions of 2^n taps. */
#include <math.h>

#include "src/fir/planner.h"

enum { ORDERS = 27 }; /* enough for PK_FIR_MAX_TAPS */

/* The cheapest segments from one of some order to the end of the taps. */
typedef struct {
    double cycles;
    int next; /* the order of the second of them, or 0 if there is only one */
} tail;

/* A partition that is longer than a call has its job spread over the calls of one period. */
static pk_fir_segment segment_at(int order, pk_fir_use use) {
    int64_t length = (int64_t)1 << order;
    return (pk_fir_segment){length, .delay = length > use.frames,
                            .calls = pk_ceil_div(length, use.frames)};
}

static int64_t first_tap(int order, pk_fir_use use) {
    pk_fir_segment segment = segment_at(order, use);
    return pk_fir_first_tap(&segment);
}

static int64_t partitions_at(const pk_fir_design *design, int order, int next, pk_fir_use use) {
    int64_t end = next ? first_tap(next, use) : design->span;
    return pk_max(1, pk_ceil_div(end - first_tap(order, use), (int64_t)1 << order));
}

/* Calls must be whole periods, and each output's window must hold the period before its own. */
static bool can_join(const pk_fir_design *design, int order, pk_fir_use use) {
    int64_t length = (int64_t)1 << order;
    return use.hinted && use.frames % length == 0 && design->span >= 2 * length;
}

/* Adding a segment's outputs to the head's costs as much as a filter of one tap. */
static double segment_cycles(const pk_fir_design *design, int order, int next, pk_fir_use use,
                             bool joins) {
    int64_t length = (int64_t)1 << order;
    int64_t partitions = partitions_at(design, order, next, use) + joins;
    double bytes = pk_fir_spectra_bytes(design, 2 * length * partitions);
    double jobs = (double)use.frames / (double)length;
    return jobs * pk_fir_block_cycles(design, 2 * length, partitions, bytes) +
           pk_price(&design->machine, PK_FIR_SEGMENT, fmax(1, jobs)) +
           pk_fir_phases_cycles(design, 1, use.frames) / (double)design->inputs;
}

void pk_fir_plan_segments(pk_fir_design *design, pk_fir_use use, double limit,
                          pk_fir_head_plan *plan) {
    int lowest = __builtin_ctzll(pk_transform_min_floats(design->kernels) / design->width / 2);
    tail tails[ORDERS] = {{0}};
    int highest = lowest;
    while (highest + 1 < ORDERS && first_tap(highest + 1, use) < design->span)
        highest++;
    int first = 0;
    bool joins = false;
    for (int order = highest; order >= lowest; order--) {
        tail *best = &tails[order];
        *best = (tail){segment_cycles(design, order, 0, use, false), 0};
        /* Partitions grow at least fourfold, so that PK_MAX_SEGMENTS is enough. */
        for (int next = order + 2; next <= highest; next++) {
            double cycles = segment_cycles(design, order, next, use, false) + tails[next].cycles;
            if (cycles < best->cycles)
                *best = (tail){cycles, next};
        }
        pk_fir_head_plan head = pk_fir_plan_head(design, first_tap(order, use), use, true);
        double joined = segment_cycles(design, order, best->next, use, true) -
                        segment_cycles(design, order, best->next, use, false);
        bool would_join = can_join(design, order, use) && joined < head.cycles;
        head.cycles = would_join ? joined : head.cycles;
        if (head.cycles + best->cycles < limit) {
            joins = would_join;
            limit = head.cycles + best->cycles;
            first = order;
            *plan = (pk_fir_head_plan){limit, head.frames};
            design->head = pk_min(design->span, first_tap(order, use));
        }
    }
    for (int order = first; order; order = tails[order].next) {
        pk_fir_segment *segment = &design->segments[design->segment_count++];
        *segment = segment_at(order, use);
        segment->partitions = partitions_at(design, order, tails[order].next, use);
    }
    design->segments->joins = joins;
}
