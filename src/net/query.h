/* URL query strings: "a=1&b=two%20words". */
#pragma once

#include "base/buffer.h"

/* Replaces `out` with the decoded value of the first `name`. False if there is none. A NUL in the
 * value becomes U+FFFD, so that the value is safe as a C string. */
bool query_get(span query, const char *name, buffer *out);

/* An absent value is "" or 0, as is one that is no number. Text that does not fit is cut. */
void query_get_text(span query, const char *name, char *out, size_t capacity);
int64_t query_get_int(span query, const char *name);

void query_add(buffer *query, const char *name, const char *value);
void query_add_int(buffer *query, const char *name, int64_t value);

/* Appends `text` with each %XX decoded. */
void query_append_decoded(buffer *out, span text, bool plus_is_space);
