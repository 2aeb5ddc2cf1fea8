/* Appends JSON to a buffer. `key` is the member's name inside an object, and NULL elsewhere.
 * The output is valid UTF-8 whatever the input, and safe inside an HTML script element. */
#pragma once

#include "base/buffer.h"

typedef struct json_writer {
    buffer *out;
    bool needs_comma;
} json_writer;

void json_begin_object(json_writer *json, const char *key);
void json_end_object(json_writer *json);
void json_begin_array(json_writer *json, const char *key);
void json_end_array(json_writer *json);

void json_write_span(json_writer *json, const char *key, span text);
void json_write_text(json_writer *json, const char *key, const char *text); /* NULL gives null. */
void json_write_int(json_writer *json, const char *key, int64_t value);
void json_write_double(json_writer *json, const char *key, double value); /* NaN gives null. */
void json_write_bool(json_writer *json, const char *key, bool value);

/* `value` must be valid JSON already. */
void json_write_raw(json_writer *json, const char *key, span value);
