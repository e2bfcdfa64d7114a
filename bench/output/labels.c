#include "output/labels.h"

#include <math.h>

#include "output/svg.h"
#include "support.h"

typedef enum { EMPTY, DRAWING, TEXT } content;

enum { SIDES = 16 };
static const double HALF_HEIGHT = 6, TEXT_MARGIN = 2;
static const double NEAR = 8; /* a label that is farther from its point gets a line to it */

struct label_map {
    point origin;
    int width, height;
    unsigned char pixels[];
};

label_map *new_label_map(point top_left, point bottom_right) {
    int width = (int)(bottom_right.x - top_left.x);
    int height = (int)(bottom_right.y - top_left.y);
    label_map *self = allocate(sizeof *self + (size_t)width * (size_t)height, 1);
    *self = (label_map){top_left, width, height};
    return self;
}

/* Raises each pixel under a square brush, moved along a segment, to `paint`. Returns the most that
 * any held before; what is outside the map counts as text. */
static content sweep(label_map *self, point from, point to, double radius, content paint) {
    content most = EMPTY;
    int steps = 1 + (int)(hypot(to.x - from.x, to.y - from.y) / radius);
    int side = (int)(2 * radius);
    for (int step = 0; step <= steps; step++) {
        int left = (int)lround(from.x + (to.x - from.x) * step / steps - radius - self->origin.x);
        int top = (int)lround(from.y + (to.y - from.y) * step / steps - radius - self->origin.y);
        for (int i = 0; i < side * side; i++) {
            int x = left + i % side;
            int y = top + i / side;
            unsigned char outside = TEXT;
            bool inside = x >= 0 && x < self->width && y >= 0 && y < self->height;
            unsigned char *pixel = inside ? &self->pixels[y * self->width + x] : &outside;
            most = *pixel > most ? *pixel : most;
            *pixel = *pixel > paint ? *pixel : (unsigned char)paint;
        }
    }
    return most;
}

void reserve_drawing(label_map *self, point from, point to, double radius) {
    sweep(self, from, to, radius, DRAWING);
}

void reserve_text(label_map *self, point from, point to, double radius) {
    sweep(self, from, to, radius, TEXT);
}

/* `toward` has length 1. */
static bool try_side(FILE *out, label_map *self, point at, point toward, double distance,
                     const char *words) {
    double half_width = drawn_width(words) / 2 + TEXT_MARGIN;
    point edge = {at.x + distance * toward.x, at.y + distance * toward.y};
    double longest = fmax(fabs(toward.x), fabs(toward.y));
    point center = {edge.x + half_width * toward.x / longest,
                    edge.y + HALF_HEIGHT * toward.y / longest};
    double reach = fmax(0, half_width - HALF_HEIGHT);
    point left = {center.x - reach, center.y};
    point right = {center.x + reach, center.y};
    if (sweep(self, left, right, HALF_HEIGHT, EMPTY) != EMPTY ||
        sweep(self, at, edge, 1, EMPTY) == TEXT)
        return false;
    reserve_text(self, left, right, HALF_HEIGHT + 1);
    if (distance > NEAR) {
        reserve_drawing(self, at, edge, 1);
        draw_line(out, at.x, at.y, edge.x, edge.y, "stroke=\"#59636e\" stroke-width=\".6\"");
    }
    /* The width is an estimate, so the end that is nearer the point is the one to fix. */
    int side = (int)(toward.x / longest);
    draw_text(out, center.x - side * (half_width - TEXT_MARGIN), center.y + 4,
              text_of("class=\"label\" font-size=\"11\" text-anchor=\"%s\"",
                      (const char *[]){"end", "middle", "start"}[side + 1])
                  .chars,
              words);
    return true;
}

bool place_label(FILE *out, label_map *self, point at, double distance, const char *words) {
    /* The four straight sides come first, from the top. */
    static const int order[SIDES] = {12, 0, 8, 4, 14, 10, 2, 6, 13, 11, 15, 9, 1, 7, 3, 5};
    for (int i = 0; i < SIDES; i++) {
        double angle = 2 * M_PI * order[i] / SIDES;
        if (try_side(out, self, at, (point){cos(angle), sin(angle)}, distance, words))
            return true;
    }
    return false;
}
