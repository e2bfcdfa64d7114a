/* Reading a CPU quota, from mock files that stand for /proc and /sys. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "src/system/linux/linux.h"
#include "tests/support/test.h"

#define DISK "25 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n"
#define V2(top) DISK "30 25 0:26 " top " /cg rw,nosuid shared:4 master:2 - cgroup2 cgroup2 rw\n"
#define V1(top)                                                                                    \
    DISK "31 25 0:27 " top " /cg/set rw - cgroup cgroup rw,cpuset\n"                               \
         "32 25 0:28 " top " /cg/cpu rw - cgroup cgroup rw,cpuacct,cpu\n"
#define V1_QUOTA(folder, quota, period)                                                            \
    {folder "/cpu.cfs_quota_us", quota "\n"}, {                                                    \
        folder "/cpu.cfs_period_us", period "\n"                                                   \
    }

enum { NONE = INT_MAX, MOST_FILES = 6 };

typedef struct {
    const char *name;
    int cores;
    const char *cgroup, *mountinfo;
    struct {
        const char *path, *text;
    } files[MOST_FILES];
} scene;

/* clang-format off */
static const scene scenes[] = {
    {"no /proc", NONE},
    {"nothing mounted", NONE, "0::/\n", DISK, {{"cpu.max", "100000 100000\n"}}},
    {"v2, no quota", NONE, "0::/\n", V2("/"), {{"cg/cpu.max", "max 100000\n"}}},
    {"v2, a container", 3, "0::/\n", V2("/"), {{"cg/cpu.max", "150000 50000\n"}}},
    {"a fraction rounds up", 2, "0::/\n", V2("/"), {{"cg/cpu.max", "110000 100000\n"}}},
    {"less than a core", 1, "0::/\n", V2("/"), {{"cg/cpu.max", "1000 100000\n"}}},
    {"more than an int", NONE, "0::/\n", V2("/"), {{"cg/cpu.max", "17592186044415 1000\n"}}},
    {"v2, a tighter ancestor", 2, "0::/a/b/c/d\n", V2("/"),
     {{"cg/a/cpu.max", "200000 100000\n"}, {"cg/a/b/cpu.max", "max 100000\n"},
      {"cg/a/b/c/cpu.max", "800000 100000\n"}, {"cg/a/other/cpu.max", "100000 100000\n"}}},
    {"v2, a tighter leaf", 4, "0::/a/b:c\n", V2("/"),
     {{"cg/a/cpu.max", "800000 100000\n"}, {"cg/a/b:c/cpu.max", "400000 100000\n"}}},
    {"a group outside the namespace", NONE, "0::/../b\n", V2("/"),
     {{"cg/cpu.max", "100000 100000\n"}, {"b/cpu.max", "100000 100000\n"}}},
    {"a mount of another group", NONE, "0::/ab\n", V2("/a"), {{"cg/cpu.max", "100000 100000\n"}}},
    {"escaped paths", 5, "0::/a\\x2db/c\n",
     "30 25 0:26 /a\\134x2db /my\\040cg rw - cgroup2 none rw\n",
     {{"my cg/c/cpu.max", "500000 100000\n"}}},
    {"v1, no quota", NONE, "2:cpu,cpuacct:/\n", V1("/"), {V1_QUOTA("cg/cpu", "-1", "100000")}},
    {"v1, Docker mounts its own group", 6, "3:cpuset:/docker/x\n2:cpu,cpuacct:/docker/x\n",
     V1("/docker/x"), {V1_QUOTA("cg/cpu", "300000", "50000"), V1_QUOTA("cg/set", "1000", "1000")}},
    {"v1, nested", 2, "3:cpuset:/b\n2:cpuacct,cpu:/pods/a/x\n", V1("/"),
     {V1_QUOTA("cg/cpu/pods/a", "200000", "100000"), V1_QUOTA("cg/cpu/pods/a/x", "-1", "100000"),
      V1_QUOTA("cg/cpu/b", "1000", "1000")}},
    {"both versions", 7, "2:cpu:/a\n0::/b\n", V1("/") V2("/"),
     {V1_QUOTA("cg/cpu/a", "700000", "100000")}},
    {"no period", NONE, "0::/a\n", V2("/"), {{"cg/cpu.max", "100000"}, {"cg/a/cpu.max", "1 0"}}},
    {"broken lines are passed over", 3, "\n0\n0:\n0::\n0::/",
     "\n - \n - cgroup2\n1 2 3 / - cgroup2 a b\n1 2 3 \\ \\1 - cgroup2\n" V2("/"),
     {{"cg/cpu.max", "300000 100000"}}},
};
/* clang-format on */

static void write_file(const char *root, const char *name, const char *text) {
    if (!text)
        return;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        (void)mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file))
        pk_test_fail("cannot write %s", path);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void expect(const scene *given) {
    char root[] = "cgroup-XXXXXX";
    assert_non_null(mkdtemp(root));
    write_file(root, "proc/self/cgroup", given->cgroup);
    write_file(root, "proc/self/mountinfo", given->mountinfo);
    for (int i = 0; i < MOST_FILES; i++)
        write_file(root, given->files[i].path, given->files[i].text);
    int cores = pk_cgroup_cores(root);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    if (cores != given->cores)
        pk_test_fail("%s: %d cores, expected %d", given->name, cores, given->cores);
}

static void each_scene_has_its_quota(void **state) {
    (void)state;
    for (int i = 0; i < PK_COUNT(scenes); i++)
        expect(&scenes[i]);
}

/* An overlay's line lists every layer of the container's image. */
static void long_lines_hide_nothing(void **state) {
    (void)state;
    char *mounts = NULL;
    assert_true(asprintf(&mounts, "1 0 0:1 / / rw - overlay overlay %0100000d\n" V2("/"), 0) > 0);
    expect(&(scene){"a long mount", 2, "0::/\n", mounts, {{"cg/cpu.max", "2000 1000\n"}}});
    free(mounts);
    char *group = NULL;
    assert_true(asprintf(&group, "0::/%010000d\n", 0) > 0);
    expect(&(scene){"a long group", 2, group, V2("/"), {{"cg/cpu.max", "2000 1000\n"}}});
    free(group);
}

int main(void) {
    const struct CMUnitTest tests[] = {pk_unit_test(each_scene_has_its_quota),
                                       pk_unit_test(long_lines_hide_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
