/* The charts of bars. */
#include <math.h>
#include <stdlib.h>

#include "output/charts.h"
#include "output/summary.h"
#include "output/svg.h"
#include "output/words.h"

enum { MOST_GROUPS = 60 };
static const double BAR = 15, GROUP_GAP = 9, PEER_OPACITY = 0.3;

typedef enum { SECONDS, RATIO, GIGAFLOPS } quantity;

typedef struct {
    double value, peer; /* the peer's is drawn behind ours, and is 0 where there is none */
    text label;
} bar;

typedef struct {
    const session *session;
    quantity shown;
    grouping by;
    double width;
    total_list *totals; /* of each variant */
    int groups[MOST_GROUPS], group_count;
    double left, right, largest;
} chart;

static bar measure_bar(const chart *self, const total *of) {
    if (!of->layers)
        return (bar){.label = text_of("did not run")};
    if (self->shown == RATIO)
        return (bar){of->ratio, 0, format_ratio(of->ratio)};
    if (self->shown == GIGAFLOPS)
        return (bar){of->flops / 1e9, 0, format_giga(of->flops)};
    bar made = {of->seconds, 0, format_seconds(of->seconds)};
    if (of->compared == of->layers) {
        made.peer = of->peer_seconds;
        append(&made.label, " against %s, %s", format_seconds(made.peer).chars,
               format_ratio(of->summed_ratio).chars);
    }
    if (of->left_out)
        append(&made.label, " (%d of %d layers)", of->layers, of->layers + of->left_out);
    return made;
}

/* Where the colours repeat, a bar names its variant. */
static bar bar_of(const chart *self, int group, int variant_index) {
    bar made = measure_bar(self, &self->totals[variant_index].items[group]);
    if (self->session->variants.count > SERIES_COLORS)
        made.label =
            text_of("%s: %s", session_label(self->session, variant_index).chars, made.label.chars);
    return made;
}

static text group_name(const chart *self, int group) {
    double room = self->width / 3;
    if (self->by != BY_LAYER)
        return shortened(network_title(self->totals->items[group].name).chars, room);
    const layer *of = &self->session->layers.items[group];
    text name = layer_label(self->session, of, room);
    if (self->shown == SECONDS && of->count > 1)
        append(&name, " \xC3\x97%" PRId64, of->count);
    return name;
}

static double longest_time(const chart *self, int group) {
    double longest = 0;
    for (int v = 0; v < self->session->variants.count; v++)
        longest = fmax(longest, self->totals[v].items[group].seconds);
    return longest;
}

/* Of too many groups, it keeps those that take the longest, in their order. */
static void choose_groups(chart *self) {
    for (int g = 0; g < self->totals->count; g++) {
        if (self->group_count == MOST_GROUPS) {
            int least = 0;
            for (int i = 1; i < MOST_GROUPS; i++)
                if (longest_time(self, self->groups[i]) < longest_time(self, self->groups[least]))
                    least = i;
            if (longest_time(self, g) <= longest_time(self, self->groups[least]))
                continue;
            for (self->group_count--; least < self->group_count; least++)
                self->groups[least] = self->groups[least + 1];
        }
        self->groups[self->group_count++] = g;
    }
}

/* Leaves room for the widest name on the left, and for the widest figure on the right. */
static void set_scale(chart *self) {
    self->largest = self->shown == RATIO ? 1 : 1e-9;
    self->right = self->width;
    for (int i = 0; i < self->group_count; i++) {
        text name = group_name(self, self->groups[i]);
        self->left = fmax(self->left, SVG_MARGIN + 8 + drawn_width(name.chars));
        for (int v = 0; v < self->session->variants.count; v++) {
            bar own = bar_of(self, self->groups[i], v);
            self->largest = fmax(self->largest, fmax(own.value, own.peer));
            self->right =
                fmin(self->right, self->width - SVG_MARGIN - drawn_width(own.label.chars));
        }
    }
}

static double x_of(const chart *self, double value) {
    return self->left + (self->right - self->left) * value / self->largest;
}

static double draw_legend(FILE *out, const chart *self) {
    legend entries = variant_legend(out, self->session, self->width);
    if (self->shown == SECONDS && has_ratios(self->session))
        add_to_legend(out, &entries, "#59636e", PEER_OPACITY,
                      text_of("pale bars: %s", self->session->peer_title.chars).chars);
    return entries.bottom;
}

/* 1, 2 or 5 times a power of ten, for at most eight steps. */
static double tick_step(double largest) {
    double step = pow(10, floor(log10(largest / 8)));
    double steps = largest / step;
    return step * (steps > 40 ? 10 : steps > 16 ? 5 : 2);
}

static text tick_label(const chart *self, double value) {
    if (self->shown != SECONDS)
        return text_of("%g%s", value, self->shown == RATIO ? "x" : "");
    int unit = (self->largest < 1) + (self->largest < 1e-3) + (self->largest < 1e-6);
    return text_of("%g %s", value * pow(1e3, unit), (const char *[]){"s", "ms", "us", "ns"}[unit]);
}

static void draw_axis(FILE *out, const chart *self, double top, double bottom) {
    double step = tick_step(self->largest);
    for (int tick = 0; tick * step <= self->largest; tick++) {
        double x = x_of(self, tick * step);
        draw_line(out, x, top, x, bottom, "stroke=\"#e4e7eb\"");
        draw_text(out, x, bottom + 15, "text-anchor=\"middle\" fill=\"#59636e\"",
                  tick_label(self, tick * step).chars);
    }
    if (self->shown == RATIO)
        draw_line(out, x_of(self, 1), top, x_of(self, 1), bottom,
                  "stroke=\"#59636e\" stroke-dasharray=\"4 3\"");
}

static void draw_group(FILE *out, const chart *self, int group, double y) {
    int variants = self->session->variants.count;
    draw_text(out, self->left - 8, y + BAR * variants / 2 + 4, "text-anchor=\"end\"",
              group_name(self, group).chars);
    for (int v = 0; v < variants; v++) {
        bar own = bar_of(self, group, v);
        double top = y + v * BAR;
        double inset = own.peer > 0 ? 3 : 0;
        if (own.peer > 0)
            draw_box(out, self->left, top, x_of(self, own.peer) - self->left, BAR - 1,
                     series_color(v), PEER_OPACITY);
        draw_box(out, self->left, top + inset, x_of(self, own.value) - self->left,
                 BAR - 1 - 2 * inset, series_color(v), 1);
        draw_text(out, x_of(self, fmax(own.value, own.peer)) + 4, top + 11,
                  "font-size=\"11\" stroke=\"#fff\" stroke-width=\"3\" paint-order=\"stroke\"",
                  own.label.chars);
    }
}

static void draw_chart(FILE *out, chart self, const char *title, text subtitle) {
    int variants = self.session->variants.count;
    self.totals = allocate((size_t)variants, sizeof(total_list));
    for (int v = 0; v < variants; v++)
        self.totals[v] = summarize(self.session, v, self.by);
    choose_groups(&self);
    set_scale(&self);
    if (self.group_count < self.totals->count)
        append(&subtitle, "; the %d of %d that take the longest", self.group_count,
               self.totals->count);
    double top = draw_legend(NULL, &self) + 4;
    double pitch = BAR * variants + GROUP_GAP;
    double bottom = top + pitch * self.group_count;
    open_svg(out, self.width, bottom + 28, title, subtitle.chars);
    draw_legend(out, &self);
    draw_axis(out, &self, top, bottom);
    for (int i = 0; i < self.group_count; i++)
        draw_group(out, &self, self.groups[i], top + GROUP_GAP / 2 + pitch * i);
    (void)fputs("</svg>\n", out);
    for (int v = 0; v < variants; v++)
        free(self.totals[v].items);
    free(self.totals);
}

void draw_times(FILE *out, const session *self) {
    bool by_layer = self->layers.count <= FEW_LAYERS || is_one_network(self);
    draw_chart(out, (chart){self, SECONDS, by_layer ? BY_LAYER : BY_NETWORK, PAGE_WIDTH},
               by_layer ? "Time by layer" : "Time by network",
               text_of("Best runs, each layer as often as it occurs; shorter is faster"));
}

void draw_speeds(FILE *out, const session *self, double width) {
    bool peer = has_ratios(self);
    grouping by = self->layers.count > FEW_LAYERS ? BY_CLASS : BY_LAYER;
    text subtitle = describe_conditions(self);
    if (by == BY_CLASS)
        append(&subtitle, "; geometric means over %d layers", self->layers.count);
    draw_chart(out, (chart){self, peer ? RATIO : GIGAFLOPS, by, width},
               peer ? text_of("Speed of patchkern over %s", self->peer_title.chars).chars
                    : "GFLOP/s",
               subtitle);
}
