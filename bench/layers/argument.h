/* The command's plain arguments: each is a file of layers, or one of benchdnn's descriptors. */
#ifndef BENCH_ARGUMENT_H
#define BENCH_ARGUMENT_H

#include "layers/descriptor.h"

/* The names of what a source holds that has no effect here. */
typedef struct {
    text columns, options;
} unused_names;

/* Appends to `layers`. A file's text, not its name, tells a table from a batch file. "-" is the
 * standard input. */
bool read_argument(const char *word, direction stated, layer_list *layers, unused_names *unused);

/* Fails on the name of a model, with the way to list its layers. */
bool check_not_model(const char *path);

#endif
