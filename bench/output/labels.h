/* Finds room on a chart for the labels of its points, so that no label covers anything. */
#ifndef BENCH_LABELS_H
#define BENCH_LABELS_H

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    double x, y;
} point;

/* What has been drawn on each pixel of a rectangle. free() releases it. */
typedef struct label_map label_map;

label_map *new_label_map(point top_left, point bottom_right);

/* Each keeps labels off a stroke that reaches `radius` from a segment. The line that leads to a
 * label may cross a drawing, but not text. */
void reserve_drawing(label_map *self, point from, point to, double radius);
void reserve_text(label_map *self, point from, point to, double radius);

/* Draws the words at about `distance` from the point, on a side that has room; or returns false. */
bool place_label(FILE *out, label_map *self, point at, double distance, const char *words);

#endif
