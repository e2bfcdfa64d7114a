#include "output/tables.h"

#include <math.h>
#include <stdlib.h>

#include "output/advice.h"
#include "output/summary.h"
#include "output/words.h"

static void add_run(grid *into, const result *row, const measurement *of) {
    add_cell(into, format_timing(&of->run));
    add_cell(into, format_timing(&of->evicted));
    add_cell(into, format_seconds(of->run.best));
    add_cell(into, format_giga(layer_flops(row->layer) / of->run.best));
}

/* The peer follows each run of variants that share it. */
static bool shows_peer(const session *self, const result *row, int variant_index) {
    return row->peer.verdict == VERIFIED &&
           (variant_index + 1 == self->variants.count ||
            !share_peer(self->options->peer, row->how, row->how + 1));
}

grid run_table(const session *self, int layer_index) {
    grid made = new_grid("A run: medians with their spread; then the best, and figures from it", 2,
                         "as\talgorithm\twarm\tcold\tbest\tGFLOP/s\tpeak\tratio");
    for (int v = 0; v < self->variants.count; v++) {
        const result *row = result_at(self, layer_index, v);
        if (row->ours.verdict == VERIFIED) {
            add_cell(&made, session_label(self, v));
            add_cell(&made, choice_label(&row->ours.chosen, row->layer->rank));
            add_run(&made, row, &row->ours);
            add_cell(&made, format_share(result_share_of_peak(row)));
            add_cell(&made, format_ratio(result_ratio(row)));
        }
        if (shows_peer(self, row, v)) {
            add_cell(&made, text_of(" peer"));
            add_cell(&made, self->options->peer == PEER_ONEDNN
                                ? text_of("oneDNN")
                                : choice_label(&row->peer.chosen, row->layer->rank));
            add_run(&made, row, &row->peer);
            add_cell(&made, text_of("-"));
            add_cell(&made, text_of("-"));
        }
    }
    return made;
}

/* Adds a row for each verified variant that `has` something to show. */
static grid by_variant(grid made, const session *self, int layer_index, bool (*has)(const result *),
                       void (*add)(grid *, const result *)) {
    for (int v = 0; v < self->variants.count; v++) {
        const result *row = result_at(self, layer_index, v);
        if (row->ours.verdict == VERIFIED && (!has || has(row))) {
            add_cell(&made, session_label(self, v));
            add(&made, row);
        }
    }
    return made;
}

static void add_setup(grid *into, const result *row) {
    add_cell(into, format_timing(&row->phases.pack));
    add_cell(into, format_timing(&row->phases.first_plan));
    add_cell(into, format_timing(&row->phases.plan));
    add_cell(into, format_bytes((double)row->ours.chosen.weight_bytes));
    add_cell(into, format_bytes((double)row->ours.chosen.scratch_bytes));
    add_cell(into, row->ours.error > 0 ? text_of("%.0e", row->ours.error) : text_of("0"));
}

grid setup_table(const session *self, int layer_index) {
    return by_variant(new_grid("Before the first run; memory; relative error against float64", 1,
                               "as\tpacking\tfirst plan\tnext plan\tweights\tscratch\terror"),
                      self, layer_index, NULL, add_setup);
}

static bool has_zones(const result *row) {
    return row->phases.valid.laps || row->phases.border.laps;
}

static void add_zones(grid *into, const result *row) {
    const phases *times = &row->phases;
    double share = times->valid_share;
    add_cell(into, format_timing(&times->valid));
    add_cell(into, format_share(share));
    add_cell(into, format_timing(&times->border));
    add_cell(into, format_share(1 - share));
}

grid zone_table(const session *self, int layer_index) {
    return by_variant(new_grid("Zones, each alone on one thread; a tile that spans both runs twice",
                               1, "as\tvalid zone\tof outputs\tborders\tof outputs"),
                      self, layer_index, has_zones, add_zones);
}

static void add_conversions(grid *into, const result *row) {
    for (int home = 0; home < HOMES; home++) {
        add_cell(into, format_timing(&row->import[home]));
        add_cell(into, format_timing(&row->export[home]));
    }
}

grid conversion_table(const session *self, int layer_index) {
    return by_variant(new_grid("Converting the input and the output, on one thread", 1,
                               "as\tfrom nchw\tto nchw\tfrom nhwc\tto nhwc"),
                      self, layer_index, NULL, add_conversions);
}

static text layers_counted(const total *of) {
    return of->left_out ? text_of("%d of %d", of->layers, of->layers + of->left_out)
                        : text_of("%d", of->layers);
}

static void add_classes(grid *into, total_list totals) {
    for (const total *of = totals.items; of < totals.items + totals.count; of++) {
        add_cell(into, shown_name(of->name));
        add_cell(into, layers_counted(of));
        add_cell(into, format_giga(of->flops));
        add_cell(into, format_ratio(of->ratio));
        add_cell(into, format_ratio(of->worst ? result_ratio(of->worst) : 0));
        add_cell(into, of->worst ? text_of("%d", of->worst->layer->row) : text_of("-"));
        add_cell(into, of->compared ? text_of("%d/%d", of->at_90, of->compared) : text_of("-"));
    }
    free(totals.items);
}

grid class_table(const session *self, int variant_index) {
    grid made = new_grid(
        text_of("%s, by class: geometric means", session_label(self, variant_index).chars).chars, 1,
        "class\tlayers\tGFLOP/s\tratio\tworst\tits row\tat 0.9x");
    add_classes(&made, summarize(self, variant_index, BY_CLASS));
    if (made.count > 2 * made.columns)
        add_classes(&made, summarize(self, variant_index, OVER_ALL));
    return made;
}

static void add_network(grid *into, const total *of, bool any_repeats) {
    add_cell(into, layers_counted(of));
    add_cell(into, any_repeats ? text_of("%.0f", of->runs) : text_of("-"));
    add_cell(into, format_seconds(of->seconds));
    text peers = format_seconds(of->peer_seconds);
    if (of->compared && of->compared < of->layers)
        append(&peers, " for %d", of->compared);
    add_cell(into, peers);
    add_cell(into, format_ratio(of->summed_ratio));
}

grid network_table(const session *self) {
    grid made = new_grid("Totals: the sum of the best runs, each layer as often as it occurs", 2,
                         "network\tas\tlayers\twith repeats\ttime\tpeer's\tratio");
    if (self->layers.count == 1 || self->options->random)
        return made;
    bool any_repeats = false;
    for (int l = 0; l < self->layers.count; l++)
        any_repeats |= self->layers.items[l].count > 1;
    int variants = self->variants.count;
    total_list *totals = allocate((size_t)variants, sizeof *totals);
    for (int v = 0; v < variants; v++)
        totals[v] = summarize(self, v, BY_NETWORK);
    for (int i = 0; i < totals->count * variants; i++) {
        const total *of = &totals[i % variants].items[i / variants];
        add_cell(&made, i % variants ? (text){0} : network_title(of->name));
        add_cell(&made, session_label(self, i % variants));
        add_network(&made, of, any_repeats);
    }
    for (int v = 0; v < variants; v++)
        free(totals[v].items);
    free(totals);
    return made;
}

/* A shorter layer would not be given many cores. */
static const double SHARED_SECONDS = 0.3e-3;

static void add_efficiency(grid *into, const char *name, int layers, double efficiency) {
    add_cell(into, text_of("%s", ""));
    add_cell(into, text_of("%s of %d over %s", name, layers, format_seconds(SHARED_SECONDS).chars));
    for (int column = 2; column < into->columns - 1; column++)
        add_cell(into, text_of("%s", ""));
    add_cell(into, text_of("%.2f", efficiency));
}

grid simulation_table(const session *self, int variant_index) {
    text caption = text_of("%s, a simulation of %" PRId64 " cores: each share is timed alone",
                           session_label(self, variant_index).chars, self->options->shares);
    grid made =
        new_grid(caption.chars, 3, "row\tlayer\talgorithm\twhole\tslowest share\tefficiency");
    int counted = 0;
    double sum = 0;
    double least = INFINITY;
    for (int l = 0; l < self->layers.count; l++) {
        const result *row = result_at(self, l, variant_index);
        double efficiency = simulated_efficiency(self, row);
        if (efficiency == 0)
            continue;
        add_cell(&made, text_of("%d", row->layer->row));
        add_cell(&made, layer_title(row->layer));
        add_cell(&made, choice_label(&row->ours.chosen, row->layer->rank));
        add_cell(&made, format_seconds(row->whole_seconds));
        add_cell(&made, format_seconds(row->share_seconds));
        add_cell(&made, text_of("%.2f", efficiency));
        if (row->whole_seconds > SHARED_SECONDS) {
            counted++;
            sum += efficiency;
            least = fmin(least, efficiency);
        }
    }
    if (counted > 1) {
        add_efficiency(&made, "the mean", counted, sum / counted);
        add_efficiency(&made, "the least", counted, least);
    }
    return made;
}

grid advice_table(const session *self, int first) {
    const char *network = self->layers.items[first].network;
    int count = network_end(self, first) - first;
    text caption = text_of("Recommendation");
    if (self->layers.count > 1)
        append(&caption, " for %d layer%s%s%s", count, count > 1 ? "s" : "",
               network[0] ? " of " : "", shown_name(network).chars);
    grid made =
        new_grid(caption.chars, 2, "your tensors\tby medians, with any conversions counted");
    for (int situation = 0; gives_advice(self) && situation < SITUATIONS; situation++) {
        advice given = advise(self, first, situation);
        add_cell(&made, situation == ANY_HOME ? text_of("may be any")
                                              : text_of("are %s", situation_names[situation]));
        add_cell(&made, describe_advice(self, &given));
    }
    return made;
}

/* Only the first of a layer's rows says which it is. */
static void add_layer_cells(grid *into, const layer *of, bool names_network, bool first) {
    const text cells[] = {text_of("%d", of->row), shown_name(names_network ? of->network : ""),
                          shown_name(of->name), layer_geometry(of),
                          of->count > 1 ? text_of("%" PRId64, of->count) : text_of("%s", "")};
    for (int i = 0; i < COUNT_OF(cells); i++)
        add_cell(into, first ? cells[i] : (text){0});
}

grid result_table(const session *self) {
    grid made = new_grid("Every result, for one run of its layer", 7,
                         "row\tnetwork\tname\tlayer\tcount\tas\talgorithm\tmedian\tbest\tGFLOP/s\t"
                         "peak\tpeer's\tratio");
    bool many_networks = !is_one_network(self);
    for (int i = 0; i < self->layers.count * self->variants.count; i++) {
        const result *row = &self->results[i];
        add_layer_cells(&made, row->layer, many_networks, i % self->variants.count == 0);
        add_cell(&made, session_label(self, i % self->variants.count));
        add_cell(&made, row->ours.verdict == VERIFIED
                            ? choice_label(&row->ours.chosen, row->layer->rank)
                            : describe_problem(&row->ours));
        add_cell(&made, format_timing(&row->ours.run));
        add_cell(&made, format_seconds(row->ours.run.best));
        add_cell(&made, format_giga(result_flops(row)));
        add_cell(&made, format_share(result_share_of_peak(row)));
        add_cell(&made, format_seconds(result_ratio(row) * row->ours.run.best));
        add_cell(&made, format_ratio(result_ratio(row)));
    }
    return made;
}
