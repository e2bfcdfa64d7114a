/* The patchkern command. */
#include <limits.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands.h"

static bool run(int argc, char **argv) {
    static const char *const names[] = {"bench", "explain", "info"};
    static bool (*const commands[])(const options *) = {bench_command, explain_command,
                                                        info_command};
    static options given;
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_help();
        return argc >= 2 || refuse("it needs a subcommand");
    }
    if (strcmp(argv[1], "--version") == 0)
        return printf("patchkern %s\n", pk_version()) > 0;
    int command = find_name(argv[1], names, COUNT_OF(names));
    TRY(command >= 0 && parse_options(argc - 1, argv + 1, &given));
    if (given.help)
        print_help();
    return given.help || commands[command](&given);
}

int main(int argc, char **argv) {
#ifdef M_MMAP_MAX
    /* Keeps freed memory for the next layer, as a runtime's arena would, to spare page faults. */
    (void)mallopt(M_MMAP_MAX, 0);
    (void)mallopt(M_TRIM_THRESHOLD, INT_MAX);
#endif
    bool fine = run(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout))
        fine = refuse("the output could not be written");
    if (!fine)
        (void)fprintf(stderr, "patchkern: %s\n", printable(last_failure()).chars);
    return fine ? EXIT_SUCCESS : EXIT_FAILURE;
}
