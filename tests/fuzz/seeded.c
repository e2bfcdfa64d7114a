/* Runs a target without libFuzzer: on files, and then on random bytes or on random edits of the
 * files. These are the files named, or else the target's seeds. PATCHKERN_TEST_SCALE=0 replays the
 * files alone. */
#include <dirent.h>
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

#define SEEDS PK_SOURCE_DIR "/tests/fuzz/seeds/"

enum { MOST_BYTES = 4096, RANDOM_BYTES = 512, MOST_SEEDS = 1024 };

/* Only the first `edited_count` are edited. The rest are the runs of extreme choices that every
 * target gets, and edits of those would explore less than random bytes do. */
static char **paths;
static int path_count, edited_count;

static size_t read_file(const char *path, uint8_t *bytes) {
    FILE *file = fopen(path, "rb");
    if (!file)
        pk_test_fail("cannot open %s", path);
    size_t size = fread(bytes, 1, MOST_BYTES, file);
    bool whole = !ferror(file) && fgetc(file) == EOF;
    (void)fclose(file);
    if (!whole)
        pk_test_fail("%s is not a file of at most %d bytes", path, MOST_BYTES);
    return size;
}

/* From a block of exactly that size, so that a read past it is seen. */
static void run_copy(const uint8_t *bytes, size_t size) {
    uint8_t *copy = pk_guard_alloc(size, PK_GUARD_AFTER);
    pk_fuzz_run(memcpy(copy, bytes, size), size);
    pk_guard_free(copy);
}

/* Deletes a byte, or overwrites one with another of the input's or with any. */
static size_t edit(pk_random *random, uint8_t *bytes, size_t size) {
    size_t at = (size_t)pk_random_int(random, 0, (int64_t)size - 1);
    if (pk_random_chance(random, 30)) {
        memmove(bytes + at, bytes + at + 1, size - at - 1);
        return size - 1;
    }
    bytes[at] = pk_random_chance(random, 70) ? bytes[pk_random_int(random, 0, (int64_t)size - 1)]
                                             : (uint8_t)pk_random_bits(random);
    return size;
}

static void try_random_input(pk_random *random) {
    uint8_t bytes[MOST_BYTES];
    size_t size = RANDOM_BYTES;
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)pk_random_bits(random);
    if (edited_count > 0 && pk_random_chance(random, 80)) {
        size = read_file(paths[pk_random_int(random, 0, edited_count - 1)], bytes);
        for (int64_t edits = pk_random_int(random, 1, 4); edits > 0 && size > 0; edits--)
            size = edit(random, bytes, size);
    }
    run_copy(bytes, size);
}

static void the_files_pass(void **state) {
    (void)state;
    if (path_count == 0)
        pk_test_fail("there are no files in %s", SEEDS);
    for (int i = 0; i < path_count; i++) {
        uint8_t bytes[MOST_BYTES];
        pk_test_note("%s", paths[i]);
        run_copy(bytes, read_file(paths[i], bytes));
    }
    pk_test_note("%s", "");
}

static void random_inputs_pass(void **state) {
    (void)state;
    pk_test_run_cases(pk_fuzz_quick_cases, try_random_input);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Adds a folder's files, if it exists, in the order of their names. */
static void add_seeds(const char *folder) {
    DIR *list = opendir(folder);
    if (!list)
        return;
    int first = path_count;
    for (const struct dirent *entry = readdir(list); entry; entry = readdir(list))
        if (entry->d_name[0] != '.' &&
            (path_count == MOST_SEEDS ||
             asprintf(&paths[path_count++], "%s/%s", folder, entry->d_name) < 0))
            abort();
    closedir(list);
    qsort(paths + first, (size_t)(path_count - first), sizeof *paths, compare_paths);
}

static void find_seeds(void) {
    static char *found[MOST_SEEDS];
    paths = found;
    add_seeds(SEEDS PK_FUZZ_NAME);
    edited_count = path_count;
    add_seeds(SEEDS "choices");
}

int main(int count, char **arguments) {
    paths = arguments + 1;
    path_count = edited_count = count - 1;
    if (path_count == 0)
        find_seeds();
    const struct CMUnitTest tests[] = {pk_unit_test(the_files_pass),
                                       pk_unit_test(random_inputs_pass)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
