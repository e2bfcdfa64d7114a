/* What the charts share. */
#ifndef BENCH_SVG_H
#define BENCH_SVG_H

#include <stdio.h>

enum { SVG_WIDTH = 800, SVG_MARGIN = 16, SVG_TITLES = 62 /* the height of both titles */ };

/* Writes a user's text so that it stays text, in SVG or in HTML. */
void put_escaped(FILE *out, const char *words);

void open_svg(FILE *out, double height, const char *title, const char *subtitle);

/* `attributes` is trusted markup. */
void draw_text(FILE *out, double x, double y, const char *attributes, const char *words);
void draw_line(FILE *out, double x1, double y1, double x2, double y2, const char *attributes);

/* A fill for a variant; a paler one for its peer. */
const char *series_color(int index);

/* Lays entries out in lines under the titles. With no file it only measures. */
typedef struct {
    double x, bottom;
} legend;

void add_to_legend(FILE *out, legend *self, const char *color, double opacity, const char *name);

#endif
