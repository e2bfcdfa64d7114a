#include "tests/support/test.h"

#ifdef _WIN32
#include <dlfcn.h>
#include <windows.h>

#include <tlhelp32.h>

size_t pk_test_page_bytes(void) {
    return 4096;
}

/* Under Wine, Linux refuses to commit more than it has in one piece, but gives any number of them.
 * Windows itself wants room for them all in the page file. */
void *pk_test_map(size_t bytes) {
    const size_t piece = (size_t)1 << 30;
    char *start = VirtualAlloc(NULL, bytes, MEM_RESERVE, PAGE_READWRITE);
    for (size_t at = 0; at < bytes; at += piece)
        if (!start || !VirtualAlloc(start + at, min(piece, bytes - at), MEM_COMMIT, PAGE_READWRITE))
            pk_test_fail("cannot map %zu bytes", bytes);
    return start;
}

void pk_test_unmap(void *start, size_t bytes) {
    (void)bytes;
    VirtualFree(start, 0, MEM_RELEASE);
}

void pk_test_forbid_page(void *page) {
    DWORD before = 0;
    if (!VirtualProtect(page, pk_test_page_bytes(), PAGE_NOACCESS, &before))
        pk_test_fail("cannot protect a page");
}

void pk_test_use_huge_pages(void *start, size_t bytes, bool uses) {
    (void)start, (void)bytes, (void)uses;
}

void pk_test_set_variable(const char *name, const char *value) {
    assert_int_equal(_putenv_s(name, value ? value : ""), 0);
}

const char *pk_test_program(void) {
    return __argv[0];
}

int pk_test_threads_alive(void) {
    HANDLE list = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    int count = 0;
    for (bool more = Thread32First(list, &entry); more; more = Thread32Next(list, &entry))
        count += entry.th32OwnerProcessID == GetCurrentProcessId();
    CloseHandle(list);
    return count;
}

void *dlsym(const char *library, const char *name) {
    return (void *)GetProcAddress(GetModuleHandleA(library), name);
}

bool pk_test_is_code(uintptr_t address) {
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery((void *)address, &region, sizeof region) &&
           region.AllocationBase == GetModuleHandleA(NULL) && region.Protect == PAGE_EXECUTE_READ;
}

/* Windows gives a larger stack than was asked for, so this puts a guard page in it. A large frame
 * touches each of its pages in turn, and cannot jump over that. */
void pk_test_call_on_small_stack(void (*task)(void *, size_t), void *context, size_t index) {
    char *guard = (char *)__builtin_frame_address(0) - PK_TEST_STACK_BYTES;
    DWORD before = 0;
    if (!VirtualAlloc(guard, 1, MEM_COMMIT, PAGE_READWRITE) ||
        !VirtualProtect(guard, 1, PAGE_NOACCESS, &before))
        abort();
    task(context, index);
    VirtualProtect(guard, 1, before, &before);
}
#endif
