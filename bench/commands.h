/* The subcommands. Each returns false, with a failure to print, if anything went wrong. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include "options.h"

bool bench_command(const options *given);

#endif
