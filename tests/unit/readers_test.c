#include "support/exercise.h"
#include "support/failing_allocator.h"
#include "support/test_files.h"
#include "support/testing.h"

#include "analysis/common/statistics.h"
#include "base/text.h"
#include "loader/loader.h"
#include "model/order.h"
#include "wire/proto_reader.h"

static buffer read_seed(const char *name)
{
    buffer bytes = {0};
    char *path = text_format("%s/fuzz/seeds/profile/%s", SOURCE_DIR, name);
    REQUIRE(path != NULL && file_read(path, 1 << 20, &bytes, NULL) == STEPSCOPE_OK);
    free(path);
    return bytes;
}

static const char *const SEEDS[] = {"xspace", "chrome", "inferred", "binary", "gzip"};

TEST(each_allocation_may_fail)
{
    for (size_t i = 0; i < ARRAY_COUNT(SEEDS); i++) {
        buffer bytes = read_seed(SEEDS[i]);
        uint64_t wanted = 0;
        REQUIRE(exercise_file(buffer_span(&bytes), &wanted) == STEPSCOPE_OK && wanted > 0);
        bool refused = true;
        for (long count = 0; refused; count++) {
            uint64_t got = 0;
            allocator_fail_after(count);
            stepscope_status status = exercise_file(buffer_span(&bytes), &got);
            refused = allocator_has_failed();
            if (status == STEPSCOPE_OK ? got != wanted
                                       : status != STEPSCOPE_NO_MEMORY || !refused) {
                FAIL("%s, allocation %ld: status %d", SEEDS[i], count, status);
            }
        }
        buffer_release(&bytes);
    }
}

TEST(loading_a_capture_survives_each_failed_allocation)
{
    bool refused = true;
    for (long count = 0; refused; count++) {
        profile capture;
        stepscope_error error;
        allocator_fail_after(count);
        stepscope_status status =
            loader_open(SOURCE_DIR "/fuzz/seeds/profile/xspace",
                        &(loader_options){.without_cache = true}, &capture, &error);
        refused = allocator_has_failed();
        REQUIRE(status == STEPSCOPE_OK ? capture.hosts.count == 1 : refused);
        profile_release(&capture);
    }
}

static stepscope_status digest_of(const char *path, buffer *text)
{
    profile capture;
    digest report = {0};
    stepscope_error error;
    stepscope_status status =
        loader_open(path, &(loader_options){.without_cache = true}, &capture, &error);
    if (status == STEPSCOPE_OK && capture.is_partial) {
        status = STEPSCOPE_NO_MEMORY; /* The host was left out for want of it. */
    }
    status = status == STEPSCOPE_OK ? digest_make(&capture, &(tool_options){0}, &report, &error)
                                    : status;
    if (status == STEPSCOPE_OK) {
        render_digest_text(text, &report, (text_style){0});
        status = buffer_status(text, &error);
    }
    digest_release(&report);
    profile_release(&capture);
    return status;
}

TEST(a_crash_after_the_ops_ended_is_reported_whole_or_not_at_all)
{
    char folder[] = "/tmp/stepscope-readers-XXXXXX";
    REQUIRE(mkdtemp(folder) != NULL && chdir(folder) == 0);
    buffer trace = {0};
    buffer_append_text(&trace, "{\"baseTimeNanoseconds\":1800000000000000000,\"traceEvents\":[");
    for (int i = 1; i <= 9; i++) {
        buffer_printf(&trace, "%s{\"ph\":\"X\",\"name\":\"ProfilerStep#%d\",\"ts\":%d,\"dur\":10}",
                      i == 1 ? "" : ",", i, 10 * i);
    }
    buffer_append_text(&trace, "]}");
    put("run/w.pt.trace.json", buffer_text(&trace));
    put("run/w.stacks.txt", "main");
    put("run/capture.json",
        "{\"trigger\":{\"kind\":\"death\",\"worker\":\"w\",\"where\":{\"file\":\"a.py\"}},"
        "\"workers\":[{\"name\":\"w\",\"ops_end_unix_ns\":1800000000000050000}]}");
    buffer wanted = {0};
    REQUIRE(digest_of("run", &wanted) == STEPSCOPE_OK);
    REQUIRE(span_contains(buffer_span(&wanted), "Verdict: crash on w") &&
            span_contains(buffer_span(&wanted), "4 of 9 steps"));
    bool refused = true;
    for (long count = 0; refused; count++) {
        buffer got = {0};
        allocator_fail_after(count);
        stepscope_status status = digest_of("run", &got);
        refused = allocator_has_failed();
        if (status == STEPSCOPE_OK ? !span_equal(buffer_span(&got), buffer_span(&wanted))
                                   : !refused) {
            FAIL("allocation %ld: status %d: %s", count, status, buffer_text(&got));
        }
        buffer_release(&got);
    }
    buffer_release(&wanted);
    buffer_release(&trace);
    REQUIRE(chdir("/") == 0 && file_remove_tree(folder, NULL) == STEPSCOPE_OK);
}

TEST(both_ways_to_read_a_varint_agree)
{
    uint64_t seed = 3;
    for (int round = 0; round < 20000; round++) {
        uint8_t bytes[12];
        for (size_t i = 0; i < sizeof bytes; i++) {
            bytes[i] = (uint8_t)(random_next(&seed) >> 20 | (i < (size_t)round % 13 ? 0x80 : 0));
        }
        uint64_t wanted = 0;
        uint64_t got = 0;
        assert_ptr_equal(proto_read_long_varint(bytes, bytes + sizeof bytes, &got),
                         proto_read_varint(bytes, bytes + sizeof bytes, &wanted));
        REQUIRE(got == wanted);
    }
}

TEST(a_file_cut_anywhere_keeps_its_whole_events)
{
    for (size_t i = 0; i < ARRAY_COUNT(SEEDS); i++) {
        buffer bytes = read_seed(SEEDS[i]);
        uint64_t most = 0;
        for (size_t size = 1; size <= bytes.size; size++) {
            char *cut = malloc(size);
            REQUIRE(cut != NULL);
            uint64_t got = 0;
            stepscope_status status =
                exercise_file((span){memcpy(cut, bytes.data, size), size}, &got);
            if ((status != STEPSCOPE_OK && status != STEPSCOPE_BAD_DATA) || got < most) {
                FAIL("%s cut to %zu bytes: status %d, %d events", SEEDS[i], size, status, (int)got);
            }
            most = got;
            free(cut);
        }
        REQUIRE(most > 0);
        buffer_release(&bytes);
    }
}

TEST(vector_and_portable_skipping_agree)
{
    static const char *const PIECES[] = {"\"key\": ", "12, ", "\"a}b\", ", "{",
                                         "}",         "[",    "]",         "\"x\":{\"y\":1},",
                                         "      ",    "\"",   "\\"};
    uint64_t seed = 1;
    size_t found = 0;
    for (int round = 0; round < 20000; round++) {
        buffer text = {0};
        buffer_append_text(&text, round % 2 == 0 ? "{" : "[");
        while (text.size < 300) {
            uint64_t draw = random_next(&seed);
            buffer_append_text(&text,
                               PIECES[draw % (ARRAY_COUNT(PIECES) - (draw >> 60 == 0 ? 0 : 2))]);
        }
        const char *end = json_skip_nested(text.data, text.data + text.size);
        assert_ptr_equal(end, json_skip_nested_portably(text.data, text.data + text.size));
        found += end != NULL && end - text.data > 64;
        buffer_release(&text);
    }
    REQUIRE(found > 1000);
}

TEST(times_are_read_exactly)
{
    static const struct {
        const char *text;
        int64_t whole;
        int64_t millionths; /* -1 if it is no number. */
    } cases[] = {{"1700000000000000.100", 1700000000000000, 100000},
                 {"12345678", 12345678, 0},
                 {"1e-06", 0, 1},
                 {"1.5E+3", 1500, 0},
                 {"0.0000015", 0, 2},
                 {"-2", -2, 0},
                 {"", 0, -1},
                 {"1234567x9", 0, -1},
                 {"1e999", 0, -1}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        __int128 got = 0;
        bool read = json_to_millionths(span_of(cases[i].text), &got);
        if (read != (cases[i].millionths >= 0) ||
            (read && got != (__int128)cases[i].whole * 1000000 + cases[i].millionths)) {
            FAIL("%s", cases[i].text);
        }
    }
}

static bool is_smaller(const void *values, uint32_t left, uint32_t right)
{
    return ((const double *)values)[left] < ((const double *)values)[right];
}

TEST(order_is_stable_and_percentiles_match_it)
{
    uint64_t seed = 2;
    for (size_t count = 1; count < 200; count++) {
        double values[200];
        double sorted[200];
        for (size_t i = 0; i < count; i++) {
            values[i] = (double)(random_next(&seed) % 30);
        }
        uint32_t *order = order_by(count, is_smaller, values);
        REQUIRE(order != NULL);
        for (size_t i = 0; i < count; i++) {
            sorted[i] = values[order[i]];
            REQUIRE(i == 0 || sorted[i - 1] < sorted[i] ||
                    (sorted[i - 1] == sorted[i] && order[i - 1] < order[i]));
        }
        storage_free(order);
        REQUIRE(percentile_of(values, count, 50) ==
                (sorted[(count - 1) / 2] + sorted[count / 2]) / 2);
        REQUIRE(percentile_of(values, count, 100) == sorted[count - 1] &&
                percentile_of(values, count, 0) == sorted[0]);
    }
}

TEST(scopes_are_known_by_their_words)
{
    static const struct {
        const char *name;
        step_part part;
    } cases[] = {{"load_batch", PART_INPUT},
                 {"DataLoading", PART_INPUT},
                 {"wait for batch", PART_INPUT},
                 {"input_layernorm", PART_OTHER},
                 {"batch_norm", PART_OTHER},
                 {"## backward ##", PART_COMPUTE},
                 {"AllReduce", PART_COMMUNICATION},
                 {"all-to-all.3", PART_COMMUNICATION},
                 {"load_checkpoint", PART_CHECKPOINT},
                 {"save", PART_CHECKPOINT},
                 {"activation_checkpoint", PART_OTHER},
                 {"jit_compile", PART_COMPILE},
                 {"Torch-Compiled Region", PART_OTHER},
                 {"", PART_OTHER}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        step_part got = step_part_of_scope(span_of(cases[i].name));
        if (got != cases[i].part) {
            FAIL("%s: got %s", cases[i].name, step_part_name(got));
        }
    }
}

int main(void)
{
    /* One thread, so that the n-th allocation is the same one in every run. */
    setenv("STEPSCOPE_THREADS", "1", 1);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(loading_a_capture_survives_each_failed_allocation),
        cmocka_unit_test(a_crash_after_the_ops_ended_is_reported_whole_or_not_at_all),
        cmocka_unit_test(both_ways_to_read_a_varint_agree),
        cmocka_unit_test(a_file_cut_anywhere_keeps_its_whole_events),
        cmocka_unit_test(vector_and_portable_skipping_agree),
        cmocka_unit_test(times_are_read_exactly),
        cmocka_unit_test(order_is_stable_and_percentiles_match_it),
        cmocka_unit_test(scopes_are_known_by_their_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
