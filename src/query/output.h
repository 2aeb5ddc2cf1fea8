/* A query's rows as JSON, CSV and text. Columns keep their names, and numbers their digits. */
#pragma once

#include "query/result.h"

/* Members of an object that the caller opened: those of render_set_json(), "is_cut" and
 * "events_read". */
void query_write_json(json_writer *json, const query_result *result);

/* Fails on a text of over NAME_MAX_BYTES, which it would have to cut. */
stepscope_status query_write_csv(buffer *out, const query_result *result, stepscope_error *error);

/* Texts are shortened to `max_width` characters, unless that is 0. */
void query_write_text(buffer *out, const query_result *result, size_t max_width);
