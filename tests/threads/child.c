#include "tests/threads/child.h"

#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 60 };

bool pk_test_in_child(bool (*check)(void *context), void *context) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        _exit(!check(context));
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}
