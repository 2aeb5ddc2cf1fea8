#include "support/testing.h"

#include "base/text.h"
#include "store/logdir.h"
#include "support/failing_allocator.h"
#include "support/test_files.h"

#include <unistd.h>

#define TRACE "{\"traceEvents\": []}"

static char scratch[] = "/tmp/stepscope-logdir-XXXXXX";

static int make_logdir(void **state)
{
    (void)state;
    REQUIRE(mkdtemp(scratch) != NULL && chdir(scratch) == 0);
    put("logs/plugins/profile/2024_01_02_03_04_05/w0.xplane.pb", "x");
    put("logs/plugins/profile/2024_01_02_03_04_05/cache_version.txt", "1");
    put("logs/plugins/profile/2024_01_02_03_04_05/stacktrace", "\nTraceback");
    put("logs/plugins/profile/2200_01_01_00_00_00/capture.json", "{}");
    put("logs/plugins/profile/stray.xplane.pb", "x");
    put("logs/a b/é/plugins/profile/2199_01_01_00_00_00/w1.xplane.pb", "x");
    put("logs/.stepscope-incoming/1/w0.xplane.pb", "x");
    put("logs/torch/w0.1700000000001.pt.trace.json", TRACE);
    put("logs/torch/w0.1700000000002.pt.trace.json", TRACE);
    put("logs/torch/w1.1700000000003.pt.trace.json", TRACE);
    put("logs/torch/w1.1700000000004.pt.trace.json", TRACE);
    put("logs/rank0.json", TRACE);
    put("logs/config.json", "{\"lr\": 1}");
    put("outside/plugins/profile/s/w0.xplane.pb", "x");
    put("outside/odd.bin", "x");
    REQUIRE(symlink("../outside", "logs/link") == 0 && symlink(".", "logs/loop") == 0);
    REQUIRE(symlink("../../outside/odd.bin", "logs/torch/w9.xplane.pb") == 0);
    return 0;
}

static int remove_logdir(void **state)
{
    (void)state;
    return (int)file_remove_tree(scratch, NULL);
}

static void expect_capture(logdir_capture *capture, const char *want)
{
    buffer got = {0};
    buffer_printf(&got, "%s:", capture->run);
    for (size_t i = 0; i < capture->files.count; i++) {
        buffer_printf(&got, " %s", capture->files.items[i].name);
        assert_int_equal(access(capture->files.items[i].path, R_OK), 0);
    }
    assert_string_equal(buffer_text(&got), want);
    buffer_release(&got);
    logdir_capture_release(capture);
}

TEST(hosts_come_from_every_old_spelling)
{
    static const struct {
        const char *name;
        file_kind kind;
        const char *host;
    } cases[] = {
        {"hostA.trace", KIND_BINARY_TRACE, "hostA"},
        {"host0trace", KIND_BINARY_TRACE, "host0"},
        {"trace", KIND_BINARY_TRACE, ""},
        {"10.0.0.5_6009.xplane.pb", KIND_XSPACE, "10.0.0.5_6009"},
        {"h.trace.json.gz", KIND_CHROME_TRACE, "h"},
        {"h.memory_profile.json.gz", KIND_TOOL_JSON, "h"},
        {"overview_page.pb", KIND_TOOL_PROTO, ""},
        {"10.0.0.5.pt.trace.json", KIND_PYTORCH_TRACE, "10.0.0.5"},
        {"w.1798166857845322961.pt.trace.json.gz", KIND_PYTORCH_TRACE, "w"},
        {"h.tracetable", KIND_UNKNOWN, "h"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        file_name_facts got = file_kind_of_name(span_of(cases[i].name));
        if (got.kind != cases[i].kind || !span_is(got.host, cases[i].host)) {
            FAIL("%s: kind %d, host '%.*s'", cases[i].name, got.kind, SPAN_PRINT(got.host));
        }
    }
    assert_true(file_kind_fits(KIND_BINARY_TRACE, SPAN("\x0a\x04\x08\x01\x12\x00")));
}

TEST(every_listed_run_opens_by_its_name)
{
    logdir_listing all = {0};
    REQUIRE(logdir_list("logs/", LOGDIR_STAY_INSIDE, &all, NULL) == STEPSCOPE_OK);
    REQUIRE(all.count == 6);
    assert_string_equal(all.items[0].run, "2200_01_01_00_00_00");
    for (size_t i = 0; i < all.count; i++) {
        logdir_capture opened = {0};
        REQUIRE(logdir_open_run("logs", all.items[i].run, &opened, NULL) == STEPSCOPE_OK);
        assert_int_equal(opened.stamp, all.items[i].stamp);
        logdir_capture_release(&opened);
    }
    logdir_listing_release(&all);
    REQUIRE(logdir_list("logs", LOGDIR_FOLLOW_LINKS, &all, NULL) == STEPSCOPE_OK);
    assert_int_equal(all.count, 7);
    logdir_listing_release(&all);
}

TEST(a_path_gives_its_newest_profile)
{
    static const char *const cases[][2] = {
        {"logs", "a b/é/2199_01_01_00_00_00: w1.xplane.pb"},
        {"logs/plugins/profile", "2024_01_02_03_04_05: w0.xplane.pb"},
        {"logs/plugins/profile/2024_01_02_03_04_05/.", "2024_01_02_03_04_05: w0.xplane.pb"},
        {"logs/torch", ".@2: w0.1700000000002.pt.trace.json w1.1700000000004.pt.trace.json"},
        {"outside/odd.bin", "odd.bin: odd.bin"},
    };
    logdir_capture capture = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        REQUIRE(logdir_resolve(cases[i][0], &capture, NULL, NULL) == STEPSCOPE_OK);
        expect_capture(&capture, cases[i][1]);
    }
    assert_int_equal(
        logdir_resolve("logs/plugins/profile/2200_01_01_00_00_00", &capture, NULL, NULL),
        STEPSCOPE_NOT_FOUND);
}

TEST(a_request_cannot_leave_the_logdir)
{
    static const struct {
        const char *run;
        stepscope_status want;
    } cases[] = {
        {"../outside/s", STEPSCOPE_BAD_ARGUMENT},
        {"torch/../../outside/s", STEPSCOPE_BAD_ARGUMENT},
        {"..@1", STEPSCOPE_BAD_ARGUMENT},
        {"/tmp", STEPSCOPE_BAD_ARGUMENT},
        {"", STEPSCOPE_BAD_ARGUMENT},
        {".stepscope-incoming/1", STEPSCOPE_BAD_ARGUMENT},
        {"link/s", STEPSCOPE_DENIED},
        {"rank0.json/s", STEPSCOPE_NOT_FOUND},
        {"absent", STEPSCOPE_NOT_FOUND},
    };
    logdir_capture capture = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        stepscope_status got = logdir_open_run("logs", cases[i].run, &capture, NULL);
        if (got != cases[i].want) {
            FAIL("'%s': got %d, want %d", cases[i].run, got, cases[i].want);
        }
    }
    REQUIRE(logdir_open_run("logs", ".", &capture, NULL) == STEPSCOPE_OK);
    expect_capture(&capture, ".: rank0.json");
    REQUIRE(logdir_open_run("logs", "torch@1/", &capture, NULL) == STEPSCOPE_OK);
    expect_capture(&capture,
                   "torch@1: w0.1700000000001.pt.trace.json w1.1700000000003.pt.trace.json");
}

TEST(a_refused_allocation_is_an_error_and_no_leak)
{
    bool refused = true;
    for (long count = 0; refused; count++) {
        logdir_capture capture = {0};
        allocator_fail_after(count);
        stepscope_status status = logdir_resolve("logs", &capture, NULL, NULL);
        refused = allocator_has_failed();
        assert_int_equal(status, refused ? STEPSCOPE_NO_MEMORY : STEPSCOPE_OK);
        logdir_capture_release(&capture);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_come_from_every_old_spelling),
        cmocka_unit_test(every_listed_run_opens_by_its_name),
        cmocka_unit_test(a_path_gives_its_newest_profile),
        cmocka_unit_test(a_request_cannot_leave_the_logdir),
        cmocka_unit_test(a_refused_allocation_is_an_error_and_no_leak),
    };
    return cmocka_run_group_tests(tests, make_logdir, remove_logdir);
}
