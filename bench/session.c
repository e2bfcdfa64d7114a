#include "session.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "patchkern/cpu.h"
#include "patchkern/plan.h"
#include "timing/machine.h"

static const double ONE_LAYER_MILLISECONDS = 200, MANY_LAYERS_MILLISECONDS = 12;

/* Past these, verifying or timing a layer would take minutes. */
static const double MOST_TERMS = 4e6, MOST_FLOPS = 2e12;

/* Every runner has its own output and weights, and may have its own input. */
static double bytes_needed(const session *self, const layer *of) {
    int variants = self->variants.count;
    double runners = variants * (1 + fmin(peer_ways(self->options->peer) / 2.0, 8)) + 1;
    return sizeof(float) * runners *
           (input_elements(of) + output_elements(of) + 4 * weight_elements(of));
}

/* `held` is the memory of the layers that are timed together with this one. */
static bool check_limits(const session *self, const layer *of, double held, double memory) {
    double bytes = held + bytes_needed(self, of);
    if (bytes > memory)
        return refuse("it needs about %.3g GiB to compare%s, and this machine has %.3g GiB",
                      bytes / 0x1p30, held > 0 ? " with the layers before it" : "",
                      memory / 0x1p30);
    if (terms_per_output(of) > MOST_TERMS)
        return refuse("it sums %.3g terms for an output; the most is %.3g", terms_per_output(of),
                      MOST_TERMS);
    return layer_flops(of) <= MOST_FLOPS ||
           refuse("it takes %.3g operations a run; the most is %.3g", layer_flops(of), MOST_FLOPS);
}

static void rule_out(const session *self, int layer_index, const char *reason) {
    for (int v = 0; v < self->variants.count; v++) {
        result *row = result_at(self, layer_index, v);
        row->past_limit = true;
        row->ours.problem = copy_string(reason);
    }
}

/* Returns how many layers are left. */
static int apply_limits(const session *self) {
    double memory = memory_limit();
    double held = 0;
    int left = 0;
    for (int l = 0; l < self->layers.count; l++) {
        const layer *of = &self->layers.items[l];
        if (!self->options->cold || (l > 0 && strcmp(of->network, of[-1].network) != 0))
            held = 0;
        if (check_limits(self, of, held, memory)) {
            held += bytes_needed(self, of);
            left++;
        } else {
            rule_out(self, l, last_failure());
        }
    }
    return left;
}

/* The fastest of the variants' ISAs. */
static const char *peer_isa(const variant_list *variants) {
    for (int i = 0;; i++)
        for (int v = 0; v < variants->count; v++)
            if (strcmp(variants->items[v].isa, pk_isa_name(i)) == 0)
                return pk_isa_name(i);
}

bool open_session(const options *given, session *self) {
    *self = (session){.options = given};
    if (given->shares > PK_MAX_THREADS)
        return refuse("--shares: it is %" PRId64 "; it must be at most %d", given->shares,
                      PK_MAX_THREADS);
    TRY(select_layers(given, &self->layers));
    TRY(select_variants(given, &self->variants));
    TRY(start_peer(given->peer, peer_isa(&self->variants), &self->peer_title));
    bool single = self->layers.count == 1;
    double usual = single ? ONE_LAYER_MILLISECONDS : MANY_LAYERS_MILLISECONDS;
    self->seconds = (given->milliseconds ? (double)given->milliseconds : usual) / 1e3;
    self->detailed = given->detail || (single && !given->cycles);
    self->results =
        allocate((size_t)self->layers.count * (size_t)self->variants.count, sizeof(result));
    for (int l = 0; l < self->layers.count; l++)
        for (int v = 0; v < self->variants.count; v++)
            *result_at(self, l, v) = (result){&self->layers.items[l], &self->variants.items[v]};
    return apply_limits(self) > 0 || check_results(self);
}

/* The reason of the first variant that was tried, if all that were tried declined; or NULL. */
static const char *why_not_run(const session *self, int layer_index) {
    const char *reason = NULL;
    for (int v = 0; v < self->variants.count; v++) {
        const measurement *ours = &result_at(self, layer_index, v)->ours;
        if (ours->verdict != DECLINED)
            return NULL;
        reason = reason ? reason : ours->problem;
    }
    return reason;
}

bool check_results(const session *self) {
    int missing = 0;
    for (int l = 0; l < self->layers.count; l++) {
        const layer *of = &self->layers.items[l];
        if (!why_not_run(self, l))
            continue;
        (void)fprintf(stderr, "patchkern: row %d (%s) did not run: %s\n", of->row,
                      layer_summary(of).chars, why_not_run(self, l));
        missing++;
    }
    for (int i = 0; i < self->layers.count * self->variants.count; i++)
        if (self->results[i].ours.verdict == WRONG)
            return refuse("a result is wrong: %s", replay_line(self, &self->results[i]).chars);
    return missing == 0 || refuse("%d of %d layers did not run", missing, self->layers.count);
}

void close_session(session *self) {
    for (int i = 0; self->results && i < self->layers.count * self->variants.count; i++) {
        free(self->results[i].ours.problem);
        free(self->results[i].ways);
    }
    free(self->results);
    free(self->layers.items);
    free(self->variants.items);
}

result *result_at(const session *self, int layer_index, int variant_index) {
    return &self->results[layer_index * self->variants.count + variant_index];
}

text session_label(const session *self, int variant_index) {
    return variant_label(&self->variants.items[variant_index],
                         compare_variants(self->variants.items, self->variants.count));
}

int network_end(const session *self, int first) {
    const layer *layers = self->layers.items;
    int end = first + 1;
    while (end < self->layers.count && strcmp(layers[end].network, layers[first].network) == 0)
        end++;
    return end;
}

bool is_one_network(const session *self) {
    return network_end(self, 0) == self->layers.count;
}

bool has_ratios(const session *self) {
    for (int i = 0; i < self->layers.count * self->variants.count; i++)
        if (result_ratio(&self->results[i]) > 0)
            return true;
    return false;
}

double result_flops(const result *self) {
    return self->ours.verdict == VERIFIED ? layer_flops(self->layer) / self->ours.run.best : 0;
}

double result_ratio(const result *self) {
    return self->ours.verdict == VERIFIED ? self->peer.run.best / self->ours.run.best : 0;
}

double result_share_of_peak(const result *self) {
    return self->how->type == PK_FLOAT32 ? result_flops(self) / self->peak_flops : 0;
}

double simulated_efficiency(const session *self, const result *of) {
    double busy = (double)self->options->shares * of->share_seconds;
    return busy > 0 ? of->whole_seconds / busy : 0;
}

text replay_line(const session *self, const result *of) {
    text line = text_of("patchkern bench %s %s", layer_flags(of->layer).chars,
                        variant_flags(of->how).chars);
    if (self->options->peer != DEFAULT_PEER)
        append(&line, " --peer %s", peer_names[self->options->peer]);
    return line;
}
