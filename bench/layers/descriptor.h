/* One convolution as oneDNN's benchdnn describes it, such as mb1_ic16ih7oc16kh3ph1n"name". What a
 * descriptor leaves out gets benchdnn's default, so the batch is 2. */
#ifndef BENCH_DESCRIPTOR_H
#define BENCH_DESCRIPTOR_H

#include "layers/layer.h"

/* A descriptor does not say which it is. If nothing else does, it is taken as forward, but refused
 * where its sizes are clearly those of a transposed layer. */
typedef enum { UNSTATED, FORWARD, TRANSPOSED } direction;

/* A `batch` above 0 replaces the descriptor's own. */
bool parse_descriptor(const char *word, direction stated, int64_t batch, layer *made);

/* Whether a word starts with a key and its number; and whether it gives the input channels, which
 * a descriptor does once. */
bool starts_like_descriptor(const char *word);
bool gives_in_channels(const char *word);

#endif
