/* An engine turns a problem and a variant into a runner: something ready to be timed. */
#ifndef BENCH_ENGINE_H
#define BENCH_ENGINE_H

#include "engines/problem.h"
#include "engines/variant.h"
#include "timing/race.h"

enum { MOST_ITEMS = 256 };

/* What a runner turned out to be. */
typedef struct {
    char algorithm[64];
    int64_t tile[PK_MAX_SPATIAL]; /* zeros where there is no transform */
    double cycles;                /* the planner's estimate */
    float counts[MOST_ITEMS];     /* behind it, of the items that pk_item_name lists */
    size_t scratch_bytes, weight_bytes;
} choice;

/* What comes before a run, and the run's parts. */
typedef struct {
    timing pack;          /* making the operator from its weights */
    timing first_plan;    /* which may transform the weights */
    timing plan;          /* any later one */
    timing valid, border; /* those zones alone, on one thread */
    double valid_share;   /* of the outputs */
} phases;

/* The first member of each engine's own struct. */
typedef struct runner {
    void (*run)(void *self);
    /* The output of the latest run, or NULL if that failed. */
    const tensor *(*output)(void *self);
    void (*destroy)(void *self);
    void (*time_phases)(void *self, double seconds, phases *times); /* may be NULL */
    void (*run_share)(void *self, int index, int count);            /* may be NULL */
    choice chosen;
    /* The buffers of a run that are not weights, outputs first. */
    struct {
        const char *start;
        size_t bytes;
    } activations[4];
    int activation_count;
} runner;

void add_activation(runner *self, const void *start, size_t bytes);

/* Reads them into the caches, where the layer before would have left them. */
void warm_activations(void *self);

/* "auto", the library's algorithms for that operator, and the baselines; NULL past the last. */
const char *algorithm_name(operator_kind op, int index);

/* Returns NULL, with the reason as the last failure, when it declines. */
runner *new_runner(problem *given, const variant *how);

bool same_choice(const choice *a, const choice *b);

/* Such as "winograd 4x4". */
text choice_label(const choice *self, int rank);

/* What a variant is compared with. A peer has several ways to compute it; the fastest counts. */
typedef enum { PEER_ONEDNN, PEER_DIRECT, PEER_FORCED, PEER_NONE, PEER_COUNT } peer_kind;
extern const char *const peer_names[PEER_COUNT];

#ifdef HAVE_ONEDNN
#define DEFAULT_PEER PEER_ONEDNN
#else
#define DEFAULT_PEER PEER_NONE
#endif

/* Call once. oneDNN is held to `isa` for the life of the process. */
bool start_peer(peer_kind peer, const char *isa, text *title);

int peer_ways(peer_kind peer);
runner *new_peer_runner(peer_kind peer, problem *given, const variant *how, int way);

/* Whether the peer does the same for both variants. */
bool share_peer(peer_kind peer, const variant *a, const variant *b);

#endif
