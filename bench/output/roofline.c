/* The roofline chart. */
#include <math.h>

#include "output/charts.h"
#include "output/svg.h"
#include "output/words.h"
#include "timing/machine.h"

static const double LEFT = 64, RIGHT = SVG_WIDTH - 24, PLOT_HEIGHT = 380;

/* Both axes are logarithmic: FLOP per byte, and GFLOP/s. */
typedef struct {
    double least_x, most_x, least_y, most_y;
    double top;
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
    plot made = {0.5, 64, peak / 16, peak};
    for (int i = 0; i < self->layers.count * self->variants.count; i++) {
        const result *of = &self->results[i];
        if (of->ours.verdict != VERIFIED)
            continue;
        made = (plot){fmin(made.least_x, intensity(of)), fmax(made.most_x, intensity(of)),
                      fmin(made.least_y, result_flops(of) / 1e9),
                      fmax(made.most_y, result_flops(of) / 1e9)};
    }
    return (plot){made.least_x / 1.5, made.most_x * 1.5, made.least_y / 1.5, made.most_y * 1.5};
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

/* The slope of one bandwidth, in GB/s, up to the peak. */
static void draw_slope(FILE *out, const plot *self, double peak, double bandwidth,
                       const char *name) {
    double start = fmax(self->least_x, self->least_y / bandwidth);
    double ridge = fmin(self->most_x, peak / bandwidth);
    if (ridge <= start)
        return;
    double x = x_of(self, start);
    double y = y_of(self, start * bandwidth);
    double end_x = x_of(self, ridge);
    double end_y = y_of(self, ridge * bandwidth);
    draw_line(out, x, y, end_x, end_y, "stroke=\"#59636e\" stroke-width=\"1.5\"");
    text turn = text_of("fill=\"#59636e\" transform=\"rotate(%.1f %.1f %.1f)\"",
                        atan2(end_y - y, end_x - x) * 180 / M_PI, x, y);
    draw_text(out, x + 10, y - 4, turn.chars, text_of("%s, %.0f GB/s", name, bandwidth).chars);
}

static void draw_points(FILE *out, const plot *self, const session *of) {
    for (int i = 0; i < of->layers.count * of->variants.count; i++) {
        const result *row = &of->results[i];
        if (row->ours.verdict != VERIFIED)
            continue;
        (void)fprintf(out,
                      "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" fill=\"%s\" opacity=\".7\"><title>",
                      x_of(self, intensity(row)), y_of(self, result_flops(row) / 1e9),
                      series_color(i % of->variants.count));
        put_escaped(out, text_of("row %d, %s, %s: %s GFLOP/s", row->layer->row,
                                 layer_title(row->layer).chars,
                                 choice_label(&row->ours.chosen, row->layer->rank).chars,
                                 format_giga(result_flops(row)).chars)
                             .chars);
        (void)fputs("</title></circle>\n", out);
    }
}

static double draw_legend(FILE *out, const session *self) {
    legend entries = {0};
    for (int v = 0; v < self->variants.count; v++)
        add_to_legend(out, &entries, series_color(v), 1, session_label(self, v).chars);
    return entries.bottom;
}

void draw_roofline(FILE *out, const session *self) {
    const variant *strongest = self->variants.items;
    for (const variant *how = strongest; how < self->variants.items + self->variants.count; how++)
        if (peak_flops(how->isa, how->threads) > peak_flops(strongest->isa, strongest->threads))
            strongest = how;
    double peak = peak_flops(strongest->isa, strongest->threads) / 1e9;
    plot area = frame(self, peak);
    area.top = draw_legend(NULL, self) + 4;
    open_svg(out, area.top + PLOT_HEIGHT + 46, "Roofline",
             "Multiplies are counted as the direct algorithm does them, so one that needs fewer "
             "can lie above the peak.");
    draw_legend(out, self);
    draw_axes(out, &area);
    double widest = 0;
    for (memory_level level = 0; level < MEMORY_LEVELS; level++) {
        double bandwidth = copy_bandwidth(level, strongest->threads) / 1e9;
        draw_slope(out, &area, peak, bandwidth, memory_level_names[level]);
        widest = fmax(widest, bandwidth);
    }
    draw_line(out, x_of(&area, fmax(area.least_x, peak / widest)), y_of(&area, peak), RIGHT,
              y_of(&area, peak), "stroke=\"#1f2328\" stroke-width=\"1.5\"");
    draw_points(out, &area, self);
    draw_text(out, LEFT + 4, y_of(&area, peak) - 7, "",
              text_of("float32 FMA peak, %.0f GFLOP/s (%s, %d thread%s)", peak, strongest->isa,
                      strongest->threads, strongest->threads == 1 ? "" : "s")
                  .chars);
    (void)fputs("</svg>\n", out);
}
