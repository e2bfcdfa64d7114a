/* Enough of dlfcn.h for the tests that count calls of pthread functions by defining them again. */
#ifndef PK_TEST_WINDOWS_DLFCN_H
#define PK_TEST_WINDOWS_DLFCN_H

#define RTLD_NEXT "libwinpthread-1.dll"

void *dlsym(const char *library, const char *name);

#endif
