#include "support/testing.h"

#include "net/query.h"

TEST(a_value_is_decoded_whatever_stands_beside_it)
{
    const struct {
        span query;
        const char *want; /* NULL if there is no "a". */
    } cases[] = {
        {SPAN("a=two%20words+%2b%C3%A9"), "two words +\u00e9"},
        {SPAN("a=1&a=2"), "1"},
        {SPAN("bare&=x&&b=%zz&a=1=2"), "1=2"},
        {SPAN("a=%zz%4&b=1"), "%zz%4"},
        {SPAN("a=%"), "%"},
        {SPAN("a"), ""},
        {SPAN("a=x%00y\0z%00"), "x\uFFFDy\uFFFDz\uFFFD"},
        {{"a=%41", 4}, "%4"},
        {SPAN("aa=1&A=2"), NULL},
    };
    buffer got = {0};
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        bool found = query_get(cases[i].query, "a", &got);
        if (found != (cases[i].want != NULL) || !span_is(buffer_span(&got), cases[i].want)) {
            FAIL("%s: got '%s'", cases[i].query.data, buffer_text(&got));
        }
    }
    query_append_decoded(&got, SPAN("a+b%21"), false);
    assert_string_equal(buffer_text(&got), "a+b!");
    buffer_release(&got);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_is_decoded_whatever_stands_beside_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
