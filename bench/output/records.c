#include "output/records.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "output/advice.h"
#include "output/sink.h"
#include "output/summary.h"
#include "patchkern/cpu.h"
#include "timing/machine.h"

/* 0 stands for a figure that is not known. */
static void put_figure(sink *out, const char *key, double value) {
    put_number(out, key, value != 0 ? value : NAN);
}

static void put_layer(sink *out, const layer *of) {
    const pk_window *w = &of->window;
    const int64_t none[PK_MAX_SPATIAL] = {0};
    put_string(out, "name", of->name);
    put_string(out, "network", of->network);
    put_string(out, "class", of->class_name);
    put_number(out, "count", (double)of->count);
    put_string(out, "op", operator_names[of->op]);
    put_number(out, "transposed", of->transposed);
    put_number(out, "batch", (double)of->batch);
    put_number(out, "in_channels", (double)of->in_channels);
    put_number(out, "out_channels", (double)of->out_channels);
    put_number(out, "groups", (double)of->groups);
    put_string(out, "input", join_sizes(of->rank, of->input).chars);
    put_string(out, "kernel", join_sizes(of->rank, w->kernel).chars);
    put_string(out, "stride", join_sizes(of->rank, w->stride).chars);
    put_string(out, "dilation", join_sizes(of->rank, w->dilation).chars);
    put_string(out, "pad_before",
               join_sizes(of->rank, of->op == OP_FIR ? none : w->pad_before).chars);
    put_string(out, "pad_after", join_sizes(of->rank, w->pad_after).chars);
    put_string(out, "output_padding", join_sizes(of->rank, of->output_padding).chars);
}

static void put_timing(sink *out, const char *name, const timing *of) {
    put_figure(out, text_of("%s_median", name).chars, of->median);
    put_number(out, text_of("%s_spread", name).chars, of->laps ? of->spread : NAN);
}

static void put_measurement(sink *out, const char *prefix, const measurement *of, int rank) {
    bool verified = of->verdict == VERIFIED;
    put_string(out, text_of("%schosen", prefix).chars,
               verified ? choice_label(&of->chosen, rank).chars : NULL);
    put_number(out, text_of("%serror", prefix).chars, verified ? of->error : NAN);
    put_figure(out, text_of("%srun_best", prefix).chars, of->run.best);
    put_timing(out, text_of("%srun", prefix).chars, &of->run);
    put_figure(out, text_of("%srun_cpu", prefix).chars, of->run.cpu);
    put_timing(out, text_of("%scold", prefix).chars, &of->evicted);
    put_number(out, text_of("%sweight_bytes", prefix).chars,
               verified ? (double)of->chosen.weight_bytes : NAN);
    put_number(out, text_of("%sscratch_bytes", prefix).chars,
               verified ? (double)of->chosen.scratch_bytes : NAN);
}

static void put_result(sink *out, const session *self, const result *row) {
    static const char *const verdicts[] = {"declined", "wrong", "verified"};
    const variant *how = row->how;
    put_number(out, "row", row->layer->row);
    put_layer(out, row->layer);
    put_string(out, "variant", session_label(self, (int)(how - self->variants.items)).chars);
    put_string(out, "layout", variant_layout(how).chars);
    put_string(out, "algorithm", how->algorithm);
    put_string(out, "tile", how->tile_count ? join_sizes(how->tile_count, how->tile).chars : NULL);
    put_string(out, "isa", how->isa);
    put_string(out, "type", pk_type_name(how->type));
    put_number(out, "zero_point", how->zero_point);
    put_string(out, "weights", spread_names[how->weights]);
    put_number(out, "zeros", how->zeros);
    put_number(out, "threads", how->threads);
    put_string(out, "status", verdicts[row->ours.verdict]);
    put_string(out, "problem", row->ours.problem);
    put_figure(out, "gflops", result_flops(row) / 1e9);
    put_figure(out, "share_of_peak", result_share_of_peak(row));
    put_figure(out, "ratio", result_ratio(row));
    put_figure(out, "estimated_cycles", round(row->ours.chosen.cycles));
    put_figure(out, "measured_cycles", round(row->ours.run.best * row->clock_rate * how->threads));
    put_measurement(out, "", &row->ours, row->layer->rank);
    put_timing(out, "pack", &row->phases.pack);
    put_timing(out, "first_plan", &row->phases.first_plan);
    put_timing(out, "plan", &row->phases.plan);
    put_timing(out, "valid_zone", &row->phases.valid);
    put_timing(out, "borders", &row->phases.border);
    for (int home = 0; home < HOMES; home++) {
        put_timing(out, text_of("from_%s", layout_names[home]).chars, &row->import[home]);
        put_timing(out, text_of("to_%s", layout_names[home]).chars, &row->export[home]);
    }
    put_figure(out, "simulated_shares", (double)self->options->shares);
    put_figure(out, "simulated_efficiency", simulated_efficiency(self, row));
    put_measurement(out, "peer_", &row->peer, row->layer->rank);
    put_string(out, "replay", replay_line(self, row).chars);
}

static void put_way(sink *out, const result *row, const measurement *of) {
    if (of->verdict != VERIFIED || of->chosen.cycles == 0)
        return;
    open_json(out, NULL, '{');
    put_string(out, "chosen", choice_label(&of->chosen, row->layer->rank).chars);
    put_number(out, "measured_cycles", round(of->run.best * row->clock_rate * row->how->threads));
    open_json(out, "counts", '{');
    for (int item = 0; item < MOST_ITEMS && pk_item_name(item); item++)
        if (of->chosen.counts[item] != 0)
            put_number(out, pk_item_name(item), of->chosen.counts[item]);
    close_json(out, '}');
    close_json(out, '}');
}

/* Each plan that was timed, with the counts of its work, for bench/fit.py. */
static void put_ways(sink *out, const result *row) {
    open_json(out, "ways", '[');
    put_way(out, row, &row->ours);
    for (int i = 0; i < row->way_count; i++)
        put_way(out, row, &row->ways[i]);
    close_json(out, ']');
}

static void put_machine(sink *out, const session *self) {
    const pk_cpu_info *cpu = pk_cpu();
    const variant *first = self->variants.items;
    open_json(out, "machine", '{');
    put_string(out, "cpu", cpu->name);
    put_number(out, "cores", cpu->cores);
    put_number(out, "l1_bytes", (double)cpu->l1_bytes);
    put_number(out, "l2_bytes", (double)cpu->l2_bytes);
    put_number(out, "l3_bytes", (double)cpu->l3_bytes);
    put_number(out, "peak_gflops", peak_flops(first->isa, first->threads) / 1e9);
    put_number(out, "gigahertz", clock_rate() / 1e9);
    close_json(out, '}');
}

static void put_totals(sink *out, const char *key, const session *self, grouping by) {
    open_json(out, key, '[');
    for (int v = 0; v < self->variants.count; v++) {
        total_list totals = summarize(self, v, by);
        for (const total *of = totals.items; of < totals.items + totals.count; of++) {
            open_json(out, NULL, '{');
            put_string(out, "name", of->name);
            put_string(out, "variant", session_label(self, v).chars);
            put_number(out, "layers", of->layers);
            put_number(out, "left_out", of->left_out);
            put_number(out, "compared", of->compared);
            put_figure(out, "mean_gflops", of->flops / 1e9);
            put_figure(out, "mean_ratio", of->ratio);
            put_figure(out, "worst_ratio", of->worst ? result_ratio(of->worst) : 0);
            put_figure(out, "summed_seconds", of->seconds);
            put_figure(out, "summed_ratio", of->summed_ratio);
            close_json(out, '}');
        }
        free(totals.items);
    }
    close_json(out, ']');
}

static void put_offer(sink *out, const char *key, const session *self, const offer *of) {
    put_string(out, key, of->variant < 0 ? NULL : session_label(self, of->variant).chars);
    put_number(out, text_of("%s_seconds", key).chars, of->seconds);
}

static void put_advice(sink *out, const session *self) {
    open_json(out, "recommendations", '[');
    for (int first = 0; first < self->layers.count; first = network_end(self, first))
        for (int situation = 0; gives_advice(self) && situation < SITUATIONS; situation++) {
            advice given = advise(self, first, situation);
            open_json(out, NULL, '{');
            put_string(out, "network", self->layers.items[first].network);
            put_string(out, "tensors", situation_names[situation]);
            put_offer(out, "best", self, &given.best);
            put_offer(out, "tied", self, &given.tied);
            put_offer(out, "beaten", self, &given.beaten);
            close_json(out, '}');
        }
    close_json(out, ']');
}

void write_json(const session *self) {
    sink out = {AS_JSON};
    open_json(&out, NULL, '{');
    put_string(&out, "version", pk_version());
    put_string(&out, "peer", self->peer_title.chars[0] ? self->peer_title.chars : NULL);
    put_string(&out, "weights", self->options->cold ? "cold" : "warm");
    put_machine(&out, self);
    open_json(&out, "results", '[');
    for (int i = 0; i < self->layers.count * self->variants.count; i++) {
        open_json(&out, NULL, '{');
        put_result(&out, self, &self->results[i]);
        if (self->options->cycles)
            put_ways(&out, &self->results[i]);
        close_json(&out, '}');
    }
    close_json(&out, ']');
    put_totals(&out, "classes", self, BY_CLASS);
    put_totals(&out, "networks", self, BY_NETWORK);
    put_advice(&out, self);
    close_json(&out, '}');
    putchar('\n');
}

void write_csv(const session *self) {
    sink out = {AS_CSV_HEADER};
    for (int i = -1; i < self->layers.count * self->variants.count; i++) {
        put_result(&out, self, &self->results[i < 0 ? 0 : i]);
        end_csv_row(&out);
    }
}

void write_layers(const layer_list *layers) {
    sink out = {AS_CSV_HEADER};
    for (int i = -1; i < layers->count; i++) {
        put_layer(&out, &layers->items[i < 0 ? 0 : i]);
        end_csv_row(&out);
    }
}
