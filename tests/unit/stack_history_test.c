#include "sampler/stack_history.h"
#include "support/testing.h"

#include <stdio.h>

static span name_for(uint64_t number, char text[32])
{
    snprintf(text, 32, "f%d (a.py:1)", (int)(number / 8));
    return span_of(text);
}

static void add_sample(stack_history *history, uint64_t number)
{
    char text[32];
    stack_history_make_room(history);
    uint32_t caller = stack_log_node(&history->newer, NO_INDEX, SPAN("main (a.py:2)"));
    uint32_t node = stack_log_node(&history->newer, caller, name_for(number, text));
    stack_log_add(&history->newer, (stack_sample){number, node});
}

static void check_run_of_samples(const stack_log *log, uint64_t end)
{
    for (size_t i = 0; i < log->samples.count; i++) {
        const stack_sample *sample = &log->samples.items[i];
        const stack_node *node = &log->nodes.items[sample->node];
        char text[32];
        REQUIRE(sample->ticks == end - log->samples.count + i);
        REQUIRE(span_equal(names_get(&log->names, node->name), name_for(sample->ticks, text)));
        REQUIRE(
            span_is(names_get(&log->names, log->nodes.items[node->parent].name), "main (a.py:2)"));
    }
}

TEST(the_past_is_bounded_and_a_reader_that_keeps_up_misses_nothing)
{
    enum { COUNT = 300000 };
    stack_history history = STACK_HISTORY_INIT;
    stack_log followed = {0};
    uint64_t cursor = 0;
    for (uint64_t number = 0; number < COUNT; number++) {
        add_sample(&history, number);
        if ((number + 1) % 20000 == 0) {
            stack_history_copy(&history, &cursor, 0, &followed);
        }
    }
    assert_true(history.generation >= 3);
    assert_int_equal(followed.samples.count, COUNT);
    check_run_of_samples(&followed, COUNT);

    stack_log past = {0};
    stack_history_copy(&history, &(uint64_t){0}, 0, &past);
    assert_in_range(stack_log_bytes(&past), STACK_HISTORY_LOG_BYTES, 2 * STACK_HISTORY_LOG_BYTES);
    check_run_of_samples(&past, COUNT);
    stack_log_release(&past);

    stack_history_copy(&history, &(uint64_t){0}, COUNT - 10, &past);
    assert_int_equal(past.samples.count, 10);
    stack_log_release(&past);
    stack_log_release(&followed);
    stack_history_release(&history);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_past_is_bounded_and_a_reader_that_keeps_up_misses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
