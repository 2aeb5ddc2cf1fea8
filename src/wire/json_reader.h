/* A cursor over JSON of any size, parsed in place.
 *
 * It checks only what it must to find the ends of values. PyTorch writes names without escaping
 * them, so a caller that fails on a value can go back and read it again with `lenient` set: a
 * quote then ends a string only where what follows looks like the rest of the object. */
#pragma once

#include "base/buffer.h"

enum { JSON_MAX_DEPTH = 200 };

typedef struct json_reader {
    const char *at;
    const char *end;
    bool lenient;
} json_reader;

/* What is between a string's quotes, or the whole text of any other value. */
typedef struct json_value {
    span raw;
    bool is_string;
    bool has_backslash;
} json_value;

static inline json_reader json_reader_of(span text)
{
    return (json_reader){text.data, text.data + text.size, false};
}

/* Traces are mostly short tokens and runs of spaces, so the cursor looks at eight bytes at once.
 * Each of these sets the top bit of the first byte that matches; later bits mean nothing. */
#define JSON_EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

static inline uint64_t json_bytes_below(uint64_t word, unsigned char limit)
{
    return (word - JSON_EACH_BYTE(limit)) & ~word & JSON_EACH_BYTE(0x80);
}

static inline uint64_t json_bytes_equal(uint64_t word, unsigned char wanted)
{
    return json_bytes_below(word ^ JSON_EACH_BYTE(wanted), 1);
}

static inline uint64_t json_load_word(const char *at)
{
    uint64_t word = 0;
    memcpy(&word, at, sizeof word);
    return word;
}

/* The next byte that is not white space, without taking it; 0 at the end. */
static inline char json_peek(json_reader *in)
{
    const char *at = in->at;
    while (at < in->end && (unsigned char)(*at - 1) < ' ') {
        at++;
        if (in->end - at > 8) {
            uint64_t others = json_load_word(at) ^ JSON_EACH_BYTE(' ');
            at += others == 0 ? 8 : __builtin_ctzll(others) / 8;
        }
    }
    in->at = at;
    return at < in->end ? *at : '\0';
}

static inline bool json_take(json_reader *in, char wanted)
{
    bool found = json_peek(in) == wanted;
    if (found) {
        in->at++;
    }
    return found;
}

static inline const char *json_find_quote_or_backslash(const char *at, const char *end)
{
    for (; end - at >= 8; at += 8) {
        uint64_t word = json_load_word(at);
        uint64_t found = json_bytes_equal(word, '"') | json_bytes_equal(word, '\\');
        if (found != 0) {
            return at + __builtin_ctzll(found) / 8;
        }
    }
    while (at < end && *at != '"' && *at != '\\') {
        at++;
    }
    return at;
}

/* Each read is false if the text is not that, and the cursor is then anywhere after where it was.
 */

/* From the opening quote. */
static inline bool json_read_string(json_reader *in, json_value *value)
{
    const char *start = in->at + 1;
    const char *at = json_find_quote_or_backslash(start, in->end);
    bool has_backslash = false;
    while (in->end - at >= 2 && *at == '\\') {
        has_backslash = true;
        at = json_find_quote_or_backslash(at + 2, in->end);
    }
    if (at == in->end || *at != '"') {
        return false;
    }
    *value = (json_value){{start, (size_t)(at - start)}, true, has_backslash};
    in->at = at + 1;
    return true;
}

/* A number, true, false or null. */
static inline bool json_read_word(json_reader *in, json_value *value)
{
    const char *at = in->at;
    for (uint64_t found = 0; found == 0 && in->end - at >= 8;) {
        uint64_t word = json_load_word(at);
        found =
            json_bytes_below(word, ',' + 1) | json_bytes_equal(word | JSON_EACH_BYTE(0x20), '}');
        at += found == 0 ? 8 : __builtin_ctzll(found) / 8;
    }
    while (at < in->end && ((unsigned char)*at > ',' || *at == '+') && *at != '}' && *at != ']') {
        at++;
    }
    *value = (json_value){{in->at, (size_t)(at - in->at)}, false, false};
    in->at = at;
    return value->raw.size > 0;
}

/* With its colon. */
static inline bool json_read_key(json_reader *in, json_value *key)
{
    return json_peek(in) == '"' && json_read_string(in, key) && json_take(in, ':');
}

/* An array or object, or any value if the cursor is lenient. */
bool json_read_unusual_value(json_reader *in, json_value *value);

static inline bool json_read_value(json_reader *in, json_value *value)
{
    char first = json_peek(in);
    if (in->lenient || first == '{' || first == '[') {
        /* Copies, so that the caller's own can stay in registers. */
        json_reader rest = *in;
        json_value found = {0};
        bool read = json_read_unusual_value(&rest, &found);
        in->at = rest.at;
        *value = found;
        return read;
    }
    return first == '"' ? json_read_string(in, value) : json_read_word(in, value);
}

/* Appends a value's text, which is at most as long as `raw`. Returns false, and copies the string
 * as typed, if its backslashes were not meant as escapes, as in a Windows path. */
bool json_unescape(buffer *out, json_value value);

/* As UTF-8. Half of a surrogate pair gives U+FFFD. */
void json_append_code_point(buffer *out, uint32_t code);

/* Reads a decimal number times a million, exactly, rounding what is finer than that. */
bool json_to_millionths(span text, __int128 *out);

/* Whether a strict parser would take this as one value. */
bool json_is_valid(span text);

/* The byte after the bracket that closes the one at `at`, or NULL. The first uses vector
 * instructions where the processor has them, and always agrees with the second. */
const char *json_skip_nested(const char *at, const char *end);
const char *json_skip_nested_portably(const char *at, const char *end);
