/* The layers that the options ask for. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "layers/argument.h"
#include "layers/benchdnn.h"
#include "layers/random.h"
#include "layers/table.h"
#include "layers/text_file.h"
#include "selection.h"

static void warn_of_unused(const char *source, const char *kind, const text *unused) {
    if (unused->chars[0])
        (void)fprintf(stderr, "patchkern: %s: these %s are not used: %s\n",
                      printable(file_title(source)).chars, kind, printable(unused->chars).chars);
}

static bool read_users_table(const char *path, layer_list *layers) {
    text unused = {0};
    TRY(check_not_model(path) && read_table(path, layers, &unused));
    warn_of_unused(path, "columns", &unused);
    return true;
}

static bool read_arguments(const options *given, layer_list *layers) {
    for (int i = 0; i < given->arguments.count; i++) {
        const char *word = given->arguments.items[i];
        unused_names unused = {0};
        TRY(read_argument(word, given->direction, layers, &unused));
        warn_of_unused(word, "columns", &unused.columns);
        warn_of_unused(word, "options", &unused.options);
    }
    if (!given->benchdnn)
        return true;
    text unused = {0};
    TRY(check_not_model(given->benchdnn) &&
        read_benchdnn(given->benchdnn, given->direction, layers, &unused));
    warn_of_unused(given->benchdnn, "options", &unused);
    return true;
}

static bool check_layer_flags(const draft *flags) {
    if (!flags->sizes[FIELD_INPUT].count || !flags->sizes[FIELD_KERNEL].count)
        return refuse("a layer needs --input and --kernel");
    return flags->made.op != OP_CONV || flags->sizes[FIELD_OUT_CHANNELS].count ||
           refuse("--out-channels is missing");
}

static bool read_layers(const options *given, layer_list *layers) {
    bool described = given->benchdnn || given->arguments.count;
    bool flagged = given->has_layer || (given->direction != UNSTATED && !described);
    if (flagged + (given->table != NULL) + described + (given->random > 0) > 1)
        return refuse(
            "give only one of: a layer's flags, --table, --random, files and descriptors");
    if (flagged) {
        layer made;
        TRY(check_layer_flags(&given->layer) && finish_draft(&given->layer, &made));
        add_layer(layers, &made);
        return true;
    }
    if (given->random > MOST_LAYERS)
        return refuse("--random: the most is %d", MOST_LAYERS);
    if (given->random)
        return draw_layers((int)given->random, (uint64_t)given->seed, given->classes.items,
                           given->classes.count, layers);
    if (described)
        return read_arguments(given, layers);
    return given->table ? read_users_table(given->table, layers) : read_built_in_table(layers);
}

static const char *name_at(const layer *of, size_t member) {
    return *(const char *const *)((const char *)of + member);
}

static bool is_among(const char *name, const word_list *names) {
    for (int i = 0; i < names->count; i++)
        if (strcasecmp(name, names->items[i]) == 0)
            return true;
    return false;
}

/* A name that no layer has is an error, which lists those that they do have. */
static bool check_names(const char *flag, const word_list *wanted, const layer_list *layers,
                        size_t member) {
    word_list known = {0};
    for (int i = 0; i < layers->count; i++) {
        const char *name = name_at(&layers->items[i], member);
        bool room =
            known.count < MOST_WORDS / 2 || (known.count < MOST_WORDS && is_among(name, wanted));
        if (room && !is_among(name, &known))
            known.items[known.count++] = name;
    }
    for (int i = 0; i < wanted->count; i++)
        if (find_name(wanted->items[i], known.items, known.count) < 0)
            return refuse("%s: %s", flag, last_failure());
    return true;
}

static bool parse_rows(const word_list *words, int layers, pk_range *rows) {
    for (int i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        int length = (int)strcspn(word, "-");
        TRY(parse_number(text_of("%.*s", length, word).chars, 1, &rows[i].begin));
        TRY(parse_number(word[length] ? word + length + 1 : word, rows[i].begin, &rows[i].end));
        if (rows[i].end++ > layers)
            return refuse("there are only %d rows", layers);
    }
    return true;
}

static bool is_wanted(const options *given, const pk_range *rows, const layer *of) {
    bool in_rows = given->rows.count == 0;
    for (int i = 0; i < given->rows.count; i++)
        in_rows = in_rows || (of->row >= rows[i].begin && of->row < rows[i].end);
    return in_rows && (!given->networks.count || is_among(of->network, &given->networks)) &&
           (!given->classes.count || is_among(of->class_name, &given->classes));
}

bool select_layers(const options *given, layer_list *layers) {
    pk_range rows[MOST_WORDS];
    TRY(read_layers(given, layers));
    TRY(check_names("--network", &given->networks, layers, offsetof(layer, network)));
    TRY(check_names("--class", &given->classes, layers, offsetof(layer, class_name)));
    if (!parse_rows(&given->rows, layers->count, rows))
        return refuse("--row: %s", last_failure());
    int kept = 0;
    for (int i = 0; i < layers->count; i++)
        if (is_wanted(given, rows, &layers->items[i]))
            layers->items[kept++] = layers->items[i];
    layers->count = kept;
    return kept > 0 || refuse("no layer matches all of --network, --class and --row");
}
