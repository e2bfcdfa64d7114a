/* patchkern explain */
#include <stdio.h>
#include <stdlib.h>

#include "commands.h"
#include "engines/library.h"
#include "output/words.h"
#include "output/zones.h"

enum { MOST_DRAWN = 4 };

/* Drawing needs the tables of regions, which a plan's patch may lack but a copy always has. */
static void print_patches(const pk_plan *plan) {
    int64_t count = pk_plan_get_info(plan)->patch_count;
    for (int64_t i = 0; i < count && i < MOST_DRAWN; i++) {
        const pk_patch *patch = NULL;
        require(pk_patch_copy(pk_plan_patch(plan, i), &patch));
        printf("\nPatch %" PRId64 " of %" PRId64
               "; strides and offsets count elements, as the kernels see them\n",
               i + 1, count);
        print_patch(patch);
        pk_patch_destroy(patch);
    }
    if (count > MOST_DRAWN)
        printf("\nand %" PRId64 " more patches\n", count - MOST_DRAWN);
}

static void print_explanation(const pk_plan *plan) {
    size_t size = pk_plan_explain(plan, NULL, 0) + 1;
    char *words = allocate(size, 1);
    pk_plan_explain(plan, words, size);
    (void)fputs(words, stdout);
    free(words);
    print_patches(plan);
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
    bool any = false;
    for (int v = 0; v < self->variants.count; v++) {
        const variant *how = &self->variants.items[v];
        problem *given = new_problem(of, how);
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
        fine = refuse("explain takes one layer, and this is %d: choose one with --row, or give "
                      "--input, --out-channels and --kernel",
                      self.layers.count);
    fine = fine && explain_layer(&self, self.layers.items);
    close_session(&self);
    return fine;
}
