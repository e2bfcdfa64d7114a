/* The relay: one thread that does jobs for the thread that survived a fork, which alone may call
 * these. The first job makes it, and it ends with its caller. */
#ifndef PK_SYSTEM_RELAY_H
#define PK_SYSTEM_RELAY_H

#include <stdbool.h>

/* Starts job(context) on the relay. Returns false, having done nothing, if that cannot be made. */
bool pk_relay_start(void (*job)(void *context), void *context);

/* Waits for the job that was started. */
void pk_relay_wait(void);

#endif
