/* The command line. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include "engines/engine.h"
#include "layers/descriptor.h"
#include "layers/draft.h"

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_CSV } format_kind;

enum { MOST_WORDS = 160 };

/* A flag's values, split at commas. */
typedef struct {
    int count;
    const char *items[MOST_WORDS];
} word_list;

typedef struct {
    /* Where the layers come from. With none of these, the built-in table. */
    bool has_layer;
    draft layer;
    const char *table, *benchdnn;
    word_list arguments; /* files and descriptors */
    direction direction; /* of the layer, or of the descriptors */
    int64_t random, seed;
    word_list networks, classes, rows;

    word_list layouts, algorithms, tiles, isas, types, threads;
    const char *zero_point, *weights, *zeros;
    peer_kind peer;
    int64_t milliseconds; /* for each thing timed; 0 is the default */
    int64_t shares;       /* of the simulation of many cores, or 0 */
    bool cold, detail, cycles, list, help;
    bool google;   /* some of Google Benchmark's flags were given */
    int64_t worst; /* -1 is the default */
    format_kind format;
    const char *report, *chart;
} options;

/* `argv[0]` is the subcommand. The options point into the arguments. */
bool parse_options(int argc, char **argv, options *parsed);

void print_help(void);

#endif
