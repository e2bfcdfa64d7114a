#include "layers/benchdnn.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "layers/batch_words.h"
#include "layers/text_file.h"

enum { MOST_BATCH_SIZES = 64, DEEPEST_FILE = 16 };

/* As in benchdnn, an option holds until it is changed, into included files and out of them. */
typedef struct {
    direction stated;
    layer_list *layers;
    text *unused;
    int64_t batches[MOST_BATCH_SIZES]; /* of --mb; 0 stands for the descriptor's own */
    int batch_count;
    int depth;             /* how many files are being read */
    bool failure_has_file; /* so that the files around it need not be named */
} reader;

static bool read_file(reader *self, const char *path);

static bool add_descriptor(reader *self, const char *word) {
    for (int i = 0; i < self->batch_count; i++) {
        layer made;
        TRY(parse_descriptor(word, self->stated, self->batches[i], &made));
        if (self->layers->count == MOST_LAYERS)
            return refuse("there are more than %d layers", MOST_LAYERS);
        add_layer(self->layers, &made);
    }
    return true;
}

/* An empty value is the default, which is 0. */
static bool set_batches(reader *self, char *list) {
    for (self->batch_count = 0; list; self->batch_count++) {
        const char *value = strsep(&list, ",");
        if (self->batch_count == MOST_BATCH_SIZES)
            return refuse("there are more than %d values", MOST_BATCH_SIZES);
        TRY(parse_number(value[0] ? value : "0", 0, &self->batches[self->batch_count]));
    }
    return true;
}

/* Looks beside the file that names it, and then in the working directory. */
static bool include_file(reader *self, const char *from, const char *name) {
    if (!from)
        return refuse("pass that file itself to --benchdnn");
    if (self->depth == DEEPEST_FILE)
        return refuse("files are nested more than %d deep; does one include itself?", DEEPEST_FILE);
    const char *slash = name[0] == '/' ? NULL : strrchr(from, '/');
    char *folder = copy_start(from, slash ? (size_t)(slash + 1 - from) : 0);
    char *beside = join_strings(folder, name);
    const char *path = access(beside, F_OK) == 0 ? beside : name;
    bool fine = access(path, F_OK) == 0 ? read_file(self, path) : refuse("there is no such file");
    free(beside);
    free(folder);
    return fine;
}

static void note_unused(text *unused, const char *option) {
    text entry = text_of(", %.*s,", (int)strcspn(option, "="), option);
    if (!strstr(text_of(", %s,", unused->chars).chars, entry.chars))
        append(unused, "%s%.*s", unused->chars[0] ? ", " : "", (int)strcspn(option, "="), option);
}

/* What follows `prefix`, without any quotes around it; NULL if the option is another. */
static char *value_of(char *option, const char *prefix) {
    if (strncmp(option, prefix, strlen(prefix)) != 0)
        return NULL;
    char *value = option + strlen(prefix);
    value += value[0] == '"';
    return strsep(&value, "\"");
}

static bool read_option(reader *self, const char *path, char *option) {
    char *value = NULL;
    if ((value = value_of(option, "--batch=")))
        return include_file(self, path, value);
    if ((value = value_of(option, "--mb=")))
        return set_batches(self, value);
    if (strcmp(option, "--reset") == 0)
        return set_batches(self, (char[]){""});
    if (strcmp(option, "--conv") == 0)
        self->stated = FORWARD;
    else if (strcmp(option, "--deconv") == 0)
        self->stated = TRANSPOSED;
    else
        note_unused(self->unused, option);
    return true;
}

static bool read_word(reader *self, const char *path, char *word) {
    text shown = text_of("%s '%.60s'", word[0] == '-' ? "option" : "descriptor", word);
    if (word[0] == '-' ? read_option(self, path, word) : add_descriptor(self, word))
        return true;
    return !self->failure_has_file && refuse("%s: %s", shown.chars, last_failure());
}

/* `path` is NULL for text that is no file's. */
static bool read_text(reader *self, const char *path, const char *batch) {
    batch_words words = split_batch(batch);
    bool one_line = batch[line_length(batch)] == '\0';
    bool fine = true;
    for (int i = 0; fine && i < words.count; i++) {
        fine = read_word(self, path, words.items[i].chars);
        if (!fine && !one_line && !self->failure_has_file)
            refuse("line %d, %s", words.items[i].line, last_failure());
    }
    free_batch_words(&words);
    return fine;
}

/* `batch` is NULL if the file could not be read. */
static bool read_file_text(reader *self, const char *path, const char *batch) {
    self->depth++;
    bool fine = batch && read_text(self, path, batch);
    self->depth--;
    if (!fine && !self->failure_has_file)
        refuse("%s: %s", file_title(path), last_failure());
    self->failure_has_file = !fine;
    return fine;
}

static bool read_file(reader *self, const char *path) {
    char *batch = read_text_file(path);
    bool fine = read_file_text(self, path, batch);
    free(batch);
    return fine;
}

bool parse_benchdnn(const char *batch, direction stated, layer_list *layers, text *unused) {
    int before = layers->count;
    TRY(read_text(&(reader){stated, layers, unused, .batch_count = 1}, NULL, batch));
    return layers->count > before || refuse("there is no descriptor");
}

bool parse_batch_file(const char *path, const char *batch, direction stated, layer_list *layers,
                      text *unused) {
    int before = layers->count;
    TRY(read_file_text(&(reader){stated, layers, unused, .batch_count = 1}, path, batch));
    return layers->count > before || refuse("%s: there is no descriptor", file_title(path));
}

bool read_benchdnn(const char *path, direction stated, layer_list *layers, text *unused) {
    char *batch = read_text_file(path);
    bool fine = parse_batch_file(path, batch, stated, layers, unused);
    free(batch);
    return fine;
}
