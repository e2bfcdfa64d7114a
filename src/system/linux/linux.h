/* What only Linux has or needs. */
#ifndef PK_SYSTEM_LINUX_H
#define PK_SYSTEM_LINUX_H

#include "src/system/os.h"

/* files.c: the start of the file at a path that is given as for printf, as a string; empty if it
 * cannot be read. */
__attribute__((format(printf, 3, 4))) void pk_read_system_file(char *text, size_t size,
                                                               const char *path_format, ...);

/* cgroup.c: the tightest CPU quota of this process's control groups and their ancestors, in cores,
 * rounded up; INT_MAX if there is none. /proc and /sys are under `root`, which is "" but in tests.
 */
int pk_cgroup_cores(const char *root);

/* fork.c: tells whether a thread came through a fork, and so has lost its OpenMP workers. */

/* Whether the calling thread is the one that a fork left in this process, even a fork from before
 * the library was loaded. Where the system cannot tell, the first thread is taken to be. */
bool pk_survived_fork(void);

/* relay.c: the relay: one thread that does jobs for the thread that survived a fork, which alone
 * may call these. The first job makes it, and it ends with its caller. */

/* Starts job(context) on the relay. Returns false, having done nothing, if that cannot be made. */
bool pk_relay_start(void (*job)(void *context), void *context);

/* Waits for the job that was started. */
void pk_relay_wait(void);

#endif
