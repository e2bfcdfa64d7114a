/* What other benchmarks share with the command's peer. Only builds with oneDNN have it. */
#ifndef BENCH_ONEDNN_H
#define BENCH_ONEDNN_H

/* Before oneDNN's first use, holds it to the like of our `isa`, and names that. Beside our best for
 * this CPU it may use all that it has, and the name is NULL. */
const char *hold_onednn_to(const char *isa);

#endif
