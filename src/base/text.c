#include "base/text.h"

#include "base/array.h"
#include "base/clock.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Compiled in, so that libstepscope needs only libc. */
#define XXH_INLINE_ALL
#include <xxhash.h>

enum { NUMBER_CAPACITY = 64 };

static bool terminate_number(span text, char out[NUMBER_CAPACITY])
{
    if (text.size == 0 || text.size >= NUMBER_CAPACITY || isspace((unsigned char)text.data[0])) {
        return false;
    }
    text_copy(out, NUMBER_CAPACITY, text);
    errno = 0;
    return true;
}

bool text_to_int(span text, int64_t *out)
{
    char digits[NUMBER_CAPACITY];
    char *end = NULL;
    if (!terminate_number(text, digits)) {
        return false;
    }
    int64_t value = strtoll(digits, &end, 10);
    if (errno != 0 || end != digits + text.size) {
        return false;
    }
    *out = value;
    return true;
}

bool text_to_double(span text, double *out)
{
    char digits[NUMBER_CAPACITY];
    char *end = NULL;
    if (!terminate_number(text, digits)) {
        return false;
    }
    double value = strtod(digits, &end);
    if (!isfinite(value) || end != digits + text.size) {
        return false;
    }
    *out = value;
    return true;
}

bool text_to_duration_ns(span text, int64_t bare_unit_ns, int64_t *out)
{
    static const struct {
        const char *suffix;
        int64_t ns;
    } UNITS[] = {{"ns", 1},
                 {"us", NS_PER_US},
                 {"ms", NS_PER_MS},
                 {"s", NS_PER_SECOND},
                 {"min", 60 * NS_PER_SECOND},
                 {"m", 60 * NS_PER_SECOND},
                 {"h", 3600 * NS_PER_SECOND}};
    int64_t unit_ns = bare_unit_ns;
    for (size_t i = 0; i < ARRAY_COUNT(UNITS); i++) {
        if (span_ends_with(text, UNITS[i].suffix)) {
            text.size -= strlen(UNITS[i].suffix);
            unit_ns = UNITS[i].ns;
            break;
        }
    }
    double count = 0;
    if (!text_to_double(text, &count) || count < 0 || count * (double)unit_ns > 4e18) {
        return false;
    }
    double rounded = count * (double)unit_ns + 0.5;
    *out = (int64_t)rounded;
    return true;
}

size_t text_utf8_length(span text)
{
    const unsigned char *bytes = (const unsigned char *)text.data;
    if (text.size == 0 || (bytes[0] >= 0x80 && bytes[0] < 0xc2) || bytes[0] > 0xf4) {
        return 0;
    }
    size_t length = 1U + (bytes[0] >= 0xc2) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
    if (length > text.size) {
        return 0;
    }
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80) {
            return 0;
        }
    }
    bool overlong = (bytes[0] == 0xe0 && bytes[1] < 0xa0) || (bytes[0] == 0xf0 && bytes[1] < 0x90);
    bool reserved = (bytes[0] == 0xed && bytes[1] > 0x9f) || (bytes[0] == 0xf4 && bytes[1] > 0x8f);
    return overlong || reserved ? 0 : length;
}

static void append_cleaned(buffer *out, span text, bool spell_controls)
{
    while (text.size > 0) {
        const unsigned char *bytes = (const unsigned char *)text.data;
        size_t length = text_utf8_length(text);
        if (length == 0) {
            buffer_append_text(out, "\xef\xbf\xbd");
            length = 1;
        } else if (spell_controls &&
                   (bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0))) {
            buffer_printf(out, "\\x%02x", bytes[length - 1]);
        } else {
            buffer_append(out, bytes, length);
        }
        text = (span){text.data + length, text.size - length};
    }
}

void text_append_utf8(buffer *out, span text)
{
    append_cleaned(out, text, false);
}

void text_append_printable(buffer *out, span text)
{
    append_cleaned(out, text, true);
}

void text_append_url_encoded(buffer *out, span text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < 0x80 && (isalnum(byte) || (byte != 0 && strchr("-._~", byte) != NULL))) {
            buffer_append_char(out, (char)byte);
        } else {
            buffer_printf(out, "%%%02X", byte);
        }
    }
}

void text_copy(char *out, size_t capacity, span text)
{
    size_t size = MIN_OF(text.size, capacity - 1);
    if (size > 0) {
        memmove(out, text.data, size);
    }
    out[size] = '\0';
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    return size < 0 ? NULL : text;
}

uint64_t text_hash(uint64_t seed, span text)
{
    return XXH3_64bits_withSeed(text.data, text.size, seed);
}

uint64_t text_stable_hash(uint64_t seed, span text)
{
    for (size_t i = 0; i < text.size; i++) {
        seed = (seed ^ (unsigned char)text.data[i]) * UINT64_C(0x100000001b3);
    }
    return seed;
}

const char *text_from_environment(const char *name)
{
    const char *value = getenv(name);
    return value != NULL && value[0] != '\0' ? value : NULL;
}
