/* The combinations of layout, algorithm, ISA and so on that the options ask for. */
#include <stdlib.h>
#include <string.h>

#include "patchkern/cpu.h"
#include "patchkern/plan.h"
#include "selection.h"

enum { MOST_VARIANTS = 512, LARGEST_TILE = 64 };

typedef bool setter(variant *changed, const char *word);

static bool set_layout(variant *changed, const char *word) {
    int length = (int)strcspn(word, ":");
    int input = find_name(text_of("%.*s", length, word).chars, layout_names, LAYOUT_COUNT);
    TRY(input >= 0);
    int output = word[length] ? find_name(word + length + 1, layout_names, LAYOUT_COUNT) : input;
    TRY(output >= 0);
    changed->input = (layout_kind)input;
    changed->output = (layout_kind)output;
    return true;
}

static void add_algorithms(word_list *names, operator_kind op) {
    for (int i = 0; algorithm_name(op, i); i++)
        if (find_name(algorithm_name(op, i), names->items, names->count) < 0)
            names->items[names->count++] = algorithm_name(op, i);
}

static bool set_algorithm(variant *changed, const char *word) {
    word_list known = {0};
    for (operator_kind op = 0; op < OP_COUNT; op++)
        add_algorithms(&known, op);
    int index = find_name(word, known.items, known.count);
    TRY(index >= 0);
    changed->algorithm = known.items[index];
    return true;
}

/* An algorithm that has no tiles ignores them. */
static bool set_tile(variant *changed, const char *word) {
    size_list sizes = {0};
    if (strcmp(word, "auto") != 0)
        TRY(parse_sizes(word, 1, PK_MAX_SPATIAL, &sizes));
    if (strcmp(changed->algorithm, "auto") != 0 && strcmp(changed->algorithm, "winograd") != 0)
        return true;
    changed->tile_count = sizes.count;
    for (int a = 0; a < sizes.count; a++)
        if ((changed->tile[a] = sizes.values[a]) > LARGEST_TILE)
            return refuse("it is %s; it must be at most %d", word, LARGEST_TILE);
    return true;
}

static bool set_isa(variant *changed, const char *word) {
    return succeeded(pk_isa_resolve(word, &changed->isa));
}

static bool set_type(variant *changed, const char *word) {
    static const char *const names[] = {"float32", "uint8", "int8"};
    static const pk_type types[] = {PK_FLOAT32, PK_UINT8, PK_INT8};
    int index = find_name(word, names, COUNT_OF(names));
    TRY(index >= 0);
    changed->type = types[index];
    return true;
}

static bool set_zero_point(variant *changed, const char *word) {
    int64_t least = changed->type == PK_UINT8 ? 0 : INT8_MIN;
    int64_t zero_point = 0;
    if (changed->type == PK_FLOAT32)
        return true;
    TRY(parse_number(word, least, &zero_point));
    changed->zero_point = (int)zero_point;
    return zero_point <= least + UINT8_MAX ||
           refuse("%s is not a value of %s", word, pk_type_name(changed->type));
}

static bool set_weights(variant *changed, const char *word) {
    int index = find_name(word, spread_names, WEIGHT_SPREADS);
    TRY(index >= 0);
    changed->weights = changed->type == PK_FLOAT32 ? FULL_WEIGHTS : (weight_spread)index;
    return true;
}

static bool set_zeros(variant *changed, const char *word) {
    char *end = NULL;
    changed->zeros = strtod(word, &end);
    return (end > word && !*end && changed->zeros >= 0 && changed->zeros <= 1) ||
           refuse("'%s' is not a fraction from 0 to 1", word);
}

static bool set_threads(variant *changed, const char *word) {
    int64_t threads = 0;
    TRY(parse_number(word, 1, &threads));
    if (threads > PK_MAX_THREADS)
        return refuse("it is %s; it must be at most %d", word, PK_MAX_THREADS);
#ifndef LIBRARY_HAS_THREADS
    if (threads > 1)
        return refuse("this build has no OpenMP, so it runs on one thread");
#endif
    changed->threads = (int)threads;
    return true;
}

static bool add_variant(variant_list *list, const variant *added) {
    for (int i = 0; i < list->count; i++)
        if (strcmp(variant_flags(&list->items[i]).chars, variant_flags(added).chars) == 0)
            return true;
    if (list->count == MOST_VARIANTS)
        return refuse("there are more than %d combinations", MOST_VARIANTS);
    list->items = grow(list->items, list->count, sizeof *added);
    list->items[list->count++] = *added;
    return true;
}

/* Replaces each variant with one for each word. */
static bool sweep(variant_list *list, const char *flag, const word_list *words, setter *set) {
    if (words->count == 0)
        return true;
    variant_list old = *list;
    *list = (variant_list){0};
    bool fine = true;
    for (int i = 0; fine && i < old.count * words->count; i++) {
        variant changed = old.items[i / words->count];
        fine = set(&changed, words->items[i % words->count]) && add_variant(list, &changed);
    }
    free(old.items);
    return fine || refuse("%s: %s", flag, last_failure());
}

static const word_list *or_all(const word_list *words, const word_list *all) {
    return words->count == 1 && strcmp(words->items[0], "all") == 0 ? all : words;
}

bool select_variants(const options *given, variant_list *variants) {
    static const word_list usual_layouts = {2, {"nchw", "nhwc"}};
    static const word_list all_layouts = {
        6, {"nchw", "nhwc", "nchw:nhwc", "nhwc:nchw", "nChw8c", "nChw16c"}};
    word_list all_algorithms = {0};
    add_algorithms(&all_algorithms, given->layer.made.op);
    word_list all_isas = {0};
    for (; pk_isa_name(all_isas.count); all_isas.count++)
        all_isas.items[all_isas.count] = pk_isa_name(all_isas.count);
    variant first = {.algorithm = "auto", .threads = 1};
    TRY(given->isas.count || set_isa(&first, NULL));
    first.isa = first.isa ? first.isa : pk_isa_name(0);
    return add_variant(variants, &first) && sweep(variants, "--type", &given->types, set_type) &&
           sweep(variants, "--zero-point",
                 &(word_list){given->zero_point != NULL, {given->zero_point}}, set_zero_point) &&
           sweep(variants, "--weights", &(word_list){given->weights != NULL, {given->weights}},
                 set_weights) &&
           sweep(variants, "--zeros", &(word_list){given->zeros != NULL, {given->zeros}},
                 set_zeros) &&
           sweep(variants, "--isa", or_all(&given->isas, &all_isas), set_isa) &&
           sweep(variants, "--threads", &given->threads, set_threads) &&
           sweep(variants, "--layout",
                 given->layouts.count ? or_all(&given->layouts, &all_layouts) : &usual_layouts,
                 set_layout) &&
           sweep(variants, "--algorithm", or_all(&given->algorithms, &all_algorithms),
                 set_algorithm) &&
           sweep(variants, "--tile", &given->tiles, set_tile);
}
