#include "output/report.h"

#include <errno.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "output/charts.h"
#include "output/svg.h"
#include "output/tables.h"
#include "output/words.h"
#include "patchkern/cpu.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>patchkern benchmark</title>\n<style>\n"
    "body{font:15px/1.45 Helvetica,Arial,sans-serif;color:#1f2328;background:#fff;"
    "max-width:900px;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}\n"
    "h2{margin-top:1.6em;border-bottom:1px solid #d1d9e0}\n"
    "svg{display:block;max-width:100%;height:auto;margin:1em 0}\n"
    "div{overflow-x:auto}\n"
    "table{border-collapse:collapse;margin:.8em 0;font-size:14px;"
    "font-variant-numeric:tabular-nums}\n"
    "caption{text-align:left;font-weight:bold;padding:.3em 0;white-space:nowrap}\n"
    "th,td{padding:.2em .6em;text-align:right;white-space:nowrap}\n"
    "th{color:#59636e;font-weight:normal;border-bottom:1px solid #d1d9e0}\n"
    ".w{text-align:left}\ntr:nth-child(odd) td{background:#f6f8fa}\n"
    "</style>\n<h1>patchkern benchmark</h1>\n";

static void put_element(FILE *out, const char *tag, const char *attributes, const char *words) {
    (void)fprintf(out, "<%s%s>", tag, attributes);
    put_escaped(out, words);
    (void)fprintf(out, "</%s>", tag);
}

static void put_grid(FILE *out, grid table) {
    if (table.count > table.columns) {
        (void)fputs("<div><table>", out);
        put_element(out, "caption", "", table.caption.chars);
        for (int i = 0; i < table.count; i++) {
            (void)fputs(i % table.columns ? "" : "\n<tr>", out);
            put_element(out, i < table.columns ? "th" : "td",
                        i % table.columns < table.labels ? " class=\"w\"" : "", table.cells[i]);
        }
        (void)fputs("\n</table></div>\n", out);
    }
    destroy_grid(&table);
}

static grid machine_table(const session *self) {
    char date[32];
    time_t today = time(NULL);
    (void)strftime(date, sizeof date, "%Y-%m-%d", gmtime(&today));
    const text rows[] = {text_of("CPU"),
                         describe_cpu(),
                         text_of("FMA peak"),
                         describe_peaks(self),
                         text_of("copying"),
                         describe_bandwidths(1),
                         text_of("patchkern"),
                         text_of("%s, built with %s", pk_version(), describe_compiler().chars),
                         text_of("peer"),
                         self->peer_title.chars[0] ? self->peer_title : text_of("none"),
                         text_of("method"),
                         text_of("verified against float64, then timed in turns with %s weights",
                                 self->options->cold ? "cold" : "warm"),
                         text_of("date"),
                         text_of("%s", date)};
    grid made = new_grid("The machine", 2, "what\tmeasured or read in this run");
    for (int i = 0; i < COUNT_OF(rows); i++)
        add_cell(&made, rows[i]);
    return made;
}

static void put_advice(FILE *out, const session *self) {
    for (int first = 0; first < self->layers.count; first = network_end(self, first))
        put_grid(out, advice_table(self, first));
}

static void put_page(FILE *out, const session *self) {
    (void)fputs(head, out);
    /* One answer leads the page; many would bury the charts. */
    bool one_network = network_end(self, 0) == self->layers.count;
    if (one_network)
        put_advice(out, self);
    if (has_ratios(self))
        draw_ratios(out, self);
    draw_speeds(out, self);
    draw_roofline(out, self);
    put_grid(out, machine_table(self));
    if (!one_network)
        put_advice(out, self);
    for (int v = 0; v < self->variants.count && self->layers.count > 1; v++) {
        put_grid(out, class_table(self, v));
        put_grid(out, network_table(self, v));
    }
    for (int v = 0; v < self->variants.count; v++)
        put_grid(out, simulation_table(self, v));
    for (int l = 0; l < self->layers.count && self->detailed; l++) {
        put_element(out, "h2", "", describe_layer(&self->layers.items[l]).chars);
        put_grid(out, run_table(self, l));
        put_grid(out, setup_table(self, l));
        put_grid(out, zone_table(self, l));
        put_grid(out, conversion_table(self, l));
    }
    put_grid(out, result_table(self));
    (void)fputs("</html>\n", out);
}

static void put_chart(FILE *out, const session *self) {
    (has_ratios(self) ? draw_ratios : draw_speeds)(out, self);
}

/* With nothing to put, it only sees that the file opens, and leaves what is in it. */
static bool write_file(const char *path, void (*put)(FILE *, const session *),
                       const session *self) {
    if (!path)
        return true;
    FILE *out = fopen(path, put ? "w" : "a");
    if (!out)
        return refuse("%s: %s", path, strerror(errno));
    if (put)
        put(out, self);
    bool written = !ferror(out);
    return (fclose(out) == 0 && written) || refuse("%s: %s", path, strerror(errno));
}

/* The ending keeps a slip from overwriting a table. */
static bool check_path(const char *flag, const char *path, const char *ending) {
    const char *dot = path ? strrchr(path, '.') : NULL;
    if (path && (!dot || strncasecmp(dot, ending, 4) != 0))
        return refuse("%s: '%s' does not end in %s", flag, path, ending);
    return write_file(path, NULL, NULL);
}

bool check_report_paths(const options *given) {
    return check_path("--report", given->report, ".html") &&
           check_path("--chart", given->chart, ".svg");
}

bool write_reports(const session *self) {
    return write_file(self->options->report, put_page, self) &&
           write_file(self->options->chart, put_chart, self);
}
