/* The relay: a thread that does jobs for the thread that survived a fork. */
#include "src/system/linux/linux.h"

#ifdef __linux__
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

/* Waking from sleep takes as long as a small layer, so each side first polls for this long. */
static const double POLL_SECONDS = 200e-6;

static struct {
    bool exists;
    pthread_t thread;
    sem_t started, finished;
    void (*job)(void *context); /* NULL ends the thread */
    void *context;
} relay;

/* Has a value in the relay's caller, so that its destructor runs when that thread ends. */
static pthread_key_t caller;
static bool has_key;

static void await(sem_t *event) {
    double deadline = pk_seconds() + POLL_SECONDS;
    while (sem_trywait(event) != 0) {
        if (pk_seconds() < deadline)
            (void)sched_yield();
        else if (sem_wait(event) == 0)
            return;
    }
}

static void *serve(void *unused) {
    for (await(&relay.started); relay.job; await(&relay.started)) {
        relay.job(relay.context);
        (void)sem_post(&relay.finished);
    }
    return unused;
}

static void hand_over(void (*job)(void *), void *context) {
    relay.job = job;
    relay.context = context;
    (void)sem_post(&relay.started);
}

/* A process ends with its last thread, so the relay must not outlive its caller. */
static void end_relay(void *unused) {
    (void)unused;
    if (!relay.exists)
        return;
    hand_over(NULL, NULL);
    (void)pthread_join(relay.thread, NULL);
    relay.exists = false;
}

static void forget_relay(void) {
    relay.exists = false;
}

__attribute__((constructor)) static void watch_forks(void) {
    pk_on_fork(forget_relay);
}

static bool make_relay(void) {
    has_key = has_key || pthread_key_create(&caller, end_relay) == 0;
    (void)sem_init(&relay.started, 0, 0);
    (void)sem_init(&relay.finished, 0, 0);
    return has_key && pthread_setspecific(caller, &relay) == 0 &&
           pthread_create(&relay.thread, NULL, serve, NULL) == 0;
}

bool pk_relay_start(void (*job)(void *context), void *context) {
    relay.exists = relay.exists || make_relay();
    if (relay.exists)
        hand_over(job, context);
    return relay.exists;
}

void pk_relay_wait(void) {
    await(&relay.finished);
}
#endif
