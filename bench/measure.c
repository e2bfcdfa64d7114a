#include "measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "timing/machine.h"
#include "trial.h"

enum { LEAST_PASSES = 5 };

/* A phase gets this share of the time that a run gets. */
static const double PHASE_SHARE = 0.125;

static job job_of(runner *of) {
    return (job){of->run, of};
}

/* The loops that measure the machine beside one variant. */
typedef struct {
    team peak, clock;
    double flops;
    timing peak_time, clock_time;
} gauges;

static void time_warm(const trial *self) {
    const variant_list *variants = &self->session->variants;
    int per_variant = self->count / variants->count;
    lane *lanes = allocate((size_t)self->count + 2 * (size_t)variants->count, sizeof *lanes);
    gauges *beside = allocate((size_t)variants->count, sizeof *beside);
    int count = 0;
    for (int v = 0; v < variants->count; v++) {
        gauges *own = &beside[v];
        own->peak = peak_team(variants->items[v].isa, variants->items[v].threads, &own->flops);
        own->clock = clock_team();
        lanes[count++] = (lane){{run_team, &own->clock}, &own->clock_time, .escort = true};
        lanes[count++] = (lane){{run_team, &own->peak}, &own->peak_time, .escort = true};
        for (entry *next = our_entry(self, v); next < our_entry(self, v) + per_variant; next++)
            if (next->runner)
                lanes[count++] = (lane){job_of(next->runner), &next->figures.run,
                                        .heat = next == our_entry(self, v) ? 0 : 1 + v};
    }
    race(lanes, count, self->session->seconds);
    for (int v = 0; v < variants->count; v++) {
        result *into = result_at(self->session, self->layer_index, v);
        into->peak_flops = beside[v].flops / beside[v].peak_time.best;
        into->clock_rate = CHAIN_CYCLES / beside[v].clock_time.best;
    }
    free(beside);
    free(lanes);
}

/* Runs one entry of every layer, as an inference would. A lone layer would stay warm, so the caches
 * are emptied before it. */
static void run_pass(const trial *trials, int count, int entry_index, lap_log *logs) {
    const variant_list *variants = &trials->session->variants;
    int threads = variants->items[entry_index / (trials->count / variants->count)].threads;
    int runners = 0;
    for (int l = 0; l < count; l++)
        runners += trials[l].entries[entry_index].runner != NULL;
    for (int l = 0; l < count; l++) {
        runner *next = trials[l].entries[entry_index].runner;
        if (!next)
            continue;
        if (runners == 1)
            evict_caches(&threads);
        log_lap(&logs[l], shim_time((job){warm_activations, next}, job_of(next), 1));
    }
}

static void time_in_turn(const trial *trials, int count) {
    const session *of = trials->session;
    int entries = trials->count;
    lap_log *logs = allocate((size_t)count * (size_t)entries, sizeof *logs);
    double end = now() + of->seconds * count * of->variants.count * 2;
    for (int pass = 0; pass < LEAST_PASSES || (pass < MOST_LAPS && now() < end); pass++)
        for (int e = 0; e < entries; e++)
            run_pass(trials, count, e, &logs[(size_t)e * (size_t)count]);
    for (int e = 0; e < entries; e++)
        for (int l = 0; l < count; l++)
            trials[l].entries[e].figures.run = summarize_laps(&logs[e * count + l]);
    free(logs);
    for (int i = 0; i < count * of->variants.count; i++) {
        result *into = result_at(of, trials->layer_index, 0) + i;
        into->peak_flops = peak_flops(into->how->isa, into->how->threads);
        into->clock_rate = clock_rate();
    }
}

static void time_evicted(entry *of, int threads, double seconds) {
    if (of && of->runner && !of->figures.evicted.laps)
        of->figures.evicted =
            time_after((job){evict_caches, &threads}, job_of(of->runner), seconds);
}

static void time_details(const trial *self, int variant_index) {
    result *into = result_at(self->session, self->layer_index, variant_index);
    double seconds = self->session->seconds * PHASE_SHARE;
    entry *ours = our_entry(self, variant_index);
    if (!ours->runner)
        return;
    time_evicted(ours, into->how->threads, 2 * seconds);
    time_evicted(fastest_peer_entry(self, variant_index), into->how->threads, 2 * seconds);
    if (ours->runner->time_phases)
        ours->runner->time_phases(ours->runner, seconds, &into->phases);
}

typedef struct {
    runner *of;
    int index, count;
    timing taken;
} share;

static void run_share(void *context) {
    const share *self = context;
    self->of->run_share(self->of, self->index, self->count);
}

/* Each share runs alone, with its own part of the weights and tensors in the caches. The last lane
 * is the whole layer. */
static void time_shares(const trial *self, int variant_index) {
    result *into = result_at(self->session, self->layer_index, variant_index);
    runner *ours = our_entry(self, variant_index)->runner;
    int count = (int)self->session->options->shares;
    if (!count || !ours || !ours->run_share)
        return;
    share *shares = allocate((size_t)count + 1, sizeof *shares);
    lane *lanes = allocate((size_t)count + 1, sizeof *lanes);
    for (int i = 0; i <= count; i++) {
        shares[i] = i < count ? (share){ours, i, count} : (share){ours, 0, 1};
        lanes[i] = (lane){{run_share, &shares[i]}, &shares[i].taken};
    }
    race(lanes, count + 1, self->session->seconds * PHASE_SHARE);
    into->whole_seconds = shares[count].taken.best;
    for (int i = 0; i < count; i++)
        into->share_seconds = fmax(into->share_seconds, shares[i].taken.best);
    free(lanes);
    free(shares);
}

static void copy_pair(void *pair) {
    const tensor *tensors = pair;
    copy_tensor(&tensors[0], &tensors[1]);
}

static timing time_conversion(pk_layout from, pk_layout to, double seconds) {
    tensor pair[2] = {new_tensor(from), new_tensor(to)};
    timing taken;
    race(&(lane){{copy_pair, pair}, &taken}, 1, seconds);
    free(pair[0].data);
    free(pair[1].data);
    return taken;
}

/* A network pays for conversions only at its ends. */
static void time_conversions(const session *self, int layer_index, int variant_index) {
    result *into = result_at(self, layer_index, variant_index);
    if (into->past_limit)
        return;
    const layer *of = into->layer;
    const variant *how = into->how;
    bool first = layer_index == 0 || strcmp(of[-1].network, of->network) != 0;
    bool last = layer_index + 1 == self->layers.count || strcmp(of[1].network, of->network) != 0;
    double seconds = self->seconds * PHASE_SHARE;
    for (layout_kind home = NCHW; home <= NHWC; home++) {
        if (how->input != home && (first || self->detailed))
            into->import[home] = time_conversion(input_layout(of, home, how->type),
                                                 input_layout(of, how->input, how->type), seconds);
        if (how->output != home && (last || self->detailed))
            into->export[home] = time_conversion(output_layout(of, how->output, how->type),
                                                 output_layout(of, home, how->type), seconds);
    }
}

int measure_from(const session *self, int first) {
    int count = self->options->cold ? network_end(self, first) - first : 1;
    trial *trials = allocate((size_t)count, sizeof *trials);
    for (int i = 0; i < count; i++)
        trials[i] = open_trial(self, first + i);
    if (self->options->cold)
        time_in_turn(trials, count);
    else
        time_warm(trials);
    for (int i = 0; i < count; i++) {
        for (int v = 0; v < self->variants.count; v++) {
            time_shares(&trials[i], v);
            if (self->detailed)
                time_details(&trials[i], v);
            if (self->detailed || self->variants.count > 1)
                time_conversions(self, first + i, v);
        }
        close_trial(&trials[i]);
    }
    free(trials);
    return first + count;
}
