#include "support/testing.h"

#include "cloud/encoding.h"
#include "cloud/vertex.h"

#include <stdlib.h>

static uint32_t crc_bit_by_bit(span bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        bool carry = ((crc ^ (uint8_t)bytes.data[bit / 8] >> bit % 8) & 1) != 0;
        crc = crc >> 1 ^ (carry ? 0x82f63b78 : 0);
    }
    return ~crc;
}

TEST(crc32c_is_right_however_the_bytes_are_split)
{
    assert_string_equal(crc32c_format(crc32c_extend(0, SPAN("123456789"))).text, "4waSgw==");
    uint64_t seed = 1;
    char bytes[70];
    for (size_t size = 1; size <= sizeof bytes; size++) {
        bytes[size - 1] = (char)random_next(&seed);
        size_t cut = random_next(&seed) % size;
        uint32_t head = crc32c_extend(0, (span){bytes, cut});
        assert_int_equal(crc32c_extend(head, (span){bytes + cut, size - cut}),
                         crc_bit_by_bit((span){bytes, size}));
    }
}

TEST(base64_pads_except_in_urls)
{
    static const char *const cases[][3] = {
        {"", "", ""},
        {"f", "Zg==", "Zg"},
        {"fo", "Zm8=", "Zm8"},
        {"foo", "Zm9v", "Zm9v"},
        {"\xfb\xff\xfe!", "+//+IQ==", "-__-IQ"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        buffer padded = {0};
        buffer for_urls = {0};
        base64_append(&padded, span_of(cases[i][0]), BASE64_PADDED);
        base64_append(&for_urls, span_of(cases[i][0]), BASE64_FOR_URLS);
        assert_string_equal(buffer_text(&padded), cases[i][1]);
        assert_string_equal(buffer_text(&for_urls), cases[i][2]);
        buffer_release(&padded);
        buffer_release(&for_urls);
    }
}

TEST(each_region_has_googles_endpoint)
{
    static const char *const CASES[][2] = {
        {"us-east1", "https://us-east1-aiplatform.googleapis.com"},
        {"us", "https://aiplatform.us.rep.googleapis.com"},
        {"eu", "https://aiplatform.eu.rep.googleapis.com"},
        {"global", "https://aiplatform.googleapis.com"},
    };
    /* The addresses are only written down. */
    unsetenv("STEPSCOPE_VERTEX_ENDPOINT");
    unsetenv("AIP_TENSORBOARD_API_URI");
    for (size_t i = 0; i < ARRAY_COUNT(CASES); i++) {
        buffer url = {0};
        vertex_append_endpoint(&url, span_of(CASES[i][0]));
        assert_string_equal(buffer_text(&url), CASES[i][1]);
        buffer_release(&url);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crc32c_is_right_however_the_bytes_are_split),
        cmocka_unit_test(base64_pads_except_in_urls),
        cmocka_unit_test(each_region_has_googles_endpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
