#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Times the best so far, warm. A tile that is slow warm may yet win cold. */
static const double WARM_SCREEN = 1.25, COLD_SCREEN = 2;

static int ways_of(const trial *self) {
    return peer_ways(self->session->options->peer);
}

entry *our_entry(const trial *self, int variant_index) {
    return &self->entries[(size_t)variant_index * (size_t)(1 + ways_of(self))];
}

static entry *peer_entries(const trial *self, int variant_index) {
    const variant *variants = self->session->variants.items;
    int owner = 0;
    while (!share_peer(self->session->options->peer, &variants[owner], &variants[variant_index]))
        owner++;
    return our_entry(self, owner) + 1;
}

entry *fastest_peer_entry(const trial *self, int variant_index) {
    entry *ways = peer_entries(self, variant_index);
    entry *best = NULL;
    for (entry *way = ways; way < ways + ways_of(self); way++)
        if (way->runner && (!best || way->figures.run.best < best->figures.run.best))
            best = way;
    return best;
}

static verdict verify(runner *made, const problem *given, double *error) {
    made->run(made);
    const tensor *output = made->output(made);
    return output && check_output(given, output, error) ? VERIFIED : WRONG;
}

entry open_entry(peer_kind peer, problem *given, const variant *how, int way) {
    entry made = {way < 0 ? new_runner(given, how) : new_peer_runner(peer, given, how, way)};
    measurement *figures = &made.figures;
    if (made.runner) {
        figures->chosen = made.runner->chosen;
        figures->verdict = verify(made.runner, given, &figures->error);
    }
    if (figures->verdict == WRONG && way >= 0)
        (void)fprintf(stderr, "patchkern: left out %s, which is wrong on %s %s: %s\n",
                      choice_label(&figures->chosen, given->layer->rank).chars,
                      layer_flags(given->layer).chars, variant_flags(how).chars, last_failure());
    if (figures->verdict != VERIFIED) {
        close_entry(&made);
        figures->problem = way < 0 ? copy_string(last_failure()) : NULL;
    }
    return made;
}

void close_entry(entry *self) {
    if (self->runner)
        self->runner->destroy(self->runner);
    self->runner = NULL;
}

/* Forcing two things may come to the same plan. */
static bool repeats(const entry *ways, int way) {
    const choice *own = &ways[way].figures.chosen;
    for (const entry *other = ways; other < ways + way; other++)
        if (other->figures.verdict == VERIFIED && same_choice(&other->figures.chosen, own))
            return true;
    return false;
}

/* Two runs sort out the hopeless among many tiles, which would otherwise fill the memory. */
static void screen(entry *ways, int way, double ratio) {
    entry *next = &ways[way];
    if (repeats(ways, way)) {
        close_entry(next);
        return;
    }
    job work = {next->runner->run, next->runner};
    double first = shim_time((job){0}, work, 1).real;
    next->figures.run.best = fmin(first, shim_time((job){0}, work, 1).real);
    double best = next->figures.run.best;
    for (const entry *other = ways; other < next; other++)
        best = other->runner ? fmin(best, other->figures.run.best) : best;
    for (entry *other = ways; other <= next; other++)
        if (other->figures.chosen.tile[0] && other->figures.run.best > ratio * best)
            close_entry(other);
}

static void open_variant(trial *self, int variant_index) {
    peer_kind peer = self->session->options->peer;
    const result *of = result_at(self->session, self->layer_index, variant_index);
    if (of->past_limit)
        return;
    problem **given = &self->problems[of->how->type];
    if (!*given)
        *given = new_problem(of->layer, of->how);
    entry *ours = our_entry(self, variant_index);
    *ours = open_entry(peer, *given, of->how, -1);
    if (peer_entries(self, variant_index) != ours + 1)
        return;
    for (int way = 0; way < ways_of(self); way++) {
        ours[1 + way] = open_entry(peer, *given, of->how, way);
        if (peer == PEER_FORCED && ours[1 + way].runner)
            screen(ours + 1, way, self->session->options->cold ? COLD_SCREEN : WARM_SCREEN);
    }
}

trial open_trial(const session *of, int layer_index) {
    trial self = {of, layer_index};
    self.count = of->variants.count * (1 + ways_of(&self));
    self.entries = allocate((size_t)self.count, sizeof(entry));
    for (int v = 0; v < of->variants.count; v++)
        open_variant(&self, v);
    return self;
}

static void store(const trial *self, int variant_index) {
    result *into = result_at(self->session, self->layer_index, variant_index);
    if (into->past_limit)
        return;
    const entry *peer = fastest_peer_entry(self, variant_index);
    into->ours = our_entry(self, variant_index)->figures;
    if (peer)
        into->peer = peer->figures;
    if (!self->session->options->cycles)
        return;
    const entry *ways = peer_entries(self, variant_index);
    into->ways = allocate((size_t)ways_of(self), sizeof(measurement));
    for (int way = 0; way < ways_of(self); way++)
        if (ways[way].figures.run.best > 0)
            into->ways[into->way_count++] = ways[way].figures;
}

void close_trial(trial *self) {
    for (int v = 0; v < self->session->variants.count; v++)
        store(self, v);
    for (int i = 0; i < self->count; i++)
        close_entry(&self->entries[i]);
    for (int type = 0; type < COUNT_OF(self->problems); type++)
        destroy_problem(self->problems[type]);
    free(self->entries);
}
