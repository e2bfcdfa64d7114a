/* From the options to what runs: the layers, and the variants of each. */
#ifndef BENCH_SELECTION_H
#define BENCH_SELECTION_H

#include "options.h"

typedef struct {
    variant *items;
    int count;
} variant_list;

/* Both lists start empty, and the caller frees their items even after a failure. */
bool select_layers(const options *given, layer_list *layers);
bool select_variants(const options *given, variant_list *variants);

#endif
