#include "output/advice.h"

#include <math.h>

#include "output/words.h"

/* Placement in memory alone moves a time by this much from one process to the next. */
static const double LEAST_NOISE = 0.015;

const char *const situation_names[SITUATIONS] = {"nchw", "nhwc", "any"};

static const offer no_offer = {.variant = -1, .seconds = INFINITY};

bool gives_advice(const session *self) {
    return self->variants.count > 1 && !self->options->random;
}

static double add_time(offer *to, const timing *added, double count) {
    to->seconds += count * added->median;
    to->noise += count * fmax(added->spread, LEAST_NOISE * added->median);
    return count * added->median;
}

static offer make_offer(const session *self, int first, int situation, int variant_index) {
    int end = network_end(self, first);
    const variant *how = &self->variants.items[variant_index];
    bool alone = self->layers.count == 1;
    if (!alone && how->input != how->output)
        return no_offer;
    offer made = {variant_index};
    for (int l = first; l < end; l++) {
        const result *row = result_at(self, l, variant_index);
        if (row->ours.verdict != VERIFIED)
            return no_offer;
        add_time(&made, &row->ours.run, alone ? 1 : (double)row->layer->count);
    }
    if (situation != ANY_HOME)
        made.converting =
            add_time(&made, &result_at(self, first, variant_index)->import[situation], 1) +
            add_time(&made, &result_at(self, end - 1, variant_index)->export[situation], 1);
    return made;
}

/* Such as "auto", and the algorithm that it chose. */
static bool are_the_same(const session *self, int first, int a, int b) {
    if (!share_peer(PEER_FORCED, &self->variants.items[a], &self->variants.items[b]))
        return false;
    for (int l = first, end = network_end(self, first); l < end; l++)
        if (!same_choice(&result_at(self, l, a)->ours.chosen, &result_at(self, l, b)->ours.chosen))
            return false;
    return true;
}

advice advise(const session *self, int first, int situation) {
    advice made = {no_offer, no_offer, no_offer};
    for (int v = 0; v < self->variants.count; v++) {
        offer next = make_offer(self, first, situation, v);
        if (next.seconds < made.best.seconds)
            made.best = next;
    }
    for (int v = 0; v < self->variants.count; v++) {
        offer next = make_offer(self, first, situation, v);
        bool ties = next.seconds - made.best.seconds <= next.noise + made.best.noise;
        offer *place = ties ? &made.tied : &made.beaten;
        if (next.seconds < place->seconds && !are_the_same(self, first, v, made.best.variant))
            *place = next;
    }
    return made;
}

/* A network's time is left to its total, which is of the best runs and would differ a little. */
static text describe_offer(const session *self, const offer *of) {
    text made = session_label(self, of->variant);
    if (self->layers.count == 1)
        append(&made, " (%s%s)", format_seconds(of->seconds).chars,
               of->converting > 0 ? ", converted" : "");
    else if (of->converting > 0)
        append(&made, " (converting adds %s)", format_seconds(of->converting).chars);
    return made;
}

text describe_advice(const session *self, const advice *given) {
    if (given->best.variant < 0)
        return text_of("nothing ran every layer");
    text best = describe_offer(self, &given->best);
    if (given->tied.variant >= 0)
        return text_of("a tie: %s or %s", best.chars, describe_offer(self, &given->tied).chars);
    if (given->beaten.variant < 0)
        return text_of("use %s", best.chars);
    return text_of("use %s, %s as fast as %s", best.chars,
                   format_ratio(given->beaten.seconds / given->best.seconds).chars,
                   describe_offer(self, &given->beaten).chars);
}
