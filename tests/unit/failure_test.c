#include "base/clock.h"
#include "capture/result.h"
#include "support/testing.h"

enum { RANKS = 3, NOBODY = RANKS };

#define AT(ms, kind)                                                                               \
    {                                                                                              \
        FAILURE_##kind, (ms)*NS_PER_MS                                                             \
    }

TEST(the_cause_is_the_first_failure_that_no_other_explains)
{
    static const struct {
        const char *name;
        worker_failure failures[RANKS];
        size_t want;
    } cases[] = {
        {"nobody failed", {AT(0, NONE), AT(5, LEFT)}, NOBODY},
        {"the launcher ends the others",
         {AT(900, TERMINATED), AT(10, OWN), AT(901, TERMINATED)},
         1},
        {"its peers notice before it has unwound", {AT(10, LOST_PEER), AT(5000, OWN)}, 1},
        {"killed, and seen late", {AT(10, LOST_PEER), AT(60, TERMINATED), AT(900, TERMINATED)}, 1},
        {"ended, and a peer fails of that", {AT(700, OWN), AT(10, TERMINATED)}, 1},
        {"two fail by themselves", {AT(20, OWN), AT(0, NONE), AT(10, OWN)}, 2},
        {"one leaves early", {AT(50, LOST_PEER), AT(900, TERMINATED), AT(10, LEFT)}, 2},
        {"one has finished before another fails", {AT(10, LEFT), AT(50, OWN)}, 1},
        {"the clean-up is never the cause", {AT(900, TERMINATED), AT(10, LOST_PEER)}, 1},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        size_t got = failure_find_first(cases[i].failures, RANKS);
        if (got != cases[i].want) {
            FAIL("%s: got %zu, want %zu", cases[i].name, got, cases[i].want);
        }
    }
}

static void assert_blamed(worker_report first, worker_report second, const char *reason)
{
    worker_report workers[] = {first, second};
    capture_result result = {.request.trigger = TRIGGER_DEATH, .workers = {workers, 2}};
    capture_result_name_first_failure(&result);
    assert_string_equal(result.request.reason, reason);
    assert_string_equal(result.request.trigger_worker, "worker1");
}

TEST(times_are_compared_on_the_chiefs_clock)
{
    assert_blamed(
        (worker_report){"worker0", .failure = {FAILURE_OWN, 2000, "raised Late"}},
        (worker_report){"worker1", .clock_offset_ns = 9000,
                        .failure = {FAILURE_OWN, 10000, "raised Early", {"f", "/a/b.py", 7}}},
        "worker1 raised Early, in f, b.py:7");
}

TEST(a_missed_peer_whose_node_is_gone_is_named)
{
    assert_blamed((worker_report){"worker0", .failure = {FAILURE_LOST_PEER, 1, "raised Reset"}},
                  (worker_report){"worker1", .status = WORKER_UNREACHABLE},
                  "worker1 has gone, and worker0 raised Reset");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cause_is_the_first_failure_that_no_other_explains),
        cmocka_unit_test(times_are_compared_on_the_chiefs_clock),
        cmocka_unit_test(a_missed_peer_whose_node_is_gone_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
