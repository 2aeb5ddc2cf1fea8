#include "support/testing.h"

#include "base/cgroup.h"
#include "base/temporary.h"
#include "support/test_files.h"

#include <unistd.h>

TEST(each_layout_leads_to_the_group)
{
    static const struct {
        const char *name;
        const char *lines;
        int want_version; /* 0 if there is no group. */
        const char *want_folder;
    } cases[] = {
        {"version 2", "0::/job/step\n", 2, "./sys/fs/cgroup/job/step"},
        {"version 2 at the top", "0::/\n", 2, "./sys/fs/cgroup"},
        {"version 2 in a container", "0::/pods/abc\n", 2, "./sys/fs/cgroup"},
        {"version 1", "5:cpuset:/x\n3:cpuacct,cpu:/job\n", 1, "./sys/fs/cgroup/cpu/job"},
        {"version 1 in a container", "3:cpu,cpuacct:/docker/abc\n", 1, "./sys/fs/cgroup/cpu"},
        {"both versions", "0::/job/step\n3:cpu:/job\n", 1, "./sys/fs/cgroup/cpu/job"},
        {"a colon in the name", "0::/a:b\n", 2, "./sys/fs/cgroup/a:b"},
        {"outside our namespace", "0::/../other\n", 0, ""},
        {"no such controller", "5:cpuset:/job\n", 0, ""},
        {"no lines", "", 0, ""},
    };
    char *root = temporary_folder_make(NULL, NULL);
    REQUIRE(root != NULL && chdir(root) == 0);
    put("sys/fs/cgroup/job/step/cpu.stat", "");
    put("sys/fs/cgroup/a:b/cpu.stat", "");
    put("sys/fs/cgroup/cpu/job/cpu.stat", "");
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        put("proc/7/cgroup", cases[i].lines);
        cgroup group;
        if (!cgroup_find(".", 7, "cpu", &group)) {
            group = (cgroup){0};
        }
        if (group.version != cases[i].want_version ||
            strcmp(group.folder, cases[i].want_folder) != 0) {
            FAIL("%s: got version %d in '%s'", cases[i].name, group.version, group.folder);
        }
    }
    temporary_folder_remove(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_layout_leads_to_the_group)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
