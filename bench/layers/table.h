/* Tables of layers, as spreadsheets save them. */
#ifndef BENCH_TABLE_H
#define BENCH_TABLE_H

#include "layers/layer.h"

/* Each appends to `layers`. `unused` gets the titles of the columns that are no field. A failure
 * names the line and the column. */
bool parse_table(const char *bytes, size_t size, layer_list *layers, text *unused);
bool read_table(const char *path, layer_list *layers, text *unused);
bool read_built_in_table(layer_list *layers);

#endif
