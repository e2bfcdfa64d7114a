#include "output/grid.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "output/words.h"

grid new_grid(const char *caption, int labels, const char *titles) {
    grid self = {text_of("%s", caption), .labels = labels};
    while (*titles) {
        int length = (int)strcspn(titles, "\t");
        add_cell(&self, text_of("%.*s", length, titles));
        titles += length + (titles[length] != '\0');
    }
    self.columns = self.count;
    return self;
}

void add_cell(grid *self, text cell) {
    self->cells = (char **)grow((void *)self->cells, self->count, sizeof(char *));
    self->cells[self->count++] = copy_string(printable(cell.chars).chars);
}

void destroy_grid(grid *self) {
    for (int i = 0; i < self->count; i++)
        free(self->cells[i]);
    free((void *)self->cells);
}

void drop_empty_columns(grid *self) {
    bool *filled = allocate((size_t)self->columns, sizeof *filled);
    filled[0] = true;
    for (int i = self->columns; i < self->count; i++)
        filled[i % self->columns] |= self->cells[i][0] && strcmp(self->cells[i], "-") != 0;
    grid whole = *self;
    self->count = 0;
    for (int i = 0; i < whole.count; i++) {
        if (!filled[i % whole.columns]) {
            free(whole.cells[i]);
            self->columns -= i < whole.columns;
            self->labels -= i < whole.labels;
        } else {
            self->cells[self->count++] = whole.cells[i];
        }
    }
    free(filled);
}

void print_grid(grid self) {
    drop_empty_columns(&self);
    if (self.columns == 0 || self.count == self.columns) {
        destroy_grid(&self);
        return;
    }
    int *widths = allocate((size_t)self.columns, sizeof *widths);
    for (int i = 0; i < self.count; i++)
        if (text_width(self.cells[i]) > widths[i % self.columns])
            widths[i % self.columns] = text_width(self.cells[i]);
    printf("\n%s\n", self.caption.chars);
    for (int i = 0; i < self.count; i++) {
        int column = i % self.columns;
        bool last = column == self.columns - 1;
        int gap = widths[column] - text_width(self.cells[i]);
        if (column < self.labels)
            printf("%s%*s", self.cells[i], last ? 0 : gap, "");
        else
            printf("%*s%s", gap, "", self.cells[i]);
        (void)fputs(last ? "\n" : "  ", stdout);
    }
    free(widths);
    destroy_grid(&self);
}
