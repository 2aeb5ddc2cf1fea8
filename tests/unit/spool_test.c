#include "base/mapped_file.h"
#include "capture/spool.h"
#include "support/testing.h"
#include "wire/proto_writer.h"

#include <signal.h>
#include <sys/resource.h>

enum { PIECE_BYTES = 3 << 20, PIECES = 30 };

/* The same nested message, written to a spool and to a plain buffer. */
static void check_against_a_buffer(bool ends_in_a_file)
{
    static char piece[PIECE_BYTES];
    uint64_t seed = 1;
    spool spooled = {0};
    buffer plain = {0};
    uint64_t outer = spool_begin(&spooled, 1);
    size_t plain_outer = proto_begin_large(&plain, 1);
    for (int i = 0; i < PIECES; i++) {
        span bytes = {piece, random_next(&seed) % 1000 + PIECE_BYTES - 1000};
        memset(piece, i, sizeof piece);
        uint64_t inner = spool_begin(&spooled, 2);
        size_t plain_inner = proto_begin_large(&plain, 2);
        spool_append(&spooled, bytes);
        buffer_append(&plain, bytes.data, bytes.size);
        spool_end(&spooled, inner);
        proto_end_large(&plain, plain_inner);
        assert_true(!ends_in_a_file || spooled.tail.size < SPOOL_TAIL_BYTES);
    }
    spool_end(&spooled, outer);
    proto_end_large(&plain, plain_outer);
    spool_finish(&spooled);

    assert_int_equal(spooled.file > 0, ends_in_a_file);
    mapped_file file = {0};
    REQUIRE(!ends_in_a_file || mapped_file_of(&file, spooled.file, NULL) == STEPSCOPE_OK);
    span got = ends_in_a_file ? file.bytes : buffer_span(&spooled.tail);
    assert_true(!spooled.tail.failed && span_equal(got, buffer_span(&plain)));
    mapped_file_release(&file);
    spool_release(&spooled);
    buffer_release(&plain);
}

TEST(a_large_message_goes_to_a_file)
{
    check_against_a_buffer(true);
}

TEST(a_disk_that_fills_loses_nothing)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    static const rlim_t ROOMS[] = {1 << 20, SPOOL_TAIL_BYTES * 3 / 2, SPOOL_TAIL_BYTES * 5 / 2};
    for (size_t i = 0; i < ARRAY_COUNT(ROOMS); i++) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){ROOMS[i], usual.rlim_max});
        check_against_a_buffer(false);
    }
    setrlimit(RLIMIT_FSIZE, &usual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_message_goes_to_a_file),
        cmocka_unit_test(a_disk_that_fills_loses_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
