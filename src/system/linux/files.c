#include "src/system/linux/linux.h"

#ifdef __linux__
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void pk_read_system_file(char *text, size_t size, const char *path_format, ...) {
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    bool fits = vsnprintf(path, sizeof path, path_format, arguments) < PATH_MAX;
    va_end(arguments);
    int file = fits ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t length = file >= 0 ? read(file, text, size - 1) : 0;
    text[length > 0 ? length : 0] = 0;
    if (file >= 0)
        (void)close(file);
}
#endif
