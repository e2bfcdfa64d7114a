/* The roofline chart. */
#include <math.h>
#include <stdlib.h>

#include "output/charts.h"
#include "output/labels.h"
#include "output/svg.h"
#include "output/words.h"
#include "timing/machine.h"

static const double LEFT = 64, RIGHT = PAGE_WIDTH - 24, PLOT_HEIGHT = 500, DOT = 4;

/* Both axes are logarithmic: FLOP per byte, and GFLOP/s. */
typedef struct {
    double least_x, most_x, least_y, most_y;
    double top;
    label_map *taken;
} plot;

static double x_of(const plot *self, double value) {
    return LEFT + (RIGHT - LEFT) * log(value / self->least_x) / log(self->most_x / self->least_x);
}

static double y_of(const plot *self, double value) {
    return self->top + PLOT_HEIGHT * log(self->most_y / value) / log(self->most_y / self->least_y);
}

/* Over the bytes that any algorithm must move. */
static double intensity(const result *of) {
    const layer *own = of->layer;
    return layer_flops(own) / (double)pk_type_size(of->how->type) /
           (input_elements(own) + output_elements(own) + weight_elements(own));
}

static plot frame(const session *self, double peak) {
    plot made = {2, 32, peak / 4, peak};
    for (int i = 0; i < self->layers.count * self->variants.count; i++) {
        const result *of = &self->results[i];
        if (of->ours.verdict != VERIFIED)
            continue;
        made = (plot){fmin(made.least_x, intensity(of)), fmax(made.most_x, intensity(of)),
                      fmin(made.least_y, result_flops(of) / 1e9),
                      fmax(made.most_y, result_flops(of) / 1e9)};
    }
    return (plot){made.least_x / 1.5, made.most_x * 1.5, made.least_y / 1.3, made.most_y * 1.3};
}

static void draw_axes(FILE *out, const plot *self) {
    double bottom = self->top + PLOT_HEIGHT;
    for (int i = 0; i < 36; i++) {
        double tick = (const double[]){1, 2, 5}[i % 3] * pow(10, floor(i / 3.0) - 4);
        text label = text_of("%g", tick);
        if (tick > self->least_x && tick < self->most_x) {
            draw_line(out, x_of(self, tick), self->top, x_of(self, tick), bottom,
                      "stroke=\"#e4e7eb\"");
            draw_text(out, x_of(self, tick), bottom + 15, "text-anchor=\"middle\" fill=\"#59636e\"",
                      label.chars);
        }
        if (tick > self->least_y && tick < self->most_y) {
            draw_line(out, LEFT, y_of(self, tick), RIGHT, y_of(self, tick), "stroke=\"#e4e7eb\"");
            draw_text(out, LEFT - 6, y_of(self, tick) + 4, "text-anchor=\"end\" fill=\"#59636e\"",
                      label.chars);
        }
    }
    draw_text(out, (LEFT + RIGHT) / 2, bottom + 34, "text-anchor=\"middle\"",
              "FLOP per byte of input, output and weights");
    draw_text(out, -self->top - PLOT_HEIGHT / 2, 22,
              "text-anchor=\"middle\" transform=\"rotate(-90)\"", "GFLOP/s");
}

static void draw_roof(FILE *out, const plot *self, point from, point to) {
    draw_line(out, from.x, from.y, to.x, to.y, "stroke=\"#59636e\" stroke-width=\"1.5\"");
    reserve_drawing(self->taken, from, to, 1);
}

/* Writes just above a line that leaves `from` at an angle. */
static void name_roof(FILE *out, const plot *self, point from, double angle, text name) {
    text turn = text_of("fill=\"#59636e\" transform=\"rotate(%.1f %.1f %.1f)\"", angle * 180 / M_PI,
                        from.x, from.y);
    draw_text(out, from.x + 10, from.y - 5, turn.chars, name.chars);
    point start = {from.x + 10 * cos(angle) + 9 * sin(angle),
                   from.y + 10 * sin(angle) - 9 * cos(angle)};
    double length = drawn_width(name.chars);
    reserve_text(self->taken, start,
                 (point){start.x + length * cos(angle), start.y + length * sin(angle)}, 7);
}

/* The slope of one bandwidth, in GB/s, up to the peak. */
static void draw_slope(FILE *out, const plot *self, double peak, double bandwidth,
                       const char *name) {
    double start = fmax(self->least_x, self->least_y / bandwidth);
    double ridge = fmin(self->most_x, peak / bandwidth);
    if (ridge <= start)
        return;
    point from = {x_of(self, start), y_of(self, start * bandwidth)};
    point to = {x_of(self, ridge), y_of(self, ridge * bandwidth)};
    draw_roof(out, self, from, to);
    text label = text_of("%s, %.0f GB/s", name, bandwidth);
    if (hypot(to.x - from.x, to.y - from.y) > drawn_width(label.chars) + 20)
        name_roof(out, self, from, atan2(to.y - from.y, to.x - from.x), label);
}

static point point_of(const plot *self, const result *of) {
    return (point){x_of(self, intensity(of)), y_of(self, result_flops(of) / 1e9)};
}

/* Joins the points of a layer, so that one label serves them all. */
static void join_points(FILE *out, const plot *self, const session *of, int layer_index) {
    const result *last = NULL;
    for (int v = 0; v < of->variants.count; v++) {
        const result *row = result_at(of, layer_index, v);
        if (row->ours.verdict != VERIFIED)
            continue;
        if (last) {
            point from = point_of(self, last);
            point to = point_of(self, row);
            draw_line(out, from.x, from.y, to.x, to.y, "stroke=\"#c4cbd3\" stroke-width=\"2\"");
            reserve_drawing(self->taken, from, to, 1);
        }
        last = row;
    }
}

static void draw_points(FILE *out, const plot *self, const session *of) {
    for (int i = 0; i < of->layers.count * of->variants.count; i++) {
        const result *row = &of->results[i];
        if (row->ours.verdict != VERIFIED)
            continue;
        point at = point_of(self, row);
        reserve_drawing(self->taken, at, at, DOT);
        (void)fprintf(out,
                      "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"%g\" fill=\"%s\" opacity=\".8\"><title>",
                      at.x, at.y, DOT, series_color(i % of->variants.count));
        put_escaped(out, text_of("row %d, %s, %s: %s GFLOP/s", row->layer->row,
                                 layer_title(row->layer).chars,
                                 choice_label(&row->ours.chosen, row->layer->rank).chars,
                                 format_giga(result_flops(row)).chars)
                             .chars);
        (void)fputs("</title></circle>\n", out);
    }
}

static text label_of(const session *of, const result *row, bool brief) {
    if (of->layers.count > 1)
        return brief ? text_of("%d", row->layer->row) : layer_label(of, row->layer, 240);
    text label = session_label(of, (int)(row->how - of->variants.items));
    if (!brief)
        append(&label, ", %s", choice_label(&row->ours.chosen, row->layer->rank).chars);
    return label;
}

/* Labels one of `count` results, as near to its point as there is room. Returns false if there is
 * a point, but no room. */
static bool label_one_of(FILE *out, const plot *self, const session *of, const result *first,
                         int count, bool brief) {
    static const double distances[] = {DOT + 2, 14, 22, 32, 44, 58};
    bool has_point = false;
    for (int d = 0; d < COUNT_OF(distances); d++)
        for (const result *row = first; row < first + count; row++) {
            if (row->ours.verdict != VERIFIED)
                continue;
            has_point = true;
            if (place_label(out, self->taken, point_of(self, row), distances[d],
                            label_of(of, row, brief).chars))
                return true;
        }
    return !has_point;
}

/* Each layer gets a label, or each variant of a lone layer. */
static void label_points(FILE *out, const plot *self, const session *of) {
    enum { MOST_TRIED = 500 };
    int together = of->layers.count == 1 ? 1 : of->variants.count;
    int labels = of->layers.count * of->variants.count / together;
    int missing = 0;
    for (int i = 0; i < labels; i++) {
        const result *first = &of->results[i * together];
        bool placed = labels <= FEW_LAYERS && label_one_of(out, self, of, first, together, false);
        missing +=
            !placed && (i >= MOST_TRIED || !label_one_of(out, self, of, first, together, true));
    }
    if (missing)
        draw_text(
            out, RIGHT, self->top + PLOT_HEIGHT + 34, "text-anchor=\"end\" fill=\"#59636e\"",
            text_of("%d of %d labels have no room; hover over a point", missing, labels).chars);
}

static void draw_roofs(FILE *out, const plot *self, const variant *strongest, double peak) {
    double widest = 0;
    for (memory_level level = 0; level < MEMORY_LEVELS; level++) {
        double bandwidth = copy_bandwidth(level, strongest->threads) / 1e9;
        draw_slope(out, self, peak, bandwidth, memory_level_names[level]);
        widest = fmax(widest, bandwidth);
    }
    double y = y_of(self, peak);
    double ridge = fmin(RIGHT, x_of(self, fmax(self->least_x, peak / widest)));
    draw_roof(out, self, (point){ridge, y}, (point){RIGHT, y});
    name_roof(out, self, (point){LEFT, y}, 0,
              text_of("float32 FMA peak, %.0f GFLOP/s (%s, %d thread%s)", peak, strongest->isa,
                      strongest->threads, strongest->threads == 1 ? "" : "s"));
}

void draw_roofline(FILE *out, const session *self) {
    const variant *strongest = self->variants.items;
    for (const variant *how = strongest; how < self->variants.items + self->variants.count; how++)
        if (peak_flops(how->isa, how->threads) > peak_flops(strongest->isa, strongest->threads))
            strongest = how;
    double peak = peak_flops(strongest->isa, strongest->threads) / 1e9;
    plot area = frame(self, peak);
    area.top = variant_legend(NULL, self, PAGE_WIDTH).bottom + 4;
    area.taken = new_label_map((point){LEFT, area.top}, (point){RIGHT, area.top + PLOT_HEIGHT});
    text subtitle = text_of("%sFLOPs are counted as in a direct convolution, so Winograd, the FFT "
                            "and 8-bit layers can pass the peak.",
                            self->layers.count > FEW_LAYERS ? "A number is a layer's row. " : "");
    open_svg(out, PAGE_WIDTH, area.top + PLOT_HEIGHT + 46, "Roofline", subtitle.chars);
    variant_legend(out, self, PAGE_WIDTH);
    draw_axes(out, &area);
    draw_roofs(out, &area, strongest, peak);
    for (int l = 0; l < self->layers.count; l++)
        join_points(out, &area, self, l);
    draw_points(out, &area, self);
    label_points(out, &area, self);
    (void)fputs("</svg>\n", out);
    free(area.taken);
}
