#include "output/terminal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output/summary.h"
#include "output/tables.h"
#include "output/words.h"

enum { USUAL_WORST = 10, WIDEST_TITLE = 48, LEAST_NAME = 12 };

static int widest(int width, const char *word, int most) {
    int length = text_width(word);
    return length > width && length <= most ? length : width;
}

static int label_width(const session *self) {
    int width = (int)strlen("as");
    for (int v = 0; v < self->variants.count; v++)
        width = widest(width, session_label(self, v).chars, INT32_MAX);
    return width;
}

/* A long name keeps its end, where the paths of a model's nodes differ, so that the rows line up.
 */
static text row_title(const layer *of) {
    text geometry = layer_geometry(of);
    int room = WIDEST_TITLE - text_width(geometry.chars) - (int)strlen(": ");
    room = room < LEAST_NAME ? LEAST_NAME : room;
    if (text_width(of->name) <= room)
        return layer_title(of);
    const char *tail = of->name + strlen(of->name);
    for (int kept = (int)strlen("..."); kept < room; kept += (*tail & 0xC0) != 0x80)
        tail--;
    return text_of("...%s: %s", shown_name(tail).chars, geometry.chars);
}

/* Worked out once, since every row asks. */
static int title_width(const session *self) {
    static int width;
    if (width)
        return width;
    width = (int)strlen("layer");
    for (int l = 0; l < self->layers.count; l++)
        width = widest(width, row_title(&self->layers.items[l]).chars, WIDEST_TITLE);
    return width;
}

void print_heading(const session *self) {
    printf("%s\nFMA peak: %s\n", describe_cpu().chars, describe_peaks(self).chars);
    if (self->peer_title.chars[0])
        printf("Ratios are to %s; above 1, patchkern is faster.\n", self->peer_title.chars);
    if (self->options->cold)
        puts("Weights are cold: the layers of a network run in turn.");
    if (self->variants.items->zeros > 0)
        printf("%g%% of the inputs are zeros.\n", 100 * self->variants.items->zeros);
    if (self->detailed)
        return;
    printf("\nrow %-*s %-*s %-14s best run GFLOP/s peak ratio", title_width(self), "layer",
           label_width(self), "as", "algorithm");
    if (self->options->cycles)
        printf("  kcycles: estimated, measured, quotient");
    puts("");
}

static void print_cycles(const result *row, const measurement *of) {
    double measured = of->run.best * row->clock_rate * row->how->threads;
    if (of->chosen.cycles > 0)
        printf("  %9.1f %9.1f %5.2f", of->chosen.cycles / 1e3, measured / 1e3,
               of->chosen.cycles / measured);
}

static void print_run(const result *row, const measurement *of) {
    printf("%-14s %8s %7s", choice_label(&of->chosen, row->layer->rank).chars,
           format_seconds(of->run.best).chars,
           format_giga(layer_flops(row->layer) / of->run.best).chars);
}

static void print_row(const session *self, int layer_index, int variant_index) {
    const result *row = result_at(self, layer_index, variant_index);
    text title = row_title(row->layer);
    int gap = title_width(self) - text_width(title.chars);
    if (variant_index)
        printf("%*s", title_width(self) + 5, "");
    else
        printf("%3d %s%*s ", row->layer->row, title.chars, gap > 0 ? gap : 0, "");
    printf("%-*s ", label_width(self), session_label(self, variant_index).chars);
    if (row->ours.verdict != VERIFIED) {
        puts(describe_problem(&row->ours).chars);
        return;
    }
    print_run(row, &row->ours);
    printf(" %4s %5s", format_share(result_share_of_peak(row)).chars,
           format_ratio(result_ratio(row)).chars);
    if (self->options->cycles)
        print_cycles(row, &row->ours);
    puts("");
    for (const measurement *way = row->ways; way && way < row->ways + row->way_count; way++) {
        printf("%*s", title_width(self) + label_width(self) + 6, "peer ");
        print_run(row, way);
        printf("%*s", way->chosen.cycles > 0 ? 11 : 0, "");
        print_cycles(row, way);
        puts("");
    }
}

static void print_details(const session *self, int layer_index) {
    const layer *of = &self->layers.items[layer_index];
    printf("\n%s\n", describe_layer(of).chars);
    for (int v = 0; v < self->variants.count; v++) {
        const measurement *ours = &result_at(self, layer_index, v)->ours;
        if (ours->verdict != VERIFIED)
            printf("%s %s\n", session_label(self, v).chars, describe_problem(ours).chars);
    }
    print_grid(run_table(self, layer_index));
    print_grid(setup_table(self, layer_index));
    print_grid(zone_table(self, layer_index));
    print_grid(conversion_table(self, layer_index));
}

void print_layer(const session *self, int layer_index) {
    const layer *of = &self->layers.items[layer_index];
    if (of->network[0] && (layer_index == 0 || strcmp(of->network, of[-1].network) != 0))
        printf("%s%s\n", self->detailed ? "\n" : "", printable(of->network).chars);
    if (self->detailed)
        print_details(self, layer_index);
    for (int v = 0; v < self->variants.count && !self->detailed; v++)
        print_row(self, layer_index, v);
    (void)fflush(stdout);
}

static void print_shares(const session *self, int variant_index) {
    total_list totals = summarize(self, variant_index, OVER_ALL);
    const total *all = totals.items;
    if (all->compared)
        printf("At 0.9x or better: %.1f%% (%d of %d). At 0.7x or better: %.1f%% (%d).\n",
               100.0 * all->at_90 / all->compared, all->at_90, all->compared,
               100.0 * all->at_70 / all->compared, all->at_70);
    free(totals.items);
}

static int by_ratio(const void *a, const void *b) {
    double first = result_ratio(*(const result *const *)a);
    double second = result_ratio(*(const result *const *)b);
    return (first > second) - (first < second);
}

static void print_worst(const session *self, int64_t most) {
    int results = self->layers.count * self->variants.count;
    const result **sorted = (const result **)allocate((size_t)results, sizeof(const result *));
    int count = 0;
    for (int i = 0; i < results; i++)
        if (result_ratio(&self->results[i]) > 0)
            sorted[count++] = &self->results[i];
    qsort((void *)sorted, (size_t)count, sizeof(const result *), by_ratio);
    for (int i = 0; i < count && i < most; i++) {
        const result *row = sorted[i];
        printf("%s%s  row %d, %s: %s against %s\n  %s\n", i ? "" : "\nThe worst ratios\n",
               format_ratio(result_ratio(row)).chars, row->layer->row,
               printable(row->layer->class_name).chars,
               choice_label(&row->ours.chosen, row->layer->rank).chars,
               choice_label(&row->peer.chosen, row->layer->rank).chars,
               replay_line(self, row).chars);
    }
    free((void *)sorted);
}

void print_totals(const session *self) {
    for (int v = 0; v < self->variants.count && self->layers.count > 1; v++) {
        print_grid(class_table(self, v));
        print_shares(self, v);
    }
    print_grid(network_table(self));
    for (int v = 0; v < self->variants.count; v++)
        print_grid(simulation_table(self, v));
    const options *given = self->options;
    bool sweeping = given->random || (given->peer == PEER_FORCED && self->layers.count > 1);
    print_worst(self, given->worst < 0 && sweeping ? USUAL_WORST : given->worst);
    for (int first = 0; first < self->layers.count; first = network_end(self, first))
        print_grid(advice_table(self, first));
}

void show_progress(const session *self, int done, double elapsed) {
    if (!isatty(STDERR_FILENO))
        return;
    (void)fputs("\r\033[K", stderr);
    if (done >= 0)
        (void)fprintf(stderr, "Timing layer %d of %d", done + 1, self->layers.count);
    if (done > 0)
        (void)fprintf(stderr, ", about %.0f s left", elapsed / done * (self->layers.count - done));
}
