/* Small JSON, as a Jansson tree. Every reader accepts NULL, and anything that is no object. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* NULL if it is not JSON. Release it with json_decref(). */
json_t *json_from_span(span text);

/* A member that is a string, or "". */
const char *json_member_text(const json_t *object, const char *key);

/* A member that is a whole number, or a 64-bit one in a string; otherwise 0. */
int64_t json_member_int(const json_t *object, const char *key);
double json_member_number(const json_t *object, const char *key);

void json_append_to(buffer *out, const json_t *value);

/* For the caller to free, or NULL. What json_dumps() returns is not free()'s to release. */
char *json_to_text(const json_t *value, size_t flags);

/* json_loadb(), but false if memory ran out, which Jansson's own parsers do not survive. */
bool json_tree_parse(span text, size_t flags, json_t **out, json_error_t *fault);
