/* Objects with state, which one thread at a time uses without the GIL. A forked child finds each
 * of them free, and between two calls. */
#ifndef PK_PYTHON_TURNS_H
#define PK_PYTHON_TURNS_H

#include "binding.h"

/* Whether some thread is using an object. The GIL guards it, and all zeros is free. */
typedef struct pk_py_turn {
    unsigned generation; /* of the process in which it was taken */
} pk_py_turn;

bool pk_py_is_taken(const pk_py_turn *turn);
void pk_py_take_turn(pk_py_turn *turn);
void pk_py_end_turn(pk_py_turn *turn);

/* Around a call that changes such an object: the GIL is released, and a fork waits. */
PyThreadState *pk_py_begin_change(void);
void pk_py_end_change(PyThreadState *thread);

#endif
