/* 64-bit Windows, with MinGW-w64's headers. */
#include "src/system/os.h"

#ifdef _WIN32
#include <limits.h>
#include <stdlib.h>
#include <windows.h>

double pk_seconds(void) {
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
}

/* pthread_self would allocate and lock on a thread that the host made. */
uintptr_t pk_thread_id(void) {
    return GetCurrentThreadId();
}

void pk_on_fork(void (*handler)(void)) {
    (void)handler;
}

void pk_keep_loaded(void) {
    static const char inside = 0;
    HMODULE module = NULL;
    GetModuleHandleExA(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN,
                       &inside, &module);
}

/* Large pages need a privilege that programs rarely have. */
void pk_prefer_huge_pages(void *block, size_t bytes) {
    (void)block, (void)bytes;
}

/* A mask covers one group of up to 64 cores, and is 0 for a process that spans several. */
pk_cores pk_count_cores(void) {
    int online = (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    online = online > 0 ? online : 1;
    DWORD_PTR own = 0, all = 0;
    bool is_known = GetProcessAffinityMask(GetCurrentProcess(), &own, &all) && own;
    return (pk_cores){online, is_known ? __builtin_popcountll(own) : online, INT_MAX};
}

size_t pk_cache_bytes(int level) {
    DWORD size = 0;
    GetLogicalProcessorInformation(NULL, &size);
    SYSTEM_LOGICAL_PROCESSOR_INFORMATION *items = malloc(size);
    size_t count = items && GetLogicalProcessorInformation(items, &size) ? size / sizeof *items : 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count && !bytes; i++) {
        const CACHE_DESCRIPTOR *cache = &items[i].Cache;
        if (items[i].Relationship == RelationCache && cache->Level == level &&
            (cache->Type == CacheData || cache->Type == CacheUnified))
            bytes = cache->Size;
    }
    free(items);
    return bytes;
}

#if defined(__x86_64__)
unsigned pk_saved_state(unsigned xcr0) {
    return xcr0;
}
#elif defined(__aarch64__)
bool pk_has_dot_products(void) {
    enum { DOT_PRODUCTS = 43 }; /* PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE, which old headers lack */
    return IsProcessorFeaturePresent(DOT_PRODUCTS);
}
#endif
#endif
