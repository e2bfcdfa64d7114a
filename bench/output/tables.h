/* The tables that the terminal and the report both show. */
#ifndef BENCH_TABLES_H
#define BENCH_TABLES_H

#include "output/grid.h"
#include "session.h"

/* Of one layer, with a row for each variant. */
grid run_table(const session *self, int layer_index);
grid setup_table(const session *self, int layer_index);
grid zone_table(const session *self, int layer_index);
grid conversion_table(const session *self, int layer_index);

/* Of one variant. */
grid class_table(const session *self, int variant_index);
grid simulation_table(const session *self, int variant_index);

/* The total of each network in each variant. A lone layer and random ones have none. */
grid network_table(const session *self);

/* The recommendation for the layers from `first` to network_end. */
grid advice_table(const session *self, int first);

/* Every result, in brief. */
grid result_table(const session *self);

#endif
