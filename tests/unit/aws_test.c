#include "support/testing.h"

#include "base/array.h"
#include "cloud/s3_call.h"
#include "cloud/xml.h"

#include <stdlib.h>

/* The addresses are only written down. */
TEST(a_bucket_is_addressed_as_aws_documents)
{
    static const struct {
        const char *config;
        const char *url;
        const char *region;
        const char *want;
    } CASES[] = {
        {"", "s3://b/a b/é+", "eu-west-1", "https://b.s3.eu-west-1.amazonaws.com/a%20b/%C3%A9%2B"},
        {"", "s3://b", "cn-north-1", "https://b.s3.cn-north-1.amazonaws.com.cn/"},
        {"", "s3://b.c/k", "us-east-1", "https://s3.us-east-1.amazonaws.com/b.c/k"},
        {"[default]\ns3 =\n  addressing_style = path", "s3://b", "us-east-1",
         "https://s3.us-east-1.amazonaws.com/b"},
        {"[default]\nendpoint_url = http://own.invalid:9000/", "s3://b/k", "auto",
         "http://own.invalid:9000/b/k"},
        {"[profile default]\ns3 =\n  addressing_style = virtual\nendpoint_url = "
         "https://own.invalid",
         "s3://b/k", "auto", "https://b.own.invalid/k"},
        {"[default]\nservices = own\nendpoint_url = http://all.invalid\n[services own]\n"
         "s3 =\n  endpoint_url = http://s3.invalid\nsts =\n  endpoint_url = http://sts.invalid",
         "s3://b/k", "auto", "http://s3.invalid/b/k"},
    };
    unsetenv("AWS_ENDPOINT_URL");
    for (size_t i = 0; i < ARRAY_COUNT(CASES); i++) {
        aws_settings settings = {.profile = "default"};
        buffer_append_text(&settings.config, CASES[i].config);
        s3_path path;
        buffer url = {0};
        assert_int_equal(s3_parse(CASES[i].url, &path, NULL), STEPSCOPE_OK);
        assert_int_equal(s3_append_url(&settings, path, span_of(CASES[i].region), &url, NULL),
                         STEPSCOPE_OK);
        assert_string_equal(buffer_text(&url), CASES[i].want);
        buffer_release(&url);
        aws_settings_release(&settings);
    }
}

TEST(xml_becomes_a_tree_or_nothing)
{
    static const char *const CASES[][2] = {
        {" \n<?xml version='1.0'?><a x='1'>\n<b>&quot;&#38;</b><c/></a>",
         "{\"a\":{\"b\":\"\\\"&\",\"c\":\"\"}}"},
        {"<a><b>1</b><b><c>2</c></b><b>3</b></a>", "{\"a\":{\"b\":[\"1\",{\"c\":\"2\"},\"3\"]}}"},
        {"<a><b>cut", NULL},
        {"", NULL},
        {"<!DOCTYPE a [<!ENTITY e 'x'>]><a>&e;</a>", NULL},
        {"<a><a><a><a><a><a><a><a><a><a><a><a><a><a><a><a/></a></a></a></a></a></a></a></a></a></a>"
         "</a></a></a></a></a>",
         NULL},
    };
    for (size_t i = 0; i < ARRAY_COUNT(CASES); i++) {
        json_t *got = xml_to_tree(span_of(CASES[i][0]));
        json_t *want = json_from_span(span_of(CASES[i][1]));
        if (CASES[i][1] == NULL ? got != NULL : !json_equal(got, want)) {
            FAIL("%s", CASES[i][0]);
        }
        json_decref(got);
        json_decref(want);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bucket_is_addressed_as_aws_documents),
        cmocka_unit_test(xml_becomes_a_tree_or_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
