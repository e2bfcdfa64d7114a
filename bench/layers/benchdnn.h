/* benchdnn's batch files: descriptors, options and # comments. */
#ifndef BENCH_BENCHDNN_H
#define BENCH_BENCHDNN_H

#include "layers/descriptor.h"

/* Each appends to `layers`. `stated` holds until the text says --conv or --deconv. `unused` gains
 * the names of the options that have no effect here. Only a file may include others. */
bool parse_benchdnn(const char *batch, direction stated, layer_list *layers, text *unused);
bool read_benchdnn(const char *path, direction stated, layer_list *layers, text *unused);

/* As read_benchdnn, for a file whose text has been read. */
bool parse_batch_file(const char *path, const char *batch, direction stated, layer_list *layers,
                      text *unused);

#endif
