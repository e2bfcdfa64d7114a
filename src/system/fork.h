/* Tells whether a thread came through a fork, and so has lost its OpenMP workers. */
#ifndef PK_SYSTEM_FORK_H
#define PK_SYSTEM_FORK_H

#include <stdbool.h>

/* Whether the calling thread is the one that a fork left in this process, even a fork from before
 * the library was loaded. Where the system cannot tell, the first thread is taken to be. */
bool pk_survived_fork(void);

#endif
