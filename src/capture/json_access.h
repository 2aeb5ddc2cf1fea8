/* Small conveniences over Jansson, for the replies of agents. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* The text of a member; "" if it is missing or no string. */
const char *json_text_at(const json_t *object, const char *key);
double json_number_at(const json_t *object, const char *key);
void json_append_to(buffer *out, const json_t *value);
