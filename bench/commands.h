/* The subcommands. Each returns false, with a failure to print, if anything went wrong. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

#include "session.h"

bool bench_command(const options *given);
bool explain_command(const options *given);
bool info_command(const options *given);

/* bench, when Google Benchmark's own flags are given. */
bool run_under_google(const session *self);

#endif
