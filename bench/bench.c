/* patchkern bench */
#include <stdio.h>

#include "commands.h"
#include "measure.h"
#include "output/terminal.h"

static void measure_all(const session *self) {
    bool prints = self->options->format == FORMAT_TEXT;
    if (prints)
        print_heading(self);
    double start = now();
    for (int done = 0; done < self->layers.count;) {
        show_progress(self, done, now() - start);
        int next = measure_from(self, done);
        show_progress(self, -1, 0);
        for (; done < next; done++)
            if (prints)
                print_layer(self, done);
    }
    if (prints)
        print_totals(self);
}

/* A wrong result is an error, and so is a layer that every variant declined. */
static bool check_results(const session *self) {
    bool fine = true;
    for (int l = 0; l < self->layers.count; l++) {
        bool ran = false;
        for (int v = 0; v < self->variants.count; v++) {
            const result *row = result_at(self, l, v);
            ran = ran || row->ours.verdict != DECLINED;
            if (row->ours.verdict == WRONG)
                return fail("a result is wrong: %s", replay_line(self, row).chars);
        }
        if (!ran && fine)
            fine = fail("row %d did not run: %s", self->layers.items[l].row,
                        result_at(self, l, 0)->ours.problem);
    }
    return fine;
}

bool bench_command(const options *given) {
    session self;
    bool fine = open_session(given, &self);
    if (fine) {
        measure_all(&self);
        fine = check_results(&self);
    }
    close_session(&self);
    return fine;
}
