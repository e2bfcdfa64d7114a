#include "output/summary.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Until finish(), the means hold sums of logarithms, and `summed_ratio` our seconds. */
static void add_result(total *self, const result *added) {
    if (added->ours.verdict != VERIFIED) {
        self->left_out++;
        return;
    }
    double count = (double)added->layer->count;
    double ratio = result_ratio(added);
    self->layers++;
    self->runs += count;
    self->flops += log(result_flops(added));
    self->seconds += count * added->ours.run.best;
    if (ratio == 0)
        return;
    self->compared++;
    self->ratio += log(ratio);
    self->peer_flops += log(result_flops(added) / ratio);
    self->peer_seconds += count * added->peer.run.best;
    self->summed_ratio += count * added->ours.run.best;
    self->at_90 += ratio >= 0.9;
    self->at_70 += ratio >= 0.7;
    if (!self->worst || ratio < result_ratio(self->worst))
        self->worst = added;
}

static void finish(total *self) {
    if (self->layers)
        self->flops = exp(self->flops / self->layers);
    if (self->compared) {
        self->ratio = exp(self->ratio / self->compared);
        self->peer_flops = exp(self->peer_flops / self->compared);
        self->summed_ratio = self->peer_seconds / self->summed_ratio;
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const total *)a)->name, ((const total *)b)->name);
}

static void keep(void *node) {
    (void)node;
}

total_list summarize(const session *self, int variant_index, grouping by) {
    total_list totals = {allocate((size_t)self->layers.count, sizeof(total))};
    void *index = NULL;
    for (int l = 0; l < self->layers.count; l++) {
        const layer *of = &self->layers.items[l];
        total *fresh = &totals.items[totals.count];
        fresh->name = (const char *[]){of->class_name, of->network, of->name, "all"}[by];
        total *const *found = (total *const *)tsearch(fresh, &index, by_name);
        total *group = found && by != BY_LAYER ? *found : fresh;
        totals.count += group == fresh;
        add_result(group, result_at(self, l, variant_index));
    }
    tdestroy(index, keep);
    for (int i = 0; i < totals.count; i++)
        finish(&totals.items[i]);
    return totals;
}
