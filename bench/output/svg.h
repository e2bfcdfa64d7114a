/* What the charts share. */
#ifndef BENCH_SVG_H
#define BENCH_SVG_H

#include <stdio.h>

#include "session.h"

/* In pixels: a chart in the report, a chart in a file of its own, and the height of the titles. */
enum { PAGE_WIDTH = 1120, FILE_WIDTH = 800, SVG_MARGIN = 16, SVG_TITLES = 62 };

/* Writes a user's text so that it stays text, in SVG or in HTML. */
void put_escaped(FILE *out, const char *words);

/* A generous estimate of the pixels that text takes at the charts' font size. */
double drawn_width(const char *words);

/* Leaves out the middle of a name that is wider than `room`. */
text shortened(const char *name, double room);

/* The row, if there are others, and as much of the name as fits beside the geometry. */
text layer_label(const session *self, const layer *of, double room);

void open_svg(FILE *out, double width, double height, const char *title, const char *subtitle);

/* `attributes` is trusted markup. */
void draw_text(FILE *out, double x, double y, const char *attributes, const char *words);
void draw_line(FILE *out, double x1, double y1, double x2, double y2, const char *attributes);
void draw_box(FILE *out, double x, double y, double width, double height, const char *color,
              double opacity);

/* A fill for a variant. After this many, they repeat. */
enum { SERIES_COLORS = 7 };
const char *series_color(int index);

/* Lays entries out in lines under the titles. With no file it only measures. */
typedef struct {
    double width, x, bottom;
} legend;

legend variant_legend(FILE *out, const session *self, double width);
void add_to_legend(FILE *out, legend *self, const char *color, double opacity, const char *name);

#endif
