#include "base/address.h"
#include "base/clock.h"
#include "base/text.h"
#include "support/testing.h"

TEST(durations_have_units)
{
    static const struct {
        const char *text;
        int64_t want_ns;
    } cases[] = {{"2s", 2000000000}, {"250ms", 250000000}, {"1.5m", 90000000000},
                 {"3", 3000000000},  {"-1s", -1},          {"s", -1},
                 {"nan", -1},        {"1e99h", -1},        {"2 s", -1}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        int64_t got_ns = -1;
        bool parsed = text_to_duration_ns(span_of(cases[i].text), NS_PER_SECOND, &got_ns);
        if (got_ns != cases[i].want_ns || parsed != (got_ns >= 0)) {
            FAIL("%s: got %lld", cases[i].text, (long long)got_ns);
        }
    }
}

TEST(printable_text_holds_no_escape)
{
    buffer out = {0};
    text_append_printable(&out, SPAN("a\x1b[2J\xc2\x9b\xff\xc3\xa9\xed\xa0\x80"));
    assert_string_equal(buffer_text(&out), "a\\x1b[2J\\x9b\uFFFD\u00e9\uFFFD\uFFFD\uFFFD");
    buffer_release(&out);
}

TEST(addresses_keep_their_colons)
{
    static const struct {
        const char *text;
        const char *want;
    } cases[] = {{"[::1]:2222", "[::1]:2222"},
                 {"::1", "[::1]:0"},
                 {"host", "host:0"},
                 {"grpc://a.b:6009", "a.b:6009"},
                 {"[::1", NULL},
                 {"[::1]x:1", NULL},
                 {":80", NULL},
                 {"a:", NULL},
                 {"a:70000", NULL},
                 {"a/b:1", NULL}};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        net_address address;
        bool parsed = address_parse(span_of(cases[i].text), &address, NULL) == STEPSCOPE_OK;
        address_text got = address_format(&address);
        if (cases[i].want == NULL ? parsed : !parsed || strcmp(got.text, cases[i].want) != 0) {
            FAIL("%s: got %s", cases[i].text, parsed ? got.text : "an error");
        }
    }
}

/* The published values of both. */
TEST(the_hashes_are_xxh3_and_fnv_1a)
{
    assert_int_equal(text_hash(0, (span){0}), UINT64_C(0x2d06800538d394c2));
    assert_int_not_equal(text_hash(1, SPAN("a")), text_hash(2, SPAN("a")));
    assert_int_equal(text_stable_hash(TEXT_HASH_SEED, SPAN("foobar")),
                     UINT64_C(0x85944171f73967e8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(durations_have_units),
        cmocka_unit_test(printable_text_holds_no_escape),
        cmocka_unit_test(the_hashes_are_xxh3_and_fnv_1a),
        cmocka_unit_test(addresses_keep_their_colons),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
