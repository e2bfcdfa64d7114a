/* The chart of bars. */
#include <math.h>
#include <stdlib.h>

#include "output/charts.h"
#include "output/summary.h"
#include "output/svg.h"
#include "output/words.h"

enum { FEW_LAYERS = 8, LONGEST_NAME = 36 };
static const double BAR = 14, GROUP_GAP = 10, RIGHT = SVG_WIDTH - 60, PEER_OPACITY = 0.35;

typedef struct {
    const session *session;
    bool ratios;     /* or else GFLOP/s */
    int per_variant; /* bars: ours, and perhaps the peer's */
    int groups, series;
    text *names;
    double *values; /* by group, and then by series */
} chart;

bool has_ratios(const session *self) {
    for (int i = 0; i < self->layers.count * self->variants.count; i++)
        if (result_ratio(&self->results[i]) > 0)
            return true;
    return false;
}

static grouping grouping_of(const session *self) {
    return self->layers.count > FEW_LAYERS ? BY_CLASS : BY_LAYER;
}

/* Cuts a long name short, between characters. */
static text shortened(text name) {
    size_t bytes = sizeof name.chars - 1;
    if (text_width(name.chars) <= LONGEST_NAME)
        return name;
    while (text_width(name.chars) >= LONGEST_NAME) {
        while ((name.chars[bytes] & 0xC0) == 0x80)
            bytes--;
        name.chars[bytes--] = '\0';
    }
    append(&name, "\xE2\x80\xA6");
    return name;
}

static void add_variant(chart *self, int variant_index) {
    grouping by = grouping_of(self->session);
    total_list totals = summarize(self->session, variant_index, by);
    if (!self->values) {
        self->groups = totals.count;
        self->names = allocate((size_t)totals.count, sizeof(text));
        self->values = allocate((size_t)totals.count * (size_t)self->series, sizeof(double));
    }
    for (int g = 0; g < totals.count; g++) {
        const total *of = &totals.items[g];
        double *values = &self->values[g * self->series + variant_index * self->per_variant];
        self->names[g] = shortened(by == BY_CLASS ? text_of("%s", of->name)
                                                  : layer_title(&self->session->layers.items[g]));
        values[0] = self->ratios ? of->ratio : of->flops / 1e9;
        if (self->per_variant == 2)
            values[1] = of->peer_flops / 1e9;
    }
    free(totals.items);
}

static double draw_legend(FILE *out, const chart *self) {
    legend entries = {0};
    for (int s = 0; s < self->series; s++) {
        int v = s / self->per_variant;
        bool peer = s % self->per_variant;
        text name = text_of("%s%s", peer ? "peer for " : "", session_label(self->session, v).chars);
        add_to_legend(out, &entries, series_color(v), peer ? PEER_OPACITY : 1, name.chars);
    }
    return entries.bottom;
}

/* 1, 2 or 5 times a power of ten, for at most eight steps. */
static double tick_step(double largest) {
    double step = pow(10, floor(log10(largest / 8)));
    double steps = largest / step;
    return step * (steps > 40 ? 10 : steps > 16 ? 5 : 2);
}

static void draw_axis(FILE *out, const chart *self, double left, double largest, double top,
                      double bottom) {
    double step = tick_step(largest);
    for (int tick = 0; tick * step <= largest; tick++) {
        double x = left + (RIGHT - left) * tick * step / largest;
        draw_line(out, x, top, x, bottom, "stroke=\"#e4e7eb\"");
        draw_text(out, x, bottom + 15, "text-anchor=\"middle\" fill=\"#59636e\"",
                  text_of("%g%s", tick * step, self->ratios ? "x" : "").chars);
    }
    double level = left + (RIGHT - left) / largest;
    if (self->ratios)
        draw_line(out, level, top, level, bottom, "stroke=\"#59636e\" stroke-dasharray=\"4 3\"");
}

static void draw_group(FILE *out, const chart *self, int group, double left, double scale,
                       double y) {
    draw_text(out, left - 8, y + BAR * self->series / 2 + 4, "text-anchor=\"end\"",
              self->names[group].chars);
    for (int s = 0; s < self->series; s++) {
        double value = self->values[group * self->series + s];
        (void)fprintf(out,
                      "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.0f\" fill=\"%s\" "
                      "opacity=\"%g\"/>\n",
                      left, y + s * BAR, value * scale, BAR - 2,
                      series_color(s / self->per_variant),
                      s % self->per_variant ? PEER_OPACITY : 1);
        draw_text(out, left + value * scale + 4, y + s * BAR + 10,
                  "font-size=\"11\" stroke=\"#fff\" stroke-width=\"3\" paint-order=\"stroke\"",
                  self->ratios ? format_ratio(value).chars : format_giga(value * 1e9).chars);
    }
}

static void draw_chart(FILE *out, chart self, const char *title) {
    const session *of = self.session;
    self.series = of->variants.count * self.per_variant;
    for (int v = 0; v < of->variants.count; v++)
        add_variant(&self, v);
    double largest = self.ratios ? 1 : 1e-3;
    double left = 0;
    for (int i = 0; i < self.groups * self.series; i++) {
        largest = fmax(largest, self.values[i]);
        left = fmax(left, SVG_MARGIN + 8 + 7.0 * text_width(self.names[i / self.series].chars));
    }
    double top = draw_legend(NULL, &self) + 4;
    double pitch = BAR * self.series + GROUP_GAP;
    double bottom = top + pitch * self.groups;
    text subtitle = describe_conditions(of);
    if (grouping_of(of) == BY_CLASS)
        append(&subtitle, "; geometric means over %d layers", of->layers.count);
    open_svg(out, bottom + 28, title, subtitle.chars);
    draw_legend(out, &self);
    draw_axis(out, &self, left, largest, top, bottom);
    for (int g = 0; g < self.groups; g++)
        draw_group(out, &self, g, left, (RIGHT - left) / largest, top + GROUP_GAP / 2 + pitch * g);
    (void)fputs("</svg>\n", out);
    free(self.names);
    free(self.values);
}

void draw_ratios(FILE *out, const session *self) {
    draw_chart(out, (chart){self, true, 1},
               text_of("Speed of patchkern over %s", self->peer_title.chars).chars);
}

void draw_speeds(FILE *out, const session *self) {
    bool peer = has_ratios(self);
    draw_chart(
        out, (chart){self, false, 1 + peer},
        text_of("GFLOP/s%s%s", peer ? ", beside " : "", peer ? self->peer_title.chars : "").chars);
}
