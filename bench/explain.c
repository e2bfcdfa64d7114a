/* patchkern explain */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "engines/library.h"
#include "output/words.h"
#include "output/zones.h"

static int64_t common_divisor(int64_t a, int64_t b) {
    return b ? common_divisor(b, a % b) : a;
}

/* The ordinary convolution that gives the output phase of a transposed one's last tap. */
static bool phase_of(const layer *of, layer *phase) {
    const pk_window *w = &of->window;
    *phase = *of;
    phase->transposed = false;
    for (int a = 0; a < of->rank; a++) {
        int64_t shared = common_divisor(w->stride[a], w->dilation[a]);
        int64_t reach = (w->kernel[a] - 1) * w->dilation[a] - w->pad_before[a];
        int64_t outputs = (of->output[a] - reach % w->stride[a] + w->stride[a] - 1) / w->stride[a];
        pk_window *own = &phase->window;
        own->kernel[a] = (w->kernel[a] - 1) / (w->stride[a] / shared) + 1;
        own->stride[a] = 1;
        own->dilation[a] = w->dilation[a] / shared;
        own->pad_before[a] = reach / w->stride[a];
        own->pad_after[a] =
            outputs + (own->kernel[a] - 1) * own->dilation[a] - of->input[a] - own->pad_before[a];
        phase->output_padding[a] = 0;
        if (reach < 0 || own->pad_after[a] < 0)
            return false;
    }
    return complete_layer(phase);
}

static bool explain_patch(const layer *of, const variant *how) {
    layer phase;
    if (of->transposed) {
        printf("It runs as %.0f ordinary convolutions, one for each phase of the output.\n",
               volume(of->rank, of->window.stride));
        if (!phase_of(of, &phase))
            return true;
        printf("One of them: %s\n", layer_summary(&phase).chars);
        of = &phase;
    }
    const pk_patch *patch = NULL;
    TRY(make_patch(of, how, &patch));
    printf("\nThe patch for %s; strides and offsets count elements\n", variant_layout(how).chars);
    print_patch(patch);
    pk_patch_destroy(patch);
    return true;
}

static void print_explanation(const pk_plan *plan) {
    size_t size = pk_plan_explain(plan, NULL, 0) + 1;
    char *words = allocate(size, 1);
    pk_plan_explain(plan, words, size);
    (void)fputs(words, stdout);
    free(words);
}

/* A filter or a baseline has no plan, and only names what it is. */
static bool explain_plan(problem *given, const variant *how) {
    planned made = {given, *how};
    bool has_plan = given->layer->op != OP_FIR && plan_layer(&made);
    if (has_plan)
        print_explanation(made.plan);
    release_plan(&made);
    runner *other = has_plan ? NULL : new_runner(given, how);
    if (other) {
        printf("%s on %s\n", choice_label(&other->chosen, given->layer->rank).chars, how->isa);
        other->destroy(other);
    }
    if (!has_plan && !other)
        printf("declined: %s\n", last_failure());
    return has_plan || other;
}

static bool explain_layer(const session *self, const layer *of) {
    puts(describe_layer(of).chars);
    TRY(explain_patch(of, self->variants.items));
    bool any = false;
    for (int v = 0; v < self->variants.count; v++) {
        const variant *how = &self->variants.items[v];
        problem *given = new_problem(of, how->type, how->zero_point);
        printf("\nThe plan for %s\n", session_label(self, v).chars);
        any = explain_plan(given, how) || any;
        destroy_problem(given);
    }
    return any;
}

bool explain_command(const options *given) {
    options alone = *given;
    alone.peer = PEER_NONE;
    session self;
    bool fine = open_session(&alone, &self);
    if (fine && self.layers.count > 1)
        fine = refuse("explain takes one layer, and this is %d: give --input, --out-channels and "
                      "--kernel, or --row",
                      self.layers.count);
    fine = fine && explain_layer(&self, self.layers.items);
    close_session(&self);
    return fine;
}
