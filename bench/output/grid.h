/* A small table of text, for the terminal and the report alike. The first row is its header. */
#ifndef BENCH_GRID_H
#define BENCH_GRID_H

#include "support.h"

typedef struct {
    text caption;
    int columns;
    int labels; /* columns on the left that hold words and not figures */
    int count;
    char **cells;
} grid;

/* The titles are separated by tabs. */
grid new_grid(const char *caption, int labels, const char *titles);
void add_cell(grid *self, text cell);
void destroy_grid(grid *self);

/* Removes each column after the first that holds only "" and "-" under its title. */
void drop_empty_columns(grid *self);

/* Prints it without its empty columns, unless it has only a header, and destroys it. */
void print_grid(grid self);

#endif
