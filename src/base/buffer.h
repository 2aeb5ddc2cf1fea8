/* Growable bytes. A failed allocation sets `failed` and turns later appends into no-ops, so a
 * writer checks once, at the end. A zeroed buffer is empty. */
#pragma once

#include "base/error.h"
#include "base/span.h"

#include <stdarg.h>

typedef struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
} buffer;

/* Room for `extra` more bytes and a terminator, or NULL. The caller then advances `size`. */
char *buffer_room(buffer *out, size_t extra);

/* Makes room for much data at once, in huge pages where the system has them. */
void buffer_expect(buffer *out, size_t extra);

void buffer_append(buffer *out, const void *data, size_t size);
void buffer_append_text(buffer *out, const char *text);
void buffer_append_char(buffer *out, char byte);
void buffer_printf(buffer *out, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(buffer *out, const char *format, va_list arguments);
/* Appends one item of a list: after `separator`, unless it is the first. */
void buffer_list_add(buffer *out, const char *separator, span item);

/* The contents as a C string, never NULL, valid until the next change. */
const char *buffer_text(buffer *out);
stepscope_status buffer_status(const buffer *out, stepscope_error *error);
void buffer_release(buffer *out);

static inline span buffer_span(const buffer *out)
{
    return (span){out->data == NULL ? "" : out->data, out->size};
}
