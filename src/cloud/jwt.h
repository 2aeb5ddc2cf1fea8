/* A service account proves who it is with a JSON Web Token that its private key has signed. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Appends the signed assertion that a service account's key file exchanges for a token. */
stepscope_status jwt_append_assertion(const json_t *key_file, buffer *out, stepscope_error *error);
