#include "layers/argument.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "layers/batch_words.h"
#include "layers/benchdnn.h"
#include "layers/table.h"
#include "layers/text_file.h"

/* As a shell would read it back. */
static text quoted_path(const char *path) {
    bool plain = true;
    text inner = {0};
    for (const char *c = path; *c; c++) {
        plain = plain && (isalnum((unsigned char)*c) || strchr("/._-+", *c));
        append(&inner, "%s", *c == '\'' ? "'\\''" : (char[]){*c, '\0'});
    }
    return plain ? inner : text_of("'%s'", inner.chars);
}

bool check_not_model(const char *path) {
    static const char *const others[] = {".pt", ".pth",   ".pt2", ".safetensors",
                                         ".pb", ".keras", ".h5",  ".tflite"};
    static const char piped[] = "--layers | patchkern bench -";
    const char *ending = strrchr(path, '.');
    if (!ending || access(path, F_OK) != 0)
        return true;
    if (strcasecmp(ending, ".onnx") == 0)
        return refuse("that is a model; to time its layers, run: python -m patchkern %s %s",
                      quoted_path(path).chars, piped);
    return find_name(ending, others, COUNT_OF(others)) < 0 ||
           refuse("that is a model; export it to ONNX, and run: python -m patchkern model.onnx %s",
                  piped);
}

static bool is_descriptor(const char *word) {
    return starts_like_descriptor(word) && gives_in_channels(word);
}

static bool is_option(const char *word) {
    size_t dashes = strspn(word, "-");
    return (dashes == 1 || dashes == 2) && islower((unsigned char)word[dashes]);
}

static bool is_batch(const char *content) {
    batch_words words = split_batch(content);
    bool batch =
        words.count && (is_option(words.items->chars) || is_descriptor(words.items->chars));
    free_batch_words(&words);
    return batch;
}

static bool parse_file(const char *path, const char *content, direction stated, layer_list *layers,
                       unused_names *unused) {
    if (is_batch(content))
        return parse_batch_file(path, content, stated, layers, &unused->options);
    if (!parse_table(content, strlen(content), layers, &unused->columns))
        return refuse("%s: %s", file_title(path), last_failure());
    return stated == UNSTATED ||
           refuse("%s: a table takes no --transposed or --no-transposed; give it a column named "
                  "transposed",
                  file_title(path));
}

/* It is read once, since it may be a pipe. */
static bool read_file(const char *path, direction stated, layer_list *layers,
                      unused_names *unused) {
    TRY(check_not_model(path));
    char *content = read_text_file(path);
    if (!content)
        return refuse("%s: %s", file_title(path), last_failure());
    bool fine = parse_file(path, content, stated, layers, unused);
    free(content);
    return fine;
}

/* A descriptor's name, which follows its n, may hold dots and slashes too. */
static bool looks_like_path(const char *word) {
    return strcspn(word, "./\\") < (is_descriptor(word) ? strcspn(word, "n") : strlen(word));
}

bool read_argument(const char *word, direction stated, layer_list *layers, unused_names *unused) {
    if (strcmp(word, "-") == 0 || access(word, F_OK) == 0)
        return read_file(word, stated, layers, unused);
    int why_no_file = errno;
    if (parse_benchdnn(word, stated, layers, &unused->options))
        return true;
    if (is_option(word))
        return false;
    if (looks_like_path(word))
        return refuse("%s: %s", shown_name(word).chars, strerror(why_no_file));
    return !starts_like_descriptor(word) &&
           refuse("'%.60s' is neither a file nor a descriptor such as mb1ic64ih56oc64kh3ph1; a "
                  "built-in network needs --network",
                  word);
}
