#include "cloud/encoding.h"

#include "base/clock.h"

#include <ctype.h>
#include <time.h>

#include "base/array.h"
#include <pthread.h>

static size_t base64_group(span bytes, base64_alphabet alphabet, char out[4])
{
    const char *digits = alphabet == BASE64_PADDED
                             ? "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
                             : "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    uint32_t bits = 0;
    for (size_t i = 0; i < 3; i++) {
        bits = bits << 8 | (i < bytes.size ? (uint8_t)bytes.data[i] : 0);
    }
    for (size_t i = 0; i < 4; i++) {
        out[i] = i <= bytes.size ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
    return alphabet == BASE64_PADDED ? 4 : bytes.size + 1;
}

void base64_append(buffer *out, span bytes, base64_alphabet alphabet)
{
    for (size_t at = 0; at < bytes.size; at += 3) {
        char group[4];
        span part = {bytes.data + at, MIN_OF(bytes.size - at, 3)};
        buffer_append(out, group, base64_group(part, alphabet, group));
    }
}

/* Row n holds the effect of a byte that is followed by n more, so eight are taken at once. */
static uint32_t crc_table[8][256];

static void fill_crc_table(void)
{
    const uint32_t castagnoli = 0x82f63b78;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (size_t row = 0; row < 8; row++) {
            for (int bit = 0; bit < 8; bit++) {
                crc = crc >> 1 ^ (crc & 1 ? castagnoli : 0);
            }
            crc_table[row][byte] = crc;
        }
    }
}

uint32_t crc32c_extend(uint32_t crc, span bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_table);
    const uint8_t *in = (const uint8_t *)bytes.data;
    size_t left = bytes.size;
    crc = ~crc;
    for (; left >= 8; in += 8, left -= 8) {
        crc = crc_table[7][(crc ^ in[0]) & 255] ^ crc_table[6][(crc >> 8 ^ in[1]) & 255] ^
              crc_table[5][(crc >> 16 ^ in[2]) & 255] ^ crc_table[4][crc >> 24 ^ in[3]] ^
              crc_table[3][in[4]] ^ crc_table[2][in[5]] ^ crc_table[1][in[6]] ^ crc_table[0][in[7]];
    }
    for (; left > 0; in++, left--) {
        crc = crc >> 8 ^ crc_table[0][(crc ^ *in) & 255];
    }
    return ~crc;
}

crc32c_text crc32c_format(uint32_t crc)
{
    char bytes[] = {(char)(crc >> 24), (char)(crc >> 16), (char)(crc >> 8), (char)crc};
    crc32c_text out = {0};
    base64_group((span){bytes, 3}, BASE64_PADDED, out.text);
    base64_group((span){bytes + 3, 1}, BASE64_PADDED, out.text + 4);
    return out;
}

int64_t rfc3339_to_unix_ns(const char *text)
{
    struct tm parts = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (rest == NULL || parts.tm_year < 70 || parts.tm_year > 300) {
        return 0;
    }
    int64_t time_ns = timegm(&parts) * NS_PER_SECOND;
    int64_t unit_ns = NS_PER_SECOND / 10;
    for (rest += *rest == '.'; *rest >= '0' && *rest <= '9'; rest++, unit_ns /= 10) {
        time_ns += (*rest - '0') * unit_ns;
    }
    return time_ns;
}

span without_blanks_around(span text)
{
    while (text.size > 0 && isspace((unsigned char)text.data[0])) {
        text = (span){text.data + 1, text.size - 1};
    }
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1])) {
        text.size--;
    }
    return text;
}
