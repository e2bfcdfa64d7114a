#include "options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

typedef enum { HEADING, FIELD, TENSOR, DIRECTION, WORD, WORDS, NUMBER, SWITCH, PEER, FORMAT } kind;

typedef struct {
    kind kind;
    size_t target; /* a field, a direction, or else an offset in the options */
    const char *name, *argument, *help;
} flag;

#define AT(member) offsetof(options, member)

static const flag flags[] = {
    {HEADING,
     .help = "One layer (a SIZE is one number, or one per axis, as in 1x7; defaults in []):"},
    {TENSOR, 0, "input", "NxCxHxW", "batch, channels and 1 to 4 spatial sizes"},
    {FIELD, FIELD_OUT_CHANNELS, "out-channels", "N", "of a convolution"},
    {FIELD, FIELD_KERNEL, "kernel", "SIZE", "the window, or a FIR filter's taps"},
    {FIELD, FIELD_STRIDE, "stride", "SIZE", "[1, or for pooling the kernel]"},
    {FIELD, FIELD_DILATION, "dilation", "SIZE", "[1]"},
    {FIELD, FIELD_PAD, "pad", "SIZE", "on both sides, or \"same\" [0]"},
    {FIELD, FIELD_PAD_BEFORE, "pad-before", "SIZE", "on one side"},
    {FIELD, FIELD_PAD_AFTER, "pad-after", "SIZE", "on the other"},
    {FIELD, FIELD_GROUPS, "groups", "N", "[1]"},
    {DIRECTION, TRANSPOSED, "transposed", NULL, "a transposed convolution; also for descriptors"},
    {FIELD, FIELD_OUTPUT_PADDING, "output-padding", "SIZE", "of a transposed convolution [0]"},
    {FIELD, FIELD_OP, "op", "NAME", "conv, maxpool, avgpool or fir [conv]"},
    {FIELD, FIELD_NAME, "name", "TEXT", "what to call it"},

    {HEADING, .help = "Many layers (with no layer given, the built-in table of real networks):"},
    {WORDS, AT(networks), "network", "LIST", "only these, such as resnet50"},
    {WORDS, AT(classes), "class", "LIST", "only these, such as 3x3,depthwise"},
    {WORDS, AT(rows), "row", "LIST", "only these, such as 3,11-17"},
    {WORD, AT(table), "table", "FILE", "CSV or TSV, in the columns that --list writes"},
    {WORD, AT(benchdnn), "benchdnn", "FILE", "benchdnn's descriptors, such as ic16ih7oc16kh3ph1"},
    {DIRECTION, FORWARD, "no-transposed", NULL, "descriptors are forward, whatever their sizes"},
    {NUMBER, AT(random), "random", "N", "plausible layers with odd sizes, of every class"},
    {NUMBER, AT(seed), "seed", "N", "for --random [1]"},
    {SWITCH, AT(list), "list", NULL, "write the layers as a table, and time nothing"},

    {HEADING, .help = "What to compare (a LIST has commas; every combination runs):"},
    {WORDS, AT(layouts), "layout", "LIST", "nchw, nhwc, nChw8c, nChw16c, IN:OUT, all [nchw,nhwc]"},
    {WORDS, AT(algorithms), "algorithm", "LIST", "as `patchkern info` names them, or all [auto]"},
    {WORDS, AT(tiles), "tile", "LIST", "Winograd's outputs per tile, such as 2,4,6x4"},
    {WORDS, AT(isas), "isa", "LIST", "as `patchkern info` names them, or all [the best]"},
    {WORDS, AT(types), "type", "LIST", "float32, uint8, int8 [float32]"},
    {WORD, AT(zero_point), "zero-point", "N", "of 8-bit inputs and outputs [0]"},
    {WORD, AT(weights), "weights", "SPREAD", "of 8-bit weights: full, 7bit or bell [full]"},
    {WORD, AT(zeros), "zeros", "FRACTION", "of the inputs are 0, as after a ReLU [0]"},
    {WORDS, AT(threads), "threads", "LIST", "[1]"},
    {PEER, 0, "peer", "NAME",
     "the ratio's other side: onednn, direct, none, or\n"
     "forced (the best of every algorithm and tile)"},

    {HEADING, .help = "How to time:"},
    {NUMBER, AT(milliseconds), "time", "MS", "for each thing timed [200, or 12 with many layers]"},
    {SWITCH, AT(cold), "cold", NULL, "run a network's layers in turn, so weights are cold"},
    {NUMBER, AT(shares), "shares", "N", "simulate N cores: time each one's share alone"},
    {SWITCH, AT(detail), "detail", NULL, "time every phase of many layers, as for one"},

    {HEADING, .help = "Output:"},
    {FORMAT, 0, "format", "NAME", "text, json or csv [text]"},
    {WORD, AT(report), "report", "FILE.html", "also write a page with charts"},
    {WORD, AT(chart), "chart", "FILE.svg", "also write its chart of ratios to the peer"},
    {NUMBER, AT(worst), "worst", "N", "list the worst ratios, each with its command"},
    {SWITCH, AT(cycles), "cycles", NULL, "show estimated and measured cycles, and the peer's"},
    {SWITCH, AT(help), "help", NULL, "this text"},
};

void print_help(void) {
    puts("Usage: patchkern bench [FILE...] [OPTIONS]   verify and time layers; recommend a layout\n"
         "       patchkern explain [FILE] OPTIONS      show a layer's zones and its plan\n"
         "       patchkern info                        show the CPU and the dispatch\n"
         "\n"
         "Compare NCHW with NHWC for one layer, a built-in network, or your model:\n"
         "  patchkern bench --input 1x64x56x56 --out-channels 64 --kernel 3 --pad 1\n"
         "  patchkern bench --network resnet50 --report resnet50.html\n"
         "  python -m patchkern model.onnx --layers | patchkern bench -\n"
         "\n"
         "A FILE is a table of layers or a benchdnn batch file, and - is the standard input.\n"
         "One of benchdnn's descriptors, such as mb1ic64ih56oc64kh3ph1, may stand in its place.");
    for (const flag *f = flags; f < flags + COUNT_OF(flags); f++) {
        if (f->kind == HEADING) {
            printf("\n%s\n", f->help);
            continue;
        }
        text usage = text_of("--%s %s", f->name, f->argument ? f->argument : "");
        int first_line = (int)strcspn(f->help, "\n");
        printf("  %-23s%.*s\n", usage.chars, first_line, f->help);
        if (f->help[first_line])
            printf("  %-23s%s\n", "", f->help + first_line + 1);
    }
    puts("\nWith any of Google Benchmark's flags, such as --benchmark_format=json, that library\n"
         "does the timing and the reporting.");
}

static bool add_word(word_list *list, const char *word) {
    if (list->count == MOST_WORDS)
        return refuse("there are more than %d values", MOST_WORDS);
    list->items[list->count++] = word;
    return true;
}

static bool add_words(word_list *list, char *words) {
    while (words)
        TRY(add_word(list, strsep(&words, ",")));
    return true;
}

static bool apply(const flag *f, char *argument, options *parsed) {
    static const char *const formats[] = {"text", "json", "csv"};
    void *target = (char *)parsed + f->target;
    int index = 0;
    parsed->has_layer |= f->kind == FIELD || f->kind == TENSOR;
    switch (f->kind) {
    case FIELD:
        return set_field(&parsed->layer, (field)f->target, argument);
    case TENSOR:
        return set_input_tensor(&parsed->layer, argument);
    case DIRECTION:
        parsed->direction = (direction)f->target;
        parsed->layer.made.transposed = parsed->direction == TRANSPOSED;
        return true;
    case WORDS:
        return add_words(target, argument);
    case NUMBER:
        return parse_number(argument, target != &parsed->seed && target != &parsed->worst, target);
    case WORD:
        *(const char **)target = argument;
        return true;
    case PEER:
        TRY((index = find_name(argument, peer_names, PEER_COUNT)) >= 0);
        parsed->peer = (peer_kind)index;
        return true;
    case FORMAT:
        TRY((index = find_name(argument, formats, COUNT_OF(formats))) >= 0);
        parsed->format = (format_kind)index;
        return true;
    default:
        *(bool *)target = true;
        return true;
    }
}

bool parse_options(int argc, char **argv, options *parsed) {
    enum { FIRST_FLAG = 256 };
    struct option known[COUNT_OF(flags) + 1] = {0};
    int count = 0;
    for (int i = 0; i < COUNT_OF(flags); i++)
        if (flags[i].kind != HEADING)
            known[count++] =
                (struct option){flags[i].name, flags[i].argument != NULL, NULL, FIRST_FLAG + i};
    *parsed = (options){.seed = 1, .worst = -1, .peer = DEFAULT_PEER};
    for (int i = 1; i < argc; i++)
        parsed->google |= strncmp(argv[i], "--benchmark_", 12) == 0;
    if (parsed->google)
        shim_take_flags(&argc, argv);
    for (int found = 0; (found = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        if (found == 'h')
            parsed->help = true;
        else if (found == ':')
            return refuse("%s needs a value", argv[optind - 1]);
        else if (found == '?')
            return refuse("'%s' is not an option; try --help", optopt && optopt < FIRST_FLAG
                                                                   ? text_of("-%c", optopt).chars
                                                                   : argv[optind - 1]);
        else if (!apply(&flags[found - FIRST_FLAG], optarg, parsed))
            return refuse("--%s: %s", flags[found - FIRST_FLAG].name, last_failure());
    }
    for (int i = optind; i < argc; i++)
        TRY(add_word(&parsed->arguments, argv[i]));
    return true;
}
