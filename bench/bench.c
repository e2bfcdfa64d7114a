/* patchkern bench */
#include <stdlib.h>

#include "commands.h"
#include "measure.h"
#include "output/records.h"
#include "output/report.h"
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
    static void (*const endings[])(const session *) = {
        [FORMAT_TEXT] = print_totals, [FORMAT_JSON] = write_json, [FORMAT_CSV] = write_csv};
    endings[self->options->format](self);
}

static bool list_layers(const options *given) {
    layer_list layers = {0};
    bool fine = select_layers(given, &layers);
    if (fine)
        write_layers(&layers);
    free(layers.items);
    return fine;
}

static bool run_session(const session *self) {
    if (self->options->google)
        return run_under_google(self) && check_results(self);
    TRY(check_report_paths(self->options));
    measure_all(self);
    return write_reports(self) && check_results(self);
}

bool bench_command(const options *given) {
    if (given->list)
        return list_layers(given);
    session self;
    bool fine = open_session(given, &self) && run_session(&self);
    close_session(&self);
    return fine;
}
