/* Which variant to use for a layer or a network, with the conversions at its ends counted. */
#ifndef BENCH_ADVICE_H
#define BENCH_ADVICE_H

#include "session.h"

/* The caller's tensors are NCHW, or NHWC, or in whatever layout suits. */
enum { ANY_HOME = HOMES, SITUATIONS };
extern const char *const situation_names[SITUATIONS];

typedef struct {
    int variant;       /* -1 for none */
    double seconds;    /* from medians, conversions included */
    double converting; /* their part of it */
    double noise;      /* the spreads, summed */
} offer;

typedef struct {
    offer best;
    offer tied;   /* the next, if it is within the noise */
    offer beaten; /* the fastest that is clearly slower */
} advice;

/* Whether the session compares anything. */
bool gives_advice(const session *self);

/* For the layers from `first` to network_end. */
advice advise(const session *self, int first, int situation);

text describe_advice(const session *self, const advice *given);

#endif
