/* A container's CPU quota. /proc/self/cgroup names the process's group in each hierarchy, and
 * /proc/self/mountinfo says where that hierarchy, or a part of it, can be seen. */
#include "src/system/linux/linux.h"

#ifdef __linux__
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *root;
    const char *group; /* its path in the hierarchy */
    bool is_v2;
    int cores; /* the tightest quota so far */
} search;

static void for_each_line(search *self, const char *name, void (*visit)(search *, char *line)) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/proc/self/%s", self->root, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        line[strcspn(line, "\n")] = 0;
        visit(self, line);
    }
    free(line);
    (void)fclose(file);
}

/* Whether "cpu" is in a list with commas, which this takes apart. */
static bool lists_cpu(char *list) {
    while (list)
        if (strcmp(strsep(&list, ","), "cpu") == 0)
            return true;
    return false;
}

/* mountinfo writes a space or a backslash in a path as a backslash and three octal digits. */
static void unescape(char *path) {
    for (char *at = path; (at = strchr(at, '\\')); at++) {
        if (strspn(at + 1, "01234567") < 3)
            continue;
        *at = (char)strtol((char[]){at[1], at[2], at[3], 0}, NULL, 8);
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
}

/* Version 2 has "QUOTA PERIOD" in one file, and version 1 a file for each. "max" or -1 is none. */
static void read_quota(search *self, const char *mount, const char *group, int length) {
    char text[64];
    char *rest = NULL;
    pk_read_system_file(text, sizeof text, "%s%s%.*s/%s", self->root, mount, length, group,
                        self->is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    double quota = (double)strtoll(text, &rest, 10);
    if (quota <= 0)
        return;
    if (!self->is_v2)
        pk_read_system_file(text, sizeof text, "%s%s%.*s/cpu.cfs_period_us", self->root, mount,
                            length, group);
    double period = (double)strtoll(self->is_v2 ? rest : text, NULL, 10);
    if (period > 0 && quota / period < self->cores)
        self->cores = (int)ceil(quota / period);
}

/* The rest of `group` below `top`, or NULL if it lies elsewhere. */
static const char *path_below(const char *top, const char *group) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(group, top, length) != 0)
        return NULL;
    const char *rest = group + length;
    bool leaves = strncmp(rest, "/..", 3) == 0 && (rest[3] == '/' || !rest[3]);
    return (*rest == '/' || !*rest) && !leaves ? rest : NULL;
}

/* ID PARENT DEVICE TOP MOUNT ... - TYPE SOURCE OPTIONS, where TOP is the group seen at MOUNT. */
static void visit_mount(search *self, char *line) {
    char *tail = strstr(line, " - ");
    if (!tail)
        return;
    *tail = 0;
    tail += 3;
    if (strcmp(strsep(&tail, " "), self->is_v2 ? "cgroup2" : "cgroup") != 0)
        return;
    (void)strsep(&tail, " ");
    for (int field = 0; field < 3; field++)
        (void)strsep(&line, " ");
    char *top = strsep(&line, " ");
    char *mount = strsep(&line, " ");
    if (!mount || (!self->is_v2 && !lists_cpu(tail)))
        return;
    unescape(top);
    unescape(mount);
    const char *group = path_below(top, self->group);
    for (int length = group ? (int)strlen(group) : -1; length >= 0; length--)
        if (group[length] == '/' || !group[length])
            read_quota(self, mount, group, length);
}

/* ID:CONTROLLERS:GROUP, with no controllers in version 2. */
static void visit_hierarchy(search *self, char *line) {
    (void)strsep(&line, ":");
    char *controllers = strsep(&line, ":");
    if (!line)
        return;
    self->group = line;
    self->is_v2 = !*controllers;
    if (self->is_v2 || lists_cpu(controllers))
        for_each_line(self, "mountinfo", visit_mount);
}

int pk_cgroup_cores(const char *root) {
    search self = {.root = root, .cores = INT_MAX};
    for_each_line(&self, "cgroup", visit_hierarchy);
    return self.cores;
}
#endif
