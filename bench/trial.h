/* A trial holds the verified runners of one layer, ours and the peer's, while they are timed. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "session.h"

typedef struct {
    runner *runner; /* NULL unless it is verified */
    measurement figures;
} entry;

typedef struct {
    const session *session;
    int layer_index;
    problem *problems[PK_FLOAT64 + 1]; /* by type */
    /* For each variant: ours, and then each of the peer's ways, unless an earlier variant has them.
     */
    entry *entries;
    int count;
} trial;

trial open_trial(const session *of, int layer_index);

/* Stores the figures in the session's results. */
void close_trial(trial *self);

entry *our_entry(const trial *self, int variant_index);
entry *fastest_peer_entry(const trial *self, int variant_index); /* NULL if there is none */

/* Makes a runner and verifies it. A negative `way` is ours. */
entry open_entry(peer_kind peer, problem *given, const variant *how, int way);
void close_entry(entry *self);

#endif
