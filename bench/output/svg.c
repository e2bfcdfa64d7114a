#include "output/svg.h"

#include <ctype.h>
#include <string.h>

#include "output/words.h"

static const double LEGEND_LINE = 20;

void put_escaped(FILE *out, const char *words) {
    text shown = printable(words);
    for (const char *c = shown.chars; *c; c++)
        if (*c == '<' || *c == '>' || *c == '&' || *c == '"' || *c == '\'')
            (void)fprintf(out, "&#%d;", *c);
        else
            (void)fputc(*c, out);
}

/* The first byte of a character stands for all of it. */
static double byte_width(unsigned char byte) {
    if (byte >= 0x80)
        return byte < 0xC0 ? 0 : byte < 0xE0 ? 10 : 16;
    if (strchr(" .,:;!|/'()ijlft", byte))
        return 4;
    return strchr("@%MWmw", byte) ? 12 : isupper(byte) || byte == '&' ? 9.5 : 7;
}

double drawn_width(const char *words) {
    double width = 0;
    for (; *words; words++)
        width += byte_width((unsigned char)*words);
    return width;
}

text shortened(const char *name, double room) {
    static const char dots[] = "\xE2\x80\xA6";
    if (drawn_width(name) <= room)
        return printable(name);
    double half = (room - drawn_width(dots)) / 2;
    int head = 0;
    for (double used = 0; name[head] && (used += byte_width((unsigned char)name[head])) <= half;)
        head++;
    const char *tail = name + strlen(name);
    for (double used = 0; tail > name && (used += byte_width((unsigned char)tail[-1])) <= half;)
        tail--;
    while ((*tail & 0xC0) == 0x80)
        tail++;
    return printable(text_of("%.*s%s%s", head, name, dots, tail).chars);
}

text layer_label(const session *self, const layer *of, double room) {
    enum { LEAST_NAME = 60 };
    text label = self->layers.count > 1 ? text_of("#%d ", of->row) : (text){0};
    text geometry = shortened(layer_geometry(of).chars, room - LEAST_NAME);
    if (of->name[0])
        append(&label, "%s: ", shortened(of->name, room - drawn_width(geometry.chars)).chars);
    append(&label, "%s", geometry.chars);
    return label;
}

void open_svg(FILE *out, double width, double height, const char *title, const char *subtitle) {
    (void)fprintf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %.0f %.0f\" width=\"%.0f\" "
        "height=\"%.0f\" role=\"img\" font-family=\"Helvetica, Arial, sans-serif\" "
        "font-size=\"12\" fill=\"#1f2328\" aria-label=\"",
        width, height, width, height);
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

void draw_box(FILE *out, double x, double y, double width, double height, const char *color,
              double opacity) {
    (void)fprintf(out,
                  "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"%s\" "
                  "opacity=\"%g\"/>\n",
                  x, y, width, height, color, opacity);
}

/* Okabe and Ito's colours, which stay apart for colour-blind readers. */
const char *series_color(int index) {
    static const char *const colors[SERIES_COLORS] = {"#0072b2", "#e69f00", "#009e73", "#cc79a7",
                                                      "#d55e00", "#56b4e9", "#444444"};
    return colors[index % SERIES_COLORS];
}

void add_to_legend(FILE *out, legend *self, const char *color, double opacity, const char *name) {
    double width = 32 + drawn_width(name);
    if (self->x + width > self->width)
        *self = (legend){self->width, SVG_MARGIN, self->bottom + LEGEND_LINE};
    if (out) {
        draw_box(out, self->x, self->bottom - 18, 12, 12, color, opacity);
        draw_text(out, self->x + 17, self->bottom - 8, "", name);
    }
    self->x += width;
}

legend variant_legend(FILE *out, const session *self, double width) {
    legend entries = {width, SVG_MARGIN, SVG_TITLES + LEGEND_LINE};
    for (int v = 0; v < self->variants.count; v++)
        add_to_legend(out, &entries, series_color(v), 1, session_label(self, v).chars);
    return entries;
}
