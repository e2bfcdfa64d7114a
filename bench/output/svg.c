#include "output/svg.h"

#include "output/words.h"

static const double LETTER_WIDTH = 7, LEGEND_LINE = 20;

void put_escaped(FILE *out, const char *words) {
    text shown = printable(words);
    for (const char *c = shown.chars; *c; c++)
        if (*c == '<' || *c == '>' || *c == '&' || *c == '"' || *c == '\'')
            (void)fprintf(out, "&#%d;", *c);
        else
            (void)fputc(*c, out);
}

void open_svg(FILE *out, double height, const char *title, const char *subtitle) {
    (void)fprintf(out,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %.0f\" width=\"%d\" "
                  "height=\"%.0f\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" "
                  "font-size=\"12\" fill=\"#1f2328\" aria-label=\"",
                  SVG_WIDTH, height, SVG_WIDTH, height);
    put_escaped(out, title);
    (void)fputs("\">\n<rect width=\"100%\" height=\"100%\" rx=\"6\" fill=\"#fff\"/>\n", out);
    draw_text(out, SVG_MARGIN, 28, "font-size=\"16\" font-weight=\"bold\"", title);
    draw_text(out, SVG_MARGIN, 47, "fill=\"#59636e\"", subtitle);
}

void draw_text(FILE *out, double x, double y, const char *attributes, const char *words) {
    (void)fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" %s>", x, y, attributes);
    put_escaped(out, words);
    (void)fputs("</text>\n", out);
}

void draw_line(FILE *out, double x1, double y1, double x2, double y2, const char *attributes) {
    (void)fprintf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" %s/>\n", x1, y1, x2,
                  y2, attributes);
}

/* Okabe and Ito's colours, which stay apart for colour-blind readers. */
const char *series_color(int index) {
    static const char *const colors[] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                         "#d55e00", "#56b4e9", "#444444"};
    return colors[index % COUNT_OF(colors)];
}

void add_to_legend(FILE *out, legend *self, const char *color, double opacity, const char *name) {
    double width = 32 + LETTER_WIDTH * text_width(name);
    if (self->bottom == 0 || self->x + width > SVG_WIDTH)
        *self = (legend){SVG_MARGIN, (self->bottom ? self->bottom : SVG_TITLES) + LEGEND_LINE};
    if (out) {
        (void)fprintf(out,
                      "<rect x=\"%.0f\" y=\"%.0f\" width=\"12\" height=\"12\" fill=\"%s\" "
                      "opacity=\"%g\"/>\n",
                      self->x, self->bottom - 18, color, opacity);
        draw_text(out, self->x + 17, self->bottom - 8, "", name);
    }
    self->x += width;
}
