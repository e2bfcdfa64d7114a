/* patchkern bench with Google Benchmark's flags: it chooses the iterations, and it reports. */
#include <math.h>
#include <stdlib.h>

#include "commands.h"
#include "trial.h"

static const double TRIAL_SECONDS = 0.02; /* for each of the peer's ways */

/* Only one benchmark's data exists at a time. */
typedef struct {
    const void *of;
    problem *given;
    entry made;
} current_benchmark;

typedef struct {
    result *row;
    peer_kind peer; /* PEER_NONE for our own run */
    current_benchmark *current;
} benchmark;

static void close_current(current_benchmark *self) {
    close_entry(&self->made);
    destroy_problem(self->given);
    *self = (current_benchmark){0};
}

/* Not race(), since Google Benchmark cannot time within a benchmark. */
static double best_run(runner *timed) {
    double best = INFINITY;
    for (double end = now() + TRIAL_SECONDS; now() < end;) {
        double start = now();
        timed->run(timed);
        best = fmin(best, now() - start);
    }
    return best;
}

static entry fastest_way(const benchmark *self, problem *given) {
    entry best = {0};
    for (int way = 0; way < peer_ways(self->peer); way++) {
        entry next = open_entry(self->peer, given, self->row->how, way);
        if (!next.runner)
            continue;
        next.figures.run.best = best_run(next.runner);
        bool faster = !best.runner || next.figures.run.best < best.figures.run.best;
        close_entry(faster ? &best : &next);
        best = faster ? next : best;
    }
    return best;
}

static void make_current(const benchmark *self) {
    current_benchmark *current = self->current;
    close_current(current);
    current->of = self;
    current->given = new_problem(self->row->layer, self->row->how);
    if (self->peer != PEER_NONE) {
        current->made = fastest_way(self, current->given);
        return;
    }
    current->made = open_entry(PEER_NONE, current->given, self->row->how, -1);
    free(self->row->ours.problem);
    self->row->ours = current->made.figures;
}

static job open_benchmark(void *context, const char **problem_text) {
    const benchmark *self = context;
    bool past_limit = self->row->past_limit;
    if (!past_limit && self->current->of != self)
        make_current(self);
    runner *made = past_limit ? NULL : self->current->made.runner;
    if (made)
        return (job){made->run, made};
    *problem_text =
        self->peer == PEER_NONE || past_limit ? self->row->ours.problem : "the peer declined";
    return (job){0};
}

/* Such as conv/resnet50/3/64>64_56x56_k3/nhwc/patchkern. A user's text never comes first, where a
 * spreadsheet could take it for a formula. */
static text benchmark_name(const session *of, const benchmark *self) {
    const layer *own = self->row->layer;
    const char *group = own->network[0] ? own->network : "layer";
    text name = text_of("%s/%s/%d/%s/%s/%s", operator_names[own->op],
                        shown_name(own->name[0] ? own->name : group).chars, own->row,
                        layer_summary(own).chars,
                        session_label(of, (int)(self->row->how - of->variants.items)).chars,
                        self->peer == PEER_NONE ? "patchkern" : peer_names[self->peer]);
    for (char *c = name.chars; *c; c++)
        if ((unsigned char)*c <= ' ')
            *c = '_';
    return name;
}

bool run_under_google(const session *self) {
    const options *given = self->options;
    if (given->format != FORMAT_TEXT || given->report || given->chart || given->cold ||
        given->shares)
        return refuse(
            "--format, --report, --chart, --cold and --shares do not go with --benchmark_ flags");
    int sides = given->peer == PEER_NONE ? 1 : 2;
    int count = self->layers.count * self->variants.count * sides;
    benchmark *benchmarks = allocate((size_t)count, sizeof *benchmarks);
    current_benchmark current = {0};
    for (int i = 0; i < count; i++) {
        benchmarks[i] =
            (benchmark){&self->results[i / sides], i % sides ? given->peer : PEER_NONE, &current};
        shim_register(benchmark_name(self, &benchmarks[i]).chars,
                      layer_flops(benchmarks[i].row->layer), open_benchmark, &benchmarks[i]);
    }
    bool matched = shim_run_registered();
    close_current(&current);
    free(benchmarks);
    return matched || refuse("no benchmark matches the filter");
}
