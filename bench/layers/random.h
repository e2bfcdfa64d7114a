/* Plausible layers of every class, with the odd sizes that nobody tunes for. */
#ifndef BENCH_RANDOM_H
#define BENCH_RANDOM_H

#include "layers/layer.h"

/* Appends `count` layers of the classes named, or of all convolution classes if there are none.
 * A seed gives the same layers everywhere, and a longer draw starts with a shorter one. */
bool draw_layers(int count, uint64_t seed, const char *const *classes, int class_count,
                 layer_list *layers);

#endif
