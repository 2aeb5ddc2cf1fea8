/* The encodings that the clouds' APIs use. */
#pragma once

#include "base/buffer.h"

typedef enum base64_alphabet { BASE64_PADDED, BASE64_FOR_URLS } base64_alphabet;

void base64_append(buffer *out, span bytes, base64_alphabet alphabet);

/* Start with 0, and pass an earlier result to continue from it. */
uint32_t crc32c_extend(uint32_t crc, span bytes);

/* As Cloud Storage writes it: big-endian, in base64. */
typedef struct crc32c_text {
    char text[9];
} crc32c_text;

crc32c_text crc32c_format(uint32_t crc);

/* "2026-01-02T03:04:05.6Z". 0 if it is no such time. */
int64_t rfc3339_to_unix_ns(const char *text);

span without_blanks_around(span text);
