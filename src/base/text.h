/* Parsing and cleaning of text that comes from users and profiles. */
#pragma once

#include "base/buffer.h"

/* The whole text must be the number. */
bool text_to_int(span text, int64_t *out);
bool text_to_double(span text, double *out);

/* "250ms", "2s", "1.5m", "1h"; a bare number is in units of `bare_unit_ns`. Never negative. */
bool text_to_duration_ns(span text, int64_t bare_unit_ns, int64_t *out);

/* Length of the valid UTF-8 character that starts `text`, or 0. */
size_t text_utf8_length(span text);

/* Appends `text` with invalid UTF-8 replaced by U+FFFD. */
void text_append_utf8(buffer *out, span text);

/* The same, and control characters are spelt out, so that a terminal only shows the text. */
void text_append_printable(buffer *out, span text);

/* Percent-encodes everything but letters, digits and "-._~". */
void text_append_url_encoded(buffer *out, span text);

/* Copies what fits, and terminates it. */
void text_copy(char *out, size_t capacity, span text);

/* A new string for the caller to free, or NULL. */
char *text_format(const char *format, ...) PRINTF_LIKE(1);

#define TEXT_HASH_SEED UINT64_C(0xcbf29ce484222325)

/* xxHash's XXH3. Pass TEXT_HASH_SEED, or an earlier result to add `text` to it. */
uint64_t text_hash(uint64_t seed, span text);

/* The same use, for values on which two releases must agree: a shard file's identity, the folder of
 * pending uploads, a job's port. It is FNV-1a, as in release 0.1, and must never change. */
uint64_t text_stable_hash(uint64_t seed, span text);

/* A variable's value; NULL when it is unset or empty. */
const char *text_from_environment(const char *name);
