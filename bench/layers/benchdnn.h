/* Convolution descriptors as oneDNN's benchdnn writes them, such as mb1_ic16ih7oc16kh3ph1n"name".
 * What a descriptor leaves out gets benchdnn's default, so the batch is 2. */
#ifndef BENCH_BENCHDNN_H
#define BENCH_BENCHDNN_H

#include "layers/layer.h"

/* Each appends to `layers`. A batch file has descriptors, # comments, and options, of which
 * --mb, --conv and --deconv count; --batch is refused, and the others are passed over. */
bool parse_benchdnn(const char *batch, layer_list *layers);
bool read_benchdnn(const char *path, layer_list *layers);

#endif
