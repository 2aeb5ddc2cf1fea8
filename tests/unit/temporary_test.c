#include "support/testing.h"

#include "base/temporary.h"
#include "support/test_files.h"

#include <sys/stat.h>
#include <unistd.h>

TEST(only_an_absolute_tmpdir_counts)
{
    setenv("TMPDIR", "/scratch", 1);
    assert_string_equal(temporary_root(), "/scratch");
    assert_string_equal(temporary_root_on_disk(), "/scratch");
    setenv("TMPDIR", "scratch", 1);
    assert_string_equal(temporary_root(), "/tmp");
    assert_string_equal(temporary_root_on_disk(), "/var/tmp");
}

TEST(a_folder_is_private_and_goes_with_its_files)
{
    char *folder = temporary_folder_make(NULL, NULL);
    struct stat facts;
    REQUIRE(folder != NULL && stat(folder, &facts) == 0 && chdir(folder) == 0);
    assert_int_equal(facts.st_mode & 0777, 0700);
    put("deep/file", "text");
    char path[256];
    text_copy(path, sizeof path, span_of(folder));
    temporary_folder_remove(folder);
    assert_int_not_equal(access(path, F_OK), 0);

    stepscope_error error;
    assert_null(temporary_folder_make(path, &error));
    assert_non_null(strstr(error.message, path));
}

TEST(a_users_folder_is_found_again_but_never_through_a_link)
{
    char *root = temporary_folder_make(NULL, NULL);
    REQUIRE(root != NULL && setenv("TMPDIR", root, 1) == 0);
    buffer first = {0};
    buffer again = {0};
    assert_true(temporary_user_folder("state", &first));
    assert_true(temporary_user_folder("state", &again));
    assert_string_equal(buffer_text(&first), buffer_text(&again));
    REQUIRE(rmdir(buffer_text(&first)) == 0 && symlink(root, buffer_text(&first)) == 0);
    assert_false(temporary_user_folder("state", &again));
    buffer_release(&first);
    buffer_release(&again);
    temporary_folder_remove(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_an_absolute_tmpdir_counts),
        cmocka_unit_test(a_folder_is_private_and_goes_with_its_files),
        cmocka_unit_test(a_users_folder_is_found_again_but_never_through_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
