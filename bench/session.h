/* A session is one run of the command: its layers, their variants, and a result for each pair. */
#ifndef BENCH_SESSION_H
#define BENCH_SESSION_H

#include "selection.h"

typedef enum { DECLINED, WRONG, VERIFIED } verdict;

/* One runner's figures. */
typedef struct {
    verdict verdict;
    char *problem; /* unless it is verified */
    choice chosen;
    double error;
    timing run;     /* with warm caches, or with --cold among the layers of its network */
    timing evicted; /* after the caches were emptied */
} measurement;

/* The layouts that a caller's tensors may be in, when conversions are counted. */
enum { HOMES = 2 };

typedef struct {
    const layer *layer;
    const variant *how;
    measurement ours;
    bool past_limit; /* the layer is too large to try, so `ours` has declined from the start */
    phases phases;
    /* With --shares: the best runs of the whole layer and of its slowest share, on one thread. */
    double whole_seconds, share_seconds;
    double peak_flops, clock_rate; /* while it ran, since a CPU's clock drifts */
    /* Converting the input from NCHW or NHWC, and the output back; zeros where there is no need. */
    timing import[HOMES], export[HOMES];
    measurement peer;  /* its fastest way; declined if there is none */
    measurement *ways; /* all of them, with --cycles */
    int way_count;
} result;

typedef struct {
    const options *options;
    layer_list layers;
    variant_list variants;
    result *results; /* those of a layer are together */
    text peer_title;
    double seconds; /* for each thing timed */
    bool detailed;
} session;

/* It fails if every layer is past a limit. Close it even after a failure. */
bool open_session(const options *given, session *self);
void close_session(session *self);

/* A wrong result is an error. So is a layer that every variant declined, and each of those is named
 * on the standard error. */
bool check_results(const session *self);

result *result_at(const session *self, int layer_index, int variant_index);
text session_label(const session *self, int variant_index);

/* The index after the last of the consecutive layers that are of `first`'s network. */
int network_end(const session *self, int first);

bool is_one_network(const session *self);

/* Whether the peer ran anything. */
bool has_ratios(const session *self);

/* Of the best runs. 0 where it is not known. */
double result_flops(const result *self);
double result_ratio(const result *self);
double result_share_of_peak(const result *self);

/* The speed-up that the simulated cores would give, over their number; or 0. */
double simulated_efficiency(const session *self, const result *of);

/* The command that repeats a result. */
text replay_line(const session *self, const result *of);

#endif
