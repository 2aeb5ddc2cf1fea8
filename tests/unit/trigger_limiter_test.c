#include "agent/trigger/settings.h"
#include "base/clock.h"
#include "support/testing.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

/* The minutes at which a trigger fires, when its cause recurs every minute but in a quiet spell. */
static void assert_firings(trigger_kind kind, int minutes, int quiet_from, int quiet_until,
                           const char *want)
{
    trigger_settings settings = {.interval_ns = MINUTE_NS};
    trigger_limiter limiter = {0};
    buffer got = {0};
    for (int minute = 0; minute < minutes; minute++) {
        if ((minute < quiet_from || minute >= quiet_until) &&
            trigger_limiter_admits(&limiter, &settings, kind, 1000, minute * MINUTE_NS)) {
            buffer_printf(&got, " %d", minute);
        }
    }
    assert_string_equal(buffer_text(&got), want);
    buffer_release(&got);
}

TEST(a_recurring_fault_is_saved_ever_more_rarely)
{
    assert_firings(TRIGGER_SLOW_STEP, 200, 0, 0, " 0 1 3 7 15 31 63 127 191");
}

TEST(a_quiet_spell_starts_the_count_afresh)
{
    assert_firings(TRIGGER_HANG, 105, 10, 100, " 0 1 3 7 100 101 103");
}

TEST(a_death_is_always_saved_and_a_slowdown_once)
{
    assert_firings(TRIGGER_DEATH, 4, 0, 0, " 0 1 2 3");
    assert_firings(TRIGGER_SLOWDOWN, 200, 10, 100, " 0");
}

TEST(a_worse_stall_is_never_held_back)
{
    static const struct {
        int64_t stall_ms;
        bool is_admitted;
    } stalls[] = {{1000, true}, {1200, false}, {8000, true}, {2000, false}, {13000, true}};
    trigger_settings settings = {.interval_ns = MINUTE_NS};
    trigger_limiter limiter = {0};
    for (size_t i = 0; i < ARRAY_COUNT(stalls); i++) {
        assert_int_equal(trigger_limiter_admits(&limiter, &settings, TRIGGER_SLOW_STEP,
                                                stalls[i].stall_ms, (int64_t)i * NS_PER_SECOND),
                         stalls[i].is_admitted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_recurring_fault_is_saved_ever_more_rarely),
        cmocka_unit_test(a_quiet_spell_starts_the_count_afresh),
        cmocka_unit_test(a_death_is_always_saved_and_a_slowdown_once),
        cmocka_unit_test(a_worse_stall_is_never_held_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
