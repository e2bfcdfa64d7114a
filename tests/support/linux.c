#include "tests/support/test.h"

#ifdef __linux__
#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

size_t pk_test_page_bytes(void) {
    return (size_t)sysconf(_SC_PAGESIZE);
}

void *pk_test_map(size_t bytes) {
    void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        pk_test_fail("cannot map %zu bytes", bytes);
    return start;
}

void pk_test_unmap(void *start, size_t bytes) {
    munmap(start, bytes);
}

void pk_test_forbid_page(void *page) {
    if (mprotect(page, pk_test_page_bytes(), PROT_NONE))
        pk_test_fail("cannot protect a page");
}

void pk_test_use_huge_pages(void *start, size_t bytes, bool uses) {
    (void)madvise(start, bytes, uses ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

void pk_test_set_variable(const char *name, const char *value) {
    assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

const char *pk_test_program(void) {
    return program_invocation_name;
}

int pk_test_threads_alive(void) {
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        pk_test_fail("cannot list this process's threads");
    int count = 0;
    for (const struct dirent *entry = readdir(tasks); entry; entry = readdir(tasks))
        count += entry->d_name[0] != '.';
    closedir(tasks);
    return count;
}

/* The linker marks the ends of the program's code. */
extern const char code_begin[] __asm__("__executable_start"), code_end[] __asm__("etext");

bool pk_test_is_code(uintptr_t address) {
    return address >= (uintptr_t)code_begin && address < (uintptr_t)code_end;
}

/* The thread has just the stack that it asked for, and a guard page. */
void pk_test_call_on_small_stack(void (*task)(void *, size_t), void *context, size_t index) {
    task(context, index);
}
#endif
