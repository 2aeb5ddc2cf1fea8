/* libstepscope, read as its agent reads it. Also run under ThreadSanitizer. */
#include "agent/sources/ring_snapshot.h"
#include "support/failing_allocator.h"
#include "support/testing.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RING_BYTES = 1 << 16, RING_SLOTS = RING_BYTES / sizeof(ring_record), THREADS = 4 };

static const stepscope_options OPTIONS = {.struct_size = sizeof OPTIONS, .ring_bytes = RING_BYTES};
static segment_view view;
static ring_snapshot seen;
static stepscope_name early_name;

static int find_shared_memory(void)
{
    for (int descriptor = 0; descriptor < 64; descriptor++) {
        char path[32];
        char target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "memfd:stepscope") &&
            (view.header == NULL || descriptor != view.descriptor)) {
            return descriptor;
        }
    }
    return -1;
}

static int start_recording(void **state)
{
    (void)state;
    early_name = stepscope_intern("early");
    {
        STEPSCOPE_SCOPE("before init");
    }
    return stepscope_init(&OPTIONS, NULL) != STEPSCOPE_OK ||
           segment_view_open(&view, dup(find_shared_memory()), NULL) != STEPSCOPE_OK;
}

static int begin_watching(void **state)
{
    (void)state;
    ring_snapshot_init(&seen, &view, 0, STEPSCOPE_LEVEL_VERBOSE);
    ring_snapshot_skip(&seen);
    return 0;
}

static int end_watching(void **state)
{
    (void)state;
    ring_snapshot_release(&seen);
    return 0;
}

/* The names of all events in the order of their ends, with "*" after one that is still open. */
static void assert_events(const char *want)
{
    ring_snapshot_close(&seen);
    buffer got = {0};
    for (size_t ring = 0; ring < seen.rings.count; ring++) {
        const record_list *events = &seen.rings.items[ring].events;
        for (size_t i = 0; i < events->count; i++) {
            span name = ring_snapshot_name(&seen, label_name(events->items[i].label));
            buffer_printf(&got, "%s%.*s%s", got.size > 0 ? " " : "", SPAN_PRINT(name),
                          events->items[i].end == END_UNKNOWN ? "*" : "");
        }
    }
    assert_string_equal(buffer_text(&got), want);
    buffer_release(&got);
}

static void run_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
    pthread_join(thread, NULL);
}

static int exit_status_of(pid_t child)
{
    int status = 0;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

TEST(scopes_nest_and_open_ones_are_visible)
{
    STEPSCOPE_STEP("step", 1);
    {
        STEPSCOPE_SCOPE("outer");
        STEPSCOPE_SCOPE_AT(STEPSCOPE_LEVEL_INFO, "inner");
        STEPSCOPE_SCOPE_AT(STEPSCOPE_LEVEL_VERBOSE, "above the level");
    }
    stepscope_instant(early_name);
    STEPSCOPE_SCOPE("open");
    assert_events("inner outer early open* step*");
}

TEST(a_name_that_is_no_literal_is_looked_up_each_time)
{
    char name[] = "a";
    for (int i = 0; i < 2; i++, name[0]++) {
        STEPSCOPE_SCOPE(name);
        STEPSCOPE_SCOPE(i == 0 ? "x" : "y");
    }
    {
        STEPSCOPE_SCOPE(NULL);
    }
    assert_events("x a y b (null)");
}

TEST(scopes_may_end_out_of_order_twice_or_not_at_all)
{
    stepscope_scope first;
    stepscope_scope second;
    stepscope_scope cancelled;
    stepscope_scope_begin(&first, STEPSCOPE_NAME("first"), 1);
    stepscope_scope_begin(&second, STEPSCOPE_NAME("second"), 1);
    stepscope_scope_begin(&cancelled, STEPSCOPE_NAME("cancelled"), 1);
    stepscope_scope_end(&first);
    stepscope_scope_end(&first);
    stepscope_scope_cancel(&cancelled);
    stepscope_scope_end(&cancelled);
    assert_events("first second*");
    stepscope_scope_end(&second);
}

static void *end_scope(void *scope)
{
    stepscope_scope_end(scope);
    return NULL;
}

TEST(scopes_that_other_threads_end_give_their_slots_back)
{
    for (int i = 0; i < 3 * RING_OPEN_SLOTS; i++) {
        stepscope_scope scope;
        stepscope_scope_begin(&scope, STEPSCOPE_NAME("handed over"), 1);
        run_thread(end_scope, &scope);
    }
    ring_snapshot_skip(&seen);
    STEPSCOPE_SCOPE("still visible");
    assert_events("still visible*");
}

static void descend(int depth)
{
    STEPSCOPE_SCOPE("deep");
    if (depth > 1) {
        descend(depth - 1);
    }
}

TEST(nesting_deeper_than_the_open_slots_loses_nothing)
{
    descend(500);
    ring_snapshot_close(&seen);
    assert_int_equal(seen.rings.items[0].events.count, 500);
}

static void *exit_inside_a_scope(void *unused)
{
    stepscope_name_thread("leaver");
    stepscope_scope abandoned;
    stepscope_scope_begin(&abandoned, STEPSCOPE_NAME("abandoned"), 1);
    stepscope_instant(STEPSCOPE_NAME("kept"));
    return unused;
}

TEST(a_thread_that_ended_keeps_its_name_and_leaves_nothing_open)
{
    uint32_t rings_before = segment_view_count_rings(&view);
    run_thread(exit_inside_a_scope, NULL);
    run_thread(exit_inside_a_scope, NULL);
    assert_events("kept kept");
    assert_true(segment_view_count_rings(&view) <= MAX_OF(rings_before, 2));
    for (size_t i = 0; i < 2; i++) {
        uint32_t tid = label_tid(seen.rings.items[1].events.items[i].label);
        assert_true(span_is(ring_snapshot_thread_name(&seen, tid), "leaver"));
    }
}

static atomic_bool should_stop;

static void *count_up(void *unused)
{
    for (int64_t number = 0; !should_stop; number++) {
        char name[16];
        snprintf(name, sizeof name, "n%d", (int)(number % 1000));
        STEPSCOPE_STEP(name, number);
    }
    return unused;
}

static void start_counting(pthread_t threads[THREADS])
{
    should_stop = false;
    for (int i = 0; i < THREADS; i++) {
        REQUIRE(pthread_create(&threads[i], NULL, count_up, NULL) == 0);
    }
}

static void stop_counting(const pthread_t threads[THREADS])
{
    should_stop = true;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

/* Each record's number must fit both its name and its place in the ring. */
static void check_batch(const ring_record *batch, size_t count, uint64_t next, int64_t *offset)
{
    for (size_t i = 0; i < count; i++) {
        char want[16];
        snprintf(want, sizeof want, "n%d", (int)(batch[i].value % 1000));
        REQUIRE(span_is(segment_view_name(&view, label_name(batch[i].label)), want));
        int64_t place_less_number = (int64_t)(next - count + i - batch[i].value);
        *offset = *offset < 0 ? place_less_number : *offset;
        REQUIRE(place_less_number == *offset);
    }
}

TEST(a_reader_that_is_lapped_sees_only_whole_records)
{
    pthread_t threads[THREADS];
    ring_cursor cursors[THREADS + 1] = {0};
    int64_t offsets[THREADS + 1];
    for (uint32_t ring = 0; ring <= THREADS; ring++) {
        cursors[ring].next = ring < segment_view_count_rings(&view) ? ring_head(&view, ring) : 0;
        offsets[ring] = -1;
    }
    start_counting(threads);
    size_t checked = 0;
    for (uint64_t lost = 0; checked < 200000 || lost == 0;) {
        for (uint32_t ring = 1; ring < segment_view_count_rings(&view); ring++) {
            ring_record batch[RING_SLOTS];
            size_t count =
                ring_read(&view, ring, &cursors[ring], ring_head(&view, ring), batch, RING_SLOTS);
            check_batch(batch, count, cursors[ring].next, &offsets[ring]);
            checked += count;
            lost += cursors[ring].lost;
        }
    }
    stop_counting(threads);
}

TEST(a_forked_child_leaves_its_parents_rings_alone)
{
    pthread_t threads[THREADS];
    start_counting(threads);
    STEPSCOPE_SCOPE_AS(inherited, 1, "inherited");
    uint64_t head = ring_head(&view, 0);
    for (int i = 0; i < 20; i++) {
        pid_t child = fork();
        if (child == 0) {
            stepscope_scope_end(&inherited);
            {
                STEPSCOPE_SCOPE("new in the child");
            }
            stepscope_shutdown();
            _exit(find_shared_memory() < 0 ? 0 : 1);
        }
        assert_int_equal(exit_status_of(child), 0);
    }
    stop_counting(threads);
    assert_int_equal(ring_head(&view, 0), head);
    assert_int_equal(view.header->leaving, 0);
}

TEST(a_forked_child_may_record_for_itself)
{
    pid_t child = fork();
    if (child == 0) {
        segment_view_release(&view);
        bool has_started = start_recording(NULL) == 0;
        stepscope_instant(early_name);
        ring_record record = {0};
        bool is_own =
            has_started && segment_view_count_rings(&view) == 1 &&
            ring_read(&view, 0, &(ring_cursor){0}, ring_head(&view, 0), &record, 1) == 1 &&
            span_is(segment_view_name(&view, label_name(record.label)), "early");
        _exit(is_own ? 0 : 1);
    }
    assert_int_equal(exit_status_of(child), 0);
}

static void *record_once(void *unused)
{
    STEPSCOPE_STEP("once", 0);
    return unused;
}

TEST(descriptors_that_the_program_closed_and_reused_are_never_touched)
{
    pid_t child = fork();
    if (child == 0) {
        REQUIRE(stepscope_init(&OPTIONS, NULL) == STEPSCOPE_OK);
        FILE *file = tmpfile();
        REQUIRE(file != NULL);
        for (int descriptor = STDERR_FILENO + 1; descriptor < 64; descriptor++) {
            dup2(fileno(file), descriptor);
        }
        record_once(NULL);
        stepscope_shutdown();
        bool are_open = true;
        for (int descriptor = STDERR_FILENO + 1; descriptor < 64; descriptor++) {
            are_open = are_open && lseek(descriptor, 0, SEEK_END) == 0;
        }
        _exit(are_open ? 0 : 1);
    }
    assert_int_equal(exit_status_of(child), 0);
}

TEST(recording_stops_at_shutdown_and_resumes_at_init)
{
    pthread_t threads[THREADS];
    start_counting(threads);
    stepscope_shutdown();
    assert_int_equal(view.header->leaving, 1);
    stepscope_instant(STEPSCOPE_NAME("unseen"));
    errno = EDOM;
    assert_int_equal(stepscope_init(NULL, NULL), STEPSCOPE_OK);
    assert_int_equal(errno, EDOM);
    stop_counting(threads);
    stepscope_instant(STEPSCOPE_NAME("seen"));
    ring_snapshot_close(&seen);
    const record_list *events = &seen.rings.items[0].events;
    assert_int_equal(events->count, 1);
    assert_true(span_is(ring_snapshot_name(&seen, label_name(events->items[0].label)), "seen"));
}

TEST(bad_options_are_refused_by_name)
{
    stepscope_shutdown();
    stepscope_error error;
    assert_int_equal(stepscope_init(&(stepscope_options){0}, &error), STEPSCOPE_BAD_ARGUMENT);
    assert_non_null(strstr(error.message, "struct_size"));
    stepscope_options options = {.struct_size = sizeof options, .level = 9};
    assert_int_equal(stepscope_init(&options, &error), STEPSCOPE_BAD_ARGUMENT);
    assert_non_null(strstr(error.message, "not 9"));
    /* An older program's shorter struct ends before that level. */
    options.struct_size = offsetof(stepscope_options, level);
    assert_int_equal(stepscope_init(&options, &error), STEPSCOPE_OK);
}

TEST(init_survives_each_allocation_failing)
{
    long refused = 0;
    for (int status = 1; status != 0; refused++) {
        pid_t child = fork();
        if (child == 0) {
            allocator_fail_after(refused);
            stepscope_init(&OPTIONS, &(stepscope_error){0});
            record_once(NULL);
            _exit(allocator_has_failed());
        }
        status = exit_status_of(child);
        assert_true(WIFEXITED(status) && WEXITSTATUS(status) <= 1);
    }
#if defined(__x86_64__)
    assert_true(refused > 1); /* Choosing the clock allocates. */
#endif
}

static void keep_step(void *kept, history_step *step, step_series *series)
{
    (void)series;
    *(history_step *)kept = *step;
}

static float ticks_of_event(size_t index)
{
    return (float)record_ticks(&seen.rings.items[0].events.items[index]);
}

TEST(the_innermost_scope_that_names_a_part_gets_the_time)
{
    {
        STEPSCOPE_STEP("train", 0);
        {
            STEPSCOPE_SCOPE("backward");
            STEPSCOPE_SCOPE("a wrapper");
            STEPSCOPE_SCOPE("all_reduce");
            usleep(1000);
        }
        STEPSCOPE_SCOPE_AS(stated, 1, "forward");
        stepscope_set_text(&stated, STEPSCOPE_NAME("category"), "checkpoint");
    }
    ring_snapshot_close(&seen);
    step_history history;
    history_step step = {0};
    REQUIRE(step_history_init(&history));
    step_history_update(&history, &view, keep_step, &step);
    step_history_release(&history);
    enum { ALL_REDUCE, WRAPPER, BACKWARD, FORWARD };
    float slack = ticks_of_event(BACKWARD) / 1e6F;
    assert_float_equal(step.part_ticks[PART_COMMUNICATION], ticks_of_event(ALL_REDUCE), slack);
    assert_float_equal(step.part_ticks[PART_COMPUTE],
                       (ticks_of_event(BACKWARD) - ticks_of_event(ALL_REDUCE)), slack);
    assert_float_equal(step.part_ticks[PART_CHECKPOINT], ticks_of_event(FORWARD), slack);
    assert_true(step.part_ticks[PART_INPUT] == 0);
}

TEST(a_full_table_of_names_gives_one_name_for_the_rest)
{
    char text[4200];
    memset(text, 'x', sizeof text - 1);
    text[sizeof text - 1] = '\0';
    assert_int_equal(segment_view_name(&view, stepscope_intern(text)).size, LAYOUT_MAX_TEXT_BYTES);
    stepscope_name name = 0;
    for (int i = 0; i < LAYOUT_NAMES_BYTES / LAYOUT_MAX_TEXT_BYTES; i++) {
        text[snprintf(text, sizeof text, "%d", i)] = 'x';
        name = stepscope_intern(text);
    }
    assert_true(span_is(segment_view_name(&view, name), "(too many names)"));
    assert_int_equal(stepscope_intern("early"), early_name);
}

#define WATCHED(test) cmocka_unit_test_setup_teardown(test, begin_watching, end_watching)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WATCHED(scopes_nest_and_open_ones_are_visible),
        WATCHED(the_innermost_scope_that_names_a_part_gets_the_time),
        WATCHED(a_name_that_is_no_literal_is_looked_up_each_time),
        WATCHED(scopes_may_end_out_of_order_twice_or_not_at_all),
        WATCHED(scopes_that_other_threads_end_give_their_slots_back),
        WATCHED(nesting_deeper_than_the_open_slots_loses_nothing),
        WATCHED(a_thread_that_ended_keeps_its_name_and_leaves_nothing_open),
        WATCHED(a_reader_that_is_lapped_sees_only_whole_records),
        WATCHED(a_forked_child_leaves_its_parents_rings_alone),
        WATCHED(a_forked_child_may_record_for_itself),
        WATCHED(descriptors_that_the_program_closed_and_reused_are_never_touched),
        WATCHED(recording_stops_at_shutdown_and_resumes_at_init),
        WATCHED(bad_options_are_refused_by_name),
        WATCHED(init_survives_each_allocation_failing),
        WATCHED(a_full_table_of_names_gives_one_name_for_the_rest),
    };
    return cmocka_run_group_tests(tests, start_recording, NULL);
}
