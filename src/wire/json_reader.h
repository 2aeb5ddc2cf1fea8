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

/* The next byte that is not white space, without taking it; 0 at the end. */
static inline char json_peek(json_reader *in)
{
    const char *at = in->at;
    while (at < in->end && (unsigned char)*at <= ' ' && *at != '\0') {
        at++;
    }
    in->at = at;
    return at < in->end ? *at : '\0';
}

static inline bool json_take(json_reader *in, char wanted)
{
    bool found = json_peek(in) == wanted;
    in->at += found;
    return found;
}

/* Each is false if the text is not that, and the cursor is then anywhere after where it was. */
bool json_read_key(json_reader *in, json_value *key); /* With its colon. */
bool json_read_value(json_reader *in, json_value *value);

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
