#include "support/testing.h"

#include "base/url.h"
#include "store/publish.h"
#include "store/store.h"

#include <stdio.h>

TEST(a_url_is_split_and_a_path_is_not)
{
    static const struct {
        const char *text;
        const char *want; /* Empty for a local path. */
    } cases[] = {
        {"gs://bucket/a/b", "gs|bucket|a/b"},
        {"gs://bucket", "gs|bucket|"},
        {"s3://b//a/", "s3|b|/a/"},
        {"gs:///a", "gs||a"},
        {"gs:/bucket", ""},
        {"./gs://bucket", ""},
        {"/a://b", ""},
        {"gs:", ""},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        char got[64] = "";
        url_parts url;
        if (url_split(cases[i].text, &url)) {
            snprintf(got, sizeof got, "%.*s|%.*s|%.*s", SPAN_PRINT(url.scheme),
                     SPAN_PRINT(url.host), SPAN_PRINT(url.path));
        }
        if (strcmp(got, cases[i].want) != 0) {
            FAIL("%s: got '%s'", cases[i].text, got);
        }
    }
}

TEST(every_call_refuses_a_url_that_no_store_takes)
{
    static const char *const URLS[] = {"ftp://bucket/logs", "gsx://bucket", "://logs"};
    for (size_t i = 0; i < ARRAY_COUNT(URLS); i++) {
        const char *url = URLS[i];
        store_facts facts;
        store_listing listing;
        buffer out = {0};
        stepscope_error errors[9];
        stepscope_status got[ARRAY_COUNT(errors)] = {
            store_check_path(url, &errors[0]),
            store_stat(url, &facts, &errors[1]),
            store_list(url, (store_scope){0}, &listing, &errors[2]),
            store_read_start(url, 1, &out, &errors[3]),
            store_fetch(url, &out, &errors[4]),
            store_put(url, "copy", FILE_KEEP_EXISTING, &errors[5]),
            store_put("source", url, FILE_KEEP_EXISTING, &errors[6]),
            store_remove(url, &errors[7]),
            publish_local_logdir(url, &out, &errors[8]),
        };
        for (size_t call = 0; call < ARRAY_COUNT(got); call++) {
            if (got[call] != STEPSCOPE_BAD_ARGUMENT ||
                strstr(errors[call].message, "is not a local path or gs://bucket/folder") == NULL) {
                FAIL("%s: call %zu gave status %d", url, call, got[call]);
            }
        }
    }
    assert_int_equal(store_check_path("gs://bucket", NULL), STEPSCOPE_OK);
    assert_int_equal(store_check_path("gs://", NULL), STEPSCOPE_BAD_ARGUMENT);
    assert_int_equal(store_check_path("logs/a://b", NULL), STEPSCOPE_OK);
}

TEST(a_url_without_a_bucket_is_not_the_folder_of_all_mounts)
{
    store_facts facts;
    setenv("STEPSCOPE_GCS_MOUNT", SOURCE_DIR, 1);
    assert_int_equal(store_stat("gs://src/store", &facts, NULL), STEPSCOPE_OK);
    assert_int_equal(store_stat("gs://", &facts, NULL), STEPSCOPE_BAD_ARGUMENT);
    assert_int_equal(store_stat("gs:///src", &facts, NULL), STEPSCOPE_BAD_ARGUMENT);
    unsetenv("STEPSCOPE_GCS_MOUNT");
}

TEST(a_listing_holds_only_names_that_are_safe_to_join)
{
    static const char *const NAMES[] = {"z",  "a/b",  "",   "../x", "a/../x",
                                        "/x", "a//b", "a/", ".x",   "m.n"};
    store_listing listing = {0};
    assert_null(store_listing_find(&listing, "z"));
    for (size_t i = 0; i < ARRAY_COUNT(NAMES); i++) {
        REQUIRE(store_listing_add(&listing, NAMES[i], (store_facts){0}, NULL) == STEPSCOPE_OK);
    }
    store_listing_sort(&listing);
    assert_int_equal(listing.count, 3);
    assert_ptr_equal(store_listing_find(&listing, "a/b"), &listing.items[0]);
    assert_ptr_equal(store_listing_find(&listing, "m.n"), &listing.items[1]);
    assert_ptr_equal(store_listing_find(&listing, "z"), &listing.items[2]);
    assert_null(store_listing_find(&listing, "a"));
    store_listing_release(&listing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_url_is_split_and_a_path_is_not),
        cmocka_unit_test(every_call_refuses_a_url_that_no_store_takes),
        cmocka_unit_test(a_url_without_a_bucket_is_not_the_folder_of_all_mounts),
        cmocka_unit_test(a_listing_holds_only_names_that_are_safe_to_join),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
