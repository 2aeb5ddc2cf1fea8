/* The encodings that Google's APIs use. */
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
