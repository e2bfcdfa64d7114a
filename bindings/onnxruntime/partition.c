/* Choosing the units to claim, and grouping them into subgraphs. A unit's wave is the greatest
 * number of times that any path to it leaves the plugin for the CPU provider. The units of one wave
 * form one subgraph, since no path can leave that subgraph and come back to it. */
#include "partition.h"

#include <stdlib.h>

#include "reader.h"
#include "replacements.h"
#include "reserve.h"

typedef struct {
    pk_ort_unit unit;
    /* The first node of the unit that holds this one. Only that node's entry has the other
     * fields. */
    int head;
    int wave;
    bool claimed;
} entry;

/* How a value is used by the claimed units that the backward pass has visited so far. */
typedef struct {
    int uses, wave;
    bool mixed; /* in more than one wave */
} demand;

typedef struct {
    pk_ort_model model;
    const pk_ort_options *options;
    pk_ort_verdict *verdict;
    entry *entries;  /* by node */
    demand *demands; /* by value */
    int waves;
    bool is_nested; /* the graph is the body of a node, and may share its constants with others */
} partition;

static entry *entry_of(const partition *self, const pk_ort_node *node) {
    return &self->entries[self->entries[node - self->model.nodes].head];
}

static demand *demand_of(const partition *self, const pk_ort_value *value) {
    return &self->demands[value - self->model.values];
}

static bool agrees(const pk_ort_form *theirs, const pk_layout *ours) {
    bool same = theirs->type == ours->type && (!theirs->rank || theirs->rank == ours->shape.rank);
    for (int a = 0; same && a < theirs->rank; a++)
        same = theirs->dims[a] < 0 || theirs->dims[a] == ours->shape.dims[a];
    return same;
}

/* `results` has room for the unit's outputs. */
static OrtStatus *compare_outputs(const pk_ort_reader *reader, const pk_ort_form *inputs,
                                  pk_node *results) {
    const pk_ort_node *last = reader->unit.last;
    int count = 0;
    for (int i = 0; i < last->output_count; i++)
        if (last->outputs[i])
            results[count++] = pk_ort_step_of(reader, last->outputs[i]);
    pk_graph *graph = NULL;
    OrtStatus *status = pk_ort_recipe_build(&reader->recipe, inputs, &graph, results, count);
    for (int i = 0; !status && i < last->output_count; i++) {
        pk_layout ours;
        if (!last->outputs[i])
            continue;
        status = pk_ort_status(pk_graph_infer_shape(graph, NULL, *results++, &ours));
        if (!status && !agrees(&last->outputs[i]->form, &ours))
            status = pk_ort_fail(ORT_FAIL, "its inferred shape differs from ours");
    }
    pk_graph_destroy(graph);
    return status;
}

/* Checks the unit that was just read by building its graph, if its input shapes are known. For a
 * unit that gains by itself, such as a convolution, an unknown batch size is taken as 1. */
static OrtStatus *try_shapes(const pk_ort_reader *reader) {
    if (reader->input_count == 0)
        return pk_ort_fail(ORT_FAIL, "all its inputs are constant");
    pk_ort_form *forms = calloc((size_t)reader->input_count, sizeof *forms);
    pk_node *results = calloc((size_t)reader->unit.last->output_count, sizeof *results);
    OrtStatus *status = forms && results ? NULL : pk_ort_no_memory();
    bool fixed = forms && results && !reader->recipe.has_lists;
    for (int i = 0; fixed && i < reader->input_count; i++) {
        forms[i] = reader->inputs[i]->form;
        if (reader->unit.worth == PK_ORT_ALONE && forms[i].dims[0] < 0)
            forms[i].dims[0] = 1;
        fixed &= pk_ort_is_fixed(&forms[i]);
    }
    if (fixed)
        status = compare_outputs(reader, forms, results);
    free(results);
    free(forms);
    return status;
}

static void log_left(const partition *self, const pk_ort_node *node, const char *reason) {
    pk_ort_log(self->options->logger, ORT_LOGGING_LEVEL_INFO, "left %s '%s': %s", node->op,
               node->name, reason);
    if (strstr(node->op, "Conv"))
        snprintf(self->verdict->reason, sizeof self->verdict->reason, "for %s '%.100s', %s",
                 node->op, node->name, reason);
}

static void find_units(const partition *self, pk_ort_reader *reader) {
    const pk_ort_node *nodes = self->model.nodes;
    for (int n = 0; n < self->model.node_count; n++)
        self->entries[n] = (entry){{{&nodes[n]}, &nodes[n], 1, PK_ORT_NEVER}, n};
    for (int n = 0; n < self->model.node_count; n++) {
        if (self->entries[n].head != n)
            continue;
        const char *reason = pk_ort_read(reader, &nodes[n]);
        OrtStatus *failure = reason ? NULL : try_shapes(reader);
        reason = failure ? pk_ort->GetErrorMessage(failure) : reason;
        if (reason) {
            log_left(self, &nodes[n], reason);
        } else {
            self->entries[n].unit = reader->unit;
            for (int i = 0; i < reader->unit.count; i++)
                self->entries[reader->unit.nodes[i] - nodes].head = n;
        }
        pk_ort_ok(failure);
        pk_ort_reader_forget(reader);
    }
}

/* Walks the values that enter a unit. Start with zeros. */
typedef struct {
    int node, index;
    const pk_ort_value *value;
    const entry *source; /* NULL for an input of the graph or a constant */
} inlet;

static bool next_inlet(const partition *self, const entry *unit, inlet *at) {
    for (; at->node < unit->unit.count; at->node++, at->index = 0)
        while (at->index < unit->unit.nodes[at->node]->input_count) {
            at->value = unit->unit.nodes[at->node]->inputs[at->index++];
            if (!at->value)
                continue;
            at->source = at->value->producer ? entry_of(self, at->value->producer) : NULL;
            if (at->source != unit)
                return true;
        }
    return false;
}

static bool is_fed_in_wave(const entry *unit, const inlet *at) {
    return at->source && at->source->claimed && at->source->wave == unit->wave;
}

/* Claims a unit that gains by itself, or that continues a subgraph. Any other unit gets the first
 * wave that can use its results. */
static void place(const partition *self, entry *unit, bool all) {
    int last_claimed = -1;
    for (inlet at = {0}; next_inlet(self, unit, &at);) {
        if (at.source && at.source->wave > unit->wave)
            unit->wave = at.source->wave;
        if (at.source && at.source->claimed && at.source->wave > last_claimed)
            last_claimed = at.source->wave;
    }
    bool continues = last_claimed == unit->wave;
    unit->claimed = unit->unit.worth >= (all         ? PK_ORT_ON_REQUEST
                                         : continues ? PK_ORT_BEFORE
                                                     : PK_ORT_ALONE);
    if (continues && !unit->claimed)
        unit->wave++;
}

static void add_demands(const partition *self, const entry *unit) {
    for (inlet at = {0}; next_inlet(self, unit, &at);) {
        demand *wanted = demand_of(self, at.value);
        wanted->mixed |= wanted->uses > 0 && wanted->wave != unit->wave;
        wanted->wave = unit->wave;
        wanted->uses++;
    }
}

static bool is_wanted_by_one_wave(const partition *self, const pk_ort_value *value) {
    const demand *wanted = demand_of(self, value);
    return wanted->uses == value->uses && wanted->uses > 0 && !wanted->mixed;
}

/* Moves a unit into the subgraph that alone uses its results. */
static void draw_in(const partition *self, entry *unit) {
    const pk_ort_node *node = unit->unit.last;
    int wave = demand_of(self, node->outputs[0])->wave;
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i] && (!is_wanted_by_one_wave(self, node->outputs[i]) ||
                                 demand_of(self, node->outputs[i])->wave != wave))
            return;
    unit->claimed = true;
    unit->wave = wave;
}

static bool feeds_own_wave(const partition *self, const entry *unit) {
    const pk_ort_node *node = unit->unit.last;
    for (int i = 0; i < node->output_count; i++) {
        const demand *wanted = node->outputs[i] ? demand_of(self, node->outputs[i]) : NULL;
        if (wanted && wanted->uses > 0 && (wanted->mixed || wanted->wave == unit->wave))
            return true;
    }
    return false;
}

/* A unit at the end of a subgraph is worth keeping only if it saves one of its inputs from leaving
 * the subgraph. Otherwise it adds a tensor to convert, and it may be the start of a pattern that
 * the runtime would fuse. */
static bool earns_its_place(const partition *self, const entry *unit, const int *inner_uses) {
    if (unit->unit.worth == PK_ORT_ALONE || feeds_own_wave(self, unit))
        return true;
    if (unit->unit.worth == PK_ORT_BEFORE)
        return false;
    for (inlet at = {0}; next_inlet(self, unit, &at);)
        if (is_fed_in_wave(unit, &at) &&
            inner_uses[at.value - self->model.values] == at.value->uses)
            return true;
    return false;
}

static void count_inner_uses(const partition *self, const entry *unit, int *inner_uses, int sign) {
    for (inlet at = {0}; next_inlet(self, unit, &at);)
        if (is_fed_in_wave(unit, &at))
            inner_uses[at.value - self->model.values] += sign;
}

static OrtStatus *adjust_edges(const partition *self) {
    int *inner_uses = calloc((size_t)self->model.value_count + 1, sizeof *inner_uses);
    if (!inner_uses)
        return pk_ort_no_memory();
    for (int n = 0; n < self->model.node_count; n++)
        if (self->entries[n].claimed)
            count_inner_uses(self, &self->entries[n], inner_uses, 1);
    for (int n = self->model.node_count - 1; n >= 0; n--) {
        entry *unit = &self->entries[n];
        if (unit->head != n || unit->unit.worth == PK_ORT_NEVER)
            continue;
        if (unit->claimed && !earns_its_place(self, unit, inner_uses)) {
            count_inner_uses(self, unit, inner_uses, -1);
            unit->claimed = false;
        }
        if (!unit->claimed &&
            (unit->unit.worth == PK_ORT_BEFORE || unit->unit.worth == PK_ORT_BESIDE))
            draw_in(self, unit);
        if (unit->claimed)
            add_demands(self, unit);
        else
            log_left(self, &self->model.nodes[n], "it would gain nothing");
    }
    free(inner_uses);
    return NULL;
}

/* What a wave's subgraph would save. */
typedef struct {
    int wave, layers;
    double inside, converting; /* sums over those layers */
    bool is_sure; /* it has a unit that always gains, and that the model does not price */
} prospect;

/* A subgraph converts about one input and one output, as one of its layers would by itself. */
static double gain_of(const prospect *wave) {
    double gain = wave->layers ? wave->inside - wave->converting / wave->layers : 0;
    return wave->is_sure && gain < 1 ? 1 : gain;
}

static int by_falling_gain(const void *a, const void *b) {
    double more = gain_of(b) - gain_of(a);
    return more > 0 ? 1 : more < 0 ? -1 : ((const prospect *)a)->wave - ((const prospect *)b)->wave;
}

static void add_prospects(const partition *self, prospect *waves) {
    for (const entry *unit = self->entries; unit < self->entries + self->model.node_count; unit++) {
        const pk_ort_gain *gain = &unit->unit.gain;
        prospect *wave = &waves[unit->wave];
        if (!unit->claimed)
            continue;
        wave->wave = unit->wave;
        wave->layers += gain->is_known;
        wave->inside += gain->inside;
        wave->converting += gain->inside - gain->alone;
        wave->is_sure |= !gain->is_known && unit->unit.worth == PK_ORT_ALONE;
    }
}

/* Leaves the subgraphs that would lose. The runtime goes over the whole model for each subgraph
 * that it loads, so only a bounded number of the best are kept. */
static OrtStatus *keep_gainful_waves(const partition *self) {
    enum { MOST_SUBGRAPHS = 256 };
    prospect *waves = calloc((size_t)self->waves + 1, sizeof *waves + sizeof(bool));
    if (!waves)
        return pk_ort_no_memory();
    bool *kept = (bool *)(waves + self->waves + 1);
    add_prospects(self, waves);
    qsort(waves, (size_t)self->waves, sizeof *waves, by_falling_gain);
    for (int i = 0; i < MOST_SUBGRAPHS && i < self->waves && gain_of(&waves[i]) > 0; i++)
        kept[waves[i].wave] = true;
    for (int n = 0; n < self->model.node_count; n++)
        if (self->entries[n].claimed && !kept[self->entries[n].wave]) {
            self->entries[n].claimed = false;
            log_left(self, &self->model.nodes[n], "its subgraph would gain too little");
        }
    free(waves);
    return NULL;
}

/* Release 1.23.0 cannot pass a tensor between a plugin and the CPU provider. */
static bool can_run_claims(const partition *self) {
    int claimed = 0;
    for (int n = 0; n < self->model.node_count; n++)
        claimed += entry_of(self, &self->model.nodes[n])->claimed;
    if (claimed == 0 || claimed == self->model.node_count || !pk_ort_is_before("1.23.1"))
        return claimed > 0;
    snprintf(self->verdict->reason, sizeof self->verdict->reason,
             "to share a graph with it, the plugin needs ONNX Runtime 1.23.1 or later");
    return false;
}

/* `ends` is zeroed, with room for one more than the waves. The nodes are sorted by their waves. */
static OrtStatus *announce_waves(const partition *self, const OrtNode **members, size_t *ends,
                                 OrtEpGraphSupportInfo *claims) {
    /* Replacements for constants show only as inputs of the fused node. If there are none, the
     * runtime may free the constants once they are packed. */
    const OrtNodeFusionOptions options = {
        PK_ORT_VERSION,
        .drop_constant_initializers =
            !self->is_nested && pk_ort_replaces_nothing(self->options->session, &self->model)};
    const pk_ort_node *nodes = self->model.nodes;
    for (int n = 0; n < self->model.node_count; n++)
        ends[entry_of(self, &nodes[n])->wave + 1] += entry_of(self, &nodes[n])->claimed;
    for (int wave = 0; wave < self->waves; wave++)
        ends[wave + 1] += ends[wave];
    for (int n = 0; n < self->model.node_count; n++)
        if (entry_of(self, &nodes[n])->claimed)
            members[ends[entry_of(self, &nodes[n])->wave]++] = nodes[n].source;
    size_t begin = 0;
    for (int wave = 0; wave < self->waves; begin = ends[wave++])
        if (ends[wave] > begin)
            PK_ORT_TRY(pk_ort->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(
                claims, members + begin, ends[wave] - begin, &options));
    return NULL;
}

static OrtStatus *announce(const partition *self, OrtEpGraphSupportInfo *claims) {
    const OrtNode **members = calloc((size_t)self->model.node_count + 1, sizeof(void *));
    size_t *ends = calloc((size_t)self->waves + 1, sizeof *ends);
    OrtStatus *status =
        members && ends ? announce_waves(self, members, ends, claims) : pk_ort_no_memory();
    free(members);
    free(ends);
    return status;
}

static OrtStatus *choose(partition *self, bool all) {
    self->entries = calloc((size_t)self->model.node_count + 1, sizeof *self->entries);
    self->demands = calloc((size_t)self->model.value_count + 1, sizeof *self->demands);
    if (!self->entries || !self->demands)
        return pk_ort_no_memory();
    if (!all)
        PK_ORT_TRY(pk_ort_reserve_nodes(&self->model));
    pk_ort_constants constants;
    pk_ort_reader reader = {0};
    OrtStatus *status = pk_ort_constants_start(&constants, &self->model, NULL);
    status = status ? status : pk_ort_reader_start(&reader, &constants, NULL);
    /* Few products of a model with no convolution are claimed, and they may be huge. */
    reader.store = all || self->model.has_convs ? self->options->store : NULL;
    if (!status)
        find_units(self, &reader);
    pk_ort_forget_products(self->options->store);
    pk_ort_reader_release(&reader);
    pk_ort_constants_release(&constants);
    PK_ORT_TRY(status);
    for (int n = 0; n < self->model.node_count; n++) {
        entry *unit = &self->entries[n];
        if (unit->head == n)
            place(self, unit, all);
        if (unit->wave >= self->waves)
            self->waves = unit->wave + 1;
    }
    if (all)
        return NULL;
    PK_ORT_TRY(adjust_edges(self));
    return keep_gainful_waves(self);
}

OrtStatus *pk_ort_claim(const OrtGraph *graph, bool is_nested, const pk_ort_options *options,
                        OrtEpGraphSupportInfo *claims, pk_ort_verdict *verdict) {
    partition self = {.options = options, .verdict = verdict, .is_nested = is_nested};
    *verdict = (pk_ort_verdict){.reason = "it has no convolution"};
    OrtStatus *status = pk_ort_model_read(graph, &self.model);
    status = status ? status : choose(&self, options->claims_all);
    verdict->claims = !status && can_run_claims(&self);
    if (verdict->claims)
        status = announce(&self, claims);
    if (status || !verdict->claims)
        pk_ort_store_clear(options->store);
    free(self.entries);
    free(self.demands);
    pk_ort_model_release(&self.model);
    return status;
}
