#include "model/host_builder.h"
#include "model/zoom/zoom_track.h"
#include "support/failing_allocator.h"
#include "support/testing.h"

typedef ARRAY_OF(zoom_box) box_list;

static void collect(void *context, const zoom_box *box)
{
    REQUIRE(array_push((box_list *)context, *box));
}

/* Bursts and gaps of every scale, with nesting, partial overlaps and instants at the same time. */
static const track *random_track(host_trace *trace, uint64_t *seed, size_t count)
{
    host_builder builder = {.trace = trace};
    REQUIRE(array_push(&trace->sources, (source){0}));
    uint32_t index =
        host_add_track(&builder, host_add_process(&builder, 0, SPAN("p")), 0, TRACK_THREAD);
    uint32_t kind = host_add_kind(&builder, (event_kind){0});
    int64_t time_ps = -1000;
    for (size_t i = 0; i < count; i++) {
        time_ps += (int64_t)(random_next(seed) % (1U << random_next(seed) % 14));
        int64_t duration_ps = (int64_t)(random_next(seed) % (1U << random_next(seed) % 16));
        REQUIRE(track_push(&trace->tracks.items[index], time_ps, duration_ps, kind, 0, 0));
    }
    REQUIRE(host_builder_finish(&builder, NULL) == STEPSCOPE_OK);
    host_builder_release(&builder);
    return &trace->tracks.items[index];
}

static void check_layout(const track *line, const zoom_track *zoom)
{
    size_t total = 0;
    for (uint32_t i = 0; i < zoom->rows.count; i++) {
        const zoom_row *row = &zoom->rows.items[i];
        total += row->count;
        for (size_t j = 0; j < row->count; j++) {
            uint32_t event = row->events[j];
            assert_int_equal(zoom_track_row_of(zoom, event), i);
            assert_true(line->parent[event] == NO_INDEX ||
                        zoom_track_row_of(zoom, line->parent[event]) < i);
            assert_true(j == 0 ||
                        (line->start_ps[event] >= event_end_ps(line, row->events[j - 1]) &&
                         line->start_ps[event] > line->start_ps[row->events[j - 1]]));
        }
    }
    assert_int_equal(total, line->count);
}

static bool is_in_window(const zoom_row *row, size_t position, zoom_window window)
{
    return row->line->start_ps[row->events[position]] <= window.end_ps &&
           event_end_ps(row->line, row->events[position]) >= window.begin_ps;
}

/* Each box must be exactly the sum of a run of events, and the runs must cover the window. */
static void check_query(const zoom_row *row, zoom_window window)
{
    const track *line = row->line;
    box_list boxes = {0};
    zoom_row_query(row, window, collect, &boxes);
    size_t next = 0;
    for (const zoom_box *box = boxes.items; box != NULL && box < boxes.items + boxes.count; box++) {
        for (; line->start_ps[row->events[next]] != box->begin_ps; next++) {
            assert_false(is_in_window(row, next, window));
        }
        int64_t sum_ps = 0;
        uint32_t longest = row->events[next];
        for (size_t end = next + box->count; next < end; next++) {
            uint32_t event = row->events[next];
            sum_ps += line->duration_ps[event];
            longest = line->duration_ps[event] > line->duration_ps[longest] ? event : longest;
        }
        assert_int_equal(box->end_ps, event_end_ps(line, row->events[next - 1]));
        assert_int_equal((int64_t)box->sum, sum_ps);
        assert_int_equal(box->largest, longest);
        assert_true(box->count == 1 || box->end_ps - box->begin_ps <= window.grain_ps);
    }
    for (; next < row->count; next++) {
        assert_false(is_in_window(row, next, window));
    }
    int64_t grains = (window.end_ps - window.begin_ps) / MAX_OF(window.grain_ps, 1);
    assert_true((int64_t)boxes.count <= 2 * (grains + 1) + 4);
    free(boxes.items);
}

TEST(queries_agree_with_brute_force)
{
    static const size_t COUNTS[] = {1, 2, 16, 17, 64, 65, 300, 5000};
    for (uint64_t round = 0; round < 4 * ARRAY_COUNT(COUNTS); round++) {
        uint64_t seed = round;
        host_trace trace = {0};
        const track *line = random_track(&trace, &seed, COUNTS[round % ARRAY_COUNT(COUNTS)]);
        zoom_track zoom;
        REQUIRE(zoom_track_build(line, &zoom));
        check_layout(line, &zoom);
        uint64_t span_ps = (uint64_t)(trace.facts.end_ps + 3000);
        for (size_t i = 0; i < 40 * zoom.rows.count; i++) {
            int64_t begin_ps = (int64_t)(random_next(&seed) % span_ps) - 2000;
            int64_t length_ps = (int64_t)(span_ps >> random_next(&seed) % 12);
            int64_t grain_ps = i % 7 == 0 ? 0 : length_ps >> random_next(&seed) % 10;
            check_query(&zoom.rows.items[i % zoom.rows.count],
                        (zoom_window){begin_ps, begin_ps + length_ps, grain_ps});
        }
        zoom_track_release(&zoom);
        host_release(&trace);
    }
}

TEST(events_that_all_overlap_get_a_row_each)
{
    enum { COUNT = 3000 };
    static int64_t starts[COUNT];
    static int64_t durations[COUNT];
    for (int64_t i = 0; i < COUNT; i++) {
        starts[i] = i;
        durations[i] = COUNT;
    }
    zoom_track zoom;
    track line = {.count = COUNT, .start_ps = starts, .duration_ps = durations};
    REQUIRE(zoom_track_build(&line, &zoom));
    assert_int_equal(zoom.rows.count, COUNT);
    zoom_track_release(&zoom);
}

TEST(a_counter_keeps_its_extremes_at_any_zoom)
{
    static counter_sample samples[10000];
    for (size_t i = 0; i < ARRAY_COUNT(samples); i++) {
        samples[i] = (counter_sample){(int64_t)i, i == 7777 ? 9 : i == 1234 ? -4 : 1};
    }
    counter series = {.samples = {samples, ARRAY_COUNT(samples)}};
    zoom_track zoom;
    box_list boxes = {0};
    REQUIRE(zoom_track_build_counter(&series, &zoom));
    zoom_row_query(zoom.rows.items, (zoom_window){0, 10000, 10000}, collect, &boxes);
    REQUIRE(boxes.count == 1);
    assert_true(boxes.items->least == -4 && boxes.items->most == 9);
    assert_int_equal(boxes.items->largest, 7777);
    free(boxes.items);
    zoom_track_release(&zoom);
}

TEST(each_refused_allocation_is_reported)
{
    uint64_t seed = 1;
    host_trace trace = {0};
    const track *line = random_track(&trace, &seed, 300);
    bool was_refused = true;
    for (long allowed = 0; was_refused; allowed++) {
        zoom_track zoom;
        allocator_fail_after(allowed);
        bool is_built = zoom_track_build(line, &zoom);
        was_refused = allocator_has_failed();
        assert_true(is_built != was_refused && (allowed > 0 || was_refused));
        zoom_track_release(&zoom);
    }
    host_release(&trace);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(queries_agree_with_brute_force),
        cmocka_unit_test(events_that_all_overlap_get_a_row_each),
        cmocka_unit_test(a_counter_keeps_its_extremes_at_any_zoom),
        cmocka_unit_test(each_refused_allocation_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
