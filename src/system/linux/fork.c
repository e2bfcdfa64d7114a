#include "src/system/linux/linux.h"

#ifdef __linux__
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux's PF_FORKNOEXEC, and the place of the flags among the fields that follow the name. */
enum { FORKED_WITHOUT_EXEC = 0x40, FLAGS_FIELD = 7 };

static bool forked;

/* The process's flags. Emulators give 0, and so does this when they cannot be read. */
static unsigned long process_flags(void) {
    char text[256];
    pk_read_system_file(text, sizeof text, "/proc/self/stat");
    const char *field = strrchr(text, ')');
    for (int i = 0; field && i < FLAGS_FIELD; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoul(field, NULL, 10) : 0;
}

static void note_fork(void) {
    forked = true;
}

__attribute__((constructor)) static void watch_forks(void) {
    unsigned long flags = process_flags();
    forked = flags == 0 || (flags & FORKED_WITHOUT_EXEC);
    pk_on_fork(note_fork);
}

bool pk_survived_fork(void) {
    return forked && syscall(SYS_gettid) == getpid();
}
#endif
