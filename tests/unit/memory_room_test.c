#include "support/testing.h"

#include "base/memory_room.h"
#include "base/temporary.h"
#include "support/test_files.h"

#include <unistd.h>

static char *enter_new_folder(void)
{
    char *folder = temporary_folder_make(NULL, NULL);
    REQUIRE(folder != NULL && chdir(folder) == 0);
    return folder;
}

TEST(the_tightest_limit_counts)
{
    char *root = enter_new_folder();
    assert_int_equal(memory_room(root), 0);
    put("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:      8 kB\n");
    assert_int_equal(memory_room(root), 8192);

    put("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu:/\n0::/job/step\n");
    put("sys/fs/cgroup/job/step/memory.max", "max\n");
    put("sys/fs/cgroup/job/memory.max", "7000\n");
    put("sys/fs/cgroup/job/memory.current", "2000\n");
    assert_int_equal(memory_room(root), 5000);

    /* A container sees its own group at the top. */
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
    assert_int_equal(memory_room(root), 3000);
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "3001\n");
    assert_int_equal(memory_room(root), 0);
    temporary_folder_remove(root);
}

TEST(another_process_has_its_file_cache_as_room)
{
    char *root = enter_new_folder();
    put("proc/meminfo", "MemAvailable: 1000 kB\n");
    put("proc/self/cgroup", "0::/agent\n");
    put("proc/7/cgroup", "0::/job\n");
    put("sys/fs/cgroup/agent/memory.max", "max\n");
    put("sys/fs/cgroup/job/memory.max", "7000\n");
    put("sys/fs/cgroup/job/memory.current", "6900\n");
    put("sys/fs/cgroup/job/memory.stat", "anon 900\ninactive_file 4000\nactive_file 2000\n");
    assert_int_equal(memory_room(root), 1024000);
    assert_int_equal(memory_room_of(root, 7), 4100);

    /* In version 1, the usage includes the groups below, as only the totals do. */
    put("proc/8/cgroup", "4:memory:/\n");
    put("sys/fs/cgroup/memory/memory.limit_in_bytes", "3000\n");
    put("sys/fs/cgroup/memory/memory.usage_in_bytes", "2500\n");
    put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 200\n");
    assert_int_equal(memory_room_of(root, 8), 700);
    put("sys/fs/cgroup/memory/memory.stat", "total_inactive_file 9999\n");
    assert_int_equal(memory_room_of(root, 8), 3000);
    temporary_folder_remove(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tightest_limit_counts),
        cmocka_unit_test(another_process_has_its_file_cache_as_room)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
