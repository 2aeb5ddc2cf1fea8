/* The encodings that Google's APIs use. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

typedef enum base64_alphabet { BASE64_PADDED, BASE64_FOR_URLS } base64_alphabet;

void base64_append(buffer *out, span bytes, base64_alphabet alphabet);

/* Start with 0, and pass an earlier result to continue from it. */
uint32_t crc32c_extend(uint32_t crc, span bytes);

/* As Cloud Storage writes it: big-endian, in base64. */
typedef struct crc32c_text {
    char text[9];
} crc32c_text;

crc32c_text crc32c_format(uint32_t crc);

/* NULL if it is not JSON. Release it with json_decref(). */
json_t *json_from_span(span text);

/* A member that is a string, or "". Accepts NULL. */
const char *json_member_text(const json_t *object, const char *key);

/* A member that is a number, or a 64-bit one in a string; otherwise 0. */
int64_t json_member_int(const json_t *object, const char *key);
