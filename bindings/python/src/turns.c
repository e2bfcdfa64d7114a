#include "turns.h"

#include <pthread.h>

/* Counts forks: it is one more in a child than in its parent. */
static unsigned generation = 1;

/* Each call that changes an object holds this lock for reading, and a fork holds it for writing. A
 * fork that is waiting keeps new calls out. */
static pthread_rwlock_t changes = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void) {
    (void)pthread_rwlock_wrlock(&changes);
}

static void in_parent(void) {
    (void)pthread_rwlock_unlock(&changes);
}

static void in_child(void) {
    changes = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    (void)pthread_atfork(before_fork, in_parent, in_child);
}

bool pk_py_is_taken(const pk_py_turn *turn) {
    return turn->generation == generation;
}

void pk_py_take_turn(pk_py_turn *turn) {
    turn->generation = generation;
}

void pk_py_end_turn(pk_py_turn *turn) {
    turn->generation = 0;
}

PyThreadState *pk_py_begin_change(void) {
    PyThreadState *thread = PyEval_SaveThread();
    (void)pthread_rwlock_rdlock(&changes);
    return thread;
}

void pk_py_end_change(PyThreadState *thread) {
    (void)pthread_rwlock_unlock(&changes);
    PyEval_RestoreThread(thread);
}
