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
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    "body{font:15px/1.45 Helvetica,Arial,sans-serif;color:#1f2328;background:#fff;"
    "max-width:1120px;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}\n"
    "h1,h2,p,div{margin-left:16px}\nh1{font-size:24px;margin-bottom:0}\n"
    "h2{font-size:18px;margin-top:1.6em;border-bottom:1px solid #d1d9e0}\n"
    "p{color:#59636e;margin-top:.3em}\n"
    "svg{display:block;max-width:100%;height:auto;margin:1em 0}\n"
    "div{display:inline-block;vertical-align:top;min-width:47%;max-width:calc(100% - 32px);"
    "margin-right:12px;overflow-x:auto}\n"
    "table{border-collapse:collapse;width:100%;margin:.8em 0;font-size:13px;"
    "font-variant-numeric:tabular-nums}\n"
    "caption{text-align:left;font-size:14px;font-weight:bold;padding:.3em 0}\n"
    "th,td{padding:.2em .5em;text-align:right;vertical-align:top;white-space:nowrap}\n"
    "th{color:#59636e;font-weight:normal;border-bottom:1px solid #d1d9e0}\n"
    ".words,.long{text-align:left}\n.long{white-space:normal;min-width:8em}\n"
    ".shaded{background:#f6f8fa}\n</style>\n";

static void put_element(FILE *out, const char *tag, const char *attributes, const char *words) {
    (void)fprintf(out, "<%s%s>", tag, attributes);
    put_escaped(out, words);
    (void)fprintf(out, "</%s>", tag);
}

/* Long words may wrap, so that the table fits the page. */
static const char *cell_class(const grid *table, int index) {
    enum { WIDEST_UNBROKEN = 150 };
    if (index % table->columns >= table->labels)
        return "";
    return drawn_width(table->cells[index]) > WIDEST_UNBROKEN ? " class=\"long\""
                                                              : " class=\"words\"";
}

/* A row whose first cell is empty belongs to the row above, and has the same shade. */
static void put_grid(FILE *out, grid table) {
    drop_empty_columns(&table);
    if (table.count > table.columns) {
        (void)fputs("<div><table>", out);
        put_element(out, "caption", "", table.caption.chars);
        bool shaded = false;
        for (int i = 0; i < table.count; i++) {
            if (i % table.columns == 0) {
                shaded ^= i > 0 && table.cells[i][0];
                (void)fputs(shaded ? "\n<tr class=\"shaded\">" : "\n<tr>", out);
            }
            put_element(out, i < table.columns ? "th" : "td", cell_class(&table, i),
                        table.cells[i]);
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

static text page_title(const session *self) {
    const layer *first = self->layers.items;
    if (self->layers.count == 1)
        return text_of("patchkern on %s", layer_label(self, first, 400).chars);
    bool named = is_one_network(self) && first->network[0];
    return text_of("patchkern on %d %slayers%s%s", self->layers.count,
                   self->options->random ? "random " : "", named ? " of " : "",
                   named ? shortened(first->network, 300).chars : "");
}

static void put_heading(FILE *out, const session *self) {
    (void)fputs(head, out);
    put_element(out, "title", "", page_title(self).chars);
    put_element(out, "h1", "", page_title(self).chars);
    text about = text_of("%s.", describe_conditions(self).chars);
    if (has_ratios(self))
        append(&about,
               " The peer is %s. A ratio is its time over ours, so above 1 patchkern is faster.",
               self->peer_title.chars);
    put_element(out, "p", "", about.chars);
}

static void put_details(FILE *out, const session *self) {
    for (int l = 0; l < self->layers.count && self->detailed; l++) {
        put_element(out, "h2", "", describe_layer(&self->layers.items[l]).chars);
        put_grid(out, run_table(self, l));
        put_grid(out, setup_table(self, l));
        put_grid(out, zone_table(self, l));
        put_grid(out, conversion_table(self, l));
    }
}

static void put_page(FILE *out, const session *self) {
    put_heading(out, self);
    /* One network's answer leads the page; many would bury the charts. */
    bool alone = is_one_network(self);
    if (alone) {
        put_grid(out, network_table(self));
        put_advice(out, self);
    }
    draw_times(out, self);
    if (self->layers.count > FEW_LAYERS)
        draw_speeds(out, self, PAGE_WIDTH);
    draw_roofline(out, self);
    for (int v = 0; v < self->variants.count && self->layers.count > 1; v++)
        put_grid(out, class_table(self, v));
    if (!alone) {
        put_element(out, "h2", "", "Networks");
        put_grid(out, network_table(self));
        (void)fputs("<br>", out);
        put_advice(out, self);
    }
    put_details(out, self);
    put_element(out, "h2", "", "Results");
    put_element(
        out, "p", "",
        "64>128 56x56 k3 s2 is a layer with 64 input and 128 output channels, a 56x56 "
        "input, a kernel of 3 and a stride of 2; n is the batch, d the dilation, g the groups, "
        "and T means transposed. ~2% is half the distance between the quartiles. The "
        "figures after the median come from the best run.");
    put_grid(out, result_table(self));
    for (int v = 0; v < self->variants.count; v++)
        put_grid(out, simulation_table(self, v));
    put_grid(out, machine_table(self));
    (void)fputs("</html>\n", out);
}

static void put_chart(FILE *out, const session *self) {
    draw_speeds(out, self, FILE_WIDTH);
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
