#include "support/testing.h"

#include "base/memory_room.h"
#include "support/test_files.h"

#include <unistd.h>

static void the_tightest_limit_counts(void **state)
{
    (void)state;
    char root[] = "/tmp/stepscope-memory-XXXXXX";
    REQUIRE(mkdtemp(root) != NULL && chdir(root) == 0);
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
    REQUIRE(file_remove_tree(root, NULL) == STEPSCOPE_OK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_tightest_limit_counts)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
