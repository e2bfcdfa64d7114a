#include "tests/threads/child.h"

#include "tests/support/test.h"

#ifdef _WIN32
void pk_test_skip(void **state) {
    (void)state;
    skip();
}

bool pk_test_in_child(bool (*check)(void *context), void *context) {
    (void)check, (void)context;
    pk_test_fail("Windows has no fork: list this test with pk_forking_test");
}
#else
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
#endif
